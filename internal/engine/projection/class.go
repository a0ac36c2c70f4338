package projection

import (
	"cmp"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
)

// NodeClass projects an EC2NodeClass. Of its spec, only hashes are kept.
func NodeClass(class *api.EC2NodeClass) intake.Observation {
	status := &class.Status
	found := append(classFlaws(&class.Spec), droppedKeys(class, api.AWSAPIVersion)...)
	found.silence(class)
	projected := &pb.NodeClass{
		Name:           class.Name,
		Uid:            string(class.UID),
		Generation:     class.Generation,
		DeletedMs:      timeMs(class.DeletionTimestamp),
		Conditions:     conditions(status.Conditions),
		Hashes:         classHashes(&class.Spec),
		Flaws:          found,
		Subnets:        sortedSet(each(status.Subnets, func(s *api.Subnet) string { return s.ID })),
		SecurityGroups: sortedSet(each(status.SecurityGroups, func(g *api.SecurityGroup) string { return g.ID })),
		Images: each(status.AMIs, func(image *api.AMI) *pb.Image {
			return &pb.Image{Id: image.ID, Requirements: each(image.Requirements, nodeRequirement)}
		}),
	}
	return observe(pb.ObjectKind_OBJECT_KIND_NODE_CLASS, class, &pb.Event{Kind: &pb.Event_NodeClass{NodeClass: projected}})
}

// Unsupported says what a class asks for that karp cannot launch, or returns "".
func Unsupported(class *api.EC2NodeClass) string {
	var messages []string
	for _, flaw := range classFlaws(&class.Spec) {
		if flaw.Kind == pb.Flaw_KIND_UNSUPPORTED {
			messages = append(messages, flaw.Field+": "+flaw.Message)
		}
	}
	return strings.Join(messages, "; ")
}

func classFlaws(spec *api.EC2NodeClassSpec) flaws {
	var found flaws
	if len(spec.CapacityReservationSelectorTerms) > 0 {
		found.unsupported("spec.capacityReservationSelectorTerms", "karp does not support capacity reservations")
	}
	if spec.PlacementGroupSelector != nil {
		found.unsupported("spec.placementGroupSelector", "karp does not support placement groups")
	}
	primary := api.NetworkInterface{InterfaceType: api.InterfaceStandard}
	if all := spec.NetworkInterfaces; len(all) > 1 || (len(all) == 1 && all[0] != primary) {
		found.unsupported("spec.networkInterfaces", "karp supports only the primary network interface")
	}
	if aliased, _ := spec.Alias(); aliased.IsWindows() {
		found.unsupported("spec.amiSelectorTerms", "karp does not support Windows nodes")
	} else if spec.AMIFamily.IsWindows() {
		found.unsupported("spec.amiFamily", "karp does not support Windows nodes")
	}
	return found
}

// metadataOptions fills in the CRD's defaults.
func metadataOptions(given *api.MetadataOptions) api.MetadataOptions {
	options := ptr.Deref(given, api.MetadataOptions{})
	return api.MetadataOptions{
		HTTPEndpoint:            cmp.Or(options.HTTPEndpoint, "enabled"),
		HTTPProtocolIPv6:        cmp.Or(options.HTTPProtocolIPv6, "disabled"),
		HTTPPutResponseHopLimit: cmp.Or(options.HTTPPutResponseHopLimit, new(int64(1))),
		HTTPTokens:              cmp.Or(options.HTTPTokens, "required"),
	}
}
