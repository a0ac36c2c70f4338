package sim_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/cli/simulate"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay"
)

func eventful() string {
	return withPool + app("Deployment", "web", "replicas: 20") + app("StatefulSet", "db", "replicas: 2") + app("DaemonSet", "agent", "") +
		object("batch/v1", "CronJob", "task", `schedule: "*/7 * * * *", jobTemplate: {spec: {parallelism: 5, `+template("task", "restartPolicy: Never")+"}}") + `
duration: 1h
settings: {batchIdleDuration: 2s}
world:
  watchLag: 2s
  pods: [{name: task, runFor: 3m}]
  nodes: [{first: 1, allocatable: {cpu: 1900m}}]
  cloud: {lostReplies: 1, listingDelay: 20s, quotas: {on-demand: 500}, shortages: [{instanceType: s2, from: 5m, until: 15m}]}
timeline:
  - {at: 5m, every: 5m, times: 3, scale: {object: deployment/web, by: 7}}
  - {at: 12m, interrupt: {first: 1}}
  - {at: 20m, restart: {downFor: 1m}}
  - {at: 25m, rollout: deployment/web}
  - {at: 30m, newImage: true}
  - {at: 31m, price: {instanceType: s4, usd: 0.15}}
  - {at: 40m, scale: {object: deployment/web, replicas: 3}}
`
}

// fingerprint hashes every event of a run.
func fingerprint(t *testing.T, s *scenario.Scenario) string {
	hash := sha256.New()
	must(sim.Run(t.Context(), s, sim.Options{Hooks: sim.Hooks{Event: func(event *pb.Event) {
		hash.Write(must(proto.MarshalOptions{Deterministic: true}.Marshal(event))(t))
	}}}))(t)
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func TestASeedDecidesTheLog(t *testing.T) {
	s := load(t, eventful())
	first := fingerprint(t, s)
	for range 3 {
		equal(t, "the log of a second run", fingerprint(t, s), first)
	}
	var saved bytes.Buffer
	must(0, s.Write(&saved))(t)
	equal(t, "the log of the saved scenario", fingerprint(t, load(t, saved.String())), first)
	if s.Seed++; fingerprint(t, s) == first {
		t.Error("another seed gave the same log")
	}
}

func TestQuickstartScalesUpAndDown(t *testing.T) {
	result := must(sim.Run(t.Context(), must(scenario.Load("../../examples/quickstart.yaml"))(t), sim.Options{}))(t)
	var peak int64
	for _, size := range result.Fleet {
		peak = max(peak, size.PriceMicros)
	}
	if len(result.Pending) > 0 || len(result.Terminations) == 0 || result.PriceMicros() > peak/4 || result.LongestWait() > 2*time.Minute {
		t.Errorf("%d pods pending, %d terminations, a price of %d after a peak of %d, a wait of %v",
			len(result.Pending), len(result.Terminations), result.PriceMicros(), peak, result.LongestWait())
	}
}

func TestEveryExampleRunsAndReplays(t *testing.T) {
	paths := append(must(filepath.Glob("../../examples/incidents/*.yaml"))(t), "../../examples/quickstart.yaml", "../../examples/reserved-capacity.yaml")
	equal(t, "examples", len(paths), "9")
	for _, path := range paths {
		s := must(scenario.Load(path))(t)
		got := must(simulate.Simulate(t.Context(), s, sim.Options{}))(t)
		if got.Launches == 0 || got.Divergences > 0 || len(got.Warnings)+len(s.Warnings) > 0 {
			t.Errorf("%s: %d launches, %d divergences, warnings %v %v", path, got.Launches, got.Divergences, got.Warnings, s.Warnings)
		}
	}
}

func TestACrashAfterALaunchWithTheLogLost(t *testing.T) {
	s := load(t, withPool+app("Deployment", "web", "")+"duration: 20m\ntimeline: [{at: 0s, restart: {afterLaunch: true, loseLog: true}}]")
	epochs, outcomes := 0, 0
	result := must(sim.Run(t.Context(), s, sim.Options{LogDir: t.TempDir(), Hooks: sim.Hooks{Event: func(event *pb.Event) {
		if event.GetEpoch() != nil {
			epochs++
		}
		if epochs == 1 {
			outcomes += len(event.GetOutcome().GetInstances())
		}
	}}}))(t)
	equal(t, "epochs, instances that the first heard of, logs, launches and pending pods",
		[]int{epochs, outcomes, len(result.Logs), len(result.Launches), len(result.Pending)}, "[2 0 2 1 0]")
	equal(t, "divergences", must(replay.Verify(t.Context(), replay.Source{Paths: result.Logs}))(t).Divergences, "0")
}

func TestHooksDisturbARunThatStillEndsWell(t *testing.T) {
	given := load(t, withPool+app("Deployment", "web", "replicas: 9")+"duration: 1h\n")
	for seed := range uint64(10) {
		random, stormy, epochs := rand.New(rand.NewPCG(seed, 0)), true, 0
		jitter := func() time.Duration { return time.Duration(random.IntN(2000)) * time.Millisecond }
		s := must(sim.New(t.Context(), given, sim.Options{LogDir: t.TempDir(), Hooks: sim.Hooks{
			Call: func(apiserver.Call) sim.Fault {
				if stormy && random.IntN(6) == 0 {
					return sim.Fault(1 + random.IntN(int(sim.CrashAfter)))
				}
				return sim.NoFault
			},
			Delay: func(*pb.Intent) (start, reply time.Duration) { return jitter(), jitter() },
			Watch: func(pb.ObjectKind) (time.Duration, bool) { return jitter(), random.IntN(4) == 0 },
			Event: func(event *pb.Event) {
				if event.GetEpoch() != nil {
					epochs++
				}
			},
		}}))(t)
		s.RunUntil(time.Minute)
		s.Relist(pb.ObjectKind_OBJECT_KIND_POD)
		s.JumpClock(-20 * time.Second)
		s.RunUntil(10 * time.Minute)
		stormy = false
		s.RunUntil(time.Hour)
		result := must(s.Finish())(t)
		instances := result.Fleet[len(result.Fleet)-1].Instances
		divergences := must(replay.Verify(t.Context(), replay.Source{Paths: result.Logs}))(t).Divergences
		if epochs < 2 || len(result.Pending) > 0 || instances != result.Cluster.Claims.Len() || divergences > 0 {
			t.Errorf("seed %d: %d epochs, %d pods pending, %d instances for %d claims, %d divergences",
				seed, epochs, len(result.Pending), instances, result.Cluster.Claims.Len(), divergences)
		}
	}
}

func TestAScenarioCanStartFromARunningCluster(t *testing.T) {
	s := load(t, withPool+app("Deployment", "web", "replicas: 6")+"duration: 10m\n")
	first := must(sim.Run(t.Context(), s, sim.Options{}))(t)
	objects := []metav1.Object{first.Cluster.Pools.List()[0], first.Cluster.NodeClasses.List()[0], first.Cluster.Deployments.List()[0]}
	for _, claim := range first.Cluster.Claims.List() {
		objects = append(objects, claim, first.Cluster.Nodes.Named(claim.Status.NodeName))
	}
	for _, pod := range first.Cluster.Pods.List() {
		objects = append(objects, &pod.Pod)
	}
	s.Start, s.Seed, s.Manifests = s.Start.Add(s.Duration), 2, scenario.Objects(objects...)
	s.Timeline = []scenario.Step{{At: 5 * time.Minute, Delete: scenario.Ref("pod/" + objects[len(objects)-1].GetName())}}
	var saved bytes.Buffer
	must(0, s.Write(&saved))(t)
	second := run(t, saved.String())
	equal(t, "launches, terminations, pods and pending pods", []int{len(second.Launches), len(second.Terminations), second.Cluster.Pods.Len(), len(second.Pending)}, "[0 0 6 0]")
	equal(t, "price", second.PriceMicros(), fmt.Sprint(first.PriceMicros()))
}

func TestResultCountsASecondRoundAndTheCost(t *testing.T) {
	result := run(t, withPool+app("Deployment", "web", "replicas: 2")+`
duration: 1h
world: {nodes: [{first: 1, allocatable: {cpu: 1}}]}
timeline: [{at: 50m, deleteNodes: {instanceType: s16}}]`)
	equal(t, "pods that waited, and twice", []int{min(len(result.Waits), 2), result.WaitedTwice()}, "[2 1]")
	var spent float64
	for _, launch := range result.Launches {
		end := result.Duration
		if launch.Stopped > 0 {
			end = launch.Stopped
		}
		spent += float64(launch.Offering.PriceMicros) * (end - launch.Launched).Hours()
	}
	if got := float64(result.SpentMicros()); got < spent-2 || got > spent+2 {
		t.Errorf("spent %v, and the launches add up to %v", got, spent)
	}
	equal(t, "steps that found nothing", len(result.Warnings), "1")
}

func TestAFolderWithContentIsNotUsedForTheLog(t *testing.T) {
	dir := t.TempDir()
	must(0, os.WriteFile(filepath.Join(dir, "notes"), nil, 0o600))(t)
	_, err := sim.Run(t.Context(), load(t, withNodes+"duration: 1m"), sim.Options{LogDir: dir})
	if err == nil || !strings.Contains(err.Error(), "is not empty") || len(must(os.ReadDir(dir))(t)) != 1 {
		t.Errorf("got %v", err)
	}
}
