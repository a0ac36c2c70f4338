package projection

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
)

// Kubernetes hands volumes of the in-tree EBS plug-in to the CSI driver.
const (
	inTreeEBS = "kubernetes.io/aws-ebs"
	ebsDriver = "ebs.csi.aws.com"
)

// VolumeClaim projects a PersistentVolumeClaim.
func VolumeClaim(claim *corev1.PersistentVolumeClaim) intake.Observation {
	projected := &pb.VolumeClaim{
		Name:         qualifiedName(claim),
		Volume:       claim.Spec.VolumeName,
		StorageClass: cmp.Or(claim.Annotations[corev1.BetaStorageClassAnnotation], ptr.Deref(claim.Spec.StorageClassName, "")),
	}
	return observe(pb.ObjectKind_OBJECT_KIND_VOLUME_CLAIM, claim, &pb.Event{Kind: &pb.Event_VolumeClaim{VolumeClaim: projected}})
}

// Volume projects a PersistentVolume.
func Volume(volume *corev1.PersistentVolume) intake.Observation {
	projected := &pb.Volume{Name: volume.Name}
	switch {
	case volume.Spec.CSI != nil:
		projected.Driver = volume.Spec.CSI.Driver
	case volume.Spec.AWSElasticBlockStore != nil:
		projected.Driver = ebsDriver
	}
	if affinity := volume.Spec.NodeAffinity; affinity != nil {
		projected.NodeTerms = nodeTerms(affinity.Required)
	}
	return observe(pb.ObjectKind_OBJECT_KIND_VOLUME, volume, &pb.Event{Kind: &pb.Event_Volume{Volume: projected}})
}

// StorageClass projects a StorageClass.
func StorageClass(class *storagev1.StorageClass) intake.Observation {
	projected := &pb.StorageClass{
		Name:             class.Name,
		Driver:           class.Provisioner,
		NodeTerms:        slices.DeleteFunc(each(class.AllowedTopologies, topologyTerm), isEmptyTerm),
		WaitsForConsumer: ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer,
	}
	if projected.Driver == inTreeEBS {
		projected.Driver = ebsDriver
	}
	return observe(pb.ObjectKind_OBJECT_KIND_STORAGE_CLASS, class, &pb.Event{Kind: &pb.Event_StorageClass{StorageClass: projected}})
}

func topologyTerm(term *corev1.TopologySelectorTerm) *pb.Selector {
	return &pb.Selector{Requirements: each(term.MatchLabelExpressions, func(r *corev1.TopologySelectorLabelRequirement) *pb.Requirement {
		return model.In(model.StableKey(r.Key), slices.Clone(r.Values)...)
	})}
}

// CSINode projects a CSINode.
func CSINode(node *storagev1.CSINode) intake.Observation {
	var limits []*pb.Amount
	for _, driver := range node.Spec.Drivers {
		if driver.Allocatable != nil && driver.Allocatable.Count != nil {
			limits = append(limits, &pb.Amount{Name: driver.Name, Value: int64(*driver.Allocatable.Count)})
		}
	}
	projected := &pb.CSINode{Name: node.Name, Limits: sortedByName(limits)}
	return observe(pb.ObjectKind_OBJECT_KIND_CSI_NODE, node, &pb.Event{Kind: &pb.Event_CsiNode{CsiNode: projected}})
}

// VolumeAttachment projects a VolumeAttachment.
func VolumeAttachment(attachment *storagev1.VolumeAttachment) intake.Observation {
	projected := &pb.VolumeAttachment{
		Name:   attachment.Name,
		Node:   attachment.Spec.NodeName,
		Volume: ptr.Deref(attachment.Spec.Source.PersistentVolumeName, ""),
	}
	event := &pb.Event{Kind: &pb.Event_VolumeAttachment{VolumeAttachment: projected}}
	return observe(pb.ObjectKind_OBJECT_KIND_VOLUME_ATTACHMENT, attachment, event)
}
