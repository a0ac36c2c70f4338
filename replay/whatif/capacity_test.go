package whatif

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/sim/scenario"
)

const everyKind = "../testdata/private-capacity.yaml"

func until(end time.Duration) func(*scenario.Scenario) {
	return func(s *scenario.Scenario) {
		s.Duration, s.Timeline = end, slices.DeleteFunc(s.Timeline, func(step scenario.Step) bool { return step.At > end })
	}
}

func TestAForkRepeatsEveryKindOfCapacity(t *testing.T) {
	// Which pods the later scale-down takes is chance.
	source := logOf(t, everyKind, until(59*time.Minute))
	for _, since := range []string{"", "+15m", "+25m"} {
		e := estimate(t, source, Question{Since: since}, "")
		if e.Unchanged.Launches != e.Recorded.Launches || e.Unchanged.Nodes != e.Recorded.Nodes || math.Abs(e.Unchanged.Cost/e.Recorded.Cost-1) > 0.05 {
			t.Errorf("from %q the fork gives %+v, and the log has %+v", since, e.Unchanged, e.Recorded)
		}
	}
}

func TestPreviewTakesOverlaysBuffersAndReplicas(t *testing.T) {
	source := logOf(t, everyKind, until(9*time.Minute))
	const overlay = `{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: plan}, spec: {priceAdjustment: "-50%", ` +
		`requirements: [{key: karpenter.sh/nodepool, operator: In, values: [secret-fixed]}, {key: node.kubernetes.io/instance-type, operator: In, values: [s4]}]}}`
	const buffer = `{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: NAME, namespace: secret-ns}, ` +
		`spec: {scalableRef: {kind: Deployment, name: secret-web}, percentage: 25}}`
	const pool = `{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: secret-fixed}, spec: {replicas: 3, template: {spec: {
		nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: secret-placed}, taints: [{key: secret-taint, effect: NoSchedule}],
		requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]}}}}`
	for name, c := range map[string]struct {
		manifest string
		changes  int
		hourly   float64
	}{
		"a discount on two nodes": {overlay, 1, -0.2},
		"the buffer as it is":     {strings.Replace(buffer, "NAME", "secret-spare", 1), 0, 0},
		"a larger buffer":         {strings.NewReplacer("NAME", "secret-spare", "25", "100").Replace(buffer), 1, 0.24},
		"a second buffer":         {strings.Replace(buffer, "NAME", "more", 1), 1, 0.12},
		"another replica":         {pool, 1, 0.2},
	} {
		f := preview(t, source, editOf(c.manifest))
		if len(f.Changes) != c.changes || math.Abs(f.MonthlyCostIncrease-c.hourly*hoursPerMonth) > 0.01 || f.NodesReplaced != 0 {
			t.Errorf("%s gives %+v", name, f)
		}
	}
}

func TestAnObjectWhoseGateIsOffIsSaidToHaveNoEffect(t *testing.T) {
	const overlay = `{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: plan}, spec: {priceAdjustment: "-50%", requirements: []}}`
	source := logOf(t, incidents+"short-jobs.yaml", until(20*time.Minute))
	off := estimate(t, source, Question{Manifests: []string{"-"}, Stdin: strings.NewReader(overlay)}, "")
	if off.Changed.Cost != off.Unchanged.Cost || !strings.Contains(strings.Join(off.Assumptions, "\n"), "add --set NodeOverlay=true") {
		t.Errorf("with the gate off: %+v, %q", off.Changed, off.Assumptions)
	}
	if f := preview(t, source, editOf(overlay)); !strings.Contains(strings.Join(f.Warnings, "\n"), "add --set NodeOverlay=true") {
		t.Errorf("a preview warns of %q", f.Warnings)
	}
	on := estimate(t, source, Question{Manifests: []string{"-"}, Stdin: strings.NewReader(overlay), Settings: map[string]string{"NodeOverlay": "true"}}, "")
	if math.Abs(on.Changed.Cost/on.Unchanged.Cost-0.5) > 0.05 {
		t.Errorf("with the gate on the cost goes from %v to %v", on.Unchanged.Cost, on.Changed.Cost)
	}
}
