package supply

import (
	"slices"
	"strconv"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

const (
	// anyValue is the label's value where a pool requires only that it exists.
	anyValue = "any"
	// maxVariants bounds the combinations of custom labels that one class is spread over.
	maxVariants = 64
)

// customKey is a label that a pool declares in its requirements and karp must choose a value for.
type customKey struct {
	key          string
	requirements []*pb.Requirement
}

func (p *Pool) addCustom(r *pb.Requirement) {
	i := slices.IndexFunc(p.custom, func(c customKey) bool { return c.key == r.Key })
	if i < 0 {
		i, p.custom = len(p.custom), append(p.custom, customKey{key: r.Key})
	}
	p.custom[i].requirements = append(p.custom[i].requirements, r)
}

// Variants returns the pool with values for its custom labels that suit a pod's requirements, as
// far as any do. For a key that the pod is spread over, or that decides which DaemonSets a node
// runs, there is one variant for each such value.
func (p *Pool) Variants(requirements []*pb.Requirement, spreadKeys []string) []*Variant {
	choices := []model.Labels{nil}
	for _, custom := range p.custom {
		labels := custom.choices(requirements)
		if len(labels) == 0 {
			labels = custom.choices(nil)
		}
		// Dedicated hardware costs more than the catalog says, so it is never taken to be rid of a daemon.
		if !slices.Contains(spreadKeys, custom.key) && (custom.key == model.LabelTenancy || !p.daemonsSelectOn(custom.key)) {
			labels = labels[:min(1, len(labels))]
		}
		var next []model.Labels
		for _, chosen := range choices {
			for _, label := range labels {
				next = append(next, chosen.Merge(label))
			}
		}
		choices = next[:min(maxVariants, len(next))]
	}
	variants := make([]*Variant, len(choices))
	for i, chosen := range choices {
		variants[i] = p.variant(chosen)
	}
	return variants
}

func (p *Pool) daemonsSelectOn(key string) bool {
	return slices.ContainsFunc(p.daemons, func(d Daemon) bool {
		requirements := model.SelectorOf(d.Set.Template.NodeSelector)
		for _, term := range d.Set.Template.NodeTerms {
			requirements = append(requirements, term.Requirements...)
		}
		return slices.ContainsFunc(requirements, func(r *pb.Requirement) bool { return r.Key == key })
	})
}

// choices lists the settings of the label, absence first, that meet the pool's requirements and the pod's.
func (c customKey) choices(ofPod []*pb.Requirement) []model.Labels {
	all := slices.Clone(c.requirements)
	for _, r := range ofPod {
		if r.Key == c.key {
			all = append(all, r)
		}
	}
	admitted := func(value string, present bool) bool {
		return !slices.ContainsFunc(all, func(r *pb.Requirement) bool { return !model.Admits(r, value, present) })
	}
	var choices []model.Labels
	if admitted("", false) {
		choices = append(choices, nil)
	}
	var values []string
	for _, r := range all {
		for _, value := range suggestions(r) {
			if admitted(value, true) && !slices.Contains(values, value) {
				values = append(values, value)
				choices = append(choices, model.Labels{{Key: c.key, Value: value}})
			}
		}
	}
	if len(choices) == 0 && admitted(anyValue, true) {
		choices = append(choices, model.Labels{{Key: c.key, Value: anyValue}})
	}
	return choices
}

func suggestions(r *pb.Requirement) []string {
	switch r.Operator {
	case pb.Operator_OPERATOR_IN:
		return r.Values
	case pb.Operator_OPERATOR_GT, pb.Operator_OPERATOR_GTE, pb.Operator_OPERATOR_LT, pb.Operator_OPERATOR_LTE:
		var near []string
		for _, text := range r.Values {
			if bound, err := strconv.ParseInt(text, 10, 64); err == nil {
				for _, n := range []int64{bound, bound + 1, max(0, bound-1)} {
					near = append(near, strconv.FormatInt(n, 10))
				}
			}
		}
		return near
	default:
		return nil
	}
}
