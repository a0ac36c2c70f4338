package api

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CapacityBuffer keeps room for pods that do not exist yet.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=capacitybuffers,scope=Namespaced,categories=autoscaling,shortName=cb
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Strategy",type=string,JSONPath=`.spec.provisioningStrategy`
// +kubebuilder:printcolumn:name="PodTemplate",type=string,JSONPath=`.status.podTemplateRef.name`
// +kubebuilder:printcolumn:name="Replicas",type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name="ConditionsType",type=string,JSONPath=`.status.conditions[*].type`
// +kubebuilder:printcolumn:name="ConditionsStatus",type=string,JSONPath=`.status.conditions[*].status`
// +kubebuilder:printcolumn:name="ConditionsReason",type=string,JSONPath=`.status.conditions[*].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type CapacityBuffer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   CapacityBufferSpec   `json:"spec"`
	Status CapacityBufferStatus `json:"status,omitempty,omitzero"`
}

// CapacityBufferList is a list of CapacityBuffers.
//
// +kubebuilder:object:root=true
type CapacityBufferList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []CapacityBuffer `json:"items"`
}

// ActiveCapacity is the default provisioning strategy, and the one that karp follows: running nodes.
const ActiveCapacity = "buffer.x-k8s.io/active-capacity"

// CapacityBufferSpec says what a buffer's pods are like, and how many there are: the larger of
// replicas and percentage, and no more than fit in limits.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.podTemplateRef) && has(self.scalableRef))",message="set podTemplateRef or scalableRef, not both"
// +kubebuilder:validation:XValidation:rule="has(self.replicas) || has(self.limits) || !has(self.podTemplateRef)",message="a buffer with podTemplateRef needs replicas or limits"
type CapacityBufferSpec struct {
	// ProvisioningStrategy is copied to the status. karp keeps running nodes, whatever it says.
	// +kubebuilder:default="buffer.x-k8s.io/active-capacity"
	ProvisioningStrategy *string `json:"provisioningStrategy,omitempty"`
	// PodTemplateRef names a PodTemplate in the buffer's namespace.
	PodTemplateRef *LocalObjectRef `json:"podTemplateRef,omitempty"`
	// ScalableRef names a Deployment, StatefulSet or ReplicaSet in the buffer's namespace.
	ScalableRef *ScalableRef `json:"scalableRef,omitempty"`
	// Replicas is a number of pods.
	// +kubebuilder:validation:Minimum=0
	Replicas *int32 `json:"replicas,omitempty"`
	// Percentage is a share of the replicas of the workload in scalableRef, rounded up.
	// +kubebuilder:validation:Minimum=0
	Percentage *int32 `json:"percentage,omitempty"`
	// Limits caps what the buffer's pods request together. On its own, it asks for as many pods as fit.
	Limits corev1.ResourceList `json:"limits,omitempty"`
}

// LocalObjectRef names an object in the same namespace.
type LocalObjectRef struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// ScalableRef names a workload in the same namespace.
type ScalableRef struct {
	// APIGroup is apps if it is unset.
	APIGroup string `json:"apiGroup,omitempty"`
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// CapacityBufferStatus is what a buffer comes to, and whether its pods have room.
type CapacityBufferStatus struct {
	// PodTemplateRef is the PodTemplate in use. A buffer that follows a workload has none.
	PodTemplateRef *LocalObjectRef `json:"podTemplateRef,omitempty"`
	// Replicas is how many pods room is wanted for.
	Replicas *int32 `json:"replicas,omitempty"`
	// PodTemplateGeneration is the generation of the PodTemplate that was read.
	PodTemplateGeneration *int64 `json:"podTemplateGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions           []metav1.Condition `json:"conditions,omitempty"`
	ProvisioningStrategy *string            `json:"provisioningStrategy,omitempty"`
}
