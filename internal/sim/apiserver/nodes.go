package apiserver

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeReady reports whether a node's Ready condition is true.
func NodeReady(node *corev1.Node) bool { return ReadyStatus(node) == corev1.ConditionTrue }

// ReadyStatus returns the status of a node's Ready condition, or "" if it has none.
func ReadyStatus(node *corev1.Node) corev1.ConditionStatus {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status
		}
	}
	return ""
}

// HasTaint reports whether a node has a taint with the key.
func HasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// Tolerates reports whether a toleration covers a taint.
func Tolerates(t corev1.Toleration, taint corev1.Taint) bool {
	return (t.Effect == "" || t.Effect == taint.Effect) && (t.Key == "" || t.Key == taint.Key) &&
		(t.Operator == corev1.TolerationOpExists || t.Value == taint.Value)
}

// CountRepelling counts the taints of the given effects that no toleration covers.
func CountRepelling(taints []corev1.Taint, tolerations []corev1.Toleration, effects ...corev1.TaintEffect) int {
	count := 0
	for _, taint := range taints {
		if slices.Contains(effects, taint.Effect) && !slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool { return Tolerates(t, taint) }) {
			count++
		}
	}
	return count
}

// EditNode lets a field manager change a copy of a node, and writes it if it differs. The change may
// alter labels, taints and conditions in place. A node that does not exist is left at that.
func (s *Server) EditNode(manager, name string, change func(*corev1.Node)) {
	before := s.Nodes.Named(name)
	if before == nil {
		return
	}
	after := *before
	after.Labels = maps.Clone(before.Labels)
	after.Spec.Taints = slices.Clone(before.Spec.Taints)
	after.Status.Conditions = slices.Clone(before.Status.Conditions)
	change(&after)
	if !unchanged(before, &after) || !equality.Semantic.DeepEqual(&before.Status, &after.Status) {
		s.recordManager(manager, before, &after)
		s.Nodes.replace(before, &after)
	}
}

// recordManager keeps managedFields for the two fields whose owner karp logs. Both are atomic, so
// whoever changes one takes it over.
func (s *Server) recordManager(manager string, before, after *corev1.Node) {
	if !equality.Semantic.DeepEqual(before.Spec.Taints, after.Spec.Taints) {
		s.handOver(after, "taints", manager, len(after.Spec.Taints) > 0)
	}
	if before.Spec.Unschedulable != after.Spec.Unschedulable {
		s.handOver(after, "unschedulable", manager, after.Spec.Unschedulable)
	}
}

func (s *Server) handOver(node *corev1.Node, field, manager string, present bool) {
	node.ManagedFields = slices.DeleteFunc(slices.Clone(node.ManagedFields), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:`+field+`"`)
	})
	if present {
		node.ManagedFields = append(node.ManagedFields, metav1.ManagedFieldsEntry{
			Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1", Time: new(s.Timestamp()),
			FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:` + field + `":{}}}`),
		})
	}
}
