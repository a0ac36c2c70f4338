// Package model holds the pure value types that the reducer and the scheduler share: resources,
// labels, selectors, taints and sets.
package model

import pb "github.com/karp-sh/karp/proto"

// Well-known label keys.
const (
	LabelPool         = "karpenter.sh/nodepool"
	LabelCapacityType = "karpenter.sh/capacity-type"
	LabelRegistered   = "karpenter.sh/registered"
	LabelInitialized  = "karpenter.sh/initialized"
	LabelNoTaintSync  = "karpenter.sh/do-not-sync-taints"
	LabelNodeClass    = "karpenter.k8s.aws/ec2nodeclass"
	LabelCPU          = "karpenter.k8s.aws/instance-cpu"
	LabelCategory     = "karpenter.k8s.aws/instance-category"
	LabelFamily       = "karpenter.k8s.aws/instance-family"
	LabelGeneration   = "karpenter.k8s.aws/instance-generation"
	LabelTenancy      = "karpenter.k8s.aws/instance-tenancy"
	LabelZoneID       = "topology.k8s.aws/zone-id"
	LabelInstanceType = "node.kubernetes.io/instance-type"
	LabelNoBalancers  = "node.kubernetes.io/exclude-from-external-load-balancers"
	LabelZone         = "topology.kubernetes.io/zone"
	LabelRegion       = "topology.kubernetes.io/region"
	LabelHostname     = "kubernetes.io/hostname"
	LabelArch         = "kubernetes.io/arch"
	LabelOS           = "kubernetes.io/os"
	LabelWindowsBuild = "node.kubernetes.io/windows-build"

	LabelReservation              = "karpenter.k8s.aws/capacity-reservation-id"
	LabelReservationType          = "karpenter.k8s.aws/capacity-reservation-type"
	LabelReservationInterruptible = "karpenter.k8s.aws/capacity-reservation-interruptible"
	LabelPlacementGroup           = "karpenter.k8s.aws/placement-group-id"
	LabelPartition                = "karpenter.k8s.aws/placement-group-partition"

	// LabelRevision ends the name of a Deployment's ReplicaSet, and is what that selects its pods by.
	LabelRevision = "pod-template-hash"

	// FieldNodeName is the requirement key that stands for a node's name.
	FieldNodeName = "metadata.name"
	// FieldClusterCA is, among the hashed fields of a node class, the cluster's certificate authority.
	FieldClusterCA = "cluster.certificateAuthority"
)

// Kinds of a pod's owner that bear on decisions.
const (
	KindDaemonSet   = "DaemonSet"
	KindStatefulSet = "StatefulSet"
	KindReplicaSet  = "ReplicaSet"
	KindDeployment  = "Deployment"
	KindJob         = "Job"
	KindPodTemplate = "PodTemplate"
	// KindBuffer owns pods that exist only in plans.
	KindBuffer = "CapacityBuffer"
	// KindNode owns mirror pods.
	KindNode = "Node"
)

// Taint keys.
const (
	TaintDisrupted    = "karpenter.sh/disrupted"
	TaintUnregistered = "karpenter.sh/unregistered"
	TaintReserved     = "karp.sh/reserved"
	TaintSurplus      = "karp.sh/surplus"
	TaintCordoned     = "node.kubernetes.io/unschedulable"
	TaintNotReady     = "node.kubernetes.io/not-ready"
	TaintUnreachable  = "node.kubernetes.io/unreachable"
)

// Condition types of nodes, claims and pools.
const (
	ConditionReady               = "Ready"
	ConditionLaunched            = "Launched"
	ConditionRegistered          = "Registered"
	ConditionInitialized         = "Initialized"
	ConditionConsolidatable      = "Consolidatable"
	ConditionConsistent          = "ConsistentStateFound"
	ConditionDrifted             = "Drifted"
	ConditionDisruptionReason    = "DisruptionReason"
	ConditionDrained             = "Drained"
	ConditionVolumesDetached     = "VolumesDetached"
	ConditionInstanceTerminating = "InstanceTerminating"
	ConditionValidation          = "ValidationSucceeded"
	ConditionNodeClassReady      = "NodeClassReady"
	ConditionRegistrationHealthy = "NodeRegistrationHealthy"
	ConditionConfigurationSound  = "ConfigurationSound"
	ConditionCloudReachable      = "CloudReachable"
	ConditionChurnGuardActive    = "ChurnGuardActive"
	ConditionRollHalted          = "RollHalted"
	ConditionReplicasReady       = "ReplicasReady"
	ConditionZonalShiftActive    = "ZonalShiftActive"
)

// ConditionReservationsReady is a node class's, and no part of its Ready.
const ConditionReservationsReady = "CapacityReservationsReady"

// Condition types of buffers.
const (
	ConditionReadyForProvisioning = "ReadyForProvisioning"
	ConditionProvisioning         = "Provisioning"
)

// Resource names. ResourceNodes occurs only in limits.
const (
	ResourceCPU     = "cpu"
	ResourceMemory  = "memory"
	ResourcePods    = "pods"
	ResourceStorage = "ephemeral-storage"
	ResourceNodes   = "nodes"
	// ResourceEnclaveSlots is served only by an instance with Nitro Enclaves.
	ResourceEnclaveSlots = "eks.amazonaws.com/nip-slots"
	ResourceEFA          = "vpc.amazonaws.com/efa"
	// ResourceHugePagesPrefix begins the name of each size of huge page.
	ResourceHugePagesPrefix = "hugepages-"
)

// Durations in milliseconds, the log's unit of time.
const (
	Second int64 = 1000
	Minute       = 60 * Second
	Hour         = 60 * Minute
	Day          = 24 * Hour
)

// CapacityTypeLabel gives the value of LabelCapacityType.
func CapacityTypeLabel(t pb.CapacityType) string {
	switch t {
	case pb.CapacityType_CAPACITY_TYPE_SPOT:
		return "spot"
	case pb.CapacityType_CAPACITY_TYPE_ON_DEMAND:
		return "on-demand"
	case pb.CapacityType_CAPACITY_TYPE_RESERVED:
		return "reserved"
	default:
		return ""
	}
}

// ParseCapacityType is the inverse of CapacityTypeLabel.
func ParseCapacityType(label string) pb.CapacityType {
	switch label {
	case "spot":
		return pb.CapacityType_CAPACITY_TYPE_SPOT
	case "on-demand":
		return pb.CapacityType_CAPACITY_TYPE_ON_DEMAND
	case "reserved":
		return pb.CapacityType_CAPACITY_TYPE_RESERVED
	default:
		return pb.CapacityType_CAPACITY_TYPE_UNSPECIFIED
	}
}

// StableKey gives the label that replaced a deprecated one, or the key itself.
func StableKey(key string) string {
	switch key {
	case "beta.kubernetes.io/arch":
		return LabelArch
	case "beta.kubernetes.io/os":
		return LabelOS
	case "beta.kubernetes.io/instance-type":
		return LabelInstanceType
	case "failure-domain.beta.kubernetes.io/zone", "topology.ebs.csi.aws.com/zone":
		return LabelZone
	case "failure-domain.beta.kubernetes.io/region":
		return LabelRegion
	default:
		return key
	}
}
