package observer

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/actuator"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/intake"
	"github.com/karp-sh/karp/internal/model"
	"github.com/karp-sh/karp/internal/phrase"
	"github.com/karp-sh/karp/internal/project"
	pb "github.com/karp-sh/karp/proto"
)

const maxConditionMessage = 1024

var errClassChanged = errors.New("the node class changed while it was being resolved")

// ClassUse says what PollClass may do.
type ClassUse struct {
	// Write is false on a standby and in shadow mode.
	Write bool
	// Claimed keeps a class that is being deleted from being released.
	Claimed bool
}

// PollClass resolves a class and reports its sizes. With Write it also keeps the class's status,
// finalizer and hash annotations current, and releases a class that is being deleted. Without,
// it warns of a status that it would change.
func (c *Cloud) PollClass(ctx context.Context, class *api.EC2NodeClass, use ClassUse) ([]intake.Input, error) {
	inputs, _, err := c.pollClass(ctx, class, use)
	return inputs, err
}

func (c *Cloud) pollClass(ctx context.Context, class *api.EC2NodeClass, use ClassUse) (inputs []intake.Input, ready bool, err error) {
	operation := "node class " + class.Name
	deleting := class.DeletionTimestamp != nil
	if use.Write && deleting && !use.Claimed {
		inputs, err := c.release(ctx, class)
		return append(c.health(operation, err), inputs...), false, err
	}
	if use.Write && !deleting && !slices.Contains(class.Finalizers, api.ClassFinalizer) {
		// Resolving may create things in the cloud, which only the finalizer gets released.
		written, err := c.editClass(ctx, class, holdClass)
		if inputs = written; err != nil {
			return inputs, false, err
		}
	}
	status, sizes, failure := c.config.Provider.ResolveClass(ctx, class, !use.Write || deleting)
	inputs = append(inputs, c.health(operation, failure)...)
	if sizes != nil {
		inputs = append(inputs, project.ClassSizes(sizes))
	}
	// With sizes, a failure was of some calls only, and the rest of the status is good.
	usable := failure == nil || sizes != nil
	if !use.Write {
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
		project.StampClass(current)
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

func (c *Cloud) release(ctx context.Context, class *api.EC2NodeClass) ([]intake.Input, error) {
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

func (c *Cloud) editClass(ctx context.Context, class *api.EC2NodeClass, change func(*api.EC2NodeClass) error) ([]intake.Input, error) {
	written, err := c.config.Cluster.EditClass(ctx, actuator.Ref{Name: class.Name, UID: string(class.UID)}, change)
	switch {
	case err == nil && written != nil:
		return []intake.Input{project.NodeClass(written)}, nil
	case err == nil, apierrors.IsNotFound(err):
		return append(c.forgetClass(class.Name), project.Removed(pb.ObjectKind_OBJECT_KIND_NODE_CLASS, class)), err
	default:
		return nil, err
	}
}

// forgetClass withdraws what was reported about a class that is gone.
func (c *Cloud) forgetClass(name string) []intake.Input {
	c.mu.Lock()
	delete(c.differing, name)
	c.mu.Unlock()
	return append(c.health("node class "+name, nil), intake.Observation{Kind: pb.ObjectKind_OBJECT_KIND_CLASS_SIZES, Name: name, Removed: true})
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
