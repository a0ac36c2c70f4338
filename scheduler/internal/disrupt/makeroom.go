package disrupt

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/place"
)

// pendingMs gives preemption, or a pod that ends, the first chance.
const pendingMs = 2 * model.Minute

// awaiting is a pending pod that can run only if a host's pods move.
type awaiting struct {
	reason *pb.Reason
	// partners is empty for a daemon, which has room on every new node.
	partners []*state.PodClass
}

// awaiting returns nil if no pod waits for the host's.
func (r *review) awaiting(h *state.Host) *awaiting {
	if r.awaited == nil {
		r.awaited = map[*state.Host]*awaiting{}
		if r.S.Settings.MakeRoom {
			r.findPartners()
			r.findDaemons()
		}
	}
	return r.awaited[h]
}

// overdue reports whether some pod of a class has been unschedulable for long enough.
func (r *review) overdue(class *state.PodClass) bool {
	var createdMs int64
	for _, p := range class.Unbound {
		if p.Phase == pb.PodPhase_POD_PHASE_UNSCHEDULABLE && p.DeadlineMs == 0 {
			createdMs = model.Earliest(createdMs, max(1, p.CreatedMs))
		}
	}
	if dueMs := createdMs + pendingMs; createdMs != 0 && dueMs > r.NowMs {
		r.recheckMs = model.Earliest(r.recheckMs, dueMs)
		return false
	}
	return createdMs != 0
}

// findDaemons goes by which nodes lack a daemon: the log does not say which node a pending one is for.
func (r *review) findDaemons() {
	for name, set := range r.S.DaemonSets.All() {
		for _, class := range r.S.DaemonClasses(name) {
			if !r.overdue(class) || set.Template == nil {
				continue
			}
			for _, h := range r.S.Hosts.All() {
				r.work++
				// If a node that was bought to make room for these very daemons has none, neither would the next.
				futile := podless(h) || h.Memory.MadeRoom && h.Memory.SeenMs > r.S.Memory.DaemonsChangedMs
				if candidate(h) && !h.Free.Holds(class.Requests) && !futile && place.Lacks(h, set) {
					r.awaited[h] = &awaiting{reason: &pb.Reason{Code: pb.Reason_CODE_DAEMON_WAITS, Subject: class.Owner()}}
				}
			}
		}
	}
}

// findPartners picks, for each class that its affinity leaves without a node, the partner's host with the fewest pods.
func (r *review) findPartners() {
	for id, refusal := range r.S.Refusals.All() {
		class := r.S.PodClasses.Get(id)
		if class == nil || !slices.ContainsFunc(refusal.Reasons, func(reason *pb.Reason) bool { return reason.Code == pb.Reason_CODE_AFFINITY }) ||
			slices.ContainsFunc(r.S.Memory.RoomsMade, func(made *pb.RoomMade) bool {
				return made.Workload == class.Template.Workload && made.UntilMs > r.NowMs
			}) {
			continue
		}
		if !r.overdue(class) {
			continue
		}
		var best *state.Host
		for _, h := range r.PartnersOf(class) {
			if candidate(h) && (best == nil || h.NonDaemonPods() < best.NonDaemonPods()) {
				best = h
			}
		}
		if best == nil {
			continue
		}
		if r.awaited[best] == nil {
			r.awaited[best] = &awaiting{reason: &pb.Reason{Code: pb.Reason_CODE_PARTNER_WAITS, Subject: class.Owner()}}
		}
		r.awaited[best].partners = append(r.awaited[best].partners, class)
	}
}

// makeRoom plans a host's pods elsewhere. A partner's go on new nodes, together with the pods that wait for it.
func (r *review) makeRoom(h *state.Host) (*move, []*pb.Reason) {
	const why = pb.RemovalReason_REMOVAL_REASON_MAKING_ROOM
	partners := r.awaiting(h).partners
	if len(partners) == 0 {
		return r.try(why, []*state.Host{h}, slices.DeleteFunc(r.running(false), func(other *state.Host) bool { return r.awaiting(other) != nil }))
	}
	defer r.countEffort(r.Effort)
	m := r.newMove(why, []*state.Host{h})
	demands, waiting := slices.Clone(m.pods), map[*state.PodClass]int{}
	total := 0
	for _, class := range partners {
		waiting[class] = min(class.Unschedulable, r.S.Uncovered(class))
		if i := slices.IndexFunc(demands, func(d place.Demand) bool { return d.Class == class }); i >= 0 {
			demands[i].Count += waiting[class]
		} else {
			demands = append(demands, place.Demand{Class: class, Count: waiting[class]})
		}
		total += waiting[class]
	}
	m.plan, m.awaitedBy = r.Place(demands, nil, m.hosts), partners
	// It is enough that some of the waiting pods get a place, if all the running ones do.
	for _, left := range m.plan.Unplaced() {
		if total -= left.Count; left.Count > waiting[left.Class] || total <= 0 {
			return m.ifPlaced()
		}
	}
	return m, nil
}
