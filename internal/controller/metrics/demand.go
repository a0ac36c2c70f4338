package metrics

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

var (
	ignoredPods   = gauge{"karpenter_scheduler_ignored_pods_count", "Pending pods that karp cannot plan for."}
	pendingByZone = gauge{"karpenter_scheduler_pending_pods_by_effective_zone_count", "Pending pods, by the zone that their selectors and volumes leave them."}
	utilization   = gauge{"karpenter_cluster_utilization_percent", "The requests of bound pods, as a percentage of what nodes have for pods."}
)

func (f *families) addUtilization(s *state.State) {
	var used, allocatable model.Resources
	for _, h := range s.Hosts.All() {
		used, allocatable = used.Plus(h.Used(), 1), allocatable.Plus(h.Allocatable, 1)
	}
	for _, amount := range allocatable.Amounts() {
		if amount.Value > 0 {
			f.add(utilization, 100*float64(used.Get(amount.Name))/float64(amount.Value), "resource_type", snakeCase(amount.Name))
		}
	}
}

func (f *families) addDemand(s *state.State) {
	ignored, byZone := 0, map[string]int{}
	for id, class := range s.Demand.All() {
		reasons := s.Refusals.Get(id).GetReasons()
		switch {
		case class.Unschedulable == 0:
		case hasCode(reasons, pb.Reason_CODE_UNSUPPORTED_POD) || hasCode(reasons, pb.Reason_CODE_VOLUME_NOT_READY):
			ignored += class.Unschedulable
		default:
			byZone[effectiveZone(s, class.Template)] += class.Unschedulable
		}
	}
	f.add(ignoredPods, float64(ignored))
	for zone, pods := range byZone {
		f.add(pendingByZone, float64(pods), "controller", provisioner, "zone", zone)
	}
}

// effectiveZone gives the one zone that a pod can go to, or else "flexible" or "none".
func effectiveZone(s *state.State, t *pb.PodTemplate) string {
	selected := &pb.Selector{}
	for _, label := range t.NodeSelector {
		selected.Requirements = append(selected.Requirements, model.In(label.Key, label.Value))
	}
	// Each entry must be met, by any one of its terms.
	choices := [][]*pb.Selector{{selected}, t.NodeTerms}
	for _, name := range t.VolumeClaims {
		claim := s.VolumeClaims.Get(t.Namespace + "/" + name)
		if volume := s.Volumes.Get(claim.GetVolume()); volume != nil {
			choices = append(choices, volume.NodeTerms)
		} else {
			choices = append(choices, s.StorageClasses.Get(claim.GetStorageClass()).GetNodeTerms())
		}
	}
	effective := "none"
	for _, zone := range s.Catalog.GetZones() {
		if slices.ContainsFunc(choices, func(terms []*pb.Selector) bool { return !allowsZone(terms, zone) }) {
			continue
		}
		if effective != "none" {
			return "flexible"
		}
		effective = zone.Name
	}
	return effective
}

// allowsZone judges only the labels that zones have.
func allowsZone(terms []*pb.Selector, zone *pb.Zone) bool {
	return len(terms) == 0 || slices.ContainsFunc(terms, func(term *pb.Selector) bool {
		return !slices.ContainsFunc(term.Requirements, func(r *pb.Requirement) bool {
			value, ofZone := model.Labels(zone.Labels).Get(r.Key)
			return ofZone && !model.Admits(r, value, true)
		})
	})
}
