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

type labelKey struct{ key, value string }

type podIndex struct {
	// Demand holds the classes that have waiting pods, in an order that depends on history.
	Demand model.Table[uint64, *PodClass] `history:"order"`

	lastClass uint64 `history:"value"`
	loads     map[string]*load
	byLabel   map[labelKey][]*PodClass
	// shunning files each class with required anti-affinity under a label that its targets must have.
	shunning map[labelKey][]*PodClass
	daemons  map[string][]*PodClass
}

// PutPodClass adds a template, unless it is known.
func (s *State) PutPodClass(t *pb.PodTemplate) {
	if s.PodClasses.Has(t.Id) {
		return
	}
	s.lastClass++
	c := &PodClass{Template: t, Order: s.lastClass, Requests: model.ResourcesOf(t.Requests), DaemonOrMirror: model.IsDaemonOrMirror(t)}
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

func (s *State) fileClass(c *PodClass, change func([]*PodClass) []*PodClass) {
	t := c.Template
	for _, label := range t.Labels {
		refile(s.byLabel, labelKey{label.Key, label.Value}, change)
	}
	for _, term := range t.AntiAffinities {
		if term.Weight != 0 {
			continue
		}
		anchor := anchorOf(term.Selector)
		if anchor == nil {
			refile(s.shunning, labelKey{}, change)
		}
		for _, value := range anchor.GetValues() {
			refile(s.shunning, labelKey{anchor.Key, value}, change)
		}
	}
	if t.GetOwner().GetKind() == model.KindDaemonSet {
		refile(s.daemons, t.Namespace+"/"+t.Owner.Name, change)
	}
}

func refile[K comparable](index map[K][]*PodClass, key K, change func([]*PodClass) []*PodClass) {
	if classes := change(index[key]); len(classes) > 0 {
		index[key] = classes
	} else {
		delete(index, key)
	}
}

// anchorOf returns a requirement that names the values that every match must have one of, or nil.
func anchorOf(selector *pb.Selector) *pb.Requirement {
	for _, r := range selector.GetRequirements() {
		if r.Operator == pb.Operator_OPERATOR_IN {
			return r
		}
	}
	return nil
}

// PodClassesMatching returns the classes, of any namespace, whose labels a selector matches, by Order.
func (s *State) PodClassesMatching(selector *pb.Selector) []*PodClass {
	if selector == nil {
		return nil
	}
	var fewest []*PodClass
	anchored := false
	for _, r := range selector.Requirements {
		if r.Operator != pb.Operator_OPERATOR_IN || len(r.Values) != 1 {
			continue
		}
		if classes := s.byLabel[labelKey{r.Key, r.Values[0]}]; !anchored || len(classes) < len(fewest) {
			fewest, anchored = classes, true
		}
	}
	if !anchored {
		fewest = s.PodClasses.Values()
	}
	var matches []*PodClass
	for _, c := range fewest {
		if model.Selects(selector, c.Template.Labels) {
			matches = append(matches, c)
		}
	}
	return matches
}

// MayShun returns, by Order, at least the classes whose required anti-affinity selects these labels.
func (s *State) MayShun(labels model.Labels) []*PodClass {
	classes := slices.Clone(s.shunning[labelKey{}])
	for _, label := range labels {
		classes = append(classes, s.shunning[labelKey{label.Key, label.Value}]...)
	}
	slices.SortFunc(classes, ByOrder)
	return slices.Compact(classes)
}

// NewestDaemon returns the newest class of a DaemonSet's live pods, or nil.
func (s *State) NewestDaemon(daemonSet string) *PodClass {
	if classes := s.daemons[daemonSet]; len(classes) > 0 {
		return classes[len(classes)-1]
	}
	return nil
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
