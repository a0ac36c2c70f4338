package pack

import (
	"fmt"
	"slices"
	"testing"

	"github.com/karp-sh/karp/internal/core/model"
)

func solveChecked(t *testing.T, p *Problem) []Bin {
	t.Helper()
	bins := Solve(p)
	if err := check(p, bins); err != nil {
		t.Fatal(err)
	}
	return bins
}

func only(offerings []offering, keep func(offering) bool) []offering {
	return slices.DeleteFunc(slices.Clone(offerings), func(o offering) bool { return !keep(o) })
}

func TestLargeBatchesAreNearTheFloor(t *testing.T) {
	all := fleet(false)
	eight := only(all, func(o offering) bool { return o.PriceMicros == 8*43_000 })
	for _, c := range []struct {
		name        string
		offerings   []offering
		mix         mix
		pods        int
		percentOver float64
	}{
		{"plain", all, mix{}, 1000, 1.5},
		{"services", all, mix{rules: true}, 1000, 6},
		{"many services", all, mix{rules: true}, 40_000, 1},
		{"distinct", all, mix{rules: true, distinct: true}, 5000, 2},
		{"large pods", all, mix{large: true}, 5000, 3},
		{"one type", eight, mix{}, 10_000, 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			for seed := range uint64(3) {
				p := generate(c.offerings, c.mix, c.pods, seed)
				if over := 100*float64(priceOf(p, solveChecked(t, p)))/floor(p) - 100; over > c.percentOver {
					t.Errorf("seed %d: %.2f%% over the floor, want at most %v%%", seed, over, c.percentOver)
				}
			}
		})
	}
}

var everyMix = []mix{{}, {rules: true}, {large: true}, {rules: true, gpus: true}, {rules: true, arches: true}, {rules: true, onDemand: true}}

func TestTenPodsAreOptimal(t *testing.T) {
	offerings := only(fleet(true), func(o offering) bool { return o.cpus <= 32 && o.PriceMicros%7 == 0 })
	for seed := range uint64(36) {
		m := everyMix[int(seed)%len(everyMix)]
		m.distinct = seed >= 18
		p := generate(offerings, m, 10, seed)
		if got, want := priceOf(p, solveChecked(t, p)), exhaustive(p); got != want {
			t.Errorf("seed %d: price %d, want %d", seed, got, want)
		}
	}
}

// Fourteen different pods are past the point where Solve is exact, but exact can still check it.
func TestSmallBatchesAreAllButOptimal(t *testing.T) {
	offerings := fleet(true)
	const runs = 60
	var mean float64
	for seed := range uint64(runs) {
		m := everyMix[int(seed)%len(everyMix)]
		m.distinct = true
		p := generate(offerings, m, 14, seed)
		task := reduce(p)
		mean += (100*float64(priceOf(p, solveChecked(t, p)))/float64(task.price(task.exact())) - 100) / runs
	}
	t.Logf("%.2f%% over the optimum on average", mean)
	if mean > 1 {
		t.Error("want at most 1%")
	}
}

func TestEveryMixIsValid(t *testing.T) {
	offerings := fleet(true)
	for _, m := range everyMix {
		for _, pods := range []int{30, 300, 3000} {
			solveChecked(t, generate(offerings, m, pods, 1))
		}
	}
}

// simple returns a problem with one set of all bin types.
func simple(binTypes []BinType, items ...Item) *Problem {
	return &Problem{BinTypes: binTypes, Sets: []model.Bitset{model.FullBitset(len(binTypes))}, Items: items, Groups: 1}
}

func TestKnownPlans(t *testing.T) {
	small, large := BinType{PriceMicros: 10, Room: []int64{4, 4, 100, 0}}, BinType{PriceMicros: 19, Room: []int64{8, 8, 100, 0}}
	gpu := BinType{PriceMicros: 50, Room: []int64{8, 8, 100, 1}}
	binTypes, pod := []BinType{small, small, large, gpu}, []int64{1, 1, 1, 0}
	for _, c := range []struct {
		name  string
		items []Item
		want  map[int]int
	}{
		{"no pods", nil, map[int]int{}},
		{"nothing fits", []Item{{Demand: []int64{9, 1, 1, 0}, Count: 500}}, map[int]int{}},
		{"the first of equals", []Item{{Demand: pod, Count: 1}}, map[int]int{0: 1}},
		{"no demand", []Item{{Demand: make([]int64, 4), Count: 1000}}, map[int]int{0: 1}},
		{"a small node for the remainder", []Item{{Demand: pod, Count: 803}}, map[int]int{0: 1, 2: 100}},
		{"one to a node", []Item{{Demand: pod, Count: 500, Joins: []int{0}, Caps: []Cap{{0, 1}}}}, map[int]int{0: 500}},
		{"kept apart", []Item{{Demand: pod, Count: 1, Joins: []int{0}}, {Demand: pod, Count: 1, Caps: []Cap{{0, 0}}}}, map[int]int{0: 2}},
		{"GPU nodes carry other pods", []Item{{Demand: pod, Count: 700}, {Demand: []int64{1, 1, 1, 1}, Count: 100}}, map[int]int{3: 100}},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := map[int]int{}
			for _, bin := range solveChecked(t, simple(binTypes, c.items...)) {
				got[bin.BinType]++
			}
			if fmt.Sprint(got) != fmt.Sprint(c.want) {
				t.Errorf("nodes by binType = %v, want %v", got, c.want)
			}
		})
	}
}

func TestZonesGetEvenShares(t *testing.T) {
	offerings := fleet(false)
	p := generate(offerings, mix{rules: true}, 10_000, 1)
	spent := make([]int64, zones)
	for _, bin := range solveChecked(t, p) {
		spent[offerings[bin.BinType].zone] += p.BinTypes[bin.BinType].PriceMicros
	}
	if slices.Max(spent) > slices.Min(spent)*5/4 {
		t.Errorf("spent by zone = %v, want within a quarter of each other", spent)
	}
}

func BenchmarkSolve(b *testing.B) {
	offerings := fleet(false)
	run := func(name string, m mix, pods int) {
		b.Run(fmt.Sprintf("%s-%d", name, pods), func(b *testing.B) {
			var problems []*Problem
			for seed := range uint64(max(1, min(16, 3000/pods))) {
				problems = append(problems, generate(offerings, m, pods, seed))
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				Solve(problems[i%len(problems)])
			}
		})
	}
	for _, pods := range []int{1, 10, 30, 100, 300, 1000, 10_000, 40_000, 150_000} {
		run("services", mix{rules: true}, pods)
	}
	run("large", mix{large: true}, 5000)
	run("gpus", mix{rules: true, gpus: true}, 5000)
	run("distinct", mix{rules: true, distinct: true}, 5000)
	run("distinct", mix{rules: true, distinct: true}, 150_000)
}
