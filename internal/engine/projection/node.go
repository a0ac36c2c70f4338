package projection

import (
	"bytes"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
)

// Node projects a node. A heartbeat changes nothing in the result.
func Node(node *corev1.Node) intake.Observation {
	projected := &pb.Node{
		Name:        node.Name,
		Uid:         string(node.UID),
		ProviderId:  node.Spec.ProviderID,
		CreatedMs:   timeMs(&node.CreationTimestamp),
		DeletedMs:   timeMs(node.DeletionTimestamp),
		Labels:      Labels(node.Labels),
		Taints:      each(node.Spec.Taints, taint),
		Capacity:    nodeResources(node.Status.Capacity),
		Allocatable: nodeResources(node.Status.Allocatable),
		Conditions: sortedByType(each(node.Status.Conditions, func(c *corev1.NodeCondition) *pb.Condition {
			return condition(string(c.Type), metav1.ConditionStatus(c.Status), c.Reason, &c.LastTransitionTime)
		})),
		Cordoned:     node.Spec.Unschedulable,
		DoNotDisrupt: node.Annotations[api.AnnotationDoNotDisrupt] == "true",
		Finalizer:    slices.Contains(node.Finalizers, api.Finalizer),
	}
	if node.Status.Allocatable == nil {
		projected.Allocatable = nodeResources(node.Status.Capacity)
	}
	if projected.Cordoned {
		projected.CordonedBy = managerOf(node.ManagedFields, "f:unschedulable")
	}
	if len(projected.Taints) > 0 {
		projected.TaintedBy = managerOf(node.ManagedFields, "f:taints")
	}
	return observe(pb.ObjectKind_OBJECT_KIND_NODE, node, &pb.Event{Kind: &pb.Event_Node{Node: projected}})
}

// managerOf returns the most recent of the managers that own a field of the spec.
func managerOf(entries []metav1.ManagedFieldsEntry, field string) string {
	var manager string
	var latestMs int64
	for _, entry := range entries {
		if timeMs(entry.Time) >= latestMs && ownsSpecField(entry.FieldsV1, field) {
			manager, latestMs = entry.Manager, timeMs(entry.Time)
		}
	}
	return manager
}

func ownsSpecField(fields *metav1.FieldsV1, field string) bool {
	if fields == nil || !bytes.Contains(fields.GetRawBytes(), []byte(field)) {
		return false
	}
	var owned struct {
		Spec map[string]json.RawMessage `json:"f:spec"`
	}
	return json.Unmarshal(fields.GetRawBytes(), &owned) == nil && owned.Spec[field] != nil
}
