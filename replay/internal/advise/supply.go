package advise

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

// The ideas of this file let a pool buy more. None rules out what it could buy before, so no node drifts.

const (
	labelSize      = "karpenter.k8s.aws/instance-size"
	labelMemory    = "karpenter.k8s.aws/instance-memory"
	labelLocalDisk = "karpenter.k8s.aws/instance-local-nvme"
)

var (
	familyKeys = []string{model.LabelInstanceType, model.LabelFamily, model.LabelCategory, model.LabelGeneration}
	sizeKeys   = []string{labelSize, model.LabelCPU, labelMemory}
	// generalCategories can stand in for one another. Burstable types are cheap only while they are idle.
	generalCategories = []string{"c", "m", "r"}
)

// allowedBy gives the labels of the instance types that some requirements allow.
func (s *scout) allowedBy(requirements []*pb.Requirement) (allowed []model.Labels) {
	typeKeys := map[string]bool{}
	for _, t := range s.today.Catalog.GetTypes() {
		for _, label := range t.Labels {
			typeKeys[label.Key] = true
		}
	}
	ofTypes := slices.DeleteFunc(slices.Clone(requirements), func(r *pb.Requirement) bool { return !typeKeys[r.Key] })
	for _, t := range s.today.Catalog.GetTypes() {
		if labels := model.Labels(t.Labels); len(t.Offerings) > 0 && labels.Match(ofTypes) {
			allowed = append(allowed, labels)
		}
	}
	return allowed
}

func valuesOf(types []model.Labels, key string) (values []string) {
	for _, labels := range types {
		values = append(values, labels.Value(key))
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// droppable is false of an exclusion and of a demand for variety, which someone meant.
func droppable(r *pb.Requirement) bool {
	return r.Operator != pb.Operator_OPERATOR_NOT_IN && r.MinValues == 0
}

// widened drops a pool's requirements on some keys. What the dropped ones
// implied is then said outright: the architecture, the oldest generation and a local disk. It returns nil
// for a pool that chose special hardware, or that would gain no type.
func (s *scout) widened(pool *pb.Pool, keys []string) []*pb.Requirement {
	before := s.allowedBy(pool.Requirements)
	categories := valuesOf(before, model.LabelCategory)
	if len(before) == 0 || slices.ContainsFunc(categories, func(c string) bool { return c != "t" && !slices.Contains(generalCategories, c) }) {
		return nil
	}
	wider := slices.DeleteFunc(slices.Clone(pool.Requirements), func(r *pb.Requirement) bool {
		return slices.Contains(keys, r.Key) && droppable(r)
	})
	wider = append(wider, model.In(model.LabelCategory, slices.Compact(slices.Sorted(slices.Values(append(categories, generalCategories...))))...))
	oldest := math.MaxInt
	for _, text := range valuesOf(before, model.LabelGeneration) {
		generation, _ := strconv.Atoi(text) // A type without one counts as the oldest.
		oldest = min(oldest, generation)
	}
	if oldest > 0 {
		wider = append(wider, &pb.Requirement{Key: model.LabelGeneration, Operator: pb.Operator_OPERATOR_GT, Values: []string{strconv.Itoa(oldest - 1)}})
	}
	if architectures := valuesOf(before, model.LabelArch); !slices.Equal(architectures, valuesOf(s.allowedBy(wider), model.LabelArch)) {
		wider = append(wider, model.In(model.LabelArch, architectures...))
	}
	if !slices.Contains(valuesOf(before, labelLocalDisk), "") && slices.Contains(valuesOf(s.allowedBy(wider), labelLocalDisk), "") {
		wider = append(wider, &pb.Requirement{Key: labelLocalDisk, Operator: pb.Operator_OPERATOR_EXISTS})
	}
	if len(s.allowedBy(wider)) <= len(before) {
		return nil
	}
	return wider
}

func (f *poolFields) setRequirements(requirements []*pb.Requirement) {
	f.Spec.Template.Spec.Requirements = projection.KubePool(&pb.Pool{Requirements: requirements}).Spec.Template.Spec.Requirements
}

func (s *scout) widerTypes() {
	const risk = "Every type's CPUs are taken to be equally fast, and every new type to work and be in stock. Networks and disks differ too."
	why := func(t tally) string {
		return fmt.Sprintf("The requirements rule out general-purpose types of the same architecture, on a bill of %s.", dollars(t.bill))
	}
	s.forPools(idea{kind: Requirements, title: "Allow more instance families", why: why, risk: risk}, func(pool *pb.Pool, t tally, f *poolFields) float64 {
		wider := s.widened(pool, familyKeys)
		f.setRequirements(wider)
		return only(wider != nil, t.bill)
	})
	sizes := idea{kind: Requirements, title: "Allow more instance families and sizes", why: why, risk: risk + " A larger node takes more pods with it when it fails."}
	s.forPools(sizes, func(pool *pb.Pool, t tally, f *poolFields) float64 {
		wider := s.widened(pool, slices.Concat(familyKeys, sizeKeys))
		f.setRequirements(wider)
		limitsSize := slices.ContainsFunc(pool.Requirements, func(r *pb.Requirement) bool { return slices.Contains(sizeKeys, r.Key) && droppable(r) })
		return only(wider != nil && limitsSize, t.bill)
	})
	var oneArchitecture []string
	for _, pool := range s.usablePools() {
		if slices.Equal(valuesOf(s.allowedBy(pool.Requirements), model.LabelArch), []string{"amd64"}) {
			oneArchitecture = append(oneArchitecture, pool.Name)
		}
	}
	if len(oneArchitecture) > 0 {
		s.leave("arm64 in %s: the log does not show whether your images run on it. If they do, try it with whatif", describe.List(oneArchitecture))
	}
}

// withSpot returns nil if a pool allows spot already.
func withSpot(pool *pb.Pool) []api.Requirement {
	const spot = "spot"
	var changed bool
	requirements := projection.KubePool(pool).Spec.Template.Spec.Requirements
	for i, r := range pool.Requirements {
		if r.Key != model.LabelCapacityType || model.Admits(r, spot, true) {
			continue
		}
		changed = true
		if r.Operator == pb.Operator_OPERATOR_IN {
			requirements[i].Values = append(requirements[i].Values, spot)
		} else {
			requirements[i].Operator, requirements[i].Values = corev1.NodeSelectorOpIn, []string{"on-demand", spot}
		}
	}
	if !changed {
		return nil
	}
	return requirements
}

func (s *scout) spot() {
	var protected []string
	s.forPools(idea{
		kind: Spot, title: "Allow spot instances",
		why: func(t tally) string {
			return fmt.Sprintf("Only on-demand is allowed, on a bill of %s.", dollars(t.bill))
		},
		risk: "Spot interruptions are not foreseen here: each takes a node at two minutes' notice, whatever protects its pods. " +
			"Set an interruption queue first; " + api.AnnotationMinOnDemand + " keeps a share on-demand.",
	}, func(pool *pb.Pool, t tally, f *poolFields) float64 {
		requirements := withSpot(pool)
		if requirements != nil && t.protected > t.bill/2 {
			protected = append(protected, pool.Name)
			return 0
		}
		f.Spec.Template.Spec.Requirements = requirements
		return only(requirements != nil, t.bill)
	})
	if len(protected) > 0 {
		s.leave("spot in %s: most nodes there hold a do-not-disrupt pod, which an interruption would end", describe.List(protected))
	}
	if held := s.total().spotHeld; s.matters(held) {
		s.ideas = append(s.ideas, idea{
			kind: Spot, title: "Let cheaper spot nodes replace spot nodes (SpotToSpotConsolidation)",
			why: func(tally) string {
				return fmt.Sprintf("Nodes that cost %s stayed because this gate is off.", dollars(held))
			},
			risk:    "Spot interruptions are not foreseen here, and the cheapest spot types may be those that are taken back most.",
			patches: []Patch{helmPatch("SpotToSpotConsolidation", "settings.featureGates.spotToSpotConsolidation", "true")},
		})
	}
}
