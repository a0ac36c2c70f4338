//go:build e2e

package e2e

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/actuator"
	"github.com/karp-sh/karp/internal/controller/kube"
)

func realCluster(c *harness.Cluster) actuator.Cluster {
	client, err := kube.Server{Config: c.ChartConfig("--cloud", "aws", "--reservation-taint")}.Connect(kube.Options{Agent: "karp", QPS: 1000, Burst: 1000})
	c.Must(err)
	return client.Cluster()
}

func TestEditsKeepTheClusterContract(t *testing.T) {
	c := harness.Shared(t)
	cluster, ctx := realCluster(c), t.Context()
	spec := api.NodeClaimSpec{NodeSpec: api.NodeSpec{
		Requirements: []api.Requirement{}, NodeClassRef: api.NodeClassReference{Group: api.AWSGroup, Kind: api.KindEC2NodeClass, Name: "default"},
	}}
	claim, err := cluster.CreateClaim(ctx, &api.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "a", Finalizers: []string{api.Finalizer}}, Spec: spec})
	c.Must(err)
	ref, namesake := actuator.Ref{Name: "a", UID: string(claim.UID)}, actuator.Ref{Name: "a", UID: "other"}

	tries := 0
	claim, err = cluster.EditClaim(ctx, ref, func(claim *api.NodeClaim) (err error) {
		if tries++; tries == 1 {
			_, err = cluster.EditClaim(ctx, ref, func(rival *api.NodeClaim) error {
				rival.Finalizers = append(rival.Finalizers, "example.com/rival")
				return nil
			})
		}
		claim.Status.NodeName = "node"
		return err
	})
	if err != nil || tries != 2 || len(claim.Finalizers) != 2 || claim.Status.NodeName != "node" {
		t.Errorf("after a conflict and %d tries: %v, %v", tries, claim, err)
	}

	release := func(claim *api.NodeClaim) error {
		claim.Finalizers = claim.Finalizers[:0]
		return nil
	}
	_, err = cluster.EditClaim(ctx, namesake, release)
	if _, deleteErr := cluster.DeleteClaim(ctx, namesake); !apierrors.IsNotFound(err) || !apierrors.IsNotFound(deleteErr) {
		t.Errorf("with another UID, edit gave %v and delete %v", err, deleteErr)
	}
	if claim, err = cluster.DeleteClaim(ctx, ref); err != nil || claim == nil || claim.DeletionTimestamp == nil {
		t.Errorf("deleting a claim with finalizers gave %v, %v", claim, err)
	}
	if claim, err = cluster.EditClaim(ctx, ref, release); claim != nil || err != nil || len(c.Claims()) != 0 {
		t.Errorf("lifting the last finalizer gave %v, %v", claim, err)
	}
	_, err = cluster.CreateClaim(ctx, &api.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "b"}, Spec: spec})
	c.Must(err)
	if claim, err = cluster.DeleteClaim(ctx, actuator.Ref{Name: "b"}); claim != nil || err != nil || len(c.Claims()) != 0 {
		t.Errorf("deleting a claim without finalizers gave %v, %v", claim, err)
	}
}

func TestPodCallsKeepTheClusterContract(t *testing.T) {
	c := harness.Shared(t)
	cluster, ctx := realCluster(c), t.Context()
	c.Apply(`
{apiVersion: v1, kind: Node, metadata: {name: node}}
---
{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {app: p}}, spec: {nodeName: node, containers: [{name: c, image: c}]}}`)
	pods, err := cluster.PodsOn(ctx, "node")
	if err != nil || len(pods) != 1 {
		t.Fatalf("pods %v: %v", pods, err)
	}
	pod := pods[0]
	ref := actuator.Ref{Namespace: pod.Namespace, Name: pod.Name, UID: string(pod.UID)}
	toleration := corev1.Toleration{Key: "k", Operator: corev1.TolerationOpEqual, Value: "v", Effect: corev1.TaintEffectNoSchedule}
	c.Must(errors.Join(cluster.AddToleration(ctx, ref, toleration), cluster.AddToleration(ctx, ref, toleration)))
	if now := c.Pods("app=p")[0].Spec.Tolerations; len(now) != len(pod.Spec.Tolerations)+1 {
		t.Errorf("tolerations %v", now)
	}

	// A budget protects only pods that have started.
	pod = &c.Pods("app=p")[0]
	pod.Status.Phase = corev1.PodRunning
	_, err = c.Client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	c.Must(err)
	if err := cluster.EvictPod(ctx, actuator.Ref{Namespace: ref.Namespace, Name: ref.Name, UID: "other"}); !apierrors.IsNotFound(err) {
		t.Errorf("evicting a namesake gave %v", err)
	}
	c.Apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: b}, spec: {minAvailable: 1, selector: {matchLabels: {app: p}}}}`)
	if err := cluster.EvictPod(ctx, ref); !apierrors.IsTooManyRequests(err) {
		t.Errorf("evicting against a budget gave %v", err)
	}
	c.Must(cluster.DeletePod(ctx, ref, 17))
	if grace := c.Pods("app=p")[0].DeletionGracePeriodSeconds; grace == nil || *grace != 17 {
		t.Errorf("the pod's grace is %v", grace)
	}
}
