package api

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodePool says which nodes may be launched, and when they may be taken away.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=nodepools,scope=Cluster,categories=karpenter
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.nodes
// +kubebuilder:printcolumn:name="NodeClass",type=string,JSONPath=`.spec.template.spec.nodeClassRef.name`
// +kubebuilder:printcolumn:name="Nodes",type=string,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Weight",type=integer,priority=1,JSONPath=`.spec.weight`
// +kubebuilder:printcolumn:name="CPU",type=string,priority=1,JSONPath=`.status.resources.cpu`
// +kubebuilder:printcolumn:name="Memory",type=string,priority=1,JSONPath=`.status.resources.memory`
type NodePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   NodePoolSpec   `json:"spec"`
	Status NodePoolStatus `json:"status,omitempty,omitzero"`
}

// NodePoolList is a list of NodePools.
//
// +kubebuilder:object:root=true
type NodePoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodePool `json:"items"`
}

// NodePoolSpec is a pool's settings.
//
// +kubebuilder:validation:XValidation:rule="has(self.replicas) == has(oldSelf.replicas)",message="replicas can be neither added to a pool nor removed from it"
// +kubebuilder:validation:XValidation:rule="!has(self.replicas) || !has(self.limits) || size(self.limits) == ('nodes' in self.limits ? 1 : 0)",message="a pool with replicas can limit only nodes"
// +kubebuilder:validation:XValidation:rule="!(has(self.replicas) && has(self.weight))",message="a pool with replicas cannot have a weight"
type NodePoolSpec struct {
	// Template is what the pool's claims are made from.
	Template NodeClaimTemplate `json:"template"`
	// +kubebuilder:default={consolidateAfter: "0s"}
	Disruption Disruption `json:"disruption,omitempty,omitzero"`
	// Limits caps the pool's total capacity, by resource. The name "nodes" caps the number of nodes.
	Limits corev1.ResourceList `json:"limits,omitempty"`
	// Weight orders pools: the heaviest is tried first. Unset counts as 0.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	Weight *int32 `json:"weight,omitempty"`
	// Replicas makes the pool static: it keeps so many nodes, whatever pods there are. It needs the gate StaticCapacity.
	// +kubebuilder:validation:Minimum=0
	Replicas *int64 `json:"replicas,omitempty"`
}

// NodeClaimTemplate describes the claims of a pool.
type NodeClaimTemplate struct {
	Metadata TemplateMetadata `json:"metadata,omitempty,omitzero"`
	// +kubebuilder:validation:XValidation:rule="self.requirements.all(r, r.key != 'karpenter.sh/nodepool')",message="a pool cannot have a requirement on karpenter.sh/nodepool"
	// +kubebuilder:validation:XValidation:rule="self.nodeClassRef.group == oldSelf.nodeClassRef.group && self.nodeClassRef.kind == oldSelf.nodeClassRef.kind",message="the group and kind of nodeClassRef cannot be changed"
	Spec NodeSpec `json:"spec"`
}

// TemplateMetadata is copied to each claim and node of a pool.
type TemplateMetadata struct {
	Labels Labels `json:"labels,omitempty"`
	// +mapType=granular
	Annotations map[string]string `json:"annotations,omitempty"`
}

// ConsolidationPolicy says which nodes consolidation may take away.
//
// +kubebuilder:validation:Enum=WhenEmpty;WhenEmptyOrUnderutilized;Balanced
type ConsolidationPolicy string

// The consolidation policies.
const (
	WhenEmpty                ConsolidationPolicy = "WhenEmpty"
	WhenEmptyOrUnderutilized ConsolidationPolicy = "WhenEmptyOrUnderutilized"
	Balanced                 ConsolidationPolicy = "Balanced"
)

// Disruption says when a pool's nodes may be taken away by choice.
type Disruption struct {
	// ConsolidateAfter is how long a node must go without a pod coming or leaving before it may be
	// consolidated. Never keeps even empty nodes.
	// +required
	// +kubebuilder:validation:Pattern=`^(([0-9]+[smh])+|Never)$`
	ConsolidateAfter Duration `json:"consolidateAfter,omitempty"`
	// +kubebuilder:default=WhenEmptyOrUnderutilized
	ConsolidationPolicy ConsolidationPolicy `json:"consolidationPolicy,omitempty"`
	// Budgets cap how many nodes may be on their way out at once. The strictest one that is active counts.
	// +listType=atomic
	// +optional
	// +kubebuilder:default={{nodes: "10%"}}
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:XValidation:rule="self.all(b, has(b.schedule) == has(b.duration))",message="a budget needs both schedule and duration, or neither"
	Budgets []Budget `json:"budgets,omitzero"`
}

// DisruptionReason is a reason for removal that a budget can name.
//
// +kubebuilder:validation:Enum=Underutilized;Empty;Drifted
type DisruptionReason string

// The reasons that a budget can name.
const (
	ReasonUnderutilized DisruptionReason = "Underutilized"
	ReasonEmpty         DisruptionReason = "Empty"
	ReasonDrifted       DisruptionReason = "Drifted"
)

// Budget caps how many of a pool's nodes may be on their way out at once.
type Budget struct {
	// Reasons are those that the budget applies to. Unset means all.
	// +listType=set
	// +kubebuilder:validation:MaxItems=50
	Reasons []DisruptionReason `json:"reasons,omitempty"`
	// Nodes is a number, or a percentage of the pool's nodes that is rounded up.
	// +required
	// +kubebuilder:default="10%"
	// +kubebuilder:validation:Pattern=`^((100|[0-9]{1,2})%|[0-9]+)$`
	Nodes string `json:"nodes,omitempty"`
	// Schedule is a cron line for the times at which the budget becomes active. It is in UTC unless
	// the pool has the annotation karp.sh/budget-time-zone. Unset means always.
	// +kubebuilder:validation:Pattern=`^(@(annually|yearly|monthly|weekly|daily|midnight|hourly))|((.+)\s(.+)\s(.+)\s(.+)\s(.+))$`
	Schedule string `json:"schedule,omitempty"`
	// Duration is how long the budget stays active each time, in hours and minutes.
	// +kubebuilder:validation:Pattern=`^([0-9]+[hm]|[0-9]+h[0-9]+m)(0s)?$`
	Duration Duration `json:"duration,omitempty"`
}

// NodePoolStatus is what a pool has, and whether it can be used.
type NodePoolStatus struct {
	// Resources is the total capacity of the pool's nodes.
	Resources corev1.ResourceList `json:"resources,omitempty"`
	// +kubebuilder:default=0
	Nodes *int64 `json:"nodes,omitempty"`
	// NodeClassObservedGeneration is the generation of the node class that the conditions speak of.
	NodeClassObservedGeneration int64 `json:"nodeClassObservedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
