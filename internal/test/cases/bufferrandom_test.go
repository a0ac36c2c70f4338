package cases

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/sim"
	pb "github.com/karp-sh/karp/proto"
)

var bufferSeeds = flag.Uint64("buffer-seeds", 4, "how many random clusters with buffers to run")

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// Whatever their rules, buffers and consolidation must not undo each other's work once demand rests.
func TestRandomClustersWithBuffersComeToRest(t *testing.T) {
	const daemon = `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: {app: agent}}, ` +
		`template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: main, image: x, resources: {requests: {cpu: 200m}}}]}}}}`
	spreadByHost := strings.Replace(spreadByZone, "topology.kubernetes.io/zone", "kubernetes.io/hostname", 1)
	// These two have found loops: of evicted pods that stray into the room, and of a move that takes a yielded limit.
	seeds := []uint64{68, 399}
	for seed := range *bufferSeeds {
		seeds = append(seeds, seed)
	}
	for _, seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 18))
			limit := oneOf(random, "", "", "limits: {cpu: 32}")
			manifests, timeline := []string{onDemandPool(oneOf(random, "s4", "s2, s8", "s2, s4, s8, s16"), limit), daemon}, ""
			for _, name := range []string{"web", "api", "worker"} {
				// The rules select web's pods, or the workload's own.
				rule := oneOf(random, "", "", "", spreadByZone, spreadByHost, apartByHost, "nodeSelector: {topology.kubernetes.io/zone: b}")
				rule = strings.Replace(rule, "app: web", "app: "+oneOf(random, name, name, "web"), 1)
				manifests = append(manifests, appText{kind: "Deployment", name: name, replicas: random.IntN(8), cpu: oneOf(random, "300m", "1", "1700m", "3"), podSpec: rule}.String())
				if name == "web" {
					manifests = append(manifests, spareOf(name, oneOf(random, "replicas: 1", "replicas: 4", "percentage: 50")))
				} else if random.IntN(3) == 0 {
					manifests = append(manifests, strings.Replace(spareOf(name, "replicas: 2"), "name: spare", "name: for-"+name, 1))
				}
				for range 2 {
					timeline += scaleAt(fmt.Sprint(1+random.IntN(1200), "s"), name, random.IntN(8))
				}
			}
			timeline += oneOf(random, "", "\n  - {at: 12m, rotateCA: true}", "\n  - {at: 12m, restart: {loseLog: true}}")
			r := begin(t, withBuffers(t, oneOf(random, "eviction-price: 0", "eviction-price: 0.001"), "duration: 3h\ntimeline:"+timeline, manifests...))
			r.spareAt(15 * time.Minute)
			r.spareAt(3 * time.Hour)
			live, _ := r.sim.State()
			for _, b := range state.Open(live).AllBuffers() {
				if b.Ready() != b.Wanted && (limit == "" || len(b.Memory.Shortfall) == 0) {
					t.Errorf("%s has room for %d of %d pods: %v", b.Spec.Name, b.Ready(), b.Wanted, b.Memory.Shortfall)
				}
			}
			r.finish()
			equal(t, "launches after two hours", len(where(r.Launches, func(i *sim.Instance) bool { return i.Launched > 2*time.Hour })), "0")
			equal(t, "decisions in the last half hour", len(r.decisionsAfter(150*time.Minute)), "0")
			if t.Failed() {
				t.Log(strings.Join(manifests, "\n"), timeline)
			}
		})
	}
}

// swell has three services rise and fall for some hours, a few pods at a time, and then rest for two.
func swell(t *testing.T, buffer ...string) *run {
	t.Helper()
	random, replicas := rand.New(rand.NewPCG(1, 1)), []int{20, 20, 10}
	var timeline strings.Builder
	for minute := 10; minute < 190; minute += 2 {
		i, step := random.IntN(3), random.IntN(4)
		if minute/45%2 == 1 {
			step = -step
		}
		replicas[i] = max(2, replicas[i]+step)
		timeline.WriteString(scaleAt(fmt.Sprint(minute, "m"), []string{"web", "api", "worker"}[i], replicas[i]))
	}
	manifests := []string{onDemandPool("s2, s4, s8, s16", ""), web(20, "1", ""), app("api", 20, "500m").String(), app("worker", 10, "1500m").String()}
	return play(t, withBuffers(t, "", "duration: 5h\ntimeline:"+timeline.String(), append(manifests, buffer...)...))
}

func TestABufferShortensWaitsAndAddsNoChurn(t *testing.T) {
	without, with := swell(t), swell(t, spareOf("worker", "replicas: 4"))
	waited := func(r *run) int { return len(where(r.Waits, func(w sim.Wait) bool { return w.Since > 5*time.Minute })) }
	for _, r := range []*run{without, with} {
		t.Logf("%d pods waited; %d launches, %d evictions, $%.2f", waited(r), len(r.Launches), len(r.Evictions), float64(r.SpentMicros())/1e6)
	}
	forRoom := where(with.decisions, func(d decision) bool {
		return state.ForBuffers(d.GetReserve().GetCounts()) || state.ForBuffers(d.GetRelease().GetCounts())
	})
	within(t, "pods that waited without a buffer", waited(without), 10, 200)
	within(t, "pods that waited", waited(with), 0, 2)
	within(t, "launches", len(with.Launches), 1, len(without.Launches)*3/2)
	within(t, "evictions", len(with.Evictions), 0, len(without.Evictions)*5/4)
	first(t, "refills that buy ahead", because(because(decided[*pb.Decision_CreateClaim](with), pb.Reason_CODE_BUFFER), pb.Reason_CODE_SIZED_FOR_POOL))
	within(t, "decisions about its room, in 90 steps", len(forRoom), 1, 120)
	equal(t, "launches once demand has rested for an hour", len(where(with.Launches, func(i *sim.Instance) bool { return i.Launched > 250*time.Minute })), "0")
}
