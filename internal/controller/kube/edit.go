package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/karp-sh/karp/internal/controller/actuator"
)

// Decode gives an object of a custom kind its Go type.
func Decode[T any](raw *unstructured.Unstructured) (*T, error) {
	object := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, object); err != nil {
		return nil, fmt.Errorf("reading %s %s: %w", raw.GetKind(), raw.GetName(), err)
	}
	return object, nil
}

// handle is one object on the server.
type handle[T any] struct {
	client   dynamic.ResourceInterface
	rest     rest.Interface
	copies   *Copies
	resource schema.GroupVersionResource
	ref      actuator.Ref
}

func handleOf[T any](c *Client, resource schema.GroupVersionResource, ref actuator.Ref) handle[T] {
	return handle[T]{c.Dynamic.Resource(resource).Namespace(ref.Namespace), c.Typed.CoreV1().RESTClient(), c.cache[resource], resource, ref}
}

func (h handle[T]) notFound() error {
	return apierrors.NewNotFound(h.resource.GroupResource(), h.ref.Name)
}

func (h handle[T]) read(ctx context.Context) (*unstructured.Unstructured, error) {
	raw, err := h.client.Get(ctx, h.ref.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	h.copies.answered(raw)
	if h.ref.UID != "" && string(raw.GetUID()) != h.ref.UID {
		return nil, h.notFound()
	}
	return raw, nil
}

func (h handle[T]) get(ctx context.Context) (*T, error) {
	raw, err := h.read(ctx)
	if err != nil {
		return nil, err
	}
	return Decode[T](raw)
}

// remove returns the object as the server answers, or nil if it answers only that the object is gone.
// The dynamic client would throw that answer away.
func (h handle[T]) remove(ctx context.Context, graceSeconds *int64) (*unstructured.Unstructured, error) {
	options, err := json.Marshal(metav1.DeleteOptions{GracePeriodSeconds: graceSeconds, Preconditions: sameUID(h.ref)})
	if err != nil {
		return nil, err
	}
	result := h.rest.Delete().AbsPath(rootOf(h.resource)).NamespaceIfScoped(h.ref.Namespace, h.ref.Namespace != "").
		Resource(h.resource.Resource).Name(h.ref.Name).
		SetHeader("Accept", runtime.ContentTypeJSON).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(options).Do(ctx)
	if err := result.Error(); apierrors.IsConflict(err) {
		return nil, h.explainConflict(ctx, err)
	} else if err != nil {
		return nil, err
	}
	text, _ := result.Raw()
	raw := &unstructured.Unstructured{}
	if err := raw.UnmarshalJSON(text); err != nil || raw.GetKind() == "Status" {
		return nil, err
	}
	h.copies.answered(raw)
	return raw, nil
}

// explainConflict turns a conflict into NotFound if another object has taken the name.
func (h handle[T]) explainConflict(ctx context.Context, conflict error) error {
	if _, err := h.read(ctx); apierrors.IsNotFound(err) {
		return err
	}
	return conflict
}

func sameUID(ref actuator.Ref) *metav1.Preconditions {
	if ref.UID == "" {
		return nil
	}
	return metav1.NewUIDPreconditions(ref.UID)
}

// edit sends only what change altered, so fields that karp's types lack are kept.
func (h handle[T]) edit(ctx context.Context, change func(*T) error) (*T, error) {
	// Only a write proves a copy current. If there is nothing to write, or change refuses, the server is asked.
	if base := h.copies.find(h.ref); base != nil {
		if patch, err := difference(base, change); err == nil && len(patch) > 0 {
			if result, err := h.write(ctx, base, patch); !apierrors.IsConflict(err) {
				return result, err
			}
		}
	}
	var result *T
	backoff := wait.Backoff{Steps: 8, Duration: 5 * time.Millisecond, Factor: 2, Jitter: 0.5}
	err := retry.RetryOnConflict(backoff, func() (err error) {
		result, err = h.editOnce(ctx, change)
		return err
	})
	return result, err
}

func (h handle[T]) editOnce(ctx context.Context, change func(*T) error) (*T, error) {
	raw, err := h.read(ctx)
	if err != nil {
		return nil, err
	}
	patch, err := difference(raw, change)
	if err != nil {
		return nil, err
	}
	return h.write(ctx, raw, patch)
}

func (h handle[T]) write(ctx context.Context, raw *unstructured.Unstructured, patch map[string]any) (_ *T, err error) {
	status, hasStatus := patch["status"]
	delete(patch, "status")
	if len(patch) > 0 {
		if raw, err = h.patch(ctx, raw, patch); err != nil {
			return nil, err
		}
		if liftsLastFinalizer(patch) && raw.GetDeletionTimestamp() != nil {
			return nil, nil
		}
	}
	if hasStatus {
		if raw, err = h.patch(ctx, raw, map[string]any{"status": status}, "status"); err != nil {
			return nil, err
		}
	}
	return Decode[T](raw)
}

// liftsLastFinalizer looks at the patch because the reply to such a write may show the object as it was.
func liftsLastFinalizer(patch map[string]any) bool {
	finalizers, found, _ := unstructured.NestedFieldNoCopy(patch, "metadata", "finalizers")
	return found && finalizers == nil
}

// difference returns the JSON merge patch that does what change does.
func difference[T any](raw *unstructured.Unstructured, change func(*T) error) (map[string]any, error) {
	object, err := Decode[T](raw)
	if err != nil {
		return nil, err
	}
	before, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	if err := change(object); err != nil {
		return nil, err
	}
	after, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	text, err := jsonpatch.CreateMergePatch(before, after)
	if err != nil {
		return nil, err
	}
	var patch map[string]any
	return patch, json.Unmarshal(text, &patch)
}

func (h handle[T]) patch(ctx context.Context, base *unstructured.Unstructured, patch map[string]any, subresource ...string) (*unstructured.Unstructured, error) {
	if err := unstructured.SetNestedField(patch, base.GetResourceVersion(), "metadata", "resourceVersion"); err != nil {
		return nil, err
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	reply, err := h.client.Patch(ctx, h.ref.Name, types.MergePatchType, body, metav1.PatchOptions{}, subresource...)
	if err == nil {
		h.copies.answered(reply)
	}
	return reply, err
}
