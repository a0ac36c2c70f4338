package diagnose

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	"github.com/karp-sh/karp/internal/text/units"
	"github.com/karp-sh/karp/replay/internal/tell"
)

// Kind tells one cause from another.
type Kind string

// The kinds of finding. docs/replay.md says what each takes.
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
)

// Finding is one incident. It is public as replay.Finding.
type Finding struct {
	Kind    Kind   `json:"kind"`
	Summary string `json:"summary"`
	Cause   string `json:"cause"`
	// Loss words Cost and WaitSeconds, and whatever else was lost.
	Loss   string `json:"loss"`
	Remedy string `json:"remedy"`

	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Ongoing is true if it had not ended when the log did.
	Ongoing  bool   `json:"ongoing"`
	NodePool string `json:"nodePool,omitempty"`
	// Cost is in dollars, at the recorded catalog's prices.
	Cost float64 `json:"cost"`
	// WaitSeconds adds up the time that pods were pending.
	WaitSeconds int64 `json:"waitSeconds"`

	// Evidence holds the sequence numbers of Facts, which are the first cases and the last.
	Evidence []uint64    `json:"evidence"`
	Facts    []tell.Line `json:"facts"`
	// Claims names the first claims concerned.
	Claims []string `json:"claims,omitempty"`
}

const (
	firstFacts, lastFacts = 6, 2
	claimsKept            = 100
)

// incident is a finding in the making. Its size does not grow with the number of its cases.
type incident struct {
	kind           Kind
	pool           string
	startMs, endMs int64
	ongoing        bool

	cases, pods, nodes int
	costMicros, waitMs int64
	longestMs          int64
	types, owners      tell.Names
	details            tell.Names
	// workloads is those whose waiting the incident accounts for.
	workloads []uint64
	claims    []string
	facts     []tell.Line

	// word is called once all cases are in.
	word func(*incident) wording
}

// wording's parts get their full stops later. otherLoss is what is neither money nor waiting.
type wording struct{ summary, cause, otherLoss, remedy string }

func (i *incident) span(fromMs, toMs int64) {
	i.startMs, i.endMs = model.Earliest(i.startMs, fromMs), max(i.endMs, toMs)
}

func (i *incident) cite(facts ...tell.Line) {
	for _, fact := range facts {
		if fact.Text != "" && !slices.Contains(i.facts, fact) {
			i.facts = append(i.facts, fact)
		}
	}
	slices.SortStableFunc(i.facts, tell.ByTime)
	if len(i.facts) > firstFacts+lastFacts {
		i.facts = slices.Delete(i.facts, firstFacts, len(i.facts)-lastFacts)
	}
}

// blame counts a claim as one of the incident's.
func (i *incident) blame(l *life) {
	i.nodes++
	i.types.Add(l.offering.GetInstanceType())
	if len(i.claims) < claimsKept {
		i.claims = append(i.claims, l.claim)
	}
}

// affects notes the workloads that the incident kept from running.
func (i *incident) affects(workloads ...workload) {
	for _, w := range workloads {
		i.owners.Add(w.owner)
		if len(i.workloads) < claimsKept && !slices.Contains(i.workloads, w.id) {
			i.workloads = append(i.workloads, w.id)
		}
	}
}

// harm ranks incidents. It counts an hour that a pod waits as a dollar.
func (i *incident) harm() int64 { return i.costMicros + tell.Cost(1_000_000, i.waitMs) }

func (i *incident) finding() Finding {
	w := i.word(i)
	losses := slices.DeleteFunc([]string{
		phrase.When(i.costMicros > 0, describe.Dollars(i.costMicros)+" in instances"),
		phrase.When(i.waitMs >= model.Second, "pods waited "+describe.Duration(i.waitMs)+" in all"),
		w.otherLoss,
	}, func(loss string) bool { return loss == "" })
	loss := cmp.Or(strings.Join(losses, "; "), "none that the log shows")
	f := Finding{
		Kind: i.kind, Summary: tell.Sentence("%s", w.summary), Cause: tell.Sentence("%s", w.cause),
		Loss: tell.Sentence("%s", strings.ToUpper(loss[:1])+loss[1:]), Remedy: tell.Sentence("%s", w.remedy),
		Start: tell.Time(i.startMs), End: tell.Time(i.endMs), Ongoing: i.ongoing, NodePool: i.pool,
		Cost: units.Dollars(i.costMicros), WaitSeconds: i.waitMs / model.Second, Facts: i.facts, Claims: i.claims,
	}
	for _, fact := range i.facts {
		f.Evidence = append(f.Evidence, fact.Seq)
	}
	f.Evidence = slices.Compact(f.Evidence)
	return f
}
