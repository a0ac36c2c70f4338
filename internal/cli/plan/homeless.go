package plan

import (
	"fmt"
	"slices"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/manifest"
	pb "github.com/karp-sh/karp/proto"
)

// Homeless is a workload whose pods no pool can host.
type Homeless struct {
	Source *manifest.Object
	Reason string
}

// FindHomeless asks the scheduler for a node for one pod of each workload. It leaves out all that a
// pool cannot help: other pods, volumes, existing nodes and the limits that they use up. A pod that depends on
// the reservations or placement group of some class gets the benefit of the doubt.
func (c *Cluster) FindHomeless(supply *Supply, settings *pb.Settings) ([]Homeless, error) {
	unknown := map[string]bool{}
	for _, class := range manifest.All[*api.EC2NodeClass](c.Set) {
		if usesAccount(class) {
			unknown[class.Name] = true
		}
	}
	trial := Cluster{Set: c.withoutHosts(unknown)}
	samples := slices.DeleteFunc(slices.Clone(c.samples), func(s sample) bool { return len(unknown) > 0 && asksOfAccount(s.template) })
	for i, sample := range samples {
		t := sample.template
		alone := &pb.PodTemplate{
			Id: uint64(i + 1), Namespace: t.Namespace, Requests: t.Requests, NodeSelector: t.NodeSelector, NodeTerms: t.NodeTerms,
			Tolerations: t.Tolerations, HostPorts: t.HostPorts, Unsupported: t.Unsupported,
		}
		trial.pods = append(trial.pods, pod{name: fmt.Sprint(t.Namespace, "/", i), template: alone, phase: pb.PodPhase_POD_PHASE_UNSCHEDULABLE})
	}
	result, err := trial.plan(supply, settings)
	if err != nil {
		return nil, err
	}
	var homeless []Homeless
	for _, unplaced := range result.Unschedulable {
		homeless = append(homeless, Homeless{samples[unplaced.index].source, unplaced.Reason})
	}
	return homeless, nil
}

// withoutHosts keeps the objects that shape a new node, with no limits or replicas on the pools.
func (c *Cluster) withoutHosts(unknownClasses map[string]bool) *manifest.Set {
	set := &manifest.Set{}
	for _, object := range c.Objects {
		switch value := object.Value.(type) {
		case *api.NodePool:
			unlimited := *value
			unlimited.Spec.Limits, unlimited.Spec.Replicas = nil, nil
			if spec := &unlimited.Spec.Template.Spec; unknownClasses[spec.NodeClassRef.Name] {
				spec.Requirements = whateverTheAccount(spec.Requirements)
			}
			set.Objects = append(set.Objects, &manifest.Object{Value: &unlimited})
		case *api.CapacityBuffer:
		default:
			if kind := projection.KindOf(value); kind != nil && kind.Origin == projection.Declared && !object.Faulty {
				set.Objects = append(set.Objects, object)
			}
		}
	}
	return set
}
