package kube

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/actuator"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
)

const (
	newNode  = `{"apiVersion":"v1","kind":"Node","metadata":{"uid":"1","managedFields":[{"manager":"kubelet"}]},"status":{"phase":"Running"}}`
	newClaim = `{"apiVersion":"karpenter.sh/v1","kind":"NodeClaim","metadata":{"uid":"2","finalizers":["karpenter.sh/termination"]}}`
)

var theNode = actuator.Ref{Name: "n", UID: "1"}

// withNode has a node that the watch has shown.
func withNode(t *testing.T) *versioned {
	t.Helper()
	v := newVersioned(t)
	node, err := Decode[corev1.Node](v.merge("nodes/n", newNode))
	v.must(err)
	v.client.cache[nodes].Watched(node, false)
	return v
}

type willingCloud struct{ cloud.Provider }

func (willingCloud) Prepare(context.Context, *pb.Launch, *api.EC2NodeClass) (string, error) {
	return "request", nil
}

func (willingCloud) Launch(context.Context, string) (cloud.LaunchResult, error) {
	return cloud.LaunchResult{Instances: []*pb.Instance{{ProviderId: "i-1"}}}, nil
}

func (willingCloud) TagInstance(context.Context, string, string, string) error { return nil }

func TestWhatANodesLifeCosts(t *testing.T) {
	v := withNode(t)
	v.client.cache[Claims].Watched(v.merge("nodeclaims/c", newClaim), false)
	v.client.cache[Pools].Watched(v.merge("nodepools/p", `{"apiVersion":"karpenter.sh/v1","kind":"NodePool"}`), false)
	v.merge("ec2nodeclasses/class", `{"apiVersion":"karpenter.k8s.aws/v1","kind":"EC2NodeClass"}`)
	claim := func(condition string, labels ...*pb.Label) *pb.Decision {
		return &pb.Decision{Kind: &pb.Decision_UpdateClaim{UpdateClaim: &pb.UpdateClaim{
			Claim: "c", Uid: "2", Labels: labels, Conditions: []*pb.ConditionUpdate{{Type: condition, Status: pb.Truth_TRUTH_TRUE}},
		}}}
	}
	node := func(purpose pb.UpdateNode_Purpose, add, remove []*pb.Taint) *pb.Decision {
		return &pb.Decision{Kind: &pb.Decision_UpdateNode{UpdateNode: &pb.UpdateNode{
			Purpose: purpose, Claim: "c", Node: "n", Uid: "1", AddTaints: add, RemoveTaints: remove,
		}}}
	}
	launch := &pb.Launch{Claims: []string{"c"}, NodeClass: "class", Stamp: &pb.LaunchStamp{Id: "c", Attempt: 1, Size: 1}}
	surplus := []*pb.Taint{model.SurplusTaint()}
	acting := actuator.New(actuator.Config{Cluster: v.client.Cluster(), Cloud: willingCloud{}, Now: time.Now})
	for _, step := range []struct {
		decision *pb.Decision
		want     string
	}{
		{&pb.Decision{Kind: &pb.Decision_Launch{Launch: launch}}, "GET nodeclaims/c, GET ec2nodeclasses/class, PATCH nodeclaims/c"},
		{claim(model.ConditionLaunched, &pb.Label{Key: model.LabelZone, Value: "a"}), "PATCH nodeclaims/c, PATCH nodeclaims/c/status"},
		{&pb.Decision{Kind: &pb.Decision_UpdatePool{UpdatePool: &pb.UpdatePool{Pool: "p", Nodes: 1}}}, "PATCH nodepools/p/status"},
		{node(pb.UpdateNode_PURPOSE_REGISTER, nil, nil), "GET nodeclaims/c, PATCH nodes/n"},
		{claim(model.ConditionRegistered), "PATCH nodeclaims/c/status"},
		{claim(model.ConditionInitialized), "PATCH nodeclaims/c, PATCH nodeclaims/c/status"},
		{node(pb.UpdateNode_PURPOSE_STEER_AWAY, surplus, nil), "PATCH nodes/n"},
		{node(pb.UpdateNode_PURPOSE_STOP_STEERING, nil, surplus), "PATCH nodes/n"},
		{node(pb.UpdateNode_PURPOSE_CORDON, []*pb.Taint{model.DisruptedTaint()}, nil), "PATCH nodes/n, GET pods"},
		{&pb.Decision{Kind: &pb.Decision_DeleteClaim{DeleteClaim: &pb.DeleteClaim{Claim: "c", Uid: "2"}}}, "DELETE nodeclaims/c"},
		{claim(model.ConditionInstanceTerminating), "PATCH nodeclaims/c/status"},
		{
			&pb.Decision{Kind: &pb.Decision_Finalize{Finalize: &pb.Finalize{Claim: "c", ClaimUid: "2", Node: "n", NodeUid: "1"}}},
			"DELETE nodes/n, PATCH nodes/n, PATCH nodeclaims/c",
		},
	} {
		inputs := acting.Perform(t.Context(), &pb.Intent{Decision: step.decision})
		report, _ := inputs[len(inputs)-1].(intake.Report)
		if got, failure := v.sent(), report.Event.GetOutcome().GetError(); got != step.want || failure != "" {
			t.Errorf("%v failed with %q:\n sent %s\n want %s", step.decision, failure, got, step.want)
		}
	}
	if v.objects["nodes/n"] != nil || v.objects["nodeclaims/c"] != nil {
		t.Errorf("left %v", v.objects)
	}
}

func TestAStaleCopyDecidesNothing(t *testing.T) {
	const cordoned = `{"spec":{"unschedulable":true,"taints":[{"key":"theirs"}]}}`
	for name, c := range map[string]struct {
		change           func(*corev1.Node) error
		requests, taints string
	}{
		"a write keeps the other's": {func(node *corev1.Node) error {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "ours"})
			return nil
		}, "PATCH nodes/n, GET nodes/n, PATCH nodes/n", "theirs ours"},
		"nothing to do is checked": {func(node *corev1.Node) error {
			node.Spec.Taints = nil
			return nil
		}, "GET nodes/n, PATCH nodes/n", ""},
		"a refusal is checked": {func(node *corev1.Node) error {
			if !node.Spec.Unschedulable {
				return errors.New("not cordoned")
			}
			return nil
		}, "GET nodes/n", "theirs"},
	} {
		t.Run(name, func(t *testing.T) {
			v := withNode(t)
			v.merge("nodes/n", cordoned)
			node, err := v.client.Cluster().EditNode(t.Context(), theNode, c.change)
			if err != nil {
				t.Fatal(err)
			}
			var keys []string
			for _, taint := range node.Spec.Taints {
				keys = append(keys, taint.Key)
			}
			if got := v.sent(); got != c.requests || strings.Join(keys, " ") != c.taints || node.Status.Phase != corev1.NodeRunning {
				t.Errorf("sent %s, and got %v", got, node)
			}
		})
	}
}

func cordon(node *corev1.Node) error {
	node.Spec.Unschedulable = true
	return nil
}

func TestACopyDoesNotStandForItsNamesake(t *testing.T) {
	v := withNode(t)
	v.merge("nodes/n", `{"metadata":{"uid":"9"}}`)
	// The first try has the old node's copy, and the second the namesake's.
	for range 2 {
		if _, err := v.client.Cluster().EditNode(t.Context(), theNode, cordon); !apierrors.IsNotFound(err) || v.version != 2 {
			t.Errorf("got %v after %s", err, v.sent())
		}
	}
}

func TestCopiesAreSmallNewestAndOnlyOfWhatIsWatched(t *testing.T) {
	v := withNode(t)
	copies, first := v.client.cache[nodes], v.objects["nodes/n"]
	_, err := v.client.Cluster().EditNode(t.Context(), theNode, cordon)
	v.must(err)
	copies.Watched(first, false)
	if text := string(copies.byName["n"].text); !strings.Contains(text, "unschedulable") || strings.Contains(text, "Running") || strings.Contains(text, "kubelet") {
		t.Errorf("after a late watch the copy is %s", text)
	}
	copies.Watched(first, true)
	if copies.answered(v.objects["nodes/n"]); copies.find(theNode) != nil {
		t.Error("a late reply brought back a node that is gone")
	}
	copies.Watched(first, false)
	if copies.Clear(); copies.find(theNode) != nil {
		t.Error("a copy outlived its listing")
	}
}
