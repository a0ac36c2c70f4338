package intake

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/core/step"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

type change struct {
	name, uid         string
	version, template uint64
	phase             pb.PodPhase
	removed           bool
}

func (c change) observation() Observation {
	o := pod(c.name, c.uid, c.version, c.template, c.phase)
	o.Removed = c.removed
	return o
}

// A watch delivers every change in order, but late; the actuator reports some of them early; and
// karp restarts now and then. The reducer must accept every event, and end with the truth.
func TestTheStateConvergesOnTheCluster(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		in, applied := New(nil), step.New(reducer.New(), nil, nil)
		feed := func(input Input) {
			if err := applied.Apply(1, in.Take(nil, 1, input)...); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		truth := map[string]change{}
		var watch []change
		for version := uint64(1); version < 200; version++ {
			c := changeAPod(random, truth, version)
			if watch = append(watch, c); random.IntN(3) == 0 {
				feed(c.observation())
			}
			for ; len(watch) > 0 && random.IntN(2) == 0; watch = watch[1:] {
				feed(watch[0].observation())
			}
			if random.IntN(50) == 0 {
				in, watch = New(reducer.Snapshot(applied.State())), nil
				feed(ListBegin{kindPod})
				for _, name := range slices.Sorted(maps.Keys(truth)) {
					feed(truth[name].observation())
				}
				feed(ListEnd{kindPod, version})
			}
		}
		for _, c := range watch {
			feed(c.observation())
		}
		pods := state.Open(applied.State()).Pods.Values()
		if len(pods) != len(truth) {
			t.Fatalf("seed %d: %d pods of %d", seed, len(pods), len(truth))
		}
		for _, p := range pods {
			if want := truth[p.Name]; p.UID != want.uid || p.Phase != want.phase || p.Class.Template.Id != want.template {
				t.Fatalf("seed %d: got %v, want %+v", seed, p.Proto(), want)
			}
		}
	}
}

func changeAPod(random *rand.Rand, truth map[string]change, version uint64) change {
	name := fmt.Sprint("p", random.IntN(6))
	c, exists := truth[name]
	if !exists {
		c = change{name: name, uid: fmt.Sprint(version)}
	}
	c.version, c.template, c.phase = version, 1+random.Uint64N(3), pb.PodPhase(random.IntN(3))
	if c.removed = exists && random.IntN(3) == 0; c.removed {
		delete(truth, name)
	} else {
		truth[name] = c
	}
	return c
}
