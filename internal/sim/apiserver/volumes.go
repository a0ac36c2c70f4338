package apiserver

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// EBSDriver is the CSI driver that also serves in-tree EBS volumes.
const EBSDriver = "ebs.csi.aws.com"

// EBSZoneLabel is that driver's own label for a node's zone.
const EBSZoneLabel = "topology.ebs.csi.aws.com/zone"

// ClassOf returns a claim's StorageClass, or nil.
func (s *Server) ClassOf(claim *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	if claim.Spec.StorageClassName == nil {
		return nil
	}
	return s.StorageClasses.Named(*claim.Spec.StorageClassName)
}

// WaitsForConsumer reports whether a class, which may be nil, makes a volume only once its pod has a node.
func WaitsForConsumer(class *storagev1.StorageClass) bool {
	return class != nil && class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer
}

// DriverOf returns the CSI driver of the volume that a claim has or will have, or "".
func (s *Server) DriverOf(key Key) string {
	claim := s.VolumeClaims.Get(key)
	if claim == nil {
		return ""
	}
	volume, class := s.Volumes.Named(claim.Spec.VolumeName), s.ClassOf(claim)
	switch {
	case volume != nil && volume.Spec.CSI != nil:
		return volume.Spec.CSI.Driver
	case volume != nil && volume.Spec.AWSElasticBlockStore != nil:
		return EBSDriver
	case volume != nil || class == nil:
		return ""
	case class.Provisioner == "kubernetes.io/aws-ebs":
		return EBSDriver
	default:
		return class.Provisioner
	}
}
