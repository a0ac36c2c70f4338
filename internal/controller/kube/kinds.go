package kube

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

// ListWatch follows a resource in all namespaces. It gives typed objects of a built-in kind, and unstructured ones of another.
func (c *Client) ListWatch(resource schema.GroupVersionResource) *cache.ListWatch {
	if !builtIn(resource) {
		custom := c.Dynamic.Resource(resource)
		return &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return custom.List(ctx, options)
			},
			WatchFuncWithContext: custom.Watch,
		}
	}
	return cache.NewListWatchFromClient(groupClient{c.Typed.CoreV1().RESTClient(), rootOf(resource)}, resource.Resource, metav1.NamespaceAll, fields.Everything())
}

func builtIn(resource schema.GroupVersionResource) bool {
	return scheme.Scheme.IsVersionRegistered(resource.GroupVersion())
}

// groupClient points a client at another API group. The clients of all built-in groups decode alike.
type groupClient struct {
	client rest.Interface
	root   string
}

func (g groupClient) Get() *rest.Request { return g.client.Get().AbsPath(g.root) }

// Check fails unless the server answers and serves each kind that is required. It returns the optional ones that it does not serve.
func (c *Client) Check(ctx context.Context, watched []projection.Kind) (absent []pb.ObjectKind, err error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	for _, kind := range watched {
		resource := kind.Resource
		if builtIn(resource) && kind.Listing == kinds.Required {
			continue
		}
		var served metav1.APIResourceList
		err := c.Typed.Discovery().RESTClient().Get().AbsPath(rootOf(resource)).Do(ctx).Into(&served)
		switch {
		case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
			return nil, fmt.Errorf("the API server at %s refuses karp's credentials: %w", c.host, err)
		case err != nil && !apierrors.IsNotFound(err):
			return nil, fmt.Errorf("cannot reach the API server at %s: %w", c.host, err)
		case slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Resource }):
		case kind.Listing == kinds.Optional:
			absent = append(absent, kind.ID)
		default:
			return nil, fmt.Errorf("the cluster does not serve %s/%s: install the CRDs with `kubectl apply --server-side -f deploy/crds`",
				resource.GroupResource(), resource.Version)
		}
	}
	return absent, nil
}

// rootOf gives the path of a resource's group and version.
func rootOf(resource schema.GroupVersionResource) string {
	return rest.DefaultVersionedAPIPath(dynamic.LegacyAPIPathResolverFunc(resource.GroupVersion().WithKind("")), resource.GroupVersion())
}
