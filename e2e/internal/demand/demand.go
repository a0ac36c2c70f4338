// Package demand makes the seeded demands of `make bench-live`. A demand is a simulator's timeline, so
// a real cluster and a simulated one are given the very same steps.
package demand

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/karp-sh/karp/internal/sim/scenario"
)

// Name is a shape of demand.
type Name string

// The demands.
const (
	// Wave climbs for eight minutes, and then falls to 40%.
	Wave Name = "wave"
	// Steady sways around one level for forty minutes.
	Steady Name = "steady"
	// Smoke is small and short, and only shows that nodes come and go.
	Smoke Name = "smoke"
)

// Demand is what happens to the workloads.
type Demand struct {
	Name     Name
	Seed     uint64
	Duration time.Duration
	// Steps are in order. Each applies Deployments and budgets, sets replicas or rolls out, once.
	Steps []scenario.Step
}

// New makes a demand. The same name and seed always give the same one.
func New(name Name, seed uint64) (Demand, error) {
	d, s := Demand{Name: name, Seed: seed}, newServices(seed)
	switch name {
	case Wave:
		d.Duration = wave(s)
	case Steady:
		d.Duration = steady(s)
	case Smoke:
		d.Duration = smoke(s)
	default:
		return d, fmt.Errorf("there is no demand %q: choose %s, %s or %s", name, Wave, Steady, Smoke)
	}
	d.Steps = slices.SortedStableFunc(slices.Values(s.steps), func(a, b scenario.Step) int { return cmp.Compare(a.At, b.At) })
	return d, nil
}

// Cut ends the demand early.
func (d Demand) Cut(length time.Duration) Demand {
	d.Duration = min(d.Duration, length)
	d.Steps = slices.DeleteFunc(slices.Clone(d.Steps), func(s scenario.Step) bool { return s.At >= d.Duration })
	return d
}

const (
	firstPods = 165
	firstMove = 90 * time.Second
)

func wave(s *services) time.Duration {
	const period, crest, fall = 15 * time.Second, 435 * time.Second, 480 * time.Second
	s.arrive(firstPods)
	from, peak := float64(firstPods), float64(243+s.random.IntN(12))
	for at := firstMove; at < fall; at += period {
		climbed := min(1, float64(at-firstMove)/float64(crest-firstMove))
		s.move(at, 7, 3, from+(peak-from)*(1-math.Cos(math.Pi*climbed))/2)
	}
	s.rollOut(200*time.Second, 320*time.Second)
	s.scaleAll(fall, 0.4)
	return 15 * time.Minute
}

func steady(s *services) time.Duration {
	const length, period, cycle, sway = 40 * time.Minute, 30 * time.Second, 20 * time.Minute, 0.1
	s.arrive(firstPods)
	for at := firstMove; at < length; at += period {
		s.move(at, 3, 2, firstPods*(1+sway*math.Sin(2*math.Pi*float64(at-firstMove)/float64(cycle))))
	}
	s.rollOut(12*time.Minute, 27*time.Minute)
	return length
}

func smoke(s *services) time.Duration {
	s.arrive(60)
	s.rollOut(70 * time.Second)
	s.scaleAll(80*time.Second, 0.4)
	return 4 * time.Minute
}
