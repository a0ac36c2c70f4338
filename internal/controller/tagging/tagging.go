// Package tagging names instances after their claims and nodes. The tags only help people, and EC2 is slow to
// take them, so this is kept out of decisions and of the actuator's workers. A claim's annotations record that
// it is done: whoever leads next finds the rest by listing the claims.
package tagging

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/actuator"
	"github.com/karp-sh/karp/internal/core/model"
)

// FirstDelay lets the writes that follow a registration go first, so that the annotation does not conflict with them.
const FirstDelay = 3 * time.Second

const shiftedDelay = 30 * time.Second

const firstRetryMs, longestRetryMs = 5 * model.Second, 15 * model.Minute

// Job is one instance to tag.
type Job struct {
	claim                  actuator.Ref
	providerID, node, zone string
}

// JobOf returns the job that a claim calls for, if it does.
func JobOf(claim *api.NodeClaim) (job Job, due bool) {
	tagged := claim.Annotations[api.AnnotationTagged] == "true" && claim.Annotations[api.AnnotationClusterNameTagged] == "true"
	job = Job{actuator.Ref{Name: claim.Name, UID: string(claim.UID)}, claim.Status.ProviderID, claim.Status.NodeName, claim.Labels[model.LabelZone]}
	return job, !tagged && job.providerID != "" && job.node != "" && claim.DeletionTimestamp == nil
}

// Tagger starts no goroutine and never sleeps, so the simulator runs it too. It is safe for concurrent use.
type Tagger struct {
	Cluster actuator.Cluster
	Cloud   cloud.Provider
	// Shifted is nil unless zonal shifts are followed. Calls about an instance in such a zone may hang, so its tags wait.
	Shifted func(ctx context.Context, zone string) bool
}

// Try works on a job that has failed so many times. It returns when to try again, or zero if the job is over.
func (t Tagger) Try(ctx context.Context, job Job, failures int32) (again time.Duration) {
	if t.Shifted != nil && t.Shifted(ctx, job.zone) {
		return shiftedDelay
	}
	if err := t.tag(ctx, job, failures > 0); err == nil || apierrors.IsNotFound(err) {
		return 0
	}
	return time.Duration(model.Doubling(firstRetryMs, failures, longestRetryMs)) * time.Millisecond
}

func (t Tagger) tag(ctx context.Context, job Job, retry bool) error {
	if retry {
		// The claim may have gone with its instance, which would then fail for ever.
		claim, err := t.Cluster.GetClaim(ctx, job.claim)
		if err != nil {
			return err
		}
		if _, due := JobOf(claim); !due {
			return nil
		}
	}
	if err := t.Cloud.TagInstance(ctx, job.providerID, job.claim.Name, job.node); err != nil {
		return err
	}
	_, err := t.Cluster.EditClaim(ctx, job.claim, func(claim *api.NodeClaim) error {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, api.AnnotationTagged, "true")
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, api.AnnotationClusterNameTagged, "true")
		return nil
	})
	return err
}
