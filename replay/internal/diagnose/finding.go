package diagnose

import (
	"time"

	"github.com/karp-sh/karp/replay/internal/tell"
)

// Kind tells one cause from another.
type Kind string

// The kinds of finding. docs/diagnose.md says what each takes.
const (
	ChurnPodsFailed     Kind = "churn-pods-failed"
	ChurnCordoned       Kind = "churn-cordoned"
	ChurnShortJobs      Kind = "churn-short-jobs"
	ChurnUnused         Kind = "churn-unused"
	ChurnDrift          Kind = "churn-drift"
	ChurnInterrupted    Kind = "churn-interrupted"
	ChurnDeleted        Kind = "churn-deleted"
	ChurnConsolidated   Kind = "churn-consolidated"
	BornDrifted         Kind = "born-drifted"
	RollBrokePods       Kind = "roll-broke-pods"
	RunawayLaunch       Kind = "runaway-launch"
	LongPending         Kind = "long-pending"
	LimitReached        Kind = "limit-reached"
	StuckDrain          Kind = "stuck-drain"
	NeverJoined         Kind = "never-joined"
	CapacityErrors      Kind = "capacity-errors"
	CloudErrors         Kind = "cloud-errors"
	UnpaidConsolidation Kind = "unpaid-consolidation"
	DroppedKey          Kind = "dropped-key"
	UnusableField       Kind = "unusable-field"
	Quarantine          Kind = "quarantine"
	NoReadyPod          Kind = "no-ready-pod"
	CrashAfterMove      Kind = "crash-after-move"
	PoolLost            Kind = "pool-lost"
	RepeatedEvictions   Kind = "repeated-evictions"
	MovesCalledOff      Kind = "moves-called-off"
	IdleNodes           Kind = "idle-nodes"
	DaemonCannotRun     Kind = "daemon-cannot-run"
	GuardCost           Kind = "guard-cost"
	OverlayConflict     Kind = "overlay-conflict"
	GateUnusable        Kind = "gate-unusable"
	BufferShort         Kind = "buffer-short"
	StaticPoolShort     Kind = "static-pool-short"
	ReservationUnused   Kind = "reservation-unused"
)

// Finding is one incident, or several that are alike. It is public as replay.Finding.
type Finding struct {
	Kind    Kind   `json:"kind"`
	Summary string `json:"summary"`
	Cause   string `json:"cause"`
	// Loss words Cost, WaitSeconds and Workloads, and whatever else was lost.
	Loss   string `json:"loss"`
	Remedy string `json:"remedy"`

	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Ongoing is true if it had not ended when the log did.
	Ongoing  bool   `json:"ongoing"`
	NodePool string `json:"nodePool,omitempty"`
	// Cost is in dollars, at the recorded prices. It is a part of what the cluster cost.
	Cost float64 `json:"cost"`
	// WaitSeconds adds up the time that pods were pending.
	WaitSeconds int64 `json:"waitSeconds"`

	// Evidence holds the sequence numbers of Facts, which are the first cases and the last.
	Evidence []uint64    `json:"evidence"`
	Facts    []tell.Line `json:"facts"`
	// Claims names the first claims concerned.
	Claims []string `json:"claims,omitempty"`

	// Includes lists the kinds of its consequences, which are told here and not as findings of their own.
	Includes []Kind `json:"includes,omitempty"`
	// Workloads names the first workloads that had no ready pod or were evicted again and again, worst first.
	Workloads []WorkloadLoss `json:"workloads,omitempty"`
}

// WorkloadLoss is what an incident did to one workload. It is public as replay.WorkloadLoss.
type WorkloadLoss struct {
	// Name is `Kind namespace/name`.
	Name string `json:"name"`
	// DownSeconds adds up the time for which it had no ready pod.
	DownSeconds int64 `json:"downSeconds"`
	// Evictions counts those of its replicas that were evicted again and again.
	Evictions int `json:"evictions"`
}
