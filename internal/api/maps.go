package api

import "maps"

// These maps are assignable to and from map[string]string. Their values are aliases that carry a
// pattern into the CRD, and controller-gen cannot write a DeepCopy for a map of aliases.

// LabelValue is the value of a node label.
//
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$`
type LabelValue = string

// Labels are node labels.
//
// +kubebuilder:object:generate=false
// +mapType=atomic
// +kubebuilder:validation:MaxProperties=100
// +kubebuilder:validation:XValidation:rule="!('kubernetes.io/hostname' in self)",message="a node's hostname cannot be chosen"
// +kubebuilder:validation:XValidation:rule="self.all(k, !k.find('^[^/]+').endsWith('karpenter.sh') || k == 'karpenter.sh/capacity-type')",message="of the reserved domain karpenter.sh, only capacity-type may be set"
// +kubebuilder:validation:XValidation:rule="self.all(k, !k.find('^[^/]+').endsWith('karpenter.k8s.aws') || k in ['karpenter.k8s.aws/ec2nodeclass','karpenter.k8s.aws/capacity-reservation-id','karpenter.k8s.aws/capacity-reservation-type','karpenter.k8s.aws/capacity-reservation-interruptible','karpenter.k8s.aws/placement-group-id','karpenter.k8s.aws/placement-group-partition','karpenter.k8s.aws/instance-tenancy','karpenter.k8s.aws/instance-category','karpenter.k8s.aws/instance-family','karpenter.k8s.aws/instance-generation','karpenter.k8s.aws/instance-size','karpenter.k8s.aws/instance-hypervisor','karpenter.k8s.aws/instance-local-nvme','karpenter.k8s.aws/instance-memory','karpenter.k8s.aws/instance-capability-flex','karpenter.k8s.aws/instance-encryption-in-transit-supported','karpenter.k8s.aws/instance-ebs-bandwidth','karpenter.k8s.aws/instance-network-bandwidth','karpenter.k8s.aws/instance-cpu','karpenter.k8s.aws/instance-cpu-manufacturer','karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz','karpenter.k8s.aws/instance-gpu-name','karpenter.k8s.aws/instance-gpu-manufacturer','karpenter.k8s.aws/instance-gpu-count','karpenter.k8s.aws/instance-gpu-memory','karpenter.k8s.aws/instance-accelerator-name','karpenter.k8s.aws/instance-accelerator-manufacturer','karpenter.k8s.aws/instance-accelerator-count'])",message="a key is not a known label of the reserved domain karpenter.k8s.aws"
type Labels map[string]LabelValue

// ReservedAmount is a quantity that is not negative.
//
// +kubebuilder:validation:Pattern=`^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$`
type ReservedAmount = string

// Reservations are amounts that the kubelet keeps from pods, by resource.
//
// +kubebuilder:object:generate=false
// +kubebuilder:validation:XValidation:rule="self.all(k, k in ['cpu','memory','ephemeral-storage','pid'])",message="only cpu, memory, ephemeral-storage and pid can be reserved"
type Reservations map[string]ReservedAmount

// EvictionThreshold is a quantity or a percentage.
//
// +kubebuilder:validation:Pattern=`^(([0-9]{1,2}(\.[0-9]{1,2})?|100(\.00?)?)%|[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?)?$`
type EvictionThreshold = string

// Thresholds are the levels at which the kubelet evicts pods, by signal.
//
// +kubebuilder:object:generate=false
// +kubebuilder:validation:XValidation:rule="self.all(k, k in ['memory.available','nodefs.available','nodefs.inodesFree','imagefs.available','imagefs.inodesFree','pid.available'])",message="the signals are memory.available, nodefs.available, nodefs.inodesFree, imagefs.available, imagefs.inodesFree and pid.available"
type Thresholds map[string]EvictionThreshold

// DeepCopy returns a copy.
func (l Labels) DeepCopy() Labels { return maps.Clone(l) }

// DeepCopy returns a copy.
func (r Reservations) DeepCopy() Reservations { return maps.Clone(r) }

// DeepCopy returns a copy.
func (t Thresholds) DeepCopy() Thresholds { return maps.Clone(t) }
