package lint

import (
	"net/netip"
	"slices"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/poolcheck"
	"github.com/karp-sh/karp/internal/manifest"
	pb "github.com/karp-sh/karp/proto"
)

// reservations finds a class that selects reservations which are then paid for and left empty.
func (l *linter) reservations(object *manifest.Object, class *api.EC2NodeClass) {
	const field = "spec.capacityReservationSelectorTerms"
	if len(class.Spec.CapacityReservationSelectorTerms) == 0 {
		return
	}
	l.gate(object, field, "ReservedCapacity", l.settings.ReservedCapacity, "launches no reserved node")
	users := slices.DeleteFunc(slices.Clone(l.pools), func(pool *pb.Pool) bool { return pool.NodeClass != class.Name })
	if len(users) > 0 && !slices.ContainsFunc(users, poolcheck.AllowsReserved) {
		l.warn(model.WarningReservedCapacity, object, field,
			"no pool of this class in the input allows the capacity type reserved, so the reservations stay empty; add it to the values of "+model.LabelCapacityType)
	}
}

// windows finds the signs of an IPv6 cluster, and what a Windows node is not told.
func (l *linter) windows(object *manifest.Object, spec *api.EC2NodeClassSpec) {
	const noIPv6 = "Windows nodes cannot join an IPv6 cluster, and this "
	if !spec.Family().IsWindows() {
		return
	}
	if spec.MetadataOptions != nil && spec.MetadataOptions.HTTPProtocolIPv6 == "enabled" {
		l.warn(model.WarningWindowsIPv6, object, "spec.metadataOptions.httpProtocolIPv6", noIPv6+"setting is for one")
	}
	if spec.Kubelet == nil || len(spec.Kubelet.ClusterDNS) == 0 {
		return
	}
	if address, err := netip.ParseAddr(spec.Kubelet.ClusterDNS[0]); err == nil && address.Is6() {
		l.warn(model.WarningWindowsIPv6, object, "spec.kubelet.clusterDNS[0]", noIPv6+"is an IPv6 address")
	}
	if len(spec.Kubelet.ClusterDNS) > 1 {
		l.warn(model.WarningIgnoredField, object, "spec.kubelet.clusterDNS[1]", "has no effect, because a Windows node is given only the first address")
	}
}
