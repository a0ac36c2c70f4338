package place

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// nodeAffinity is a pod's node selector, and its required and preferred node affinity.
type nodeAffinity struct{ indifferent }

func (nodeAffinity) appendKey(key []byte, _ *View, n *need, l *level) []byte {
	return model.AppendRequirements(appendNodeRules(key, n.class.Template), l.preferred...)
}

func (nodeAffinity) sift(_ *View, r *route, _ *need, l *level) {
	require := func(code pb.Reason_Code, requirements []*pb.Requirement) {
		for _, requirement := range requirements {
			r.narrow(&pb.Reason{Code: code, Subject: requirement.Key, Detail: model.RequirementText(requirement)}, r.variant.Meeting(requirement))
		}
	}
	require(pb.Reason_CODE_NODE_SELECTOR, r.required)
	require(pb.Reason_CODE_PREFERENCE, l.preferred)
}

func (nodeAffinity) welcomes(h *state.Host, w *work, l *level) bool {
	n := nodeOf(h)
	return n.selectedBy(w.class.Template) && n.meets(l.preferred)
}

// alternatives returns the sets of requirements of which a new node must meet one, in the order in which they are tried.
func alternatives(t *pb.PodTemplate) [][]*pb.Requirement {
	selector := model.SelectorOf(t.NodeSelector)
	if len(t.NodeTerms) == 0 {
		return [][]*pb.Requirement{selector}
	}
	all := make([][]*pb.Requirement, len(t.NodeTerms))
	for i, term := range t.NodeTerms {
		all[i] = slices.Concat(selector, term.Requirements)
	}
	return all
}

// namesNodes reports whether a template tells apart nodes that differ in nothing but their names.
func namesNodes(t *pb.PodTemplate) bool {
	byName := func(r *pb.Requirement) bool { return r.Key == model.LabelHostname || r.Key == model.FieldNodeName }
	return slices.ContainsFunc(slices.Concat(alternatives(t)...), byName)
}

// Selected reports whether a host meets a template's node selector and required node affinity.
func Selected(h *state.Host, t *pb.PodTemplate) bool {
	return nodeOf(h).selectedBy(t)
}

// node is what selectors see of a host.
type node struct {
	labels model.Labels
	name   string
}

func nodeOf(h *state.Host) node { return node{h.Labels, h.Node.GetName()} }

func (n node) selectedBy(t *pb.PodTemplate) bool {
	for _, label := range t.NodeSelector {
		if value, present := n.labels.Get(label.Key); !present || value != label.Value {
			return false
		}
	}
	return n.meetsOne(t.NodeTerms)
}

// meetsOne reports whether the node meets one of the terms, if there are any.
func (n node) meetsOne(terms []*pb.Selector) bool {
	return len(terms) == 0 || slices.ContainsFunc(terms, func(term *pb.Selector) bool { return n.meets(term.Requirements) })
}

func (n node) meets(requirements []*pb.Requirement) bool {
	for _, r := range requirements {
		value, present := n.labels.Get(r.Key)
		if r.Key == model.FieldNodeName || (r.Key == model.LabelHostname && !present) {
			value, present = n.name, true
		}
		if !model.Admits(r, value, present) {
			return false
		}
	}
	return true
}

func appendNodeRules(id []byte, t *pb.PodTemplate) []byte {
	for _, label := range t.NodeSelector {
		id = model.AppendTexts(id, label.Key, label.Value)
	}
	return appendSelectors(append(id, 0), t.NodeTerms...)
}

func appendSelectors(id []byte, selectors ...*pb.Selector) []byte {
	for _, selector := range selectors {
		if selector == nil {
			id = append(id, 1)
		} else {
			id = model.AppendRequirements(append(id, 2), selector.Requirements...)
		}
	}
	return append(id, 0)
}
