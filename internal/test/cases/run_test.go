package cases

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay"
)

// run is one simulation. Result is set once it has finished.
type run struct {
	*sim.Result
	t         *testing.T
	given     *scenario.Scenario
	sim       *sim.Simulation
	decisions []decision
	// shortages holds the times at which the cloud refused a launch.
	shortages []time.Duration
	// completed counts the pods that succeeded without being told to stop.
	completed int
	// gone holds when each pod's object was removed, by name.
	gone map[string]time.Duration
}

type decision struct {
	*pb.Decision
	at time.Duration
}

// load reads a scenario from testdata, by its name without the ending.
func load(t *testing.T, name string) *scenario.Scenario {
	t.Helper()
	return must(scenario.Load("testdata/" + name + ".yaml"))(t)
}

// begin starts a run, whose story is printed if the test fails.
func begin(t *testing.T, given *scenario.Scenario) *run {
	t.Helper()
	const linesTold = 40
	r := &run{t: t, given: given, gone: map[string]time.Duration{}}
	var story []string
	r.sim = must(sim.New(t.Context(), given, sim.Options{
		LogDir: t.TempDir(), Hooks: sim.Hooks{Event: r.note},
		Narrate: func(at time.Duration, text string) { story = append(story, fmt.Sprint(at, " ", text)) },
	}))(t)
	r.sim.Cluster.Pods.Watch(func(before, after *apiserver.Pod) {
		switch {
		case after == nil:
			r.gone[before.Name] = r.sim.Clock.Elapsed()
		case before.Active() && after.Status.Phase == corev1.PodSucceeded && after.DeletionTimestamp == nil:
			r.completed++
		}
	})
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("\n" + strings.Join(story[:min(len(story), linesTold)], "\n"))
		}
	})
	return r
}

func (r *run) note(event *pb.Event) {
	at := time.UnixMilli(event.TimeMs).Sub(r.given.Start)
	if d := event.GetDecision(); d != nil {
		r.decisions = append(r.decisions, decision{d, at})
	}
	if len(event.GetOutcome().GetShortages()) > 0 {
		r.shortages = append(r.shortages, at)
	}
}

// finish runs to the end, and requires that every step did something and that the log replays exactly.
func (r *run) finish() *run {
	r.t.Helper()
	r.sim.RunUntil(r.given.Duration)
	r.Result = must(r.sim.Finish())(r.t)
	equal(r.t, "steps that did nothing", r.Warnings, "[]")
	verified := must(replay.Verify(r.t.Context(), replay.Source{Paths: r.Logs}))(r.t)
	if verified.Decisions == 0 || verified.Divergences > 0 {
		r.t.Errorf("%d divergences in %d decisions: %v", verified.Divergences, verified.Decisions, verified.First)
	}
	return r
}

func play(t *testing.T, given *scenario.Scenario) *run {
	t.Helper()
	return begin(t, given).finish()
}

// withSeeds runs a test on a fresh copy of a scenario for each of a few seeds.
func withSeeds(t *testing.T, path string, test func(*testing.T, *scenario.Scenario)) {
	t.Helper()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed+1), func(t *testing.T) {
			given := must(scenario.Load(path))(t)
			given.Seed = seed + 1
			test(t, given)
		})
	}
}

// objectOf returns a scenario's first object of a type.
func objectOf[T metav1.Object](t *testing.T, given *scenario.Scenario) T {
	t.Helper()
	return first(t, "objects of the type", where(given.Manifests.List(), func(object metav1.Object) bool {
		_, is := object.(T)
		return is
	})).(T)
}

func applyAt(at time.Duration, object metav1.Object) scenario.Step {
	return scenario.Step{At: at, Apply: scenario.Objects(object)}
}

// decided returns the decisions of one kind, such as *pb.Decision_StartMove.
func decided[Kind any](r *run) []decision {
	return where(r.decisions, func(d decision) bool {
		_, is := d.Kind.(Kind)
		return is
	})
}

func because(decisions []decision, code pb.Reason_Code) []decision {
	return where(decisions, func(d decision) bool { return d.reason(code) != nil })
}

func (d decision) reason(code pb.Reason_Code) *pb.Reason {
	if i := slices.IndexFunc(d.Reasons, func(reason *pb.Reason) bool { return reason.Code == code }); i >= 0 {
		return d.Reasons[i]
	}
	return nil
}

func (r *run) removals(why pb.RemovalReason) []decision {
	return where(r.decisions, func(d decision) bool { return d.GetDeleteClaim().GetReason() == why })
}

// said returns the text of the Kubernetes Events that have a reason.
func (r *run) said(reason string) string {
	var messages []string
	for _, event := range r.Events {
		if event.Reason == reason {
			messages = append(messages, event.Message)
		}
	}
	return strings.Join(slices.Compact(messages), "\n")
}

func (r *run) poolCondition(name string) metav1.Condition {
	r.t.Helper()
	condition := meta.FindStatusCondition(only(r.t, "pools", r.sim.Cluster.Pools.List()).Status.Conditions, name)
	if condition == nil {
		r.t.Fatalf("the pool has no condition %s", name)
	}
	return *condition
}

// launched returns the type of each instance that karp launched, and left those that still run.
func (r *run) launched() []string { return typesOf(r.Launches) }

func (r *run) left() []string {
	return typesOf(where(r.Launches, func(instance *sim.Instance) bool { return instance.Stopped == 0 }))
}

func typesOf(instances []*sim.Instance) []string {
	var types []string
	for _, instance := range instances {
		types = append(types, instance.Offering.InstanceType)
	}
	return types
}

func (r *run) running() int {
	return len(where(r.Cluster.Pods.List(), func(pod *apiserver.Pod) bool {
		return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
	}))
}

func (r *run) mostInstances() int {
	return slices.MaxFunc(r.Fleet, func(a, b sim.FleetSize) int { return a.Instances - b.Instances }).Instances
}

// workloadOf gives "web" for the pod web-5d9-x2k.
func workloadOf(pod apiserver.Key) string {
	name, _, _ := strings.Cut(pod.Name, "-")
	return name
}

func (r *run) evicted() []string {
	var names []string
	for _, eviction := range r.Evictions {
		names = append(names, workloadOf(eviction.Pod))
	}
	return names
}

// whyItWaits words the first record of a claim that is held up for a reason, among others.
func (r *run) whyItWaits(code pb.Reason_Code) string {
	r.t.Helper()
	return describe.Reasons(first(r.t, "waits for "+code.String(), because(decided[*pb.Decision_Wait](r), code)).Reasons)
}

// replacedOnce requires that one node gave way to one other, which was ready before any pod left.
func (r *run) replacedOnce() (old, replacement *sim.Instance) {
	r.t.Helper()
	if len(r.Launches) != 2 || len(r.left()) != 1 || len(r.Pending) > 0 {
		r.t.Fatalf("launched %v, left %v, with %d pods pending; want one replacement", r.launched(), r.left(), len(r.Pending))
	}
	old, replacement = r.Launches[0], r.Launches[1]
	within(r.t, "the first eviction", first(r.t, "evictions", r.Evictions).At, replacement.Ready, old.Stopped)
	return old, replacement
}
