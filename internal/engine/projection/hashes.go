package projection

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"encoding/pem"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// SetClaimDriftHashes records the pool's template and the class that a claim was made from or adopted under.
// An empty list leaves its annotations alone.
func SetClaimDriftHashes(claim *api.NodeClaim, poolHashes, classHashes []*pb.FieldHash) {
	if len(poolHashes) > 0 {
		annotate(claim, api.AnnotationPoolHashes, encodeHashes(poolHashes))
		setKarpenterHash(claim, api.AnnotationPoolHash, api.AnnotationPoolHashVersion, poolHashes)
	}
	if len(classHashes) > 0 {
		annotate(claim, api.AnnotationClassHashes, encodeHashes(classHashes))
		// A Karpenter that comes back compares this with the class's own, which covers only the spec.
		ofSpec := slices.DeleteFunc(slices.Clone(classHashes), func(h *pb.FieldHash) bool { return h.Field == model.FieldClusterCA })
		setKarpenterHash(claim, api.AnnotationClassHash, api.AnnotationClassHashVersion, ofSpec)
	}
}

// SetPoolDriftHashes writes Karpenter's hash annotations on a pool, under karp's own version.
func SetPoolDriftHashes(pool *api.NodePool, hashes []*pb.FieldHash) {
	setKarpenterHash(pool, api.AnnotationPoolHash, api.AnnotationPoolHashVersion, hashes)
}

// SetNodeClassDriftHashes writes Karpenter's hash annotations on a class, under karp's own version.
func SetNodeClassDriftHashes(class *api.EC2NodeClass) {
	setKarpenterHash(class, api.AnnotationClassHash, api.AnnotationClassHashVersion, classHashes(&class.Spec))
}

func setKarpenterHash(object metav1.Object, hashKey, versionKey string, hashes []*pb.FieldHash) {
	annotate(object, hashKey, strconv.FormatUint(sum64([]byte(encodeHashes(hashes))), 10))
	annotate(object, versionKey, api.HashVersion)
}

// The results of poolHashes, classHashes and ClusterHashes live on in claims' annotations. A change to what a field
// hashes to would replace every node, so it needs a new api.HashVersion.

func poolHashes(template *api.NodeClaimTemplate) []*pb.FieldHash {
	spec := &template.Spec
	return []*pb.FieldHash{
		fieldHash("spec.template.metadata.annotations", template.Metadata.Annotations),
		fieldHash("spec.template.metadata.labels", template.Metadata.Labels),
		fieldHash("spec.template.spec.expireAfter", expireAfterMs(spec.ExpireAfter)),
		fieldHash("spec.template.spec.nodeClassRef", spec.NodeClassRef.Name),
		fieldHash("spec.template.spec.startupTaints", taintSet(spec.StartupTaints)),
		fieldHash("spec.template.spec.taints", taintSet(spec.Taints)),
		fieldHash("spec.template.spec.terminationGracePeriod", durationMs(spec.TerminationGracePeriod)),
	}
}

func classHashes(spec *api.EC2NodeClassSpec) []*pb.FieldHash {
	return []*pb.FieldHash{
		fieldHash("spec.amiFamily", spec.Family()),
		fieldHash("spec.associatePublicIPAddress", spec.AssociatePublicIPAddress),
		fieldHash("spec.blockDeviceMappings", hashSet(spec.BlockDeviceMappings)),
		fieldHash("spec.connectionTracking", spec.ConnectionTracking),
		fieldHash("spec.context", spec.Context),
		fieldHash("spec.cpuOptions", spec.CPUOptions),
		fieldHash("spec.detailedMonitoring", spec.DetailedMonitoring != nil && *spec.DetailedMonitoring),
		fieldHash("spec.instanceProfile", spec.InstanceProfile),
		fieldHash("spec.instanceStorePolicy", spec.InstanceStorePolicy),
		fieldHash("spec.kubelet", spec.Kubelet),
		fieldHash("spec.metadataOptions", metadataOptions(spec.MetadataOptions)),
		fieldHash("spec.networkInterfaces", hashSet(spec.NetworkInterfaces)),
		fieldHash("spec.placementGroupSelector", spec.PlacementGroupSelector),
		fieldHash("spec.role", spec.Role),
		fieldHash("spec.tags", spec.Tags),
		fieldHash("spec.userData", spec.UserData),
	}
}

// ClusterHashes covers what nodes are told of their cluster. An authority that is not known gives none, and so drifts nothing.
func ClusterHashes(authority []byte) []*pb.FieldHash {
	if len(authority) == 0 {
		return nil
	}
	// The same certificates may come in another order, or with other line ends.
	var certificates []string
	for block, rest := pem.Decode(authority); block != nil; block, rest = pem.Decode(rest) {
		certificates = append(certificates, string(block.Bytes))
	}
	if len(certificates) > 0 {
		authority = []byte(strings.Join(sortedSet(certificates), ""))
	}
	return []*pb.FieldHash{fieldHash(model.FieldClusterCA, authority)}
}

// fieldHash hashes a value's JSON form. Unset and empty values hash to zero.
func fieldHash[T any](field string, value T) *pb.FieldHash {
	switch text := mustEncode(json.Marshal(value)); string(text) {
	case "null", `""`, "{}", "[]":
		return &pb.FieldHash{Field: field}
	default:
		return &pb.FieldHash{Field: field, Hash: sum64(text)}
	}
}

// hashSet stands for a list whose order means nothing.
func hashSet[T any](items []T) []uint64 {
	hashes := each(items, func(item *T) uint64 { return sum64(mustEncode(json.Marshal(item))) })
	slices.Sort(hashes)
	return hashes
}

func taintSet(taints []api.Taint) []string {
	return sortedSet(each(specTaints(taints), func(t **pb.Taint) string { return model.TaintText(*t) }))
}

func sum64(data []byte) uint64 {
	sum := sha256.Sum256(data)
	return binary.BigEndian.Uint64(sum[:])
}

func encodeHashes(hashes []*pb.FieldHash) string {
	pairs := make([]string, len(hashes))
	for i, h := range hashes {
		pairs[i] = h.Field + "=" + strconv.FormatUint(h.Hash, 16)
	}
	return strings.Join(pairs, ",")
}

func decodeHashes(text string) []*pb.FieldHash {
	var hashes []*pb.FieldHash
	for pair := range strings.SplitSeq(text, ",") {
		field, digits, _ := strings.Cut(pair, "=")
		hash, err := strconv.ParseUint(digits, 16, 64)
		if err != nil {
			return nil
		}
		hashes = append(hashes, &pb.FieldHash{Field: field, Hash: hash})
	}
	return hashes
}
