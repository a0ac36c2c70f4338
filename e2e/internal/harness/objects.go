//go:build e2e

package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"

	"github.com/karp-sh/karp/internal/api"
)

// The resources of karp's own kinds, for Cluster.Dynamic.
var (
	Pools    = schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodepools"}
	Claims   = schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodeclaims"}
	Classes  = schema.GroupVersionResource{Group: "karpenter.k8s.aws", Version: "v1", Resource: "ec2nodeclasses"}
	Overlays = schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1alpha1", Resource: "nodeoverlays"}
	Buffers  = schema.GroupVersionResource{Group: "autoscaling.x-k8s.io", Version: "v1beta1", Resource: "capacitybuffers"}
)

// Apply creates or updates the objects in YAML text, with strict validation.
func (c *Cluster) Apply(text string) {
	c.t.Helper()
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text))
	for {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return
		}
		c.Must(err)
		if len(object.Object) == 0 {
			continue
		}
		_, err = c.resourceOf(object).Apply(context.Background(), object.GetName(), object, metav1.ApplyOptions{FieldManager: "e2e", Force: true})
		c.Must(err)
	}
}

// ApplyFile is Apply for a file.
func (c *Cluster) ApplyFile(path string) {
	c.t.Helper()
	text, err := os.ReadFile(path)
	c.Must(err)
	c.Apply(string(text))
}

func (c *Cluster) resourceOf(object *unstructured.Unstructured) dynamic.ResourceInterface {
	c.t.Helper()
	kind := object.GroupVersionKind()
	var mapping *meta.RESTMapping
	// A CRD is served a moment after it is created.
	c.Must(poll(30*time.Second, c.plane.alive, func() (err error) {
		if mapping, err = c.mapper.RESTMapping(kind.GroupKind(), kind.Version); err != nil {
			c.mapper.Reset()
		}
		return err
	}))
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		return c.Dynamic.Resource(mapping.Resource)
	}
	if object.GetNamespace() == "" {
		object.SetNamespace(Namespace)
	}
	return c.Dynamic.Resource(mapping.Resource).Namespace(object.GetNamespace())
}

// Scale sets a Deployment's replicas.
func (c *Cluster) Scale(deployment string, replicas int) {
	c.t.Helper()
	patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
	_, err := c.Client.AppsV1().Deployments(Namespace).Patch(context.Background(), deployment, types.MergePatchType, patch, metav1.PatchOptions{})
	c.Must(err)
}

// Nodes lists the nodes.
func (c *Cluster) Nodes() []corev1.Node {
	c.t.Helper()
	list, err := c.Client.CoreV1().Nodes().List(context.Background(), metav1.ListOptions{})
	c.Must(err)
	return list.Items
}

// Pods lists the workloads' pods that match a label selector.
func (c *Cluster) Pods(selector string) []corev1.Pod {
	c.t.Helper()
	list, err := c.Client.CoreV1().Pods(Namespace).List(context.Background(), metav1.ListOptions{LabelSelector: selector})
	c.Must(err)
	return list.Items
}

// Events lists the Kubernetes Events that have a reason.
func (c *Cluster) Events(reason string) []corev1.Event {
	c.t.Helper()
	list, err := c.Client.CoreV1().Events("").List(context.Background(), metav1.ListOptions{FieldSelector: "reason=" + reason})
	c.Must(err)
	return list.Items
}

// Claims lists the NodeClaims.
func (c *Cluster) Claims() []api.NodeClaim {
	c.t.Helper()
	return List[api.NodeClaim](c, Claims)
}

// List reads all objects of a resource into their Go type.
func List[T any](c *Cluster, resource schema.GroupVersionResource) []T {
	c.t.Helper()
	list, err := c.Dynamic.Resource(resource).List(context.Background(), metav1.ListOptions{})
	c.Must(err)
	objects := make([]T, len(list.Items))
	for i, item := range list.Items {
		c.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &objects[i]))
	}
	return objects
}

// Running checks that exactly n pods match a selector, and that all of them run.
func (c *Cluster) Running(selector string, n int) func() error {
	return func() error {
		pods, running := c.Pods(selector), 0
		for i := range pods {
			if pods[i].Status.Phase == corev1.PodRunning && pods[i].DeletionTimestamp == nil {
				running++
			}
		}
		if running != n || len(pods) != n {
			return fmt.Errorf("%d of %d pods run, want %d", running, len(pods), n)
		}
		return nil
	}
}
