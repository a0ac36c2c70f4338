//go:build e2e

package harness

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// disposable lists what tests and karp create, owners before what they own.
func disposable() []schema.GroupVersionResource {
	var resources []schema.GroupVersionResource
	add := func(group string, names ...string) {
		for _, name := range names {
			resources = append(resources, schema.GroupVersionResource{Group: group, Version: "v1", Resource: name})
		}
	}
	add("apps", "deployments", "replicasets", "statefulsets", "daemonsets")
	add("batch", "jobs")
	add("policy", "poddisruptionbudgets")
	add("", "pods", "persistentvolumeclaims", "persistentvolumes", "limitranges", "podtemplates", "nodes", "configmaps", "events")
	add("storage.k8s.io", "volumeattachments", "csinodes", "storageclasses")
	add("coordination.k8s.io", "leases")
	return append(resources, Buffers, Overlays, Claims, Pools, Classes)
}

// empty removes everything disposable outside kube-system, finalizers or not.
func (c *Cluster) empty() {
	err := poll(patience, c.plane.alive, func() error {
		var left []error
		for _, resource := range disposable() {
			left = append(left, c.removeAll(resource))
		}
		return errors.Join(left...)
	})
	if err != nil {
		c.t.Errorf("emptying the cluster: %v", err)
	}
}

// removeAll passes only if there was nothing to remove.
func (c *Cluster) removeAll(resource schema.GroupVersionResource) error {
	ctx, client := context.Background(), c.Dynamic.Resource(resource)
	list, err := client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	namespaces := map[string]bool{}
	for _, item := range list.Items {
		if item.GetNamespace() == metav1.NamespaceSystem {
			continue
		}
		namespaces[item.GetNamespace()] = true
		if len(item.GetFinalizers()) > 0 {
			_, err := client.Namespace(item.GetNamespace()).
				Patch(ctx, item.GetName(), types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
			if err != nil && !apierrors.IsNotFound(err) {
				return err
			}
		}
	}
	for namespace := range namespaces {
		now := metav1.DeleteOptions{GracePeriodSeconds: new(int64), PropagationPolicy: new(metav1.DeletePropagationBackground)}
		if err := client.Namespace(namespace).DeleteCollection(ctx, now, metav1.ListOptions{}); err != nil {
			return err
		}
	}
	if len(namespaces) > 0 {
		return fmt.Errorf("some %s are left", resource.Resource)
	}
	return nil
}
