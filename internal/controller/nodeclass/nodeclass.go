// Package nodeclass keeps each EC2NodeClass resolved against the cloud. It is the one part that writes
// without a decision: a class's status, and what the cloud holds for it, follow from its spec alone.
package nodeclass

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/actuator"
	"github.com/karp-sh/karp/internal/controller/observer"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

const (
	// longestPeriod bounds how stale security groups and the cluster's certificate authority can be.
	longestPeriod = 5 * time.Minute
	// unreadyPeriod is short because the cure is often in the cloud, which no watch sees.
	unreadyPeriod = time.Minute
	// capacityPeriod is for a class with reservations, whose slots others take too, or with a placement group.
	capacityPeriod = time.Minute

	maxConditionMessage = 1024
)

var errClassChanged = errors.New("the node class changed while it was being resolved")

// Config is where a Reconciler reads and writes.
type Config struct {
	Provider cloud.Provider
	Cluster  actuator.Cluster
	// Write is false on a standby and in shadow mode.
	Write bool
	// Claimed reports whether a NodeClaim still uses a class, which keeps it from being released.
	Claimed func(ctx context.Context, class string) (bool, error)
	// Period is how often a class that is Ready is resolved again. Zero, like anything longer, means five minutes.
	Period time.Duration
	Now    func() time.Time
	// Logger may be nil.
	Logger *slog.Logger
}

// Reconciler starts no goroutine and never sleeps, so the simulator runs it too.
type Reconciler struct {
	config Config
	health observer.Health

	mu sync.Mutex
	// differing holds, by class, what compareClass last found.
	differing map[string]string
	// warned holds, by class, the warnings that were last printed.
	warned map[string]string
}

// NewReconciler returns a Reconciler for one epoch. It is safe for concurrent use.
func NewReconciler(config Config) *Reconciler {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	return &Reconciler{config: config, differing: map[string]string{}, warned: map[string]string{}}
}

// Reconcile resolves a class and reports its sizes. With Write it also keeps the class's status,
// finalizer and hash annotations current, and releases a class that is being deleted. Without, it
// warns of a status that it would change. It says when to look again: 0, for a class that is gone, means never.
func (c *Reconciler) Reconcile(ctx context.Context, name string) (inputs []intake.Input, again time.Duration) {
	class, err := c.config.Cluster.GetNodeClass(ctx, actuator.Ref{Name: name})
	if apierrors.IsNotFound(err) {
		return c.forgetClass(name), 0
	}
	var ready bool
	if err == nil {
		inputs, ready, err = c.resolve(ctx, class)
	}
	if err != nil && !errors.Is(err, errClassChanged) && ctx.Err() == nil {
		c.config.Logger.WarnContext(ctx, "node class not resolved", "class", name, "error", err)
	}
	switch {
	case err != nil, class.DeletionTimestamp != nil && c.config.Write:
		return inputs, observer.RetryPeriod
	case !ready:
		return inputs, unreadyPeriod
	case len(class.Spec.CapacityReservationSelectorTerms) > 0 || class.Spec.PlacementGroupSelector != nil:
		return inputs, c.periodUpTo(capacityPeriod)
	default:
		return inputs, c.periodUpTo(longestPeriod)
	}
}

func (c *Reconciler) periodUpTo(longest time.Duration) time.Duration {
	return min(cmp.Or(c.config.Period, longest), longest)
}

func (c *Reconciler) resolve(ctx context.Context, class *api.EC2NodeClass) (inputs []intake.Input, ready bool, err error) {
	operation := "node class " + class.Name
	deleting := class.DeletionTimestamp != nil
	if c.config.Write && deleting {
		claimed, err := c.config.Claimed(ctx, class.Name)
		if err != nil {
			return nil, false, err
		}
		if !claimed {
			inputs, err := c.release(ctx, class)
			return append(c.health.Report(operation, err), inputs...), false, err
		}
	}
	if c.config.Write && !deleting && !slices.Contains(class.Finalizers, api.ClassFinalizer) {
		// Resolving may create things in the cloud, which only the finalizer gets released.
		written, err := c.editClass(ctx, class, holdClass)
		if inputs = written; err != nil {
			return inputs, false, err
		}
	}
	status, sizes, failure := c.config.Provider.ResolveClass(ctx, class, !c.config.Write || deleting)
	inputs = append(inputs, c.health.Report(operation, failure)...)
	if sizes != nil {
		inputs = append(inputs, projection.ClassSizes(sizes))
	}
	// With sizes, a failure was of some calls only, and the rest of the status is good.
	usable := failure == nil || sizes != nil
	if usable {
		c.printWarnings(ctx, class.Name, &status)
	}
	if !c.config.Write {
		if usable {
			c.compareClass(ctx, class, &status)
		}
		return inputs, isReady(&status), failure
	}
	now := metav1.NewTime(c.config.Now().Truncate(time.Second))
	written, err := c.editClass(ctx, class, func(current *api.EC2NodeClass) error {
		if current.Generation != class.Generation {
			return errClassChanged
		}
		projection.SetNodeClassDriftHashes(current)
		resolved := status.DeepCopy()
		if earlier := meta.FindStatusCondition(current.Status.Conditions, model.ConditionCloudReachable); earlier != nil && failure != nil {
			resolved.Conditions = append(resolved.Conditions, *earlier)
		}
		if usable {
			setStatus(current, resolved, now)
		}
		if failure != nil {
			markUnreachable(current, failure, now)
		}
		return nil
	})
	return append(inputs, written...), isReady(&status), errors.Join(failure, err)
}

func holdClass(class *api.EC2NodeClass) error {
	if class.DeletionTimestamp != nil {
		return errClassChanged
	}
	if !slices.Contains(class.Finalizers, api.ClassFinalizer) {
		class.Finalizers = append(class.Finalizers, api.ClassFinalizer)
	}
	return nil
}

func (c *Reconciler) release(ctx context.Context, class *api.EC2NodeClass) ([]intake.Input, error) {
	if !slices.Contains(class.Finalizers, api.ClassFinalizer) {
		return nil, nil
	}
	if err := c.config.Provider.ReleaseClass(ctx, class); err != nil {
		return nil, err
	}
	inputs, err := c.editClass(ctx, class, func(current *api.EC2NodeClass) error {
		current.Finalizers = slices.DeleteFunc(current.Finalizers, func(name string) bool { return name == api.ClassFinalizer })
		return nil
	})
	if apierrors.IsNotFound(err) {
		return inputs, nil
	}
	return inputs, err
}

func (c *Reconciler) editClass(ctx context.Context, class *api.EC2NodeClass, change func(*api.EC2NodeClass) error) ([]intake.Input, error) {
	written, err := c.config.Cluster.EditNodeClass(ctx, actuator.Ref{Name: class.Name, UID: string(class.UID)}, change)
	switch {
	case err == nil && written != nil:
		return []intake.Input{projection.NodeClass(written)}, nil
	case err == nil, apierrors.IsNotFound(err):
		return append(c.forgetClass(class.Name), projection.Removed(pb.ObjectKind_OBJECT_KIND_NODE_CLASS, class)), err
	default:
		return nil, err
	}
}

// forgetClass withdraws what was reported about a class that is gone.
func (c *Reconciler) forgetClass(name string) []intake.Input {
	c.mu.Lock()
	delete(c.differing, name)
	delete(c.warned, name)
	c.mu.Unlock()
	return append(c.health.Report("node class "+name, nil), intake.Observation{Kind: pb.ObjectKind_OBJECT_KIND_CLASS_SIZES, Name: name, Removed: true})
}

// setStatus keeps the time of each condition whose status is unchanged, so that resolving to the same result writes nothing.
func setStatus(class *api.EC2NodeClass, status *api.EC2NodeClassStatus, now metav1.Time) {
	for i := range status.Conditions {
		condition := &status.Conditions[i]
		condition.ObservedGeneration, condition.LastTransitionTime = class.Generation, now
		if old := meta.FindStatusCondition(class.Status.Conditions, condition.Type); old != nil && old.Status == condition.Status {
			condition.LastTransitionTime = old.LastTransitionTime
		}
	}
	class.Status = *status
}

// markUnreachable leaves Ready alone: what was resolved before stays in use. It keeps the first
// error, so that retries write nothing.
func markUnreachable(class *api.EC2NodeClass, failure error, now metav1.Time) {
	if meta.IsStatusConditionFalse(class.Status.Conditions, model.ConditionCloudReachable) {
		return
	}
	message := failure.Error()
	meta.SetStatusCondition(&class.Status.Conditions, metav1.Condition{
		Type: model.ConditionCloudReachable, Status: metav1.ConditionFalse, Reason: "CloudError", ObservedGeneration: class.Generation,
		Message: phrase.Clip(message, maxConditionMessage), LastTransitionTime: now,
	})
}
