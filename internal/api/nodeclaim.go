package api

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeClaim is the request for one node, and the record of the instance that fills it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=nodeclaims,scope=Cluster,categories=karpenter
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.metadata.labels.node\.kubernetes\.io/instance-type`
// +kubebuilder:printcolumn:name="Capacity",type=string,JSONPath=`.metadata.labels.karpenter\.sh/capacity-type`
// +kubebuilder:printcolumn:name="Zone",type=string,JSONPath=`.metadata.labels.topology\.kubernetes\.io/zone`
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.status.nodeName`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="ImageID",type=string,priority=1,JSONPath=`.status.imageID`
// +kubebuilder:printcolumn:name="ID",type=string,priority=1,JSONPath=`.status.providerID`
// +kubebuilder:printcolumn:name="NodePool",type=string,priority=1,JSONPath=`.metadata.labels.karpenter\.sh/nodepool`
// +kubebuilder:printcolumn:name="NodeClass",type=string,priority=1,JSONPath=`.spec.nodeClassRef.name`
// +kubebuilder:printcolumn:name="Drifted",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Drifted")].status`
type NodeClaim struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a claim's spec cannot be changed"
	Spec   NodeClaimSpec   `json:"spec"`
	Status NodeClaimStatus `json:"status,omitempty,omitzero"`
}

// NodeClaimList is a list of NodeClaims.
//
// +kubebuilder:object:root=true
type NodeClaimList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeClaim `json:"items"`
}

// NodeClaimSpec is what a node must be like, and what it must have room for.
type NodeClaimSpec struct {
	NodeSpec `json:",inline"`
	// Resources is what the pods that the node is planned for need, daemons included.
	Resources ResourceRequirements `json:"resources,omitempty,omitzero"`
}

// NodeSpec holds the fields that a claim takes from its pool's template.
type NodeSpec struct {
	// Taints are put on the node. Only pods that tolerate them are planned for it.
	// +listType=atomic
	Taints []Taint `json:"taints,omitempty"`
	// StartupTaints are on the node when it joins, and something else lifts them. Pods need not tolerate them.
	// +listType=atomic
	StartupTaints []Taint `json:"startupTaints,omitempty"`
	// Requirements must all hold for the node's labels.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:XValidation:rule="self.all(r, r.operator != 'In' || (has(r.values) && r.values.size() > 0))",message="the operator In needs at least one value"
	// +kubebuilder:validation:XValidation:rule="self.all(r, !(r.operator in ['Gt','Lt','Gte','Lte']) || (has(r.values) && r.values.size() == 1 && int(r.values[0]) >= 0))",message="the operators Gt, Lt, Gte and Lte take one whole number, 0 or more"
	// +kubebuilder:validation:XValidation:rule="self.all(r, r.operator != 'In' || !has(r.minValues) || (has(r.values) && r.values.size() >= r.minValues))",message="the operator In needs at least minValues values"
	Requirements []Requirement `json:"requirements"`
	// NodeClassRef names the cloud's settings for the node.
	NodeClassRef NodeClassReference `json:"nodeClassRef"`
	// TerminationGracePeriod bounds a drain. When it ends, pods are deleted whatever protects them.
	// If it is unset, a drain may take for ever.
	// +kubebuilder:validation:Pattern=`^([0-9]+[smh])+$`
	TerminationGracePeriod Duration `json:"terminationGracePeriod,omitempty"`
	// ExpireAfter is the age at which the node is removed, or Never.
	// +kubebuilder:default="720h"
	// +kubebuilder:validation:Pattern=`^(([0-9]+[smh])+|Never)$`
	ExpireAfter Duration `json:"expireAfter,omitempty"`
}

// Taint is a node's taint. It converts to and from corev1.Taint.
type Taint struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$`
	Key string `json:"key"`
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$`
	Value string `json:"value,omitempty"`
	// +kubebuilder:validation:Enum=NoSchedule;PreferNoSchedule;NoExecute
	Effect    corev1.TaintEffect `json:"effect"`
	TimeAdded *metav1.Time       `json:"timeAdded,omitempty"`
}

// Requirement is a test of one node label.
type Requirement struct {
	// Key is the label's key.
	// +kubebuilder:validation:MaxLength=316
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$`
	// +kubebuilder:validation:XValidation:rule="self != 'kubernetes.io/hostname'",message="a node's hostname cannot be chosen"
	// +kubebuilder:validation:XValidation:rule="!self.find('^[^/]+').endsWith('karpenter.sh') || self in ['karpenter.sh/capacity-type','karpenter.sh/nodepool']",message="this is not a known label of the reserved domain karpenter.sh"
	// +kubebuilder:validation:XValidation:rule="!self.find('^[^/]+').endsWith('karpenter.k8s.aws') || self in ['karpenter.k8s.aws/ec2nodeclass','karpenter.k8s.aws/capacity-reservation-id','karpenter.k8s.aws/capacity-reservation-type','karpenter.k8s.aws/capacity-reservation-interruptible','karpenter.k8s.aws/placement-group-id','karpenter.k8s.aws/placement-group-partition','karpenter.k8s.aws/instance-tenancy','karpenter.k8s.aws/instance-category','karpenter.k8s.aws/instance-family','karpenter.k8s.aws/instance-generation','karpenter.k8s.aws/instance-size','karpenter.k8s.aws/instance-hypervisor','karpenter.k8s.aws/instance-local-nvme','karpenter.k8s.aws/instance-memory','karpenter.k8s.aws/instance-capability-flex','karpenter.k8s.aws/instance-encryption-in-transit-supported','karpenter.k8s.aws/instance-ebs-bandwidth','karpenter.k8s.aws/instance-network-bandwidth','karpenter.k8s.aws/instance-cpu','karpenter.k8s.aws/instance-cpu-manufacturer','karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz','karpenter.k8s.aws/instance-gpu-name','karpenter.k8s.aws/instance-gpu-manufacturer','karpenter.k8s.aws/instance-gpu-count','karpenter.k8s.aws/instance-gpu-memory','karpenter.k8s.aws/instance-accelerator-name','karpenter.k8s.aws/instance-accelerator-manufacturer','karpenter.k8s.aws/instance-accelerator-count']",message="this is not a known label of the reserved domain karpenter.k8s.aws"
	Key string `json:"key"`
	// +kubebuilder:validation:Enum=In;NotIn;Exists;DoesNotExist;Gt;Lt;Gte;Lte
	Operator corev1.NodeSelectorOperator `json:"operator"`
	// Values is empty for Exists and DoesNotExist, and one whole number for Gt, Lt, Gte and Lte.
	// +listType=atomic
	Values []string `json:"values,omitempty"`
	// MinValues is how many different values of the label a launch must be able to choose from.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=50
	MinValues *int `json:"minValues,omitempty"`
}

// NodeClassReference names a node class.
type NodeClassReference struct {
	// Group is the class's API group, without a version: karpenter.k8s.aws.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:Pattern=`^[^/]*$`
	Group string `json:"group"`
	// Kind is the class's kind: EC2NodeClass.
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// ResourceRequirements is the least that a node must be able to allocate.
type ResourceRequirements struct {
	Requests corev1.ResourceList `json:"requests,omitempty"`
}

// NodeClaimStatus describes the instance and the node that fill a claim.
type NodeClaimStatus struct {
	NodeName   string `json:"nodeName,omitempty"`
	ProviderID string `json:"providerID,omitempty"`
	ImageID    string `json:"imageID,omitempty"`
	// Capacity is what the node is expected to have.
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
	// Allocatable is what the node is expected to offer to pods.
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// LastPodEventTime is when a pod last came to the node or left it.
	LastPodEventTime *metav1.Time `json:"lastPodEventTime,omitempty"`
}
