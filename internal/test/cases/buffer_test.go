package cases

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/test/indexes"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

const (
	apartByHost  = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}"
	spreadByZone = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]"
)

// withBuffers composes a scenario on the made-up catalog with the gate open. Settings holds further keys.
func withBuffers(t *testing.T, settings, head string, manifests ...string) *scenario.Scenario {
	t.Helper()
	return compose(t, "catalog: TESTDATA/catalog.yaml\nsettings: {CapacityBuffer: true, "+settings+"}\n"+head, manifests...)
}

func onDemandPool(types, spec string) string {
	return poolText{name: "default", capacityTypes: "on-demand", requirements: ofTypes(types), spec: spec}.String()
}

// spareOf is the buffer `spare`, for pods like a Deployment's.
func spareOf(deployment, spec string) string {
	return spareWith("scalableRef: {apiGroup: apps, kind: Deployment, name: " + deployment + "}, " + spec)
}

func spareWith(spec string) string {
	return "{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: spare}, spec: {" + spec + "}}"
}

func web(replicas int, cpu, podSpec string) string {
	return appText{kind: "Deployment", name: "web", replicas: replicas, cpu: cpu, podSpec: podSpec}.String()
}

func scaleAt(at, deployment string, replicas int) string {
	return fmt.Sprintf("\n  - {at: %s, scale: {object: deployment/%s, replicas: %d}}", at, deployment, replicas)
}

// spareAt runs on to a time and returns the buffer as karp has it. A snapshot must then restore to the same indexes.
func (r *run) spareAt(at time.Duration) *state.Buffer {
	r.t.Helper()
	r.sim.RunUntil(at)
	live, _ := r.sim.State()
	if diff := indexes.Diff(live, must(reducer.Restore(reducer.Snapshot(live)))(r.t)); diff != "" {
		r.t.Errorf("at %s a restored state has other indexes (-live +restored):\n%s", at, diff)
	}
	b := state.Open(live).Buffer("default/spare")
	if b == nil {
		r.t.Fatalf("at %s there is no buffer", at)
	}
	return b
}

// neverShort runs on, and requires that the buffer has all its room, on running nodes or starting ones, all the while.
func (r *run) neverShort(from, until time.Duration) {
	r.t.Helper()
	for at := from; at <= until; at += 5 * time.Second {
		r.sim.RunUntil(at)
		live, _ := r.sim.State()
		if b := state.Open(live).Buffer("default/spare"); b.Lacking() > 0 {
			r.t.Fatalf("at %s the buffer has room for %d of %d pods", at, b.Held, b.Wanted)
		}
	}
}

// spareStatus gives the count and the conditions' reasons, and their messages.
func (r *run) spareStatus() (summary, messages string) {
	r.t.Helper()
	status := only(r.t, "buffers", r.sim.Cluster.Buffers.List()).Status
	if summary = "none"; status.Replicas != nil {
		summary = fmt.Sprint(*status.Replicas)
	}
	for _, name := range []string{"ReadyForProvisioning", "Provisioning"} {
		if c := meta.FindStatusCondition(status.Conditions, name); c != nil {
			summary, messages = summary+" "+string(c.Status)+" "+c.Reason, messages+c.Message+"\n"
		}
	}
	return summary, messages
}

func (r *run) spareShows(want string, parts ...string) {
	r.t.Helper()
	summary, messages := r.spareStatus()
	equal(r.t, "the buffer's status", summary, want)
	mentions(r.t, "its messages", messages, parts...)
}

func (r *run) decisionsAfter(at time.Duration) []decision {
	return where(r.decisions, func(d decision) bool { return d.at > at })
}

func TestABufferInAnEmptyClusterKeepsANodeUntilItIsDeleted(t *testing.T) {
	const template = `{apiVersion: v1, kind: PodTemplate, metadata: {name: shape}, template: {spec: {containers: [{name: main, image: x, resources: {requests: {cpu: "1"}}}]}}}`
	r := begin(t, withBuffers(t, "", "duration: 3h\ntimeline:\n  - {at: 2h, delete: capacitybuffer/spare}",
		onDemandPool("s2, s4, s8", ""), template, spareWith("podTemplateRef: {name: shape}, replicas: 3")))
	r.spareAt(20 * time.Second)
	r.spareShows("3 True Resolved False RequiresNewCapacity")
	r.spareAt(10 * time.Minute)
	live, _ := r.sim.State()
	due := slices.Clone(state.Open(live).Memory.DueMs)
	equal(t, "pods with room", r.spareAt(119*time.Minute).Ready(), "3")
	r.spareShows("3 True Resolved True FitsExistingCapacity")
	equal(t, "the stages that are due while nothing happens", due, "[0 0 0 0 0 0]")
	equal(t, "pods, steered nodes and decisions meanwhile", []int{len(r.sim.Cluster.Pods.List()), r.steeredNodes(), len(r.decisionsAfter(10 * time.Minute))}, "[0 0 0]")
	first(t, "reasons to keep the node", because(decided[*pb.Decision_Keep](r), pb.Reason_CODE_BUFFER))
	r.finish().redactsAlike()
	equal(t, "launched, and left", fmt.Sprint(r.launched(), r.left()), "[s4] []")
	within(t, "its removal", only(t, "removals", r.removals(pb.RemovalReason_REMOVAL_REASON_EMPTY)).at, 2*time.Hour, 2*time.Hour+time.Minute)
	equal(t, "refusals and strikes", len(decided[*pb.Decision_Refuse](r))+len(decided[*pb.Decision_Strike](r)), "0")
}

func TestRealPodsTakeABuffersRoomAtOnceAndAClaimRefillsIt(t *testing.T) {
	r := begin(t, withBuffers(t, "", "duration: 30m\ntimeline:"+scaleAt("10m", "web", 4), onDemandPool("s4", ""), web(0, "1", ""), spareOf("web", "replicas: 4")))
	equal(t, "pods with room in the end", r.spareAt(30*time.Minute).Ready(), "4")
	r.finish()
	equal(t, "launched, waits and running pods", fmt.Sprint(r.launched(), len(r.Waits), r.running()), "[s4 s4] 0 4")
	within(t, "the refill", r.Launches[1].Launched, 10*time.Minute, 10*time.Minute+5*time.Second)
}

func TestPendingPodsPlanOntoANodeThatIsStartingForABuffer(t *testing.T) {
	r := play(t, withBuffers(t, "", "duration: 10m\ntimeline:"+scaleAt("20s", "web", 4), onDemandPool("s4", ""), web(0, "1", ""), spareOf("web", "replicas: 4")))
	equal(t, "launched", r.launched(), "[s4 s4]")
	equal(t, "claims that are for the buffer", len(because(decided[*pb.Decision_CreateClaim](r), pb.Reason_CODE_BUFFER)), "2")
	within(t, "when the last pod was bound", r.Waits[3].Bound, 0, r.Launches[0].Ready+5*time.Second)
}

func TestABufferFollowsItsWorkload(t *testing.T) {
	r := begin(t, withBuffers(t, "", "duration: 1h\ntimeline:"+scaleAt("10m", "web", 20)+scaleAt("30m", "web", 0),
		onDemandPool("s4", ""), web(10, "1", ""), spareOf("web", "percentage: 25, limits: {cpu: 4}")))
	r.spareAt(9 * time.Minute)
	r.spareShows("3 True Resolved True FitsExistingCapacity")
	equal(t, "nodes for 10 pods and 3", len(r.sim.Cluster.Nodes.List()), "4")
	r.spareAt(29 * time.Minute)
	r.spareShows("4 True Resolved True FitsExistingCapacity")
	r.finish().spareShows("0 True Resolved False BufferEmpty")
	equal(t, "left for a workload at zero", r.left(), "[]")
}

func TestABufferThatShrinksLetsItsNodesGo(t *testing.T) {
	r := play(t, withBuffers(t, "", "duration: 30m\ntimeline:\n  - {at: 10m, apply: ["+spareOf("web", "replicas: 3")+"]}",
		onDemandPool("s4", "disruption: {consolidateAfter: 5m, budgets: [{nodes: 100%}]}"), web(0, "1", ""), spareOf("web", "replicas: 12")))
	equal(t, "launched and left", fmt.Sprint(r.launched(), r.left()), "[s4 s4 s4] [s4]")
	within(t, "the first removal", first(t, "removals", r.removals(pb.RemovalReason_REMOVAL_REASON_EMPTY)).at, 15*time.Minute, 16*time.Minute)
}

func TestABuffersPodsKeepTheirRules(t *testing.T) {
	for name, c := range map[string]struct{ podSpec, want string }{
		"none":          {"", "map[a:1]"},
		"a selector":    {"nodeSelector: {topology.kubernetes.io/zone: c}", "map[c:1]"},
		"spread":        {spreadByZone, "map[a:1 b:1 c:1]"},
		"anti-affinity": {apartByHost, "map[a:1 b:1 c:1]"},
		"a host port":   {hostPort, "map[a:1 b:1 c:1]"},
	} {
		t.Run(name, func(t *testing.T) {
			pool := onDemandPool("s4", "")
			r := play(t, withBuffers(t, "", "duration: 20m", pool, web(0, "1", c.podSpec), spareOf("web", "replicas: 3")))
			equal(t, "nodes by zone", r.leftBy(launchZone), c.want)
			equal(t, "removals", len(r.Terminations), "0")
		})
	}
}

func TestABufferKeepsNoRealPodFromAPlaceAndMakesWayForIt(t *testing.T) {
	for name, podSpec := range map[string]string{"anti-affinity": apartByHost, "spread": spreadByZone} {
		t.Run(name, func(t *testing.T) {
			r := begin(t, withBuffers(t, "", "duration: 1h\ntimeline:"+scaleAt("20s", "web", 3)+scaleAt("10m", "web", 6)+scaleAt("20m", "web", 9),
				onDemandPool("s2", ""), web(0, "1500m", podSpec), spareOf("web", "replicas: 3")))
			equal(t, "pods with room in the end", r.spareAt(time.Hour).Ready(), "3")
			r.finish()
			equal(t, "launches, removals, waits and refusals", []int{len(r.Launches), len(r.Terminations), len(r.Waits), len(decided[*pb.Decision_Refuse](r))}, "[12 0 3 0]")
			equal(t, "claims that are for the buffer", len(because(decided[*pb.Decision_CreateClaim](r), pb.Reason_CODE_BUFFER)), "12")
		})
	}
}

func TestABufferGivesUpANodeThatAPodItShunsHasComeTo(t *testing.T) {
	r := begin(t, withBuffers(t, "eviction-price: 0", "duration: 1h\ntimeline:"+scaleAt("10m", "web", 1), onDemandPool("s4", ""), web(0, "1", apartByHost), spareOf("web", "replicas: 1")))
	equal(t, "pods beside the buffer's", only(t, "its hosts", r.spareAt(time.Hour).Hosts).NonDaemonPods(), "0")
	r.finish()
	equal(t, "launches, waits and evictions", []int{len(r.Launches), len(r.Waits), len(r.Evictions)}, "[2 0 0]")
}

func TestABufferSaysWhyItHasNoRoom(t *testing.T) {
	given := withBuffers(t, "", "duration: 30m", onDemandPool("s4", ""), web(0, "1", ""), spareOf("web", "replicas: 2"))
	objectOf[*api.NodePool](t, given).Spec.Template.Spec.Taints = []api.Taint{{Key: "team", Effect: corev1.TaintEffectNoSchedule}}
	r := play(t, given)
	r.spareShows("2 True Resolved False RequiresNewCapacity", "team")
	equal(t, "launches, refusals and shortfalls", []int{len(r.Launches), len(decided[*pb.Decision_Refuse](r)), len(decided[*pb.Decision_Shortfall](r))}, "[0 0 1]")
	equal(t, "Events about pods", r.said("FailedScheduling"), "")
}

func TestABufferSaysWhatItCannotFind(t *testing.T) {
	for spec, reason := range map[string]string{
		"podTemplateRef: {name: missing}, replicas: 1":                              "PodTemplateNotFound",
		"scalableRef: {apiGroup: apps, kind: Deployment, name: gone}, replicas: 1":  "ScalableRefNotFound",
		"scalableRef: {apiGroup: example.com, kind: Rollout, name: x}, replicas: 1": "ResolutionFailed",
	} {
		r := play(t, withBuffers(t, "", "duration: 10m", onDemandPool("s4", ""), spareWith(spec)))
		r.spareShows("none False " + reason + " False NotReadyForProvisioning")
		equal(t, "writes of its status", len(decided[*pb.Decision_UpdateBuffer](r)), "1")
	}
}

func TestAHugeBufferIsCutDown(t *testing.T) {
	r := play(t, withBuffers(t, "", "duration: 5m", onDemandPool("s32", "limits: {cpu: 64}"), web(0, "1", ""), spareOf("web", "replicas: 2000000000")))
	r.spareShows("10000 True Resolved False RequiresNewCapacity", "at most 10000 pods", "limit")
	equal(t, "launched", r.launched(), "[s32 s32]")
}

func TestABuffersNodesOutlastARestart(t *testing.T) {
	for _, restart := range []string{"{at: 10m, restart: {}}", "{at: 10m, restart: {loseLog: true, downFor: 10m}}", "{at: 20s, restart: {loseLog: true}}"} {
		r := begin(t, withBuffers(t, "", "duration: 40m\ntimeline:\n  - "+restart, onDemandPool("s4", ""), web(0, "1", spreadByZone), spareOf("web", "replicas: 9")))
		equal(t, "pods with room after "+restart, r.spareAt(40*time.Minute).Ready(), "9")
		r.finish()
		equal(t, "launches and moves", []int{len(r.Launches), len(decided[*pb.Decision_StartMove](r))}, "[3 0]")
	}
}

func TestABuffersNodesWaitForAReferenceThatCannotBeRead(t *testing.T) {
	for unreadFor, launches := range map[time.Duration]string{3 * time.Minute: "1", 10 * time.Minute: "2"} {
		given := withBuffers(t, "", "duration: 30m\ntimeline:\n  - {at: 10m, restart: {loseLog: true}}", onDemandPool("s4", ""), web(0, "1", ""), spareOf("web", "replicas: 4"))
		equal(t, fmt.Sprint("launches if it is unread for ", unreadFor), len(withReferenceUnread(t, given, unreadFor).Launches), launches)
	}
}

// withReferenceUnread plays a scenario in which Deployments cannot be read for some time after the tenth minute.
func withReferenceUnread(t *testing.T, given *scenario.Scenario, unreadFor time.Duration) *sim.Result {
	t.Helper()
	var s *sim.Simulation
	s = must(sim.New(t.Context(), given, sim.Options{LogDir: t.TempDir(), Hooks: sim.Hooks{Call: func(call apiserver.Call) sim.Fault {
		if s != nil && call.Method == "GetDeployment" && s.Clock.Elapsed() >= 10*time.Minute && s.Clock.Elapsed() < 10*time.Minute+unreadFor {
			return sim.Refuse
		}
		return sim.NoFault
	}}}))(t)
	s.RunUntil(given.Duration)
	return must(s.Finish())(t)
}

func TestABuffersNodesOutlastAFailover(t *testing.T) {
	r := begin(t, withBuffers(t, "", "duration: 30m", onDemandPool("s4", ""), web(0, "1", ""), spareOf("web", "replicas: 8")))
	r.spareAt(10 * time.Minute)
	r.sim.FailOver()
	equal(t, "pods with room", r.spareAt(30*time.Minute).Ready(), "8")
	r.finish()
	equal(t, "launches and removals", []int{len(r.Launches), len(r.Terminations)}, "[2 0]")
}

func TestABufferStopsBuyingNodesThatItCannotUse(t *testing.T) {
	r := play(t, withBuffers(t, "", "duration: 5h\nworld: {nodes: [{taint: {key: broken, effect: NoSchedule}}]}", onDemandPool("s4", ""), web(0, "1", ""), spareOf("web", "replicas: 4")))
	within(t, "launches", len(r.Launches), 2, 8)
	r.spareShows("4 True Resolved False RequiresNewCapacity", "of no use")
	equal(t, "strikes", len(decided[*pb.Decision_Strike](r)), "0")
}

func TestAnInterruptedNodesRoomIsReplaced(t *testing.T) {
	r := begin(t, withBuffers(t, "", "duration: 20m\ntimeline:\n  - {at: 10m, interrupt: {notice: maintenance}}", onDemandPool("s4", ""), web(0, "1", ""), spareOf("web", "replicas: 4")))
	r.neverShort(10*time.Minute+5*time.Second, 20*time.Minute)
	equal(t, "left", r.finish().left(), "[s4]")
}

func TestAStaticPoolsNodesHoldABuffersRoom(t *testing.T) {
	static := poolText{name: "fixed", capacityTypes: "on-demand", requirements: ofTypes("s4"), spec: "replicas: 1"}
	r := play(t, withBuffers(t, "StaticCapacity: true", "duration: 20m", static.String(), onDemandPool("s2", ""), web(0, "1", ""), spareOf("web", "replicas: 6")))
	equal(t, "launched, and nodes by pool", fmt.Sprint(r.launched(), r.leftBy(poolOf)), "[s4 s2] map[default:1 fixed:1]")
}

func TestABuffersRoomLeavesAShiftedZone(t *testing.T) {
	r := begin(t, withBuffers(t, "enable-zonal-shift: true", "duration: 20m\ntimeline:\n  - {at: 10m, zonalShift: {zone: a, cordon: false}}",
		onDemandPool("s4", ""), web(0, "1", ""), spareOf("web", "replicas: 4")))
	equal(t, "its zone before", only(t, "its hosts", r.spareAt(9*time.Minute).Hosts).Offering.Zone, "a")
	equal(t, "its zone in the shift", only(t, "its hosts", r.spareAt(20*time.Minute).Hosts).Offering.Zone, "b")
	r.finish().spareShows("4 True Resolved True FitsExistingCapacity")
}
