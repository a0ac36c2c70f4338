package state

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// Pod mirrors pb.Pod.
type Pod struct {
	ID                               uint64
	UID, Name, Node                  string
	Class                            *PodClass
	CreatedMs, StartedMs, DeadlineMs int64
	Exit                             *pb.ContainerExit
	Phase                            pb.PodPhase

	need need
	// slot is the pod's place in its class's Unbound or Bound.
	slot int `history:"value"`
	load *load
}

// need is why a pod needs a place, and for whom.
type need struct {
	why cause
	// move is zero for the pods that Pending owns.
	move uint64
}

type cause uint8

const (
	needsNothing cause = iota
	unschedulable
	displaced
)

// load is the unfinished pods on one node name. It stands apart from Host because pods can be
// observed before their node, and after it.
type load struct {
	pods []*Pod
	used model.Resources
	// daemons and work are parts of used. The rest is that of stopping pods.
	daemons, work model.Resources
	nonDaemons    int
	host          *Host
}

// CrashLoop is the number of restarts from which a container that has exited is taken to keep doing so.
const CrashLoop = 2

// ByID sorts pods by first appearance.
func ByID(a, b *Pod) int { return cmp.Compare(a.ID, b.ID) }

// QualifiedName returns `namespace/name`.
func (p *Pod) QualifiedName() string { return p.Class.Template.Namespace + "/" + p.Name }

// Finished reports whether the pod has ended and holds no resources.
func (p *Pod) Finished() bool {
	return p.Phase == pb.PodPhase_POD_PHASE_SUCCEEDED || p.Phase == pb.PodPhase_POD_PHASE_FAILED
}

// Serving reports whether the pod is ready, and has not been told to stop.
func (p *Pod) Serving() bool { return p.Phase == pb.PodPhase_POD_PHASE_READY && p.DeadlineMs == 0 }

// Host returns the host that an unfinished pod is bound to, or nil.
func (p *Pod) Host() *Host {
	if p.load == nil {
		return nil
	}
	return p.load.host
}

// Movable reports whether the pod would need a place elsewhere if its node went away. A stopping
// pod's successor exists already, except in a StatefulSet, and so does a detached pod's.
func (p *Pod) Movable() bool {
	return !p.Class.DaemonOrMirror && !p.Class.Template.Detached && (p.DeadlineMs == 0 || p.Class.Template.GetOwner().GetKind() == model.KindStatefulSet)
}

// Waiting reports whether the pod needs a place.
func (p *Pod) Waiting() bool { return p.need.why != needsNothing }

// NeedsRoomFor returns the owner of a waiting pod's demand.
func (p *Pod) NeedsRoomFor() RoomOwner { return RoomOwner{Move: p.need.move} }

// Proto returns the pod whole.
func (p *Pod) Proto() *pb.Pod {
	return &pb.Pod{
		Id: p.ID, Uid: p.UID, Name: p.Name, CreatedMs: p.CreatedMs, Template: p.Class.Template.Id,
		Phase: p.Phase, Node: p.Node, StartedMs: p.StartedMs, DeadlineMs: p.DeadlineMs, Exit: p.Exit,
	}
}

// Ref names the pod for the actuator.
func (p *Pod) Ref() *pb.PodRef {
	return &pb.PodRef{Id: p.ID, Namespace: p.Class.Template.Namespace, Name: p.Name, Uid: p.UID}
}

// AddPod adds a pod of a known class.
func (s *State) AddPod(event *pb.Pod, class *PodClass) *Pod {
	p := &Pod{ID: event.Id, UID: event.Uid, Name: event.Name, CreatedMs: event.CreatedMs, Class: class}
	class.pods++
	s.Pods.Put(p.ID, p)
	s.LastPod = max(s.LastPod, p.ID)
	p.setStatus(event)
	s.place(p)
	return p
}

// UpdatePod gives a pod a new status, and perhaps a new class.
func (s *State) UpdatePod(p *Pod, event *pb.Pod, class *PodClass) {
	finishes := event.Phase == pb.PodPhase_POD_PHASE_SUCCEEDED || event.Phase == pb.PodPhase_POD_PHASE_FAILED
	if class == p.Class && event.Node == p.Node && finishes == p.Finished() && (event.DeadlineMs == 0) == (p.DeadlineMs == 0) {
		p.setStatus(event)
		s.setNeed(p, needOf(p))
		return
	}
	s.displace(p)
	class.pods++
	s.leaveClass(p.Class)
	p.Class = class
	p.setStatus(event)
	s.place(p)
}

// RemovePod forgets a pod, and its class with the last one.
func (s *State) RemovePod(p *Pod) {
	s.displace(p)
	s.Pods.Delete(p.ID)
	s.leaveClass(p.Class)
}

func (s *State) leaveClass(c *PodClass) {
	if c.pods--; c.pods == 0 {
		s.dropClass(c)
	}
}

func (p *Pod) setStatus(event *pb.Pod) {
	p.Phase, p.Node, p.StartedMs, p.DeadlineMs, p.Exit = event.Phase, event.Node, event.StartedMs, event.DeadlineMs, event.Exit
}

func (p *Pod) peers() *[]*Pod {
	if p.Node == "" {
		return &p.Class.Unbound
	}
	return &p.Class.Bound
}

func (s *State) place(p *Pod) {
	if p.Finished() {
		return
	}
	peers := p.peers()
	p.slot = len(*peers)
	*peers = append(*peers, p)
	if p.Node != "" {
		p.load = s.loadOf(p.Node)
		i, _ := slices.BinarySearchFunc(p.load.pods, p, ByID)
		p.load.pods = slices.Insert(p.load.pods, i, p)
		p.load.add(p, 1)
	}
	s.setNeed(p, needOf(p))
}

func (s *State) displace(p *Pod) {
	if p.Finished() {
		return
	}
	s.setNeed(p, need{})
	peers := p.peers()
	last := (*peers)[len(*peers)-1]
	(*peers)[p.slot], last.slot = last, p.slot
	*peers = slices.Delete(*peers, len(*peers)-1, len(*peers))
	if l := p.load; l != nil {
		i, _ := slices.BinarySearchFunc(l.pods, p, ByID)
		l.pods = slices.Delete(l.pods, i, i+1)
		l.add(p, -1)
		p.load = nil
		s.releaseLoad(p.Node)
	}
}

func (l *load) add(p *Pod, sign int) {
	l.used = l.used.Plus(p.Class.Requests, sign)
	if p.Class.DaemonOrMirror {
		l.daemons = l.daemons.Plus(p.Class.Requests, sign)
	} else if l.nonDaemons += sign; p.DeadlineMs == 0 {
		l.work = l.work.Plus(p.Class.Requests, sign)
	}
	if l.host != nil {
		l.host.Free = l.host.Free.Plus(p.Class.Requests, -sign)
	}
}

func (s *State) loadOf(node string) *load {
	l := s.loads[node]
	if l == nil {
		l = &load{}
		s.loads[node] = l
	}
	return l
}

func (s *State) releaseLoad(node string) {
	if l := s.loads[node]; len(l.pods) == 0 && l.host == nil {
		delete(s.loads, node)
	}
}

func needOf(p *Pod) need {
	h := p.Host()
	switch {
	case p.Finished() || !p.Movable():
		return need{}
	case p.Node == "" && p.Phase == pb.PodPhase_POD_PHASE_UNSCHEDULABLE && p.DeadlineMs == 0:
		return need{why: unschedulable}
	case h == nil || !h.MarkedForDeletion():
		return need{}
	case h.Deleting():
		return need{why: displaced}
	default:
		return need{displaced, h.Memory.Move}
	}
}

func (s *State) setNeed(p *Pod, n need) {
	if p.need == n {
		return
	}
	c := p.Class
	waited := c.Waiting() > 0
	c.count(p.need, -1)
	c.count(n, 1)
	p.need = n
	switch waits := c.Waiting() > 0; {
	case waits && !waited:
		s.Demand.Put(c.Template.Id, c)
	case waited && !waits:
		s.Demand.Delete(c.Template.Id)
	}
}

func (c *PodClass) count(n need, sign int) {
	switch n.why {
	case needsNothing:
		return
	case unschedulable:
		c.Unschedulable += sign
	case displaced:
		c.Displaced += sign
	}
	c.demand.add(RoomOwner{Move: n.move}, sign)
}
