package account

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// Tag keys. Karpenter's standard IAM policy asks for the cluster's two and the pool's.
const (
	TagPool       = model.LabelPool
	TagClass      = model.LabelNodeClass
	TagClaim      = "karpenter.sh/nodeclaim"
	TagEKSCluster = "eks:eks-cluster-name"
	// TagLaunch holds "ID/attempt" of the launch that made an instance.
	TagLaunch = "karp.sh/launch"

	owned = "owned"
)

// Tags are the tags of one resource.
type Tags map[string]string

// TagsOf converts from EC2's form.
func TagsOf(list []types.Tag) Tags {
	tags := make(Tags, len(list))
	for _, tag := range list {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return tags
}

// For gives the same tags to each kind of resource. They are sorted, so equal tags make equal requests.
func (t Tags) For(resources ...types.ResourceType) []types.TagSpecification {
	var specifications []types.TagSpecification
	for _, resource := range resources {
		specifications = append(specifications, types.TagSpecification{ResourceType: resource, Tags: t.List()})
	}
	return specifications
}

// List converts to EC2's form, sorted by key.
func (t Tags) List() []types.Tag {
	var list []types.Tag
	for _, key := range slices.Sorted(maps.Keys(t)) {
		list = append(list, types.Tag{Key: new(key), Value: new(t[key])})
	}
	return list
}

func (a *Account) ownerKey() string { return "kubernetes.io/cluster/" + a.Cluster }

// ClassTags returns a class's own tags with those that mark a resource as this cluster's and this class's.
func (a *Account) ClassTags(class string, own map[string]string) Tags {
	tags := Tags{}
	maps.Copy(tags, own)
	tags[a.ownerKey()], tags[TagEKSCluster], tags[TagClass] = owned, a.Cluster, class
	return tags
}

// Owns reports whether tags mark a resource as made for one of this cluster's node classes. The
// cluster's tag alone does not: managed node groups carry it too.
func (a *Account) Owns(tags Tags) bool { return tags[a.ownerKey()] == owned && tags[TagClass] != "" }

// OwnerFilter selects the resources with this cluster's tag.
func (a *Account) OwnerFilter() types.Filter { return Filter("tag:"+a.ownerKey(), owned) }

// Filter is one of EC2's filters. Any of the values may match.
func Filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

// LaunchTag returns the value of TagLaunch for a launch.
func LaunchTag(stamp *pb.LaunchStamp) string {
	return stamp.GetId() + "/" + strconv.Itoa(int(stamp.GetAttempt()))
}

// ParseLaunchTag is the inverse of LaunchTag. It gives an empty ID for any other text.
func ParseLaunchTag(value string) (id string, attempt int32) {
	slash := strings.LastIndexByte(value, '/')
	number, err := strconv.ParseInt(value[slash+1:], 10, 32)
	if slash < 0 || err != nil {
		return "", 0
	}
	return value[:slash], int32(number)
}
