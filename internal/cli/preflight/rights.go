package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// A grant is some verbs on a resource, which is written as kubectl takes it.
type grant struct {
	verbs, resource string
	namespace, name string
	// without is what is lost if karp can lead without it.
	without string
}

func (in *inspection) leaseNamespace() string {
	return cmp.Or(in.LeaderElectionNamespace, in.server.Namespace)
}

// grants lists what a leader with these settings asks of the API server.
func (in *inspection) grants() []grant {
	const leases = "leases.coordination.k8s.io"
	const owners = "claims cannot be created or registered if the API server checks owner references"
	grants := []grant{
		{verbs: "get create patch delete", resource: "nodeclaims.karpenter.sh"},
		{verbs: "get patch", resource: "nodepools.karpenter.sh"},
		{verbs: "get patch", resource: "ec2nodeclasses.karpenter.k8s.aws"},
		{verbs: "patch", resource: "nodeclaims.karpenter.sh/status"},
		{verbs: "patch", resource: "nodepools.karpenter.sh/status"},
		{verbs: "patch", resource: "ec2nodeclasses.karpenter.k8s.aws/status"},
		{verbs: "update", resource: "nodeclaims.karpenter.sh/finalizers", without: owners},
		{verbs: "update", resource: "nodepools.karpenter.sh/finalizers", without: owners},
		{verbs: "get patch delete", resource: "nodes"},
		{verbs: "get delete", resource: "pods"},
		{verbs: "create", resource: "pods/eviction"},
		{verbs: "create patch", resource: "events", without: "karp writes no Events"},
		{verbs: "get", resource: "services", namespace: metav1.NamespaceSystem, name: "kube-dns", without: "new nodes derive the address of DNS from the service CIDR"},
	}
	for _, resource := range []string{"deployments.apps", "replicasets.apps", "statefulsets.apps"} {
		grants = append(grants, grant{verbs: "list", resource: resource, without: "kubectl describe does not show the Event on an evicted pod's owner"})
	}
	for _, id := range in.engine.Kinds() {
		if kind := projection.KindWithID(id); kind != nil {
			grants = append(grants, grant{verbs: "list watch", resource: kind.Resource.GroupResource().String()})
		}
	}
	if !in.DisableLeaderElection {
		grants = append(grants,
			grant{verbs: "get update", resource: leases, namespace: in.leaseNamespace(), name: in.LeaderElectionName},
			grant{verbs: "create", resource: leases, namespace: in.leaseNamespace()},
			grant{verbs: "list", resource: leases, name: in.LeaderElectionName, without: "karp cannot see a Karpenter that leads in another namespace"})
	}
	if in.Settings.ReservationTaint || in.Settings.StartBeforeEvict {
		grants = append(grants, grant{verbs: "patch", resource: "pods"})
	}
	if in.Settings.StartBeforeEvict && !in.Settings.CapacityBuffer {
		grants = append(grants, grant{verbs: "get", resource: "deployments.apps"})
	}
	return append(grants, in.grantsOfGates()...)
}

// checkKubernetesRights sends access reviews, which the API server answers and does not store.
func (in *inspection) checkKubernetesRights(ctx context.Context) error {
	client, err := in.client(nil)
	if err != nil {
		return err
	}
	asked := 0
	for _, g := range in.grants() {
		path, subresource, _ := strings.Cut(g.resource, "/")
		resource := schema.ParseGroupResource(path)
		for verb := range strings.FieldsSeq(g.verbs) {
			review, err := client.Typed.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
				Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
					Verb: verb, Group: resource.Group, Resource: resource.Resource, Subresource: subresource, Namespace: g.namespace, Name: g.name,
				}},
			}, metav1.CreateOptions{})
			if err != nil {
				return fmt.Errorf("asking the API server for karp's rights: %w", err)
			}
			asked++
			switch right := verb + " " + g.resource + phrase.With(" in ", g.namespace); {
			case review.Status.Allowed:
			case g.without != "":
				in.add(Warning, KubernetesRights, right, "not granted, so "+g.without)
			default:
				in.add(Error, KubernetesRights, right, "not granted, and a leader needs it; the chart grants a shadow these with preflight=true, and those of the gates in its values")
			}
		}
	}
	in.ran(KubernetesRights, describe.Count(asked, "right"))
	return nil
}

// checkCloudListings reports whether both the catalog and the instances could be read.
func (in *inspection) checkCloudListings(inputs []intake.Input) bool {
	listed := map[pb.ObjectKind]bool{}
	var failures []*pb.CloudHealth
	for _, input := range inputs {
		switch input := input.(type) {
		case intake.ListEnd:
			listed[input.Kind] = true
		case intake.Report:
			if health := input.Event.GetCloudHealth(); health.GetError() != "" {
				failures = append(failures, health)
			}
		}
	}
	whole := listed[pb.ObjectKind_OBJECT_KIND_CATALOG] && listed[pb.ObjectKind_OBJECT_KIND_INSTANCE]
	for _, failure := range failures {
		if whole {
			in.add(Warning, AWSRights, failure.Operation, "karp would go on with built-in figures in place of what it cannot read: "+failure.Error)
		} else {
			in.add(Error, AWSRights, failure.Operation, "karp decides nothing until it has read the catalog and the instances: "+failure.Error)
		}
	}
	in.ran(AWSRights, "reading")
	return whole
}

// checkAWSRights tries what neither the survey nor the dry run of a launch does.
func (in *inspection) checkAWSRights(ctx context.Context) {
	covered := "reading"
	if in.InterruptionQueue != "" {
		covered += ", finding the queue"
		if err := in.examiner.Queue(ctx); err != nil {
			in.add(Error, AWSRights, "sqs:GetQueueUrl", "interrupted nodes would end without a drain, as karp cannot find the queue "+in.InterruptionQueue+": "+err.Error())
		}
	}
	for id, instance := range in.state().Instances.All() {
		if instance.Ending || in.DisableDryRun {
			continue
		}
		terminating, tagging := in.examiner.Instance(ctx, id)
		if terminating != nil {
			in.add(severityOf(terminating), AWSRights, "ec2:TerminateInstances", "a dry run on "+id+" fails: "+terminating.Error())
		}
		if tagging != nil {
			in.add(Warning, AWSRights, "ec2:CreateTags", "new instances would lack their names, as a dry run on "+id+" fails: "+tagging.Error())
		}
		covered += ", dry runs of terminating and tagging"
		break
	}
	in.ran(AWSRights, covered)
}

// severityOf takes a dry run that gave no answer for a doubt.
func severityOf(err error) Result {
	if errors.Is(err, cloud.ErrUnknown) {
		return Warning
	}
	return Error
}
