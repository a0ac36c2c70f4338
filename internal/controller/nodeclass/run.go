package nodeclass

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/kube"
	"github.com/karp-sh/karp/internal/controller/observer"
)

const (
	// workers keeps a class whose calls hang from holding up the others.
	workers = 4

	claimsPerPage = 500
	claimsTimeout = 2 * time.Minute
)

// Controller reconciles each node class when its spec changes, and again from time to time.
type Controller struct {
	reconciler *Reconciler
	queue      workqueue.TypedDelayingInterface[string]

	mu   sync.Mutex
	seen map[string]specVersion
}

// specVersion changes with the spec and on deletion, but not with the status that karp writes.
type specVersion struct {
	uid        types.UID
	generation int64
}

// NewController returns a controller that waits for Run.
func NewController(config Config) *Controller {
	return &Controller{reconciler: NewReconciler(config), queue: workqueue.NewTypedDelayingQueue[string](), seen: map[string]specVersion{}}
}

// Seen is to be told of every class that a watch sees.
func (c *Controller) Seen(class *api.EC2NodeClass) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if version := (specVersion{class.UID, class.Generation}); c.seen[class.Name] != version {
		c.seen[class.Name] = version
		c.queue.Add(class.Name)
	}
}

// Run reconciles until ctx ends. Nothing is submitted after it returns.
func (c *Controller) Run(ctx context.Context, submit observer.Submit) {
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for name, closed := c.queue.Get(); !closed; name, closed = c.queue.Get() {
				inputs, again := c.reconciler.Reconcile(ctx, name)
				if ctx.Err() != nil || submit(ctx, inputs...) != nil {
					return
				}
				c.requeue(name, again)
			}
		})
	}
	<-ctx.Done()
	c.queue.ShutDown()
	running.Wait()
}

func (c *Controller) requeue(name string, again time.Duration) {
	defer c.queue.Done(name)
	if again > 0 {
		c.queue.AddAfter(name, again)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.seen, name)
}

// ClaimedIn gives Config.Claimed for a real cluster. It asks the server and not the state, which may lag or not be listed yet.
func ClaimedIn(client *kube.Client) func(context.Context, string) (bool, error) {
	return func(ctx context.Context, class string) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, claimsTimeout)
		defer cancel()
		for next := ""; ; {
			page, err := client.Dynamic.Resource(kube.Claims).List(ctx, metav1.ListOptions{Limit: claimsPerPage, Continue: next})
			if err != nil {
				return false, err
			}
			for _, claim := range page.Items {
				if name, _, _ := unstructured.NestedString(claim.Object, "spec", "nodeClassRef", "name"); name == class {
					return true, nil
				}
			}
			if next = page.GetContinue(); next == "" {
				return false, nil
			}
		}
	}
}
