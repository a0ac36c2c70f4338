package projection

import (
	"strings"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// KubeResolvedClass is KubeNodeClass with what its sizes show of it: its zones, operating system, interfaces and placement group.
func KubeResolvedClass(recorded *pb.NodeClass, sizes *pb.ClassSizes) *api.EC2NodeClass {
	class, labels := KubeNodeClass(recorded), model.Labels(sizes.GetLabels())
	class.Status.Subnets = KubeSubnets(sizes)
	for family, build := range api.WindowsBuilds() {
		if labels.Value(model.LabelWindowsBuild) == build {
			class.Spec.AMISelectorTerms = []api.AMISelectorTerm{{Alias: strings.ToLower(string(family)) + "@latest"}}
		}
	}
	if sizes.GetFixedInterfaces() {
		class.Spec.NetworkInterfaces = []api.NetworkInterface{{InterfaceType: "interface"}}
	}
	if group, placed := labels.Get(model.LabelPlacementGroup); placed {
		class.Spec.PlacementGroupSelector = &api.PlacementGroupSelector{ID: group}
	}
	return class
}
