package fork

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// A shape says what will stand for some pods in the simulator.
type shape uint8

const (
	// Replicas are replaced when they go. They become a ReplicaSet.
	replicas shape = iota
	// Tasks run to an end and are retried. They become a Job.
	tasks
	// A single pod has no controller that the simulator knows, so it comes and goes as recorded.
	single
	// Residents stay on their nodes.
	residents
)

// A group is the pods of one controller.
type group struct {
	shape    shape
	name     string
	template *pb.PodTemplate
	// ownVolumes means that its pods do not share their volume claims.
	ownVolumes bool
	// In order of appearance.
	pods []*life
}

type groupKey struct{ kind, namespace, name, instance string }

type ending uint8

const (
	notEnded ending = iota
	succeeded
	failed
	deleted
)

// life is what became of one pod.
type life struct {
	group                                           *group
	name, uid                                       string
	node, instanceType                              string
	createdMs, boundMs, startedMs, readyMs, endedMs int64
	ending                                          ending
	exitCode                                        int32
}

func (l *life) aliveAt(ms int64) bool { return l.createdMs <= ms && (l.endedMs == 0 || l.endedMs > ms) }

// ranMs is zero for a pod that never started.
func (l *life) ranMs(nowMs int64) int64 {
	if l.startedMs == 0 {
		return 0
	}
	return cmp.Or(l.endedMs, nowMs) - l.startedMs
}

func (g *group) aliveAt(ms int64) (pods int32) {
	for _, l := range g.pods {
		if l.aliveAt(ms) {
			pods++
		}
	}
	return pods
}

// demand follows the pods of a whole log.
type demand struct {
	groups model.Table[groupKey, *group]
	// lives has the pods that exist, by UID.
	lives model.Table[string, *life]
}

func groupOf(p *state.Pod) (groupKey, shape) {
	t := p.Class.Template
	key := groupKey{kind: t.GetOwner().GetKind(), namespace: t.Namespace, name: t.GetOwner().GetName()}
	switch {
	case p.Class.DaemonOrMirror:
		return key, residents
	case key.kind == "ReplicaSet" || key.kind == "ReplicationController":
		return key, replicas
	case key.kind == "StatefulSet":
		key.name = p.Name // Each has its own labels and volumes.
		return key, replicas
	case key.kind == "Job":
		key.instance = model.Labels(t.Labels).Value("controller-uid")
		return key, tasks
	default:
		key.name, key.instance = p.Name, p.UID
		return key, single
	}
}

func (d *demand) begin(p *state.Pod, nowMs int64) *life {
	key, shape := groupOf(p)
	g := d.groups.Get(key)
	if g == nil {
		g = &group{shape: shape, name: key.name, template: p.Class.Template}
		d.groups.Put(key, g)
	}
	if g.template.DoNotDisrupt && !p.Class.Template.DoNotDisrupt && slices.Equal(g.template.VolumeClaims, p.Class.Template.VolumeClaims) {
		g.template = p.Class.Template // Someone had annotated that one pod.
	}
	g.ownVolumes = g.ownVolumes || !slices.Equal(g.template.VolumeClaims, p.Class.Template.VolumeClaims)
	l := &life{group: g, name: p.Name, uid: p.UID, createdMs: nowMs}
	if p.Node != "" && p.Phase != pb.PodPhase_POD_PHASE_STARTING {
		// It began unseen. Its creation is the best guess at its start, unless it has ended too.
		if l.createdMs = min(cmp.Or(p.CreatedMs, nowMs), nowMs); !p.Finished() {
			l.startedMs = l.createdMs
		}
	}
	g.pods = append(g.pods, l)
	d.lives.Put(p.UID, l)
	return l
}

func (d *demand) observe(s *state.State, p *state.Pod) {
	l := d.lives.Get(p.UID)
	if l == nil && p.Phase != pb.PodPhase_POD_PHASE_GATED {
		l = d.begin(p, s.NowMs)
	}
	if l == nil || l.ending != notEnded {
		return
	}
	if l.node == "" && p.Node != "" {
		if host := s.HostOfNode(p.Node); host != nil {
			l.instanceType = host.Offering.GetInstanceType()
		}
		l.node, l.boundMs = p.Node, s.NowMs
	}
	switch {
	case p.DeadlineMs != 0 || p.Class.Template.Detached:
		// A StatefulSet waits until its pod has gone before it makes the next.
		if l.group.template.GetOwner().GetKind() != "StatefulSet" {
			l.ending, l.endedMs = deleted, s.NowMs
		}
	case p.Phase == pb.PodPhase_POD_PHASE_SUCCEEDED:
		l.ending, l.endedMs = succeeded, s.NowMs
	case p.Phase == pb.PodPhase_POD_PHASE_FAILED:
		l.ending, l.endedMs, l.exitCode = failed, s.NowMs, min(max(p.Exit.GetCode(), 1), 255)
	case p.Phase == pb.PodPhase_POD_PHASE_RUNNING || p.Phase == pb.PodPhase_POD_PHASE_READY:
		if l.startedMs = cmp.Or(l.startedMs, s.NowMs); p.Serving() {
			l.readyMs = cmp.Or(l.readyMs, s.NowMs)
		}
	}
}

func (d *demand) removed(uid string, nowMs int64) {
	if l := d.lives.Get(uid); l != nil && l.ending == notEnded {
		l.ending, l.endedMs = deleted, nowMs
	}
	d.lives.Delete(uid)
}

// catchUp takes a state that does not follow from the events before it.
func (d *demand) catchUp(s *state.State) {
	present := map[string]bool{}
	for _, p := range s.Pods.All() {
		present[p.UID] = true
		d.observe(s, p)
	}
	for uid := range d.lives.All() {
		if !present[uid] {
			d.removed(uid, s.NowMs)
		}
	}
}
