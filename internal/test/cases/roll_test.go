package cases

import (
	"fmt"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

func (r *run) rolled() int { return len(r.removals(pb.RemovalReason_REMOVAL_REASON_DRIFTED)) }

func badEdit(t *testing.T, given *scenario.Scenario) *api.NodePool {
	t.Helper()
	return only(t, "edited objects", given.Timeline[0].Apply.List()).(*api.NodePool)
}

func TestARollHaltsWhenMovedPodsCrash(t *testing.T) {
	withSeeds(t, "testdata/harm/bad-rollout.yaml", func(t *testing.T, given *scenario.Scenario) {
		r, up := playWatched(t, given)
		equal(t, "nodes replaced, and fewest ready pods", []int{r.rolled(), up.fewest["web"]}, "[1 15]")
		mentions(t, "the Event", r.said("RollHalted"), "Deployment default/web", "exit code 1", api.AnnotationResumeRoll)
		condition := r.poolCondition(model.ConditionRollHalted)
		mentions(t, "the condition", string(condition.Status)+" "+condition.Message, "True ", "keeps exiting")
		mentions(t, "the explanation", r.explained("node", r.Launches[5].Node, 2*time.Hour), "the roll of NodePool general has halted")
		equal(t, "steered nodes", r.steered(), "0")
		kinds, text := r.findings()
		equal(t, "findings", kinds, "[roll-broke-pods]")
		mentions(t, "the finding", text, "karp halted the roll", "kubernetes.io/arch")
		r.redactsAlike()
	})
}

func (r *run) steered() (n int) {
	for _, node := range r.Cluster.Nodes.List() {
		for _, taint := range node.Spec.Taints {
			if taint.Key == model.TaintSurplus {
				n++
			}
		}
	}
	return n
}

func TestDiagnoseFindsABadRollThatRanToItsEnd(t *testing.T) {
	given := load(t, "harm/bad-rollout")
	given.Settings["roll-soak"], given.Settings["last-replica-timeout"] = "0s", "0s"
	r := play(t, given)
	_, text := r.findings()
	equal(t, "nodes replaced", r.rolled(), "6")
	mentions(t, "the findings", text, "roll-broke-pods", "the roll went on", "18 pods kept crashing")
}

func TestAHaltOutlivesKarpAndItsLog(t *testing.T) {
	given := load(t, "harm/bad-rollout")
	given.Timeline = append(given.Timeline, scenario.Step{At: time.Hour, Restart: &scenario.Restart{}}, scenario.Step{At: 2 * time.Hour, Restart: &scenario.Restart{LoseLog: true}})
	equal(t, "nodes replaced", play(t, given).rolled(), "1")
}

func TestAHaltedRollGoesOnWhenItIsToldTo(t *testing.T) {
	given := load(t, "harm/bad-rollout")
	given.Timeline = append(given.Timeline, applyAt(time.Hour, annotated(badEdit(t, given), api.AnnotationResumeRoll, "known")))
	r := play(t, given)
	equal(t, "nodes replaced, and RollHalted", fmt.Sprint(r.rolled(), " ", r.poolCondition(model.ConditionRollHalted).Status), "6 False")
	mentions(t, "the Event", r.said("RollResumed"), "known")
}

func TestARevertRollsOnlyTheBadNodeBack(t *testing.T) {
	given := load(t, "harm/bad-rollout")
	given.Timeline = append(given.Timeline, applyAt(time.Hour, objectOf[*api.NodePool](t, given).DeepCopy()))
	r, up := playWatched(t, given)
	equal(t, "nodes replaced, ready pods, and RollHalted", fmt.Sprint(r.rolled(), up.ready["web"], " ", r.poolCondition(model.ConditionRollHalted).Status), "2 18 False")
}

func TestARollHaltsForPodsThatAreNotReadyAndGoesOnOnceTheyAre(t *testing.T) {
	given := load(t, "harm/bad-rollout")
	rule := &given.World.Pods[0]
	rule.RunFor, rule.ExitCode, rule.ReadyAfter, given.Duration = 0, 0, 15*time.Minute, 4*time.Hour
	r := play(t, given)
	mentions(t, "the Events", r.said("RollHalted")+r.said("RollResumed"), "has not been ready on a new node for 10m", "end the halt")
	equal(t, "nodes replaced", r.rolled(), "6")
}

func TestPodsThatFailedBeforeHaltNoRoll(t *testing.T) {
	given := load(t, "harm/bad-rollout")
	given.World.Pods[0].Node = scenario.NodeFilter{}
	r := play(t, given)
	kinds, _ := r.findings()
	equal(t, "nodes replaced, and findings", fmt.Sprint(r.rolled(), kinds), "6 []")
}

func TestAHealthyRollWidensAndMovesEachPodOnce(t *testing.T) {
	for _, policy := range []string{"WhenEmpty", "WhenEmptyOrUnderutilized"} {
		pool := poolText{name: "default", capacityTypes: "on-demand", requirements: ofTypes("s4"),
			spec: "disruption: {consolidationPolicy: " + policy + ", consolidateAfter: 5m, budgets: [{nodes: 50%}]}"}
		// Each node has room for one more pod, which would tempt kube-scheduler.
		spread := appText{kind: "Deployment", name: "web", replicas: 24, cpu: "1",
			podSpec: "topologySpreadConstraints: [{maxSkew: 2, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]"}
		r := play(t, compose(t, "duration: 1h\nsettings: {eviction-price: 100}\ntimeline: [{at: 10m, newImage: true}]"+smallCatalog, pool.String(), spread.String(), app("small", 12, "300m").String()))
		starts := where(decided[*pb.Decision_StartMove](r), func(d decision) bool { return d.GetStartMove().Reason == pb.RemovalReason_REMOVAL_REASON_DRIFTED })
		equal(t, policy+": nodes replaced, and evictions", []int{r.rolled(), len(r.Evictions)}, "[12 36]")
		within(t, "the first node's trial", starts[1].at-starts[0].at, 100*time.Second, 4*time.Minute)
		within(t, "the whole roll", starts[len(starts)-1].at-starts[0].at, 5*time.Minute, 15*time.Minute)
	}
}

func TestAScaleDownThatTakesTheFailingPodsEndsNoHalt(t *testing.T) {
	given := load(t, "harm/bad-rollout")
	given.Timeline = append(given.Timeline, scenario.Step{At: time.Hour, Scale: &scenario.Scale{Object: "deployment/web", Replicas: new(int32(15))}})
	equal(t, "evictions", len(play(t, given).Evictions), "3")
}

func TestARevertMendsAPoolWhoseFailingPodsUseUpTheirBudget(t *testing.T) {
	good := poolText{name: "default", capacityTypes: "on-demand", requirements: ofTypes("s4"), labels: "rev: good"}
	bad := good
	bad.labels = "rev: bad"
	for _, rule := range []string{"maxUnavailable: 1", "maxUnavailable: 25%"} {
		r, up := playWatched(t, compose(t, "duration: 90m\nworld: {pods: [{name: web, node: {labels: {rev: bad}}, runFor: 2s, exitCode: 1, readyAfter: 5s}]}\n"+
			"timeline: [{at: 10m, apply: ["+bad.String()+"]}, {at: 40m, apply: ["+good.String()+"]}]"+smallCatalog, good.String(), app("web", 16, "1").String(), podBudget("web", rule)))
		equal(t, "with "+rule+": ready pods and nodes", []int{up.ready["web"], len(r.left())}, "[16 4]")
	}
}

func TestAReturnToAHeavierPoolHaltsLikeARoll(t *testing.T) {
	heavy := poolText{name: "heavy", capacityTypes: "on-demand", requirements: ofTypes("s4"), labels: "rev: bad", spec: "weight: 10"}
	r := play(t, compose(t, "duration: 2h\nworld: {pods: [{name: web, node: {labels: {rev: bad}}, runFor: 2s, exitCode: 1}]}\ntimeline: [{at: 20m, apply: ["+heavy.String()+"]}]"+smallCatalog,
		poolText{name: "light", capacityTypes: "on-demand", requirements: ofTypes("s4")}.String(), app("web", 16, "1").String()))
	equal(t, "evictions and nodes", fmt.Sprint(len(r.Evictions), r.leftBy(poolOf)), "4 map[heavy:1 light:3]")
	mentions(t, "the explanation", r.explained("node", r.Launches[3].Node, time.Hour), "the roll of NodePool heavy has halted")
}
