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
	"github.com/karp-sh/karp/internal/text/phrase"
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

func without(requirements []*pb.Requirement, keys []string) []*pb.Requirement {
	return slices.DeleteFunc(slices.Clone(requirements), func(r *pb.Requirement) bool { return slices.Contains(keys, r.Key) && droppable(r) })
}

// special reports whether any of some types is more than CPUs and memory, as one with a GPU or large disks is.
func special(types []model.Labels) bool {
	return slices.ContainsFunc(valuesOf(types, model.LabelCategory), func(c string) bool { return c != "t" && !slices.Contains(generalCategories, c) })
}

// moreFamilies allows all the general categories. What the dropped requirements implied is then said outright: the
// architecture, the oldest generation and a local disk. A pool that allows special hardware is left as it is.
func (s *scout) moreFamilies(pool *pb.Pool) []*pb.Requirement {
	before := s.allowedBy(pool.Requirements)
	if len(before) == 0 || special(before) {
		return pool.Requirements
	}
	categories := slices.Concat(valuesOf(before, model.LabelCategory), generalCategories)
	slices.Sort(categories)
	wider := append(without(pool.Requirements, familyKeys), model.In(model.LabelCategory, slices.Compact(categories)...))
	oldest := math.MaxInt
	for _, text := range valuesOf(before, model.LabelGeneration) {
		generation, _ := strconv.Atoi(text) // A type without one counts as the oldest.
		oldest = min(oldest, generation)
	}
	if oldest > 0 {
		wider = append(wider, &pb.Requirement{Key: model.LabelGeneration, Operator: pb.Operator_OPERATOR_GT, Values: []string{strconv.Itoa(oldest - 1)}})
	}
	if !slices.Contains(valuesOf(before, labelLocalDisk), "") && slices.Contains(valuesOf(s.allowedBy(wider), labelLocalDisk), "") {
		wider = append(wider, &pb.Requirement{Key: labelLocalDisk, Operator: pb.Operator_OPERATOR_EXISTS})
	}
	return s.keepingArchitecture(pool, wider)
}

func (s *scout) keepingArchitecture(pool *pb.Pool, wider []*pb.Requirement) []*pb.Requirement {
	had := valuesOf(s.allowedBy(pool.Requirements), model.LabelArch)
	if len(had) == 0 || slices.Equal(had, valuesOf(s.allowedBy(wider), model.LabelArch)) {
		return wider
	}
	return append(wider, model.In(model.LabelArch, had...))
}

func (f *poolFields) setRequirements(requirements []*pb.Requirement) {
	f.Spec.Template.Spec.Requirements = projection.KubePool(&pb.Pool{Requirements: requirements}).Spec.Template.Spec.Requirements
}

func (s *scout) widerTypes() {
	const risk = "All CPUs are taken to be equally fast, and every new type to work and be in stock. A larger node takes more pods with it when it fails."
	why := func(tally) string { return "The requirements there rule out types that could hold the same pods." }
	adds := func(wider, than []*pb.Requirement) bool { return len(s.allowedBy(wider)) > len(s.allowedBy(than)) }
	s.forPools(idea{kind: Requirements, title: "Allow more instance families", why: why, risk: risk}, func(pool *pb.Pool, t tally, f *poolFields) float64 {
		wider := s.moreFamilies(pool)
		f.setRequirements(wider)
		return only(adds(wider, pool.Requirements) && !s.looksPrepaid(pool), t.bill)
	})
	s.forPools(idea{kind: Requirements, title: "Allow more instance types, of any size,", why: why, risk: risk}, func(pool *pb.Pool, t tally, f *poolFields) float64 {
		families := s.moreFamilies(pool)
		wider := s.keepingArchitecture(pool, without(families, sizeKeys))
		f.setRequirements(wider)
		return only(adds(wider, families) && !s.looksPrepaid(pool), t.bill)
	})
	var amd64Only, hardware []string
	for _, pool := range s.usablePools() {
		allowed := s.allowedBy(pool.Requirements)
		if special(allowed) && adds(without(pool.Requirements, familyKeys), pool.Requirements) {
			hardware = append(hardware, pool.Name)
		} else if slices.Equal(valuesOf(allowed, model.LabelArch), []string{"amd64"}) {
			amd64Only = append(amd64Only, pool.Name)
		}
	}
	if len(hardware) > 0 {
		s.leave("other families in %s: the log does not show what its pods need of the special hardware that it allows", nodePools(hardware))
	}
	if len(amd64Only) > 0 {
		s.leave("arm64 in %s: the log does not show whether your images run on it. If they do, try it with whatif", nodePools(amd64Only))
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
			requirements[i].Operator = corev1.NodeSelectorOpIn
			requirements[i].Values = slices.DeleteFunc([]string{"reserved", "on-demand", spot}, func(value string) bool { return value != spot && !model.Admits(r, value, true) })
		}
	}
	if !changed {
		return nil
	}
	return requirements
}

// looksPrepaid knows the usual way to use up reserved instances or a Savings Plan.
func (s *scout) looksPrepaid(pool *pb.Pool) bool {
	return withSpot(pool) != nil && len(pool.Limits) > 0 && slices.ContainsFunc(s.today.Pools.Values(), func(other *pb.Pool) bool { return other.Weight < pool.Weight })
}

func (s *scout) leavePrepaid() {
	if pools := slices.DeleteFunc(s.usablePools(), func(pool *pb.Pool) bool { return !s.looksPrepaid(pool) }); len(pools) > 0 {
		s.leave("spot or other types in %s: an on-demand pool that is preferred up to a limit is likely paid for already", nodePools(phrase.Each(pools, (*pb.Pool).GetName)))
	}
}

func (s *scout) spot() {
	var protected []string
	s.forPools(idea{
		kind: Spot, title: "Allow spot instances",
		why: func(tally) string { return "Only on-demand instances are allowed there." },
		risk: "Spot interruptions are not foreseen here: each takes a node at two minutes' notice, whatever protects its pods. " +
			"Set an interruption queue first; " + api.AnnotationMinOnDemand + " keeps a share on-demand, as for a Savings Plan.",
	}, func(pool *pb.Pool, t tally, f *poolFields) float64 {
		requirements := withSpot(pool)
		switch {
		case requirements == nil || s.looksPrepaid(pool):
		case t.protected > t.bill/2:
			protected = append(protected, pool.Name)
		default:
			f.Spec.Template.Spec.Requirements = requirements
			return t.bill
		}
		return 0
	})
	if len(protected) > 0 {
		s.leave("spot in %s: most nodes there hold a do-not-disrupt pod, which an interruption would end", nodePools(protected))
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
