package diagnose

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/workloads"
)

const (
	// succeedMs is how long after a pod's grace period its owner may take to make the next.
	succeedMs = 2 * model.Minute
	// skewMs is how long before a pod's end its successor can show, and lateMs how long that end can take to be reported.
	skewMs, lateMs = model.Second, 30 * model.Second
)

// replicas follows each pod that lost its node to the one that took its place. Kubernetes records no such
// link: a successor is the next pod that the same owner makes.
type replicas struct {
	// succession is by UID, for the successors that have not ended.
	succession map[string]*vacancy
	// Both are in order of time.
	vacancies map[ownerKey][]*vacancy
	newborn   map[ownerKey][]birth
	lastPod   uint64
}

type ownerKey struct{ namespace, kind, name string }

func ownerOf(t *pb.PodTemplate) ownerKey {
	return ownerKey{t.Namespace, t.GetOwner().GetKind(), t.GetOwner().GetName()}
}

type birth struct {
	id     uint64
	timeMs int64
}

// vacancy is the place of a pod that lost its node.
type vacancy struct {
	workloads.End
	// labels are those of its node.
	labels model.Labels
	// healthy is true if the pod was ready, and was not crashing.
	healthy bool
	// earlier is the replica's displacements, this one last.
	earlier []displacement
	// blow is set until the successor is ready.
	blow *blow
}

// podEnded takes the ledger's report.
func (d *doctor) podEnded(e workloads.End) {
	previous := d.replicas.succession[e.Pod.UID]
	delete(d.replicas.succession, e.Pod.UID)
	if l := d.lives.Get(e.Claim); l != nil && !e.Pod.Daemon() {
		l.lastLeft = e.At
	}
	if !e.Displaced() || e.Claim == "" {
		return
	}
	v := &vacancy{End: e, labels: d.labelsOf(e), healthy: e.WasReady && e.Exit.GetRestarts() < state.CrashLoop}
	d.countDisplacement(v, previous)
	v.blow = d.podLost(e)
	if e.Pod.Template.Owner == nil {
		return
	}
	owner := ownerOf(e.Pod.Template)
	births := d.replicas.newborn[owner]
	for n, b := range births {
		if p := d.s.Pods.Get(b.id); p != nil && b.timeMs >= e.At.TimeMs-skewMs {
			d.replicas.newborn[owner] = slices.Delete(births, n, n+1)
			d.succeeds(p, v)
			return
		}
	}
	d.replicas.vacancies[owner] = append(d.replicas.vacancies[owner], v)
}

func (d *doctor) labelsOf(e workloads.End) model.Labels {
	if h := d.s.HostOfClaim(e.Claim); h != nil {
		return h.Labels
	}
	return nil
}

func (v *vacancy) lapsed(nowMs int64) bool {
	return nowMs > v.At.TimeMs+v.Pod.Template.GracePeriodMs+succeedMs
}

func (d *doctor) podObserved(p *state.Pod) {
	if p.ID <= d.replicas.lastPod {
		return
	}
	if d.replicas.lastPod = p.ID; !d.synced || p.Class.DaemonOrMirror || p.Class.Template.Owner == nil {
		return
	}
	owner := ownerOf(p.Class.Template)
	open := d.replicas.vacancies[owner]
	if at := slices.IndexFunc(open, func(v *vacancy) bool { return !v.lapsed(d.now.TimeMs) }); at >= 0 {
		d.replicas.vacancies[owner] = open[at+1:]
		d.succeeds(p, open[at])
		return
	}
	d.replicas.newborn[owner] = append(d.replicas.newborn[owner], birth{p.ID, d.now.TimeMs})
}

func (d *doctor) succeeds(p *state.Pod, v *vacancy) {
	if p.Finished() || p.DeadlineMs != 0 {
		return
	}
	d.replicas.succession[p.UID] = v
	d.checkReturn(p)
	if l := d.lifeOfNode(p.Node); l != nil {
		d.chargeForeignMove(l, v)
	}
}

func (r *replicas) forget(nowMs int64) {
	prune(r.vacancies, func(v *vacancy) bool { return v.lapsed(nowMs) })
	prune(r.newborn, func(b birth) bool { return nowMs > b.timeMs+lateMs })
}

func prune[T any](lists map[ownerKey][]T, stale func(T) bool) {
	for owner, list := range lists {
		if lists[owner] = slices.DeleteFunc(list, stale); len(lists[owner]) == 0 {
			delete(lists, owner)
		}
	}
}
