package observer

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/karp-sh/karp/internal/actuator"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/intake"
	"github.com/karp-sh/karp/internal/kube"
)

// classWorkers keeps a class whose calls hang from holding up the others.
const classWorkers = 4

// classResolver polls each node class when its spec changes, and again from time to time.
type classResolver struct {
	config *Config
	poller *Cloud
	queue  workqueue.TypedDelayingInterface[string]

	mu   sync.Mutex
	seen map[string]classVersion
}

// classVersion changes with the spec and on deletion, but not with the status that the resolver writes.
type classVersion struct {
	uid        types.UID
	generation int64
}

func newClassResolver(config *Config, poller *Cloud) *classResolver {
	return &classResolver{config: config, poller: poller, queue: workqueue.NewTypedDelayingQueue[string](), seen: map[string]classVersion{}}
}

// notice is told of every class that the watch sees.
func (r *classResolver) notice(class *api.EC2NodeClass) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if version := (classVersion{class.UID, class.Generation}); r.seen[class.Name] != version {
		r.seen[class.Name] = version
		r.queue.Add(class.Name)
	}
}

func (r *classResolver) run(ctx context.Context) {
	var workers sync.WaitGroup
	for range classWorkers {
		workers.Go(func() {
			for name, closed := r.queue.Get(); !closed; name, closed = r.queue.Get() {
				inputs, again, err := r.resolve(ctx, name)
				if ctx.Err() != nil || r.config.Submit(ctx, inputs...) != nil {
					return
				}
				if err != nil && !errors.Is(err, errClassChanged) {
					r.config.Logger.WarnContext(ctx, "node class not resolved", "class", name, "error", err)
				}
				if err != nil {
					again = RetryPeriod
				}
				if again > 0 {
					r.queue.AddAfter(name, again)
				}
				r.queue.Done(name)
			}
		})
	}
	<-ctx.Done()
	r.queue.ShutDown()
	workers.Wait()
}

// resolve also says when to look again, which is never for a class that is gone.
func (r *classResolver) resolve(ctx context.Context, name string) (inputs []intake.Input, again time.Duration, err error) {
	class, err := r.config.Cluster.GetClass(ctx, actuator.Ref{Name: name})
	if apierrors.IsNotFound(err) {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.seen, name)
		return r.poller.forgetClass(name), 0, nil
	}
	if err != nil {
		return nil, 0, err
	}
	use, again := ClassUse{Write: r.config.Leader}, ClassPeriod
	if class.DeletionTimestamp != nil && use.Write {
		again = RetryPeriod
		if use.Claimed, err = r.claimed(ctx, name); err != nil {
			return nil, 0, err
		}
	}
	inputs, ready, err := r.poller.pollClass(ctx, class, use)
	if !ready {
		again = min(again, unreadyClassPeriod)
	}
	return inputs, again, err
}

// claimed asks the server and not the state, which may lag or not be listed yet.
func (r *classResolver) claimed(ctx context.Context, class string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	for next := ""; ; {
		page, err := r.config.Watcher.Dynamic.Resource(kube.Claims).List(ctx, metav1.ListOptions{Limit: pageSize, Continue: next})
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
