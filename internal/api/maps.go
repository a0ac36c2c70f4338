package api

import "maps"

// These maps are assignable to and from map[string]string. Their values are aliases that carry a
// pattern into the CRD, and controller-gen cannot write a DeepCopy for a map of aliases.

// Labels are node labels.
//
// +kubebuilder:object:generate=false
type Labels map[string]LabelValue

// Reservations are amounts that the kubelet keeps from pods, by resource.
//
// +kubebuilder:object:generate=false
type Reservations map[string]ReservedAmount

// Thresholds are the levels at which the kubelet evicts pods, by signal.
//
// +kubebuilder:object:generate=false
type Thresholds map[string]EvictionThreshold

// DeepCopy returns a copy.
func (l Labels) DeepCopy() Labels { return maps.Clone(l) }

// DeepCopy returns a copy.
func (r Reservations) DeepCopy() Reservations { return maps.Clone(r) }

// DeepCopy returns a copy.
func (t Thresholds) DeepCopy() Thresholds { return maps.Clone(t) }
