package cases

import (
	"fmt"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

func (r *run) unbound() int {
	return len(where(r.Cluster.Pods.List(), func(pod *apiserver.Pod) bool { return pod.Spec.NodeName == "" }))
}

func (r *run) roomsMade() int { return len(r.removals(pb.RemovalReason_REMOVAL_REASON_MAKING_ROOM)) }

func TestRoomIsMadeForANewDaemon(t *testing.T) {
	withSeeds(t, "testdata/harm/daemon-added.yaml", func(t *testing.T, given *scenario.Scenario) {
		r := play(t, given)
		equal(t, "pods without a node, nodes replaced and nodes left", []int{r.unbound(), r.roomsMade(), len(r.left())}, "[0 3 4]")
		within(t, "the last change", r.Fleet[len(r.Fleet)-1].At, 12*time.Minute, 30*time.Minute)
		mentions(t, "the explanation", r.explained("node", r.Launches[0].Node, given.Duration), "a pod of DaemonSet default/agent has no room on it")

		given.Settings = scenario.Settings{"make-room": "false"}
		r = play(t, given)
		equal(t, "with make-room off: pods without a node, and evictions", []int{r.unbound(), len(r.Evictions)}, "[3 0]")
	})
}

func daemonText(cpu string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: {app: agent}}, `+
		`template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: main, image: x, resources: {requests: {cpu: %q}}}]}}}}`, cpu)
}

func TestADaemonThatGrowsGetsRoomUnlessItFitsNowhere(t *testing.T) {
	for cpu, want := range map[string]string{"500m": "[0 2]", "5": "[1 0]"} {
		r := play(t, compose(t, "duration: 2h\ntimeline: [{at: 10m, apply: ["+daemonText(cpu)+"]}]"+smallCatalog,
			poolText{name: "default", capacityTypes: "on-demand", requirements: ofTypes("s4")}.String(), daemonText("100m"), app("web", 8, "950m").String()))
		equal(t, "for a daemon of "+cpu+": pods without a node, and nodes replaced", []int{r.unbound(), r.roomsMade()}, want)
	}
}

func TestMakingRoomKeepsToBudgets(t *testing.T) {
	pool := poolText{name: "default", capacityTypes: "on-demand", requirements: ofTypes("s4"), spec: `disruption: {consolidateAfter: 1m, budgets: [{nodes: "0", reasons: [Drifted]}]}`}
	r := play(t, compose(t, "duration: 1h\ntimeline: [{at: 10m, apply: ["+daemonText("500m")+"]}]"+smallCatalog, pool.String(), app("web", 8, "950m").String()))
	equal(t, "evictions", len(r.Evictions), "0")
	mentions(t, "the explanation", r.explained("node", r.Launches[0].Node, time.Hour), "has no room on it", "disruption budget for Drifted")
}

const besidePartner = "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: partner}}}]}}"

func TestAPartnerIsMovedOnceForThePodThatNeedsIt(t *testing.T) {
	follower := app("follower", 1, "1500m")
	follower.podSpec = besidePartner
	for types, want := range map[string]string{"s2, s4": "0 1 [s4]", "s2": "1 0 [s2]"} {
		r := play(t, compose(t, "duration: 2h\ntimeline: [{at: 10m, apply: ["+follower.String()+"]}]"+smallCatalog,
			poolText{name: "default", capacityTypes: "on-demand", requirements: ofTypes(types)}.String(), app("partner", 1, "1500m").String()))
		equal(t, "with "+types+": pending pods, nodes replaced and nodes left", fmt.Sprint(len(r.Pending), r.roomsMade(), r.left()), want)
	}
}

func TestRoomIsMadeAgainForADaemonThatGrowsSoonAfter(t *testing.T) {
	r := play(t, compose(t, "duration: 2h\ntimeline: [{at: 10m, apply: ["+daemonText("250m")+"]}, {at: 18m, apply: ["+daemonText("1200m")+"]}]"+smallCatalog,
		poolText{name: "default", capacityTypes: "on-demand", requirements: ofTypes("s4")}.String(), app("web", 12, "950m").String()))
	equal(t, "pods without a node", r.unbound(), "0")
}

func TestAllThatWaitForOnePartnerAreServedAsFarAsTheyFit(t *testing.T) {
	one, other := app("one", 1, "1500m"), app("other", 4, "1500m")
	one.podSpec, other.podSpec = besidePartner, besidePartner
	r := play(t, compose(t, "duration: 1h\ntimeline: [{at: 10m, apply: ["+one.String()+", "+other.String()+"]}]"+smallCatalog,
		poolText{name: "default", capacityTypes: "on-demand", requirements: ofTypes("s2, s8")}.String(), app("partner", 1, "1500m").String()))
	equal(t, "pending pods, nodes replaced and nodes left", fmt.Sprint(len(r.Pending), r.roomsMade(), r.left()), "1 1 [s8]")
}
