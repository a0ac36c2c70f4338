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

// ClassProblem says why EC2 would refuse every launch from a class, or returns "".
func ClassProblem(class *api.EC2NodeClass) string {
	var messages []string
	for _, flaw := range classFlaws(&class.Spec) {
		messages = append(messages, flaw.Field+": "+flaw.Message)
	}
	return strings.Join(messages, "; ")
}

// classFlaws finds what the CRD admits and EC2 refuses at every launch.
func classFlaws(spec *api.EC2NodeClassSpec) (found flaws) {
	if len(spec.NetworkInterfaces) > 1 && ptr.Deref(spec.AssociatePublicIPAddress, false) {
		found.invalid("spec.associatePublicIPAddress", "EC2 gives no public address to an instance that is launched with several network interfaces")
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
