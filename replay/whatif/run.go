package whatif

import (
	"cmp"
	"context"

	"github.com/karp-sh/karp/internal/core/eviction"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/change"
	"github.com/karp-sh/karp/replay/internal/fork"
)

// After a lull this long, what happens is no longer part of the first response.
const lullMs = 5 * model.Minute

// A run is one simulation past the log's end. It follows the claims that the fork began with.
type run struct {
	fork   *fork.Fork
	sim    *sim.Simulation
	notes  []string
	drifts map[string]change.Drift

	// activeMs is when a pod or a node last came, went or changed, and firstLullMs the same before the first lull.
	activeMs, firstLullMs int64
	// dutyMs is when karp last had a node to replace, or waited for a budget's window.
	dutyMs       int64
	savingsEnded bool
	courses      map[string]*course
	workloads    map[apiserver.Key]string

	// These are set by finish.
	end     *state.State
	result  *sim.Result
	settled bool
}

// course is what became of one claim.
type course struct {
	reason pb.RemovalReason
	causes []*pb.Reason
	goneMs int64
	holds  holds
	// undrained has the pods that its drain passes over.
	undrained []Eviction
}

func startRun(ctx context.Context, f *fork.Fork, c *change.Change) (*run, error) {
	r := &run{fork: f, courses: map[string]*course{}, workloads: map[apiserver.Key]string{}}
	r.activeMs, r.firstLullMs, r.dutyMs = f.Span.StartMs, f.Span.StartMs, f.Span.StartMs
	forked, notes, err := f.Scenario(c)
	if err != nil {
		return nil, err
	}
	if r.drifts, err = c.Drifts(f.State()); err != nil {
		return nil, err
	}
	for claim := range r.drifts {
		r.courses[claim] = &course{}
	}
	r.notes = notes
	r.sim, err = sim.New(ctx, forked, sim.Options{Hooks: sim.Hooks{Event: r.observe}})
	return r, err
}

// state returns nil before the simulated karp has started.
func (r *run) state() *state.State {
	handle, _ := r.sim.State()
	return state.Open(handle)
}

func (r *run) nowMs() int64 { return r.sim.Clock.Now().UnixMilli() }

func (r *run) observe(event *pb.Event) {
	decision, gone := event.GetDecision(), event.GetRemoved().GetKind() == pb.ObjectKind_OBJECT_KIND_CLAIM
	if gone || event.GetPod() != nil || event.GetPodRemoved() != 0 || decision.GetCreateClaim() != nil || decision.GetStartMove() != nil {
		if r.firstLullMs == r.activeMs && event.TimeMs < r.activeMs+lullMs {
			r.firstLullMs = event.TimeMs
		}
		r.activeMs = event.TimeMs
	}
	if c := r.courses[event.GetRemoved().GetName()]; c != nil && gone {
		c.goneMs = event.TimeMs
		c.holds.replace(event.TimeMs, nil)
	}
	if decision != nil {
		r.observeDecision(decision, event.TimeMs)
	}
}

func (r *run) observeDecision(decision *pb.Decision, nowMs int64) {
	if c := r.courses[decision.GetKeep().GetClaim()]; c != nil {
		if c.causes = only(decision.Reasons, isCause); c.causes != nil {
			c.holds.replace(nowMs, decision.Reasons)
		} else {
			c.holds.replace(nowMs, nil)
		}
	}
	if c := r.courses[decision.GetWait().GetClaim()]; c != nil {
		c.holds.replace(nowMs, decision.Reasons)
	}
	if move := decision.GetStartMove(); move != nil && !isSaving(move.Reason) {
		r.dutyMs = nowMs
	}
	for _, claim := range decision.GetStartMove().GetClaims() {
		if c := r.courses[claim]; c != nil {
			c.causes = only(decision.Reasons, isCause)
			c.holds.replace(nowMs, only(decision.Reasons, func(reason *pb.Reason) bool { return reason.Code == pb.Reason_CODE_TERMINATES_FIRST }))
		}
	}
	if c := r.courses[decision.GetDeleteClaim().GetClaim()]; c != nil {
		c.reason, c.undrained = decision.GetDeleteClaim().Reason, r.undrainedOn(r.state().HostOfClaim(decision.GetDeleteClaim().Claim))
	}
	for _, ref := range decision.GetEvict().GetPods() {
		if p := r.state().Pods.Get(ref.Id); p != nil {
			r.workloads[apiserver.Key{Namespace: ref.Namespace, Name: ref.Name}] = r.fork.Workload(p.Class.Template)
		}
	}
}

func (r *run) undrainedOn(h *state.Host) (pods []Eviction) {
	if h == nil {
		return nil
	}
	for _, p := range h.Pods() {
		if !p.Class.DaemonOrMirror && p.DeadlineMs == 0 && !eviction.Drained(p) {
			pods = append(pods, Eviction{Pod: p.QualifiedName(), Workload: r.workloadOf(p), Node: p.Node, Undrained: true})
		}
	}
	return pods
}

func (r *run) workloadOf(p *state.Pod) string {
	return cmp.Or(r.fork.Workload(p.Class.Template), "Pod "+p.QualifiedName())
}

func only(reasons []*pb.Reason, wanted func(*pb.Reason) bool) (kept []*pb.Reason) {
	for _, reason := range reasons {
		if wanted(reason) {
			kept = append(kept, reason)
		}
	}
	return kept
}

// isCause is true of the reasons for which a node has to go, as against those for which it stays.
func isCause(reason *pb.Reason) bool {
	switch code := reason.Code; code {
	case pb.Reason_CODE_INHERITED_DRIFT, pb.Reason_CODE_EXPIRED, pb.Reason_CODE_DAEMON_WAITS, pb.Reason_CODE_PARTNER_WAITS,
		pb.Reason_CODE_RESERVATION_DRIFT, pb.Reason_CODE_PLACEMENT_GROUP_DRIFT:
		return true
	default:
		return code >= pb.Reason_CODE_POOL_DRIFT && code <= pb.Reason_CODE_TYPE_GONE
	}
}

func isSaving(why pb.RemovalReason) bool {
	return why == pb.RemovalReason_REMOVAL_REASON_EMPTY || why == pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED
}

func (r *run) finish() (err error) {
	r.end, r.settled = r.state(), r.atRest()
	for _, c := range r.courses {
		c.holds.finish(r.nowMs())
	}
	r.result, err = r.sim.Finish()
	return err
}
