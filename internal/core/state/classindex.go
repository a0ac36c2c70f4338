package state

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// shelf is a label in a namespace. An empty namespace stands for all, and so does an empty key.
type shelf struct{ namespace, key, value string }

// classIndex finds pod classes by what others refer to them by. Each list is by Order.
type classIndex struct {
	byLabel map[shelf][]*PodClass
	// shunning files each class with required anti-affinity under a label that its targets must have.
	shunning     map[shelf][]*PodClass
	daemons      map[string][]*PodClass
	byController map[string][]*PodClass
}

func newClassIndex() classIndex {
	return classIndex{map[shelf][]*PodClass{}, map[shelf][]*PodClass{}, map[string][]*PodClass{}, map[string][]*PodClass{}}
}

func (s *State) fileClass(c *PodClass, change func([]*PodClass) []*PodClass) {
	t := c.Template
	refile(s.byLabel, shelf{namespace: t.Namespace}, change)
	for _, label := range t.Labels {
		refile(s.byLabel, shelf{"", label.Key, label.Value}, change)
		if t.Namespace != "" {
			refile(s.byLabel, shelf{t.Namespace, label.Key, label.Value}, change)
		}
	}
	for _, term := range t.AntiAffinities {
		if term.Weight == 0 {
			for _, at := range targetsOf(term) {
				refile(s.shunning, at, change)
			}
		}
	}
	if t.GetOwner().GetKind() == model.KindDaemonSet {
		refile(s.daemons, t.Namespace+"/"+t.Owner.Name, change)
	}
	if c.Controller != "" {
		refile(s.byController, c.Controller, change)
	}
}

func refile[K comparable](index map[K][]*PodClass, key K, change func([]*PodClass) []*PodClass) {
	if classes := change(index[key]); len(classes) > 0 {
		index[key] = classes
	} else {
		delete(index, key)
	}
}

// NamespacesOf returns the only namespaces in which a term can select pods, or the empty name for all.
func NamespacesOf(term *pb.PodAffinity) []string {
	if term.NamespaceSelector != nil {
		return []string{""}
	}
	return term.Namespaces
}

// targetsOf returns shelves of which each pod that a term selects is on one. The last requirement is
// taken, since those that many workloads share, such as app.kubernetes.io/component, tend to sort first.
func targetsOf(term *pb.PodAffinity) (shelves []shelf) {
	key, values := "", []string{""}
	for _, r := range term.Selector.GetRequirements() {
		if r.Operator == pb.Operator_OPERATOR_IN {
			key, values = r.Key, r.Values
		}
	}
	for _, namespace := range NamespacesOf(term) {
		for _, value := range values {
			shelves = append(shelves, shelf{namespace, key, value})
		}
	}
	return shelves
}

// PodClassesMatching returns the classes of some namespaces whose labels a selector matches, by Order. The empty
// name stands for all namespaces.
func (s *State) PodClassesMatching(selector *pb.Selector, namespaces ...string) []*PodClass {
	if selector == nil {
		return nil
	}
	var matches []*PodClass
	for _, namespace := range namespaces {
		for _, c := range s.candidates(selector, namespace) {
			if model.Selects(selector, c.Template.Labels) {
				matches = append(matches, c)
			}
		}
	}
	slices.SortFunc(matches, ByOrder)
	return slices.Compact(matches)
}

// candidates goes by the requirement that the fewest classes meet. It may return a class twice.
func (s *State) candidates(selector *pb.Selector, namespace string) []*PodClass {
	var best *pb.Requirement
	fewest := s.PodClasses.Len() + 1
	for _, r := range selector.Requirements {
		n := 0
		for _, value := range r.Values {
			n += len(s.byLabel[shelf{namespace, r.Key, value}])
		}
		if r.Operator == pb.Operator_OPERATOR_IN && n < fewest {
			best, fewest = r, n
		}
	}
	switch {
	case best == nil && namespace == "":
		return s.PodClasses.Values()
	case best == nil:
		return s.byLabel[shelf{namespace: namespace}]
	}
	classes := make([]*PodClass, 0, fewest)
	for _, value := range best.Values {
		classes = append(classes, s.byLabel[shelf{namespace, best.Key, value}]...)
	}
	return classes
}

// MayShun returns, by Order, at least the classes whose required anti-affinity selects a template's pods.
func (s *State) MayShun(t *pb.PodTemplate) []*PodClass {
	var classes []*PodClass
	for _, namespace := range [...]string{"", t.Namespace} {
		classes = append(classes, s.shunning[shelf{namespace: namespace}]...)
		for _, label := range t.Labels {
			classes = append(classes, s.shunning[shelf{namespace, label.Key, label.Value}]...)
		}
	}
	slices.SortFunc(classes, ByOrder)
	return slices.Compact(classes)
}

// DaemonClasses returns the classes of a DaemonSet's live pods, oldest first. The slice is not a copy.
func (s *State) DaemonClasses(daemonSet string) []*PodClass { return s.daemons[daemonSet] }

// ClassesOf returns the classes of a controller's pods, oldest first. The slice is not a copy.
func (s *State) ClassesOf(controller string) []*PodClass { return s.byController[controller] }
