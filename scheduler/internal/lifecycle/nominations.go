package lifecycle

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/guard"
	"github.com/karp-sh/karp/scheduler/internal/place"
)

const (
	lapseMs = model.Minute
	// undeclaredTaintMs is how long a new node gets to shed a taint that its pool does not declare.
	undeclaredTaintMs = 5 * model.Minute
	wavePollMs        = 5 * model.Second
)

// checkNominations releases the room that is gone, and the room that pods have not come for.
func (v *visit) checkNominations() {
	h := v.h
	if len(h.Memory.Reserved) == 0 {
		return
	}
	// Room that no pod waits for is the first to give way.
	reserved := slices.Clone(h.Memory.Reserved)
	slices.SortStableFunc(reserved, func(a, b *pb.PodCount) int { return v.idleRank(a) - v.idleRank(b) })
	room := v.Unnominated(h)
	// While a scale-up's nodes are opening, pods take each other's places. Only when all are open
	// is it known how many are left over.
	patient := h.NonDaemonPods() > 0 && v.awaitsWave(h) && v.NowMs < offeredMs(h)+lapseMs
	var gone, lapsed []*pb.PodCount
	var passedOver []*state.PodClass
	for _, r := range reserved {
		class, kept := v.S.PodClasses.Get(r.Template), r.Count
		if class != nil {
			if !v.suits(class) {
				kept = 0
			} else if fit := room.Times(class.Requests); fit < int(kept) && (!patient || v.reached(v.NowMs+wavePollMs)) {
				kept = int32(fit)
			}
			room = room.Plus(class.Requests, -int(kept))
		}
		if kept < r.Count {
			gone = append(gone, state.OwnerOf(r).Count(r.Template, int(r.Count-kept)))
		}
		if kept > 0 && v.lapsed(class) {
			lapsed = append(lapsed, state.OwnerOf(r).Count(r.Template, int(kept)))
			if class != nil && class.Unschedulable >= v.S.Nomination(r.Template).Count {
				passedOver = append(passedOver, class)
			}
		}
	}
	v.release(gone, pb.Reason_CODE_ROOM_GONE)
	v.release(lapsed, pb.Reason_CODE_RESERVATION_LAPSED)
	guard.Unused(v.Pass, h, passedOver)
}

// offeredMs returns since when pods have been able to take all of a host's nominated room.
func offeredMs(h *state.Host) int64 { return max(h.InitializedMs(), h.Memory.ReservedMs) }

func (v *visit) idleRank(r *pb.PodCount) int {
	if class := v.S.PodClasses.Get(r.Template); class != nil && class.Waiting() > 0 {
		return 0
	}
	return 1
}

// suits reports whether the host's labels and taints let a class's pods in, or soon will.
func (v *visit) suits(class *state.PodClass) bool {
	h, tolerations := v.h, class.Template.Tolerations
	if h.Launched() && v.InShiftedZone(h) {
		return false
	}
	taints := h.Taints
	if foreign := state.ForeignTaint(h.Node, h.Spec(), tolerations); foreign != nil && h.Spec() != nil && v.NowMs < h.Node.CreatedMs+undeclaredTaintMs+lapseMs {
		v.warn(&pb.Reason{Code: pb.Reason_CODE_UNDECLARED_TAINT, Pool: h.Pool, Subject: model.TaintText(foreign)})
		taints = slices.DeleteFunc(slices.Clone(taints), func(taint *pb.Taint) bool { return model.IsForeignTaint(h.Spec(), taint) })
	}
	return model.Repels(taints, tolerations, false) == nil && place.Selected(h, class.Template)
}

// lapsed reports whether the class's pods have had their chance to bind. The class may be nil.
func (v *visit) lapsed(class *state.PodClass) bool {
	h := v.h
	if !h.Initialized() || !v.reached(offeredMs(h)+lapseMs) {
		return false
	}
	if class == nil || class.Waiting() == 0 {
		return true
	}
	t := class.Template
	if h.Spec() != nil && state.ForeignTaint(h.Node, h.Spec(), t.Tolerations) != nil {
		return v.reached(h.Node.CreatedMs + undeclaredTaintMs)
	}
	// Displaced pods cannot bind before they are evicted, nor spread ones before the other domains have nodes.
	othersAwaited := len(t.Spreads)+len(t.Affinities) > 0 && slices.ContainsFunc(v.S.Nomination(t.Id).Hosts, func(other *state.Host) bool {
		return !other.Initialized() || (other.Spec() != nil && v.NowMs < other.InitializedMs()+lapseMs)
	})
	// kube-scheduler counts a draining node among the domains of a spread until it is gone.
	othersAwaited = othersAwaited || len(t.Spreads) > 0 && v.NowMs < h.Memory.ReservedMs+patienceMs &&
		slices.ContainsFunc(h.Memory.Reserved, func(r *pb.PodCount) bool { return r.Template == t.Id && v.S.Moves.Has(state.OwnerOf(r).Move) })
	// A pod that stays pending beside open room needs another plan, and its budget may hold the evictions until it has one.
	spurned := class.Unschedulable > 0 && v.NowMs >= offeredMs(h)+patienceMs
	evictionAwaited := class.Displaced > 0 && !v.Blockers.Stuck(class) && !spurned
	return (!evictionAwaited && !othersAwaited) || v.reached(v.NowMs+lapseMs)
}

func (v *visit) release(counts []*pb.PodCount, code pb.Reason_Code) {
	if len(counts) > 0 {
		v.Add(&pb.Decision{Reasons: []*pb.Reason{{Code: code}}, Kind: &pb.Decision_Release{Release: &pb.Release{Host: v.h.Ref(), Counts: counts}}})
	}
}

// cloneCounts copies what the reducer changes in place.
func cloneCounts(counts []*pb.PodCount) []*pb.PodCount {
	clones := make([]*pb.PodCount, len(counts))
	for i, c := range counts {
		clones[i] = proto.CloneOf(c)
	}
	return clones
}
