package apiserver

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
)

// unchanged reports whether an edit left an object as it was. Claims and nodes are edited all the
// time, so they are spared reflection over their maps. A claim's spec and a node's status, which
// karp cannot write, are not looked at.
func unchanged(before, after metav1.Object) bool {
	switch a := before.(type) {
	case *api.NodeClaim:
		b := after.(*api.NodeClaim)
		return a.TypeMeta == b.TypeMeta && sameMeta(a.ObjectMeta, b.ObjectMeta) && equality.Semantic.DeepEqual(&a.Status, &b.Status)
	case *corev1.Node:
		b := after.(*corev1.Node)
		return a.TypeMeta == b.TypeMeta && sameMeta(a.ObjectMeta, b.ObjectMeta) && equality.Semantic.DeepEqual(&a.Spec, &b.Spec)
	default:
		return equality.Semantic.DeepEqual(before, after)
	}
}

func sameMeta(a, b metav1.ObjectMeta) bool {
	if !maps.Equal(a.Labels, b.Labels) || !maps.Equal(a.Annotations, b.Annotations) {
		return false
	}
	a.Labels, a.Annotations, b.Labels, b.Annotations = nil, nil, nil, nil
	return equality.Semantic.DeepEqual(&a, &b)
}
