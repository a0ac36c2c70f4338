package pack

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/karp-sh/karp/internal/core/model"
)

// makeScarce gives a bin type a budget of its own.
func makeScarce(p *Problem, k int, count int64) {
	if p.Scarce == nil {
		p.Scarce = model.NewBitset(len(p.BinTypes))
	}
	p.Scarce.Add(k)
	p.Budgets = append(p.Budgets, count)
	for other := range p.BinTypes {
		charges := append(slices.Clone(p.BinTypes[other].Charges), 0)
		if other == k {
			charges[len(charges)-1] = 1
		}
		p.BinTypes[other].Charges = charges
	}
}

func TestOddProblemsWithScarceBinTypesGetValidRepeatablePlans(t *testing.T) {
	for seed := range uint64(400) {
		build := func() *Problem {
			p, r := oddProblem(seed, 1<<(seed%7), 1<<(seed%6), seed%5 == 0), rand.New(rand.NewPCG(seed, 2))
			for range 1 + r.IntN(4) {
				makeScarce(p, r.IntN(1+r.IntN(len(p.BinTypes))), r.Int64N(1<<r.IntN(6)))
			}
			return p
		}
		p := build()
		bins := Solve(p)
		if err := check(p, bins); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if !reflect.DeepEqual(p, build()) || seed%5 == 1 && !reflect.DeepEqual(bins, Solve(p)) {
			t.Fatalf("seed %d: Solve changed the problem, or a second solve gave another plan", seed)
		}
	}
}

func TestScarceBinsAreFilledBeforeOthersAreBought(t *testing.T) {
	room := func(cpus int64) []int64 { return []int64{cpus, 100, 100} }
	pods := func(cpus int64, count int) Item { return Item{Demand: []int64{cpus, 1, 1}, Count: count} }
	for name, c := range map[string]struct {
		items []Item
		want  int64
	}{
		"one pod over":             {[]Item{pods(1, 9)}, 1 + 100},
		"the large, not the many":  {[]Item{pods(1, 3), pods(7, 1)}, 1 + 200},
		"a large pod, and no room": {[]Item{pods(16, 1)}, 1600},
	} {
		p := simple([]BinType{{1, room(8), nil}, {100, room(1), nil}, {200, room(2), nil}, {800, room(8), nil}, {1600, room(16), nil}}, c.items...)
		makeScarce(p, 0, 1)
		if got := priceOf(p, solveChecked(t, p)); got != c.want {
			t.Errorf("%s: price %d, want %d", name, got, c.want)
		}
	}
}

func TestPodsThatCanGoNowhereElseGetTheScarceBin(t *testing.T) {
	room := []int64{8, 100, 100}
	p := simple([]BinType{{1, room, nil}, {800, room, nil}}, Item{Demand: []int64{1, 1, 1}, Count: 102}, Item{Demand: []int64{2, 1, 1}, Count: 1, Set: 1})
	p.Sets = append(p.Sets, model.Bitset{0b01})
	makeScarce(p, 0, 1)
	bins := solveChecked(t, p)
	if placed, price := podsIn(bins), priceOf(p, bins); placed != 103 || price != 1+12*800 {
		t.Errorf("%d pods for %d, want 103 for %d", placed, price, 1+12*800)
	}
}

// Ten free nodes can save no more than ten of their kind cost. They must save nearly that, and more than a budget alone has them save.
func TestScarceBinsSaveNearlyTheirWorth(t *testing.T) {
	offerings := only(fleet(false), func(o offering) bool { return !o.arm })
	twin := offerings[slices.IndexFunc(offerings, func(o offering) bool { return o.PriceMicros == 8*43_000 })]
	reserved := twin
	reserved.PriceMicros = twin.PriceMicros / 10_000
	var saved, savedByBudget int64
	const seeds, slots = 6, 10
	for seed := range uint64(seeds) {
		m := mix{rules: seed%2 == 1}
		without, p := generate(offerings, m, 1000, seed), generate(append([]offering{reserved}, offerings...), m, 1000, seed)
		full := priceOf(without, Solve(without))
		makeScarce(p, 0, slots)
		saved += full - priceOf(p, solveChecked(t, p))
		p.Scarce = nil
		savedByBudget += full - priceOf(p, Solve(p))
	}
	worth := seeds * slots * twin.PriceMicros
	t.Logf("saved %d%% of the slots' worth; by a budget alone, %d%%", 100*saved/worth, 100*savedByBudget/worth)
	if 100*saved < 85*worth || saved <= savedByBudget {
		t.Errorf("saved %d of %d, and %d by a budget alone", saved, worth, savedByBudget)
	}
}
