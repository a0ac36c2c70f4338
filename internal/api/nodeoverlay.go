package api

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeOverlay corrects what is known of some instance types: their price, or resources that they have.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=nodeoverlays,scope=Cluster,categories=karpenter,shortName=overlays
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Weight",type=integer,priority=1,JSONPath=`.spec.weight`
type NodeOverlay struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   NodeOverlaySpec   `json:"spec"`
	Status NodeOverlayStatus `json:"status,omitempty,omitzero"`
}

// NodeOverlayList is a list of NodeOverlays.
//
// +kubebuilder:object:root=true
type NodeOverlayList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeOverlay `json:"items"`
}

// NodeOverlaySpec says which offerings an overlay covers, and what it sets for them.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.price) && has(self.priceAdjustment))",message="set price or priceAdjustment, not both"
type NodeOverlaySpec struct {
	// Requirements must all hold for the labels of an offering, its type and its pool's template. An empty list covers everything.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:XValidation:rule="self.all(r, !(r.operator in ['In','NotIn']) || (has(r.values) && r.values.size() > 0))",message="the operators In and NotIn need at least one value"
	// +kubebuilder:validation:XValidation:rule="self.all(r, !(r.operator in ['Gt','Lt','Gte','Lte']) || (has(r.values) && r.values.size() == 1 && int(r.values[0]) >= 0))",message="the operators Gt, Lt, Gte and Lte take one whole number, 0 or more"
	Requirements []OverlayRequirement `json:"requirements"`
	// PriceAdjustment changes the cloud's price by some dollars an hour, as in +0.5, or by a share, as in -10%.
	// +kubebuilder:validation:Pattern=`^([-+][0-9]*\.?[0-9]+|\+[0-9]*\.?[0-9]+%|-[0-9]{1,2}(\.[0-9]+)?%|-100%)$`
	PriceAdjustment *string `json:"priceAdjustment,omitempty"`
	// Price takes the place of the cloud's, in dollars an hour.
	// +kubebuilder:validation:Pattern=`^[0-9]+(\.[0-9]+)?$`
	Price *string `json:"price,omitempty"`
	// Capacity lists resources that the types' nodes will have. Something on the node must advertise them.
	// +kubebuilder:validation:XValidation:rule="['cpu','memory','ephemeral-storage','pods'].all(k, !(k in self))",message="an overlay cannot set cpu, memory, ephemeral-storage or pods"
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
	// Weight decides between overlays that set the same thing: the heaviest wins. Unset counts as 0.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	Weight *int32 `json:"weight,omitempty"`
}

// OverlayRequirement is a test of one label. It converts to and from corev1.NodeSelectorRequirement.
type OverlayRequirement struct {
	// Key is the label's key.
	// +kubebuilder:validation:MaxLength=316
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$`
	// +kubebuilder:validation:XValidation:rule="self != 'kubernetes.io/hostname'",message="an overlay cannot select a hostname"
	// +kubebuilder:validation:XValidation:rule="!self.find('^[^/]+').endsWith('karpenter.sh') || self in ['karpenter.sh/capacity-type','karpenter.sh/nodepool']",message="this is not a known label of the reserved domain karpenter.sh"
	// +kubebuilder:validation:XValidation:rule="!self.find('^[^/]+').endsWith('karpenter.k8s.aws') || self in ['karpenter.k8s.aws/ec2nodeclass','karpenter.k8s.aws/instance-category','karpenter.k8s.aws/instance-family','karpenter.k8s.aws/instance-generation','karpenter.k8s.aws/instance-size','karpenter.k8s.aws/instance-hypervisor','karpenter.k8s.aws/instance-local-nvme','karpenter.k8s.aws/instance-memory','karpenter.k8s.aws/instance-capability-flex','karpenter.k8s.aws/instance-encryption-in-transit-supported','karpenter.k8s.aws/instance-ebs-bandwidth','karpenter.k8s.aws/instance-network-bandwidth','karpenter.k8s.aws/instance-cpu','karpenter.k8s.aws/instance-cpu-manufacturer','karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz','karpenter.k8s.aws/instance-gpu-name','karpenter.k8s.aws/instance-gpu-manufacturer','karpenter.k8s.aws/instance-gpu-count','karpenter.k8s.aws/instance-gpu-memory','karpenter.k8s.aws/instance-accelerator-name','karpenter.k8s.aws/instance-accelerator-manufacturer','karpenter.k8s.aws/instance-accelerator-count']",message="this is not a label of the reserved domain karpenter.k8s.aws that an overlay can select"
	Key string `json:"key"`
	// +kubebuilder:validation:Enum=In;NotIn;Exists;DoesNotExist;Gt;Lt;Gte;Lte
	Operator corev1.NodeSelectorOperator `json:"operator"`
	// Values is empty for Exists and DoesNotExist, and one whole number for Gt, Lt, Gte and Lte.
	// +listType=atomic
	Values []string `json:"values,omitempty"`
}

// NodeOverlayStatus says whether an overlay is applied.
type NodeOverlayStatus struct {
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
