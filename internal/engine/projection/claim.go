package projection

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
)

const defaultExpireAfter api.Duration = "720h"

// Claim projects a NodeClaim. An annotation of karp's that does not parse counts as absent.
func Claim(claim *api.NodeClaim) intake.Observation {
	spec, status, annotations := &claim.Spec, &claim.Status, claim.Annotations
	projected := &pb.Claim{
		Name:             claim.Name,
		Uid:              string(claim.UID),
		CreatedMs:        timeMs(&claim.CreationTimestamp),
		DeletedMs:        timeMs(claim.DeletionTimestamp),
		Pool:             claim.Labels[model.LabelPool],
		NodeClass:        spec.NodeClassRef.Name,
		Labels:           Labels(claim.Labels),
		Requirements:     specRequirements(spec.Requirements),
		Taints:           specTaints(spec.Taints),
		StartupTaints:    specTaints(spec.StartupTaints),
		Requests:         nodeResources(spec.Resources.Requests),
		ExpireAfterMs:    expireAfterMs(spec.ExpireAfter),
		GracePeriodMs:    durationMs(spec.TerminationGracePeriod),
		ProviderId:       status.ProviderID,
		Node:             status.NodeName,
		Image:            status.ImageID,
		Capacity:         nodeResources(status.Capacity),
		Allocatable:      nodeResources(status.Allocatable),
		Conditions:       conditions(status.Conditions),
		Finalizer:        slices.Contains(claim.Finalizers, api.Finalizer),
		DoNotDisrupt:     annotations[api.AnnotationDoNotDisrupt] == "true",
		MinValuesRelaxed: annotations[api.AnnotationMinValuesRelaxed] == "true",
		PriceOverlaid:    annotations[api.AnnotationPriceOverlaid] == "true",
		CapacityOverlaid: annotations[api.AnnotationCapacityOverlaid] == "true",
		PodEventMs:       timeMs(status.LastPodEventTime),
		Planned:          decode[pb.Offering](annotations[api.AnnotationPlanned]),
		Reserved:         decodeList[pb.PodCount](annotations[api.AnnotationReserved]),
		Launch:           decode[pb.LaunchStamp](annotations[api.AnnotationLaunch]),
	}
	if at, err := time.Parse(time.RFC3339, annotations[api.AnnotationTerminationTimestamp]); err == nil {
		projected.TerminateAtMs = max(at.UnixMilli(), 1)
	}
	// Karpenter restamps the versions when it takes a cluster back. Hashes from before are then out
	// of date, and comparing them could drift nodes for a change that it has already dealt with.
	if annotations[api.AnnotationPoolHashVersion] == api.HashVersion {
		projected.PoolHashes = decodeHashes(annotations[api.AnnotationPoolHashes])
	}
	if annotations[api.AnnotationClassHashVersion] == api.HashVersion {
		projected.ClassHashes = decodeHashes(annotations[api.AnnotationClassHashes])
	}
	return observe(pb.ObjectKind_OBJECT_KIND_CLAIM, claim, &pb.Event{Kind: &pb.Event_Claim{Claim: projected}})
}

// NewClaim makes the NodeClaim for a claim that the scheduler planned. It has no status yet.
func NewClaim(planned *pb.Claim, pool *api.NodePool) *api.NodeClaim {
	template := &pool.Spec.Template
	claim := &api.NodeClaim{
		TypeMeta: metav1.TypeMeta{APIVersion: api.APIVersion, Kind: api.KindNodeClaim},
		ObjectMeta: metav1.ObjectMeta{
			Name:        planned.Name,
			Labels:      map[string]string{model.LabelPool: pool.Name},
			Annotations: maps.Clone(template.Metadata.Annotations),
			Finalizers:  []string{api.Finalizer},
			OwnerReferences: []metav1.OwnerReference{
				{APIVersion: api.APIVersion, Kind: api.KindNodePool, Name: pool.Name, UID: pool.UID, BlockOwnerDeletion: new(true)},
			},
		},
		Spec: api.NodeClaimSpec{
			NodeSpec: api.NodeSpec{
				Taints:        kubeSpecTaints(planned.Taints),
				StartupTaints: kubeSpecTaints(planned.StartupTaints),
				Requirements:  kubeRequirements(planned.Requirements),
				NodeClassRef:  api.NodeClassReference{Group: api.AWSGroup, Kind: api.KindEC2NodeClass, Name: planned.NodeClass},
				ExpireAfter:   api.Never,
			},
			Resources: api.ResourceRequirements{Requests: KubeResources(planned.Requests)},
		},
	}
	if planned.ExpireAfterMs > 0 {
		claim.Spec.ExpireAfter = durationText(planned.ExpireAfterMs)
	}
	if planned.GracePeriodMs != nil {
		claim.Spec.TerminationGracePeriod = durationText(planned.GetGracePeriodMs())
	}
	SetLabels(claim, planned.Labels)
	if planned.DoNotDisrupt {
		annotate(claim, api.AnnotationDoNotDisrupt, "true")
	}
	if planned.PriceOverlaid {
		annotate(claim, api.AnnotationPriceOverlaid, "true")
	}
	if planned.CapacityOverlaid {
		annotate(claim, api.AnnotationCapacityOverlaid, "true")
	}
	annotate(claim, api.AnnotationMinValuesRelaxed, strconv.FormatBool(planned.MinValuesRelaxed))
	annotate(claim, api.AnnotationPlanned, encode(planned.Planned))
	annotate(claim, api.AnnotationReserved, encodeList(unowned(planned.Reserved)))
	SetLaunch(claim, planned.Launch, "")
	SetClaimDriftHashes(claim, planned.PoolHashes, planned.ClassHashes)
	return claim
}

// SetClaimTimes writes when a drain ends and when a pod last came or went. Zero leaves either alone.
func SetClaimTimes(claim *api.NodeClaim, terminateAtMs, podEventMs int64) {
	if terminateAtMs != 0 {
		annotate(claim, api.AnnotationTerminationTimestamp, time.UnixMilli(terminateAtMs).UTC().Format(time.RFC3339))
	}
	if podEventMs != 0 {
		// The API server keeps whole seconds.
		claim.Status.LastPodEventTime = new(KubeTime(podEventMs - podEventMs%model.Second))
	}
}

// durationMs gives nil for a duration that is unset, Never or unreadable.
func durationMs(text api.Duration) *int64 {
	if text == "" || text == api.Never {
		return nil
	}
	duration, err := text.Parse()
	if err != nil {
		return nil
	}
	return new(duration.Milliseconds())
}

// expireAfterMs gives one millisecond for "0s", since zero means never.
func expireAfterMs(text api.Duration) int64 {
	if ms := durationMs(cmp.Or(text, defaultExpireAfter)); ms != nil {
		return max(*ms, 1)
	}
	return 0
}

func durationText(ms int64) api.Duration {
	return api.DurationOf(time.Duration(ms) * time.Millisecond)
}

// unowned leaves out whom room is held for, which means nothing outside the log that decided it.
func unowned(counts []*pb.PodCount) []*pb.PodCount {
	// A buffer finds its room again by itself.
	counts = slices.DeleteFunc(slices.Clone(counts), func(c *pb.PodCount) bool { return c.Owner.GetBuffer() != "" })
	return kubeEach(counts, func(c *pb.PodCount) *pb.PodCount { return &pb.PodCount{Template: c.Template, Count: c.Count} })
}
