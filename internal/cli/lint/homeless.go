package lint

import (
	"slices"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/cli/plan"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/poolcheck"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/manifest"
	pb "github.com/karp-sh/karp/proto"
)

// homeless finds the pods that no pool can host. It keeps quiet where that depends on what only a cloud knows.
func (l *linter) homeless(cluster *plan.Cluster) error {
	if slices.ContainsFunc(l.pools, func(pool *pb.Pool) bool { return l.dependsOnCloud(demandsOf(pool)) }) {
		return nil
	}
	// A gate that is off has a finding of its own, and a buffer hosts no pod.
	trial := proto.CloneOf(l.settings)
	trial.NodeOverlay, trial.CapacityBuffer = true, false
	homeless, err := cluster.FindHomeless(l.supply, trial)
	for _, h := range homeless {
		if !l.mayBeHosted(h.Source) {
			l.warn(model.WarningNoPool, h.Source, specPath(h.Source), "no pool in the input can host this pod. "+h.Reason)
		}
	}
	return err
}

// dependsOnCloud reports whether requirements ask for a reservation or a placement group, and some class selects one.
func (l *linter) dependsOnCloud(requirements []*pb.Requirement) bool {
	for _, class := range l.classes {
		if len(class.CapacityReservationSelectorTerms) > 0 && poolcheck.NeedsReservation(requirements) ||
			class.PlacementGroupSelector != nil && poolcheck.NeedsGroup(requirements) {
			return true
		}
	}
	return false
}

func (l *linter) mayBeHosted(object *manifest.Object) bool {
	value, _ := object.PodTemplate()
	if value == nil {
		// Of a pod in a dump, only the name is kept, so it may ask for either.
		return l.dependsOnCloud([]*pb.Requirement{model.In(model.LabelReservation, "any"), model.In(model.LabelPlacementGroup, "any")})
	}
	template := projection.Template(&corev1.Pod{Spec: value.Spec})
	selector := requirementsOf(template.NodeSelector)
	return l.dependsOnCloud(selector) || slices.ContainsFunc(template.NodeTerms, func(term *pb.Selector) bool {
		return l.dependsOnCloud(slices.Concat(selector, term.Requirements))
	})
}
