package state

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// PodClass is the pods that share a template.
type PodClass struct {
	Template *pb.PodTemplate
	// Order rises with first appearance.
	Order    uint64 `history:"value"`
	Requests model.Resources
	// DaemonOrMirror is true of the pods of a DaemonSet and of mirrors of static pods, which never move to another node.
	DaemonOrMirror bool
	// Controller is as model.ControllerOf gives it.
	Controller string
	// Buffer names the CapacityBuffer whose pods these are. They exist only in plans.
	Buffer string

	// Unbound and Bound hold the pods that have not finished, in an order that depends on history.
	Unbound, Bound []*Pod `history:"order"`
	// Unschedulable counts the pods that kube-scheduler found no node for.
	Unschedulable int
	// Displaced counts the pods that will need a new place because their host is marked for deletion.
	Displaced int

	demand shares
	pods   int
}

// Owner names the class's controller as `Kind namespace/name`, or a bare pod as `Pod namespace/name`.
func (c *PodClass) Owner() string {
	t := c.Template
	if t.Owner != nil {
		return t.Owner.Kind + " " + t.Namespace + "/" + t.Owner.Name
	}
	if pods := slices.Concat(c.Unbound, c.Bound); len(pods) > 0 {
		return "Pod " + slices.MinFunc(pods, ByID).QualifiedName()
	}
	return "Pod " + t.Namespace + "/"
}

// Waiting counts the pods that need a place.
func (c *PodClass) Waiting() int { return c.Unschedulable + c.Displaced }

// ByOrder sorts classes by first appearance.
func ByOrder(a, b *PodClass) int { return cmp.Compare(a.Order, b.Order) }

type podIndex struct {
	// Demand holds the classes that have waiting pods, in an order that depends on history.
	Demand model.Table[uint64, *PodClass] `history:"order"`

	lastClass uint64 `history:"value"`
	loads     map[string]*load
	classIndex
}

// PutPodClass adds a template, unless it is known.
func (s *State) PutPodClass(t *pb.PodTemplate) {
	if s.PodClasses.Has(t.Id) {
		return
	}
	s.lastClass++
	c := &PodClass{Template: t, Order: s.lastClass, Requests: model.ResourcesOf(t.Requests), DaemonOrMirror: model.IsDaemonOrMirror(t), Controller: model.ControllerOf(t)}
	s.PodClasses.Put(t.Id, c)
	s.fileClass(c, func(classes []*PodClass) []*PodClass { return append(classes, c) })
}

func (s *State) dropClass(c *PodClass) {
	s.PodClasses.Delete(c.Template.Id)
	s.Refusals.Delete(c.Template.Id)
	s.fileClass(c, func(classes []*PodClass) []*PodClass {
		if i, found := slices.BinarySearchFunc(classes, c, ByOrder); found {
			return slices.Delete(classes, i, i+1)
		}
		return classes
	})
}

// WaitingPods returns a class's unschedulable pods and then its displaced ones, each oldest first.
func (c *PodClass) WaitingPods() []*Pod {
	pods := make([]*Pod, 0, c.Waiting())
	for _, p := range c.Unbound {
		if p.need.why == unschedulable {
			pods = append(pods, p)
		}
	}
	slices.SortFunc(pods, ByID)
	unbound := len(pods)
	if c.Displaced > 0 {
		for _, p := range c.Bound {
			if p.need.why != needsNothing {
				pods = append(pods, p)
			}
		}
		slices.SortFunc(pods[unbound:], ByID)
	}
	return pods
}

// Refused returns how many of a class's pods karp has no node for now. A refusal's own count is as old as its reasons.
func (s *State) Refused(template uint64) int {
	class := s.PodClasses.Get(template)
	if class == nil || !s.Refusals.Has(template) {
		return 0
	}
	return s.Uncovered(class)
}
