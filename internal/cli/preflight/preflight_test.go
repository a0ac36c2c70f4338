package preflight

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/settings"
	pb "github.com/karp-sh/karp/proto"
)

const nowMs = 1_800_000_000_000

func inspecting(t *testing.T, inputs ...intake.Input) *inspection {
	t.Helper()
	core, err := engine.Open(engine.Config{Role: pb.Epoch_ROLE_LEADER}, nowMs)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(core.Abandon)
	in := &inspection{Config: Config{Run: &settings.Run{ClusterName: "prod"}}, Report: newReport(), engine: core, nowMs: nowMs}
	if err := in.take(inputs...); err != nil {
		t.Fatal(err)
	}
	return in
}

func claim(name, providerID string, conditions ...string) intake.Input {
	c := &pb.Claim{Name: name, ProviderId: providerID, CreatedMs: nowMs}
	for _, condition := range conditions {
		c.Conditions = append(c.Conditions, &pb.Condition{Type: condition, Status: pb.Truth_TRUTH_TRUE})
	}
	return intake.Observation{Kind: pb.ObjectKind_OBJECT_KIND_CLAIM, Name: name, Object: &pb.Event{Kind: &pb.Event_Claim{Claim: c}}}
}

func node(name string) intake.Input {
	return intake.Observation{Kind: pb.ObjectKind_OBJECT_KIND_NODE, Name: name, Object: &pb.Event{Kind: &pb.Event_Node{Node: &pb.Node{Name: name, ProviderId: name}}}}
}

func instance(id string, ageMs int64) intake.Input {
	return intake.Observation{Kind: pb.ObjectKind_OBJECT_KIND_INSTANCE, Name: id, Object: &pb.Event{Kind: &pb.Event_Instance{Instance: &pb.Instance{ProviderId: id, LaunchedMs: nowMs - ageMs}}}}
}

func pod(name, node string) intake.Input {
	return intake.Observation{
		Kind: pb.ObjectKind_OBJECT_KIND_POD, Name: "ns/" + name, UID: name, Template: &pb.PodTemplate{Id: 1, Namespace: "ns"},
		Object: &pb.Event{Kind: &pb.Event_Pod{Pod: &pb.Pod{Name: name, Node: node}}},
	}
}

func TestClaimsAndInstancesThatLackTheirOtherHalf(t *testing.T) {
	running := func(name string) intake.Input {
		return claim(name, name, model.ConditionInitialized, model.ConditionRegistered)
	}
	for name, c := range map[string]struct {
		inputs []intake.Input
		want   string
	}{
		"whole":               {[]intake.Input{running("a"), node("a"), instance("a", model.Hour)}, ""},
		"no instance":         {[]intake.Input{running("a"), node("a")}, "tags of the cluster prod"},
		"no node":             {[]intake.Input{running("a"), instance("a", model.Hour)}, "its node is gone"},
		"no claim":            {[]intake.Input{instance("a", model.Minute)}, "would terminate it"},
		"launching":           {[]intake.Input{claim("a", ""), instance("a", model.Minute)}, ""},
		"old beside a launch": {[]intake.Input{claim("a", ""), instance("b", model.Hour)}, "would terminate it"},
		"not yet listed":      {[]intake.Input{claim("a", "a")}, ""},
		"after the listing":   {[]intake.Input{instance("a", -model.Second)}, ""},
	} {
		in := inspecting(t, c.inputs...)
		if in.checkNodes(); in.Ready != (c.want == "") || !strings.Contains(fmt.Sprint(in.Findings), c.want) {
			t.Errorf("%s: got %v, want %q", name, in.Findings, c.want)
		}
	}
}

func TestALargeClusterKeepsOnlyThePodsThatMatterAndJudgesNoConsolidation(t *testing.T) {
	inputs := []intake.Input{node("running"), claim("starting", "starting"), node("starting")}
	for i := range mostPods {
		inputs = append(inputs, pod(fmt.Sprint(i), "running"))
	}
	in := inspecting(t, inputs...)
	if got := []bool{in.leavesOut(pod("a", "running")), in.leavesOut(pod("b", "starting")), in.leavesOut(pod("c", ""))}; !slices.Equal(got, []bool{true, false, false}) {
		t.Errorf("of a running, a starting and a pending pod, it leaves out %v", got)
	}
	in.checkRemoval(&pb.Decision{Kind: &pb.Decision_StartMove{StartMove: &pb.StartMove{Reason: pb.RemovalReason_REMOVAL_REASON_EMPTY, Claims: []string{"c"}}}})
	if len(in.Findings) > 0 {
		t.Errorf("a node whose pods were left out is taken for empty: %v", in.Findings)
	}
}

func TestKarpentersFlagsWinOverItsVariables(t *testing.T) {
	variables, unread := variablesOf(&corev1.Container{
		Args: []string{"--feature-gates=NodeRepair=true", "--isolated-vpc", "-cluster-name", "prod"},
		Env: []corev1.EnvVar{
			{Name: "CLUSTER_NAME", Value: "test"},
			{Name: "INTERRUPTION_QUEUE", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{}}},
			{Name: "MEMORY_LIMIT", ValueFrom: &corev1.EnvVarSource{ResourceFieldRef: &corev1.ResourceFieldSelector{}}},
		},
	})
	if got := fmt.Sprint(variables, unread); got != "map[CLUSTER_NAME:prod FEATURE_GATES:NodeRepair=true ISOLATED_VPC:true] [INTERRUPTION_QUEUE]" {
		t.Error(got)
	}
}

func TestTheTableJoinsLikeFindingsAndPutsErrorsFirst(t *testing.T) {
	r := newReport()
	r.add(Warning, Classes, "c", "a \x1b[2J doubt")
	r.add(Error, Nodes, "a", "drifted")
	r.add(Error, Nodes, "b", "drifted")
	r.add(Warning, Nodes, "a", "starting")
	r.sort()
	var out strings.Builder
	if err := r.WriteTable(&out); err != nil {
		t.Fatal(err)
	}
	const want = "\nerror: nodes: a, b: drifted\nwarning: classes: c: a \\x1b[2J doubt\nwarning: nodes: a: starting\nDo not hand this cluster over yet: 1 error and 2 warnings.\n"
	if got := out.String(); !strings.HasSuffix(got, want) || r.Checks[r.order(Nodes)].Result != Error {
		t.Errorf("got\n%s", got)
	}
}
