package actuator

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

var errUnfit = errors.New("it is being deleted or has an instance already")

// launch keeps one rule: the cloud is called only with a request that the first claim holds. So
// whoever finds the stamp can send the same request again, and whoever finds none knows that
// nothing was sent.
func (t *task) launch(ctx context.Context, launch *pb.Launch) error {
	switch {
	case len(launch.GetClaims()) == 0:
		return errors.New("the launch names no claim")
	case launch.GetMode() == pb.Launch_MODE_SEARCH:
		return t.search(ctx, launch, errors.New("the request can no longer be sent, so its instances were only looked for"))
	}
	first, err := t.getClaim(ctx, Ref{Name: launch.GetStamp().GetId()})
	stored := ""
	if err == nil {
		stored = storedRequest(first, launch.GetStamp())
	}
	switch {
	case stored != "":
		return t.repeat(ctx, launch, stored)
	case launch.GetMode() == pb.Launch_MODE_REPEAT && err != nil:
		return t.search(ctx, launch, fmt.Errorf("reading the stored request: %w", err))
	case launch.GetMode() == pb.Launch_MODE_REPEAT:
		return t.search(ctx, launch, fmt.Errorf("claim %s holds no request for this attempt", first.Name))
	case err != nil:
		return definite(err)
	}
	request, profile, err := t.prepare(ctx, launch)
	if err != nil {
		return definite(err)
	}
	if err := t.stampAll(ctx, launch, request, profile); err != nil {
		return err
	}
	result, err := t.Cloud.Launch(ctx, request)
	t.outcome.Instances, t.outcome.Shortages = result.Instances, result.Shortages
	if err == nil && !answered(result) {
		return errors.New("the cloud launched nothing and gave no reason")
	}
	return err
}

func storedRequest(first *api.NodeClaim, stamp *pb.LaunchStamp) string {
	if held, request := projection.Launch(first); held.GetId() == stamp.GetId() && held.GetAttempt() == stamp.GetAttempt() {
		return request
	}
	return ""
}

func answered(result cloud.LaunchResult) bool { return len(result.Instances)+len(result.Shortages) > 0 }

// prepare also returns the instance profile that the request uses.
func (t *task) prepare(ctx context.Context, launch *pb.Launch) (request, profile string, err error) {
	ref := Ref{Name: launch.GetNodeClass()}
	class, err := t.Cluster.GetNodeClass(ctx, ref)
	note(t, pb.ObjectKind_OBJECT_KIND_NODE_CLASS, ref, class, err, projection.NodeClass)
	if err != nil {
		return "", "", err
	}
	if class.DeletionTimestamp != nil {
		return "", "", fmt.Errorf("node class %s is being deleted", class.Name)
	}
	request, err = t.Cloud.Prepare(ctx, launch, class)
	return request, class.Status.InstanceProfile, err
}

func (t *task) stampAll(ctx context.Context, launch *pb.Launch, request, profile string) error {
	first := launch.GetStamp().GetId()
	for _, name := range launch.GetClaims() {
		if name == first {
			continue
		}
		if err := t.stamp(ctx, name, launch.GetStamp(), "", profile); err != nil {
			return definite(err)
		}
	}
	err := t.stamp(ctx, first, launch.GetStamp(), request, profile)
	switch status := statusOf(err); {
	case err == nil:
		return nil
	case errors.Is(err, errUnfit), status >= http.StatusBadRequest && status < http.StatusInternalServerError:
		return definite(err)
	default:
		// If the stamp is there after all, the next leader will send the request.
		return unknown(err)
	}
}

func (t *task) stamp(ctx context.Context, name string, stamp *pb.LaunchStamp, request, profile string) error {
	err := t.editClaim(ctx, Ref{Name: name}, func(claim *api.NodeClaim) error {
		if claim.DeletionTimestamp != nil || claim.Status.ProviderID != "" {
			return errUnfit
		}
		ensureFinalizer(&claim.ObjectMeta)
		projection.SetLaunch(claim, stamp, request)
		// If Karpenter comes back, it deletes the profiles that no claim names.
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, api.AnnotationInstanceProfile, profile)
		return nil
	})
	if err != nil {
		return fmt.Errorf("stamping claim %s: %w", name, err)
	}
	return nil
}

// repeat trusts only an answer about the token. Any other failure, even a flat refusal, says nothing
// of what the earlier call did.
func (t *task) repeat(ctx context.Context, launch *pb.Launch, request string) error {
	result, err := t.Cloud.Launch(ctx, request)
	if answered(result) && !isUnknown(err) {
		t.outcome.Instances, t.outcome.Shortages = result.Instances, result.Shortages
		return err
	}
	if err == nil {
		err = errors.New("the cloud gave neither instances nor a reason")
	}
	return t.search(ctx, launch, err)
}

// search leaves the result unknown whatever it finds, because new instances show up late.
func (t *task) search(ctx context.Context, launch *pb.Launch, cause error) error {
	found, err := t.Cloud.FindLaunch(ctx, launch.GetStamp())
	if err != nil {
		return unknown(fmt.Errorf("%w; looking for its instances: %w", cause, err))
	}
	t.outcome.Instances = found
	return unknown(cause)
}
