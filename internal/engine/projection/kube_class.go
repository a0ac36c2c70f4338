package projection

import (
	"strings"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// KubeResolvedClass is KubeNodeClass with what its sizes show of it: its zones, operating system, interfaces, placement group
// and capacity reservations.
func KubeResolvedClass(recorded *pb.NodeClass, sizes *pb.ClassSizes) *api.EC2NodeClass {
	class, labels := KubeNodeClass(recorded), model.Labels(sizes.GetLabels())
	class.Status.Subnets = KubeSubnets(sizes)
	for family, build := range api.WindowsBuilds() {
		if labels.Value(model.LabelWindowsBuild) == build {
			class.Spec.AMISelectorTerms = []api.AMISelectorTerm{{Alias: strings.ToLower(string(family)) + "@latest"}}
		}
	}
	if sizes.GetFixedInterfaces() {
		class.Spec.NetworkInterfaces = kubeInterfaces(sizes)
	}
	if group, placed := labels.Get(model.LabelPlacementGroup); placed {
		class.Spec.PlacementGroupSelector = &api.PlacementGroupSelector{ID: group}
	}
	for _, r := range sizes.GetReservations() {
		class.Spec.CapacityReservationSelectorTerms = []api.CapacityReservationSelectorTerm{{Tags: class.Spec.SubnetSelectorTerms[0].Tags}}
		class.Status.CapacityReservations = append(class.Status.CapacityReservations, kubeReservation(r))
	}
	return class
}

// kubeInterfaces lists as many EFAs as the class's nodes have. Which cards they are on is not recorded.
func kubeInterfaces(sizes *pb.ClassSizes) []api.NetworkInterface {
	list := []api.NetworkInterface{{InterfaceType: "interface"}}
	if len(sizes.Sizes) == 0 {
		return list
	}
	for card := range int32(model.ResourcesOf(sizes.Sizes[0].Capacity).Get(model.ResourceEFA)) {
		// The first card's first device is taken.
		list = append(list, api.NetworkInterface{NetworkCardIndex: card, DeviceIndex: max(0, 1-card), InterfaceType: api.InterfaceEFAOnly})
	}
	return list
}

func kubeReservation(r *pb.Reservation) api.CapacityReservation {
	listed := api.CapacityReservation{
		ID: r.Id, InstanceType: r.InstanceType, AvailabilityZone: r.Zone, OwnerID: "000000000000", InstanceMatchCriteria: "targeted",
		ReservationType: model.ReservationLabels(r).Value(model.LabelReservationType), Interruptible: r.Kind == pb.Reservation_KIND_INTERRUPTIBLE,
	}
	if r.EndsMs != 0 {
		listed.EndTime = new(KubeTime(r.EndsMs))
	}
	return listed
}
