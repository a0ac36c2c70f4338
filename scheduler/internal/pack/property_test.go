package pack

import (
	"cmp"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/karp-sh/karp/internal/core/model"
)

// oddProblem is unlike any real one: zeros, huge values, free bin types, arbitrary sets and rules.
func oddProblem(seed uint64, items, replicas int, budgets bool) *Problem {
	r := rand.New(rand.NewPCG(seed, 1))
	scales := make([]int64, 3+r.IntN(3))
	for d := range scales {
		scales[d] = []int64{1, 1000, 1 << 30, 1 << 44}[r.IntN(4)]
	}
	vector := func(most int64, zeroOneIn int) []int64 {
		v := make([]int64, len(scales))
		for d, scale := range scales {
			if r.IntN(zeroOneIn) > 0 {
				v[d] = 1 + r.Int64N(most*scale)
			}
		}
		return v
	}
	p := &Problem{Groups: 1 + r.IntN(5)}
	if budgets {
		for range 1 + r.IntN(3) {
			p.Budgets = append(p.Budgets, r.Int64N(1<<r.IntN(10))-1)
		}
	}
	dearest := int64(1) << (1 + r.IntN(40))
	for range r.IntN(1<<r.IntN(8)) + 1 {
		binType := BinType{PriceMicros: r.Int64N(dearest), Room: vector(64, 12)}
		for range p.Budgets {
			binType.Charges = append(binType.Charges, r.Int64N(12))
		}
		p.BinTypes = append(p.BinTypes, binType)
	}
	slices.SortStableFunc(p.BinTypes, func(a, b BinType) int { return cmp.Compare(a.PriceMicros, b.PriceMicros) })
	for range 1 + r.IntN(1<<r.IntN(8)) {
		set, oneIn := model.NewBitset(len(p.BinTypes)), 1+r.IntN(4)
		for k := range p.BinTypes {
			if r.IntN(oneIn) == 0 {
				set.Add(k)
			}
		}
		p.Sets = append(p.Sets, set)
	}
	for range items {
		it := Item{Demand: vector(1<<r.IntN(7), 3), Count: r.IntN(replicas + 1), Set: r.IntN(len(p.Sets))}
		for r.IntN(3) == 0 {
			it.Joins = append(it.Joins, r.IntN(p.Groups))
		}
		for r.IntN(3) == 0 {
			it.Caps = append(it.Caps, Cap{Group: r.IntN(p.Groups), Max: r.IntN(4)})
		}
		p.Items = append(p.Items, it)
	}
	return p
}

func TestOddProblemsGetValidRepeatablePlans(t *testing.T) {
	for seed := range uint64(600) {
		build := func() *Problem { return oddProblem(seed, 1<<(seed%8), 1<<(seed%7), seed%3 == 0) }
		p := build()
		bins := Solve(p)
		if err := check(p, bins); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if !reflect.DeepEqual(p, build()) {
			t.Fatalf("seed %d: Solve changed the problem", seed)
		}
		if seed%5 == 0 && !reflect.DeepEqual(bins, Solve(p)) {
			t.Fatalf("seed %d: a second solve gave another plan", seed)
		}
	}
}

func TestOddSmallProblemsAreOptimal(t *testing.T) {
	for seed := range uint64(300) {
		shape := [][2]int{{10, 1}, {5, 2}, {3, 3}, {2, 5}}[seed%4]
		p := oddProblem(seed, shape[0], shape[1], false)
		bins := Solve(p)
		if err := check(p, bins); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if got, want := priceOf(p, bins), exhaustive(p); got != want {
			t.Fatalf("seed %d: price %d, want %d", seed, got, want)
		}
	}
}
