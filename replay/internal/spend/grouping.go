package spend

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/workloads"
)

// None names the row of what has no pool, or lacks the label. No pool or label value can be spelled so.
const None = "(none)"

// Grouping says which row a cost goes to. The zero value has one row for everything.
type Grouping struct {
	// One of the two is set. Only a node's row has idle cost of its own.
	ofPod  func(*state.State, *state.Pod) string
	ofNode func(*state.Host, *pb.Offering) string
}

// ParseGrouping reads namespace, workload, pool, type or label:KEY.
func ParseGrouping(text string) (Grouping, error) {
	if key, isLabel := strings.CutPrefix(text, "label:"); isLabel {
		if faults := validation.IsQualifiedName(key); len(faults) > 0 {
			return Grouping{}, fmt.Errorf("%q is not a label's key: write one such as label:team", key)
		}
		return Grouping{ofPod: func(s *state.State, p *state.Pod) string { return labelOf(s, p, key) }}, nil
	}
	switch text {
	case "namespace":
		return Grouping{ofPod: func(_ *state.State, p *state.Pod) string { return p.Class.Template.Namespace }}, nil
	case "workload":
		return Grouping{ofPod: func(_ *state.State, p *state.Pod) string { return workloadOf(p) }}, nil
	case "pool":
		return Grouping{ofNode: poolOf}, nil
	case "type":
		return Grouping{ofNode: func(_ *state.Host, offering *pb.Offering) string { return offering.InstanceType }}, nil
	default:
		return Grouping{}, fmt.Errorf("cost cannot be split by %q: use namespace, workload, pool, type or label:KEY", text)
	}
}

// ByNode reports whether whole nodes go to a row, and so their idle cost too.
func (g Grouping) ByNode() bool { return g.ofNode != nil }

func poolOf(h *state.Host, _ *pb.Offering) string {
	if h == nil {
		return None
	}
	return cmp.Or(h.Pool, None)
}

// labelOf looks beyond the pod, since teams often label their namespaces or their pools instead.
func labelOf(s *state.State, p *state.Pod, key string) string {
	t := p.Class.Template
	return cmp.Or(model.Labels(t.Labels).Value(key), model.Labels(s.Namespaces.Get(t.Namespace).GetLabels()).Value(key), p.Host().Labels.Value(key), None)
}

func workloadOf(p *state.Pod) string { return workloads.Of(p.Class.Template, p.Name).String() }
