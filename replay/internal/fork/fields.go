package fork

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// This file tells in which fields a given pool, class or PodDisruptionBudget differs from the recorded one.

// changedHashes compares the fields that both lists have, as drift does.
func changedHashes(recorded, given []*pb.FieldHash) (fields []string) {
	for _, hash := range given {
		if slices.ContainsFunc(recorded, func(old *pb.FieldHash) bool { return old.Field == hash.Field && old.Hash != hash.Hash }) {
			fields = append(fields, hash.Field)
		}
	}
	return fields
}

// differing collects the names of the fields whose two values are not equal.
type differing []string

func compare[T any](d *differing, field string, recorded, given T) {
	if !equality.Semantic.DeepEqual(recorded, given) {
		*d = append(*d, field)
	}
}

// poolFields rebuilds both pools, so that defaults and spellings are alike.
func poolFields(recorded, given *pb.Pool) []string {
	d, was, is := differing(changedHashes(recorded.Hashes, given.Hashes)), projection.KubePool(recorded), projection.KubePool(given)
	compare(&d, "spec.template.spec.requirements", was.Spec.Template.Spec.Requirements, is.Spec.Template.Spec.Requirements)
	compare(&d, "spec.disruption.consolidationPolicy", was.Spec.Disruption.ConsolidationPolicy, is.Spec.Disruption.ConsolidationPolicy)
	compare(&d, "spec.disruption.consolidateAfter", was.Spec.Disruption.ConsolidateAfter, is.Spec.Disruption.ConsolidateAfter)
	compare(&d, "spec.disruption.budgets", was.Spec.Disruption.Budgets, is.Spec.Disruption.Budgets)
	compare(&d, "spec.replicas", was.Spec.Replicas, is.Spec.Replicas)
	compare(&d, "spec.limits", was.Spec.Limits, is.Spec.Limits)
	compare(&d, "spec.weight", was.Spec.Weight, is.Spec.Weight)
	keys := slices.Concat(slices.Collect(maps.Keys(was.Annotations)), slices.Collect(maps.Keys(is.Annotations)))
	slices.Sort(keys)
	// These two are requests, which only a new value makes.
	for _, key := range slices.Compact(keys) {
		if key != api.AnnotationResumeRoll || given.ResumeRoll != "" {
			compare(&d, key, was.Annotations[key], is.Annotations[key])
		}
	}
	if given.ClearGuard != "" {
		compare(&d, api.AnnotationClearGuard, recorded.ClearGuard, given.ClearGuard)
	}
	return append(d, newlyUnsupported(recorded.Flaws, given.Flaws)...)
}

func specFields[Spec api.NodeOverlaySpec | api.CapacityBufferSpec](recorded, given Spec) []string {
	var d differing
	compare(&d, "spec", recorded, given)
	return d
}

// selectorFields names the selectors of reservations and of a placement group that plainly select otherwise than was recorded.
func (f *Fork) selectorFields(given *api.EC2NodeClass) (fields []string) {
	terms, recorded := given.Spec.CapacityReservationSelectorTerms, phrase.Each(f.sizes[given.Name].GetReservations(), (*pb.Reservation).GetId)
	ids := slices.Compact(slices.Sorted(slices.Values(phrase.Each(terms, func(t api.CapacityReservationSelectorTerm) string { return t.ID }))))
	if !slices.Contains(ids, "") && !slices.Equal(ids, recorded) {
		fields = append(fields, "spec.capacityReservationSelectorTerms")
	}
	selector, group := given.Spec.PlacementGroupSelector, f.groupOf(given.Name)
	if (selector == nil) != (group == "") || selector != nil && selector.ID != "" && selector.ID != group {
		fields = append(fields, "spec.placementGroupSelector")
	}
	return fields
}

const imageField, subnetField, securityGroupField = "image", "spec.subnetSelectorTerms", "spec.securityGroupSelectorTerms"

func classFields(recorded, given *pb.NodeClass) []string {
	d := differing(changedHashes(recorded.Hashes, given.Hashes))
	compare(&d, imageField, phrase.Each(recorded.Images, (*pb.Image).GetId), phrase.Each(given.Images, (*pb.Image).GetId))
	compare(&d, subnetField, recorded.Subnets, given.Subnets)
	compare(&d, securityGroupField, recorded.SecurityGroups, given.SecurityGroups)
	return append(d, newlyUnsupported(recorded.Flaws, given.Flaws)...)
}

func networkFields(base, given *api.EC2NodeClass) []string {
	var d differing
	compare(&d, subnetField, base.Spec.SubnetSelectorTerms, given.Spec.SubnetSelectorTerms)
	compare(&d, securityGroupField, base.Spec.SecurityGroupSelectorTerms, given.Spec.SecurityGroupSelectorTerms)
	return d
}

// newlyUnsupported names the fields that karp does not support, which no hash covers.
func newlyUnsupported(recorded, given []*pb.Flaw) (fields []string) {
	for _, flaw := range given {
		if flaw.Kind == pb.Flaw_KIND_UNSUPPORTED && !slices.ContainsFunc(recorded, func(old *pb.Flaw) bool { return old.Field == flaw.Field }) {
			fields = append(fields, flaw.Field)
		}
	}
	return fields
}

// budgetFields goes by what the two allow for today's pods, since the log has no more of a budget.
func (f *Fork) budgetFields(recorded *pb.PodBudget, given *policyv1.PodDisruptionBudget) []string {
	var d differing
	projected := projection.PodBudget(given).Object.GetPodBudget()
	if !proto.Equal(recorded.Selector, projected.Selector) {
		d = append(d, "spec.selector")
	}
	compare(&d, "spec.unhealthyPodEvictionPolicy", recorded.AllowsUnready, projected.AllowsUnready)
	pods := int(f.covered[recorded.Name].pods)
	// The manifests' reader has refused a value that does not parse.
	allowed, _ := intstr.GetScaledValueFromIntOrPercent(given.Spec.MaxUnavailable, pods, true)
	field := "spec.maxUnavailable"
	if given.Spec.MinAvailable != nil {
		needed, _ := intstr.GetScaledValueFromIntOrPercent(given.Spec.MinAvailable, pods, true)
		allowed, field = pods-needed, "spec.minAvailable"
	}
	compare(&d, field, min(int(f.allowance(recorded)), pods), min(max(allowed, 0), pods))
	return d
}
