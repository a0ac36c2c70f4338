package api

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Condition types of a class, for the selectors that it may leave out.
const (
	ConditionReservationsReady   = "CapacityReservationsReady"
	ConditionPlacementGroupReady = "PlacementGroupReady"
)

// The states of a CapacityReservation.
const (
	ReservationActive   = "active"
	ReservationExpiring = "expiring"
)

// EC2NodeClassStatus is what a class's selectors found.
type EC2NodeClassStatus struct {
	Subnets              []Subnet              `json:"subnets,omitempty"`
	SecurityGroups       []SecurityGroup       `json:"securityGroups,omitempty"`
	CapacityReservations []CapacityReservation `json:"capacityReservations,omitempty"`
	AMIs                 []AMI                 `json:"amis,omitempty"`
	// InstanceProfile is the profile that instances are launched with.
	InstanceProfile string             `json:"instanceProfile,omitempty"`
	Conditions      []metav1.Condition `json:"conditions,omitempty"`
}

// Subnet is a subnet that a class selects.
type Subnet struct {
	ID     string `json:"id"`
	Zone   string `json:"zone"`
	ZoneID string `json:"zoneID,omitempty"`
}

// SecurityGroup is a security group that a class selects.
type SecurityGroup struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
}

// AMI is an image that a class selects.
type AMI struct {
	ID         string `json:"id"`
	Deprecated bool   `json:"deprecated,omitempty"`
	Name       string `json:"name,omitempty"`
	// Requirements select the instance types that the image serves.
	Requirements []corev1.NodeSelectorRequirement `json:"requirements"`
}

// CapacityReservation is a reservation that a class selects.
type CapacityReservation struct {
	AvailabilityZone string       `json:"availabilityZone"`
	EndTime          *metav1.Time `json:"endTime,omitempty"`
	// +kubebuilder:validation:Pattern=`^cr-[0-9a-z]+$`
	ID string `json:"id"`
	// +kubebuilder:validation:Enum=open;targeted
	InstanceMatchCriteria string `json:"instanceMatchCriteria"`
	InstanceType          string `json:"instanceType"`
	// +kubebuilder:validation:Pattern=`^[0-9]{12}$`
	OwnerID string `json:"ownerID"`
	// +kubebuilder:default=default
	// +kubebuilder:validation:Enum=default;capacity-block
	ReservationType string `json:"reservationType,omitempty"`
	Interruptible   bool   `json:"interruptible,omitempty"`
	// +kubebuilder:default=active
	// +kubebuilder:validation:Enum=active;expiring
	State string `json:"state,omitempty"`
}
