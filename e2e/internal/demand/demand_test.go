package demand

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/karp-sh/karp/internal/sim/scenario"
)

func mustMake(t *testing.T, name Name, seed uint64) Demand {
	t.Helper()
	d, err := New(name, seed)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// podsOf counts pods once all steps of a moment are done.
func podsOf(d Demand) (peak, last int32) {
	replicas := map[scenario.Ref]int32{}
	for i, step := range d.Steps {
		if step.Apply != nil {
			deployment := step.Apply.Objects[0].(*appsv1.Deployment)
			replicas[service{name: deployment.Name}.ref()] = *deployment.Spec.Replicas
			last += *deployment.Spec.Replicas
		} else if step.Scale != nil {
			last += *step.Scale.Replicas - replicas[step.Scale.Object]
			replicas[step.Scale.Object] = *step.Scale.Replicas
		}
		if i+1 == len(d.Steps) || d.Steps[i+1].At > step.At {
			peak = max(peak, last)
		}
	}
	return peak, last
}

func TestEverySeedKeepsTheShape(t *testing.T) {
	for seed := range uint64(100) {
		if peak, last := podsOf(mustMake(t, Wave, seed)); peak < 237 || peak > 260 || last < 90 || last > 110 {
			t.Errorf("seed %d: the wave peaks at %d pods and ends at %d", seed, peak, last)
		}
		if peak, last := podsOf(mustMake(t, Steady, seed)); peak > 190 || last < 145 {
			t.Errorf("seed %d: the steady demand peaks at %d pods and ends at %d", seed, peak, last)
		}
	}
}

func TestTheSeedDecides(t *testing.T) {
	steps := func(seed uint64) []scenario.Step { return mustMake(t, Wave, seed).Steps }
	if first := steps(1); !reflect.DeepEqual(first, steps(1)) || reflect.DeepEqual(first, steps(2)) {
		t.Error("a seed must give the same steps, and another seed others")
	}
}

func TestTheSimulatorReadsEachDemand(t *testing.T) {
	for _, name := range []Name{Wave, Steady, Smoke} {
		d := mustMake(t, name, 1)
		s, err := d.Scenario()
		if err != nil {
			t.Fatal(err)
		}
		var text bytes.Buffer
		if err := s.Write(&text); err != nil {
			t.Fatal(err)
		}
		path := filepath.Join(t.TempDir(), "scenario.yaml")
		if err := os.WriteFile(path, text.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
		loaded, err := scenario.Load(path)
		if err != nil || len(loaded.Timeline) != len(d.Steps) {
			t.Fatalf("%s does not load whole: %v", name, err)
		}
	}
}
