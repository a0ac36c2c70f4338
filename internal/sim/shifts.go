package sim

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/cloudworld"
	"github.com/karp-sh/karp/internal/sim/scenario"
)

const managerShift = "eks-zonal-shift"

func (s *Simulation) shiftZone(how *scenario.ZonalShift) {
	shift := cloudworld.ZoneShift{Automatic: how.Automatic}
	if how.For > 0 {
		shift.Until = s.Clock.Now().Add(how.For)
		s.Clock.At(shift.Until, func() {
			if s.CloudWorld.ZoneShifts[how.Zone] == shift {
				s.endShift(how.Zone)
			}
		})
	}
	s.narrate("> shift the cluster away from zone %s", how.Zone)
	s.CloudWorld.ZoneShifts[how.Zone] = shift
	if _, cordoning := s.shiftCordons[how.Zone]; !cordoning && (how.Cordon == nil || *how.Cordon) {
		s.shiftCordons[how.Zone] = nil
		for _, node := range s.Cluster.Nodes.List() {
			s.cordonIfShifted(node.Name)
		}
	}
}

// nodeJoined lets EKS cordon a node that joins during a shift, too.
func (s *Simulation) nodeJoined(before, after *corev1.Node) {
	if before == nil && len(s.shiftCordons) > 0 {
		s.Clock.After(apiserver.Latency, func() { s.cordonIfShifted(after.Name) })
	}
}

func (s *Simulation) cordonIfShifted(name string) {
	s.Cluster.EditNode(managerShift, name, func(node *corev1.Node) {
		zone := node.Labels[model.LabelZone]
		if cordoned, cordoning := s.shiftCordons[zone]; cordoning && !node.Spec.Unschedulable {
			node.Spec.Unschedulable, s.shiftCordons[zone] = true, append(cordoned, name)
		}
	})
}

func (s *Simulation) endShift(zone string) bool {
	if _, shifted := s.CloudWorld.ZoneShifts[zone]; !shifted {
		return false
	}
	s.narrate("> the shift away from zone %s ends", zone)
	for _, name := range s.shiftCordons[zone] {
		s.Cluster.EditNode(managerShift, name, func(node *corev1.Node) { node.Spec.Unschedulable = false })
	}
	delete(s.CloudWorld.ZoneShifts, zone)
	delete(s.shiftCordons, zone)
	return true
}
