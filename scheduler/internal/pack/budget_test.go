package pack

import (
	"slices"
	"testing"
)

func charge(p *Problem, offerings []offering, budget int64, amount func(offering) int64) {
	p.Budgets = append(p.Budgets, budget)
	for k, o := range offerings {
		p.BinTypes[k].Charges = append(p.BinTypes[k].Charges, amount(o))
	}
}

func perNodeCharge(offering) int64 { return 1 }
func cpuCharge(o offering) int64   { return o.cpus }

func TestLooseBudgetChangesNothing(t *testing.T) {
	offerings := fleet(false)
	p := generate(offerings, mix{rules: true}, 300, 1)
	free := Solve(p)
	charge(p, offerings, int64(len(free)), perNodeCharge)
	if got := solveChecked(t, p); !slices.EqualFunc(got, free, func(a, b Bin) bool { return a.BinType == b.BinType }) {
		t.Errorf("plan = %v, want %v", got, free)
	}
}

func TestNodeLimitFavoursLargeBinTypes(t *testing.T) {
	offerings := fleet(true)
	for seed := range uint64(5) {
		p := generate(offerings, mix{}, 1000, seed)
		charge(p, offerings, 4, perNodeCharge)
		if placed := podsIn(solveChecked(t, p)); placed != 1000 {
			t.Errorf("seed %d: %d pods placed on four nodes, want all 1000", seed, placed)
		}
	}
}

func TestCPULimitFavoursBinTypesWithMoreMemory(t *testing.T) {
	offerings := fleet(false)
	p := generate(offerings, mix{}, 0, 1)
	p.Sets, p.Items = simple(p.BinTypes).Sets, []Item{{Demand: []int64{1000, 7 * gib, 1, 0}, Count: 1000}}
	charge(p, offerings, 500, cpuCharge)
	if placed := podsIn(solveChecked(t, p)); placed < 490 {
		t.Errorf("%d one-CPU pods placed within 500 CPUs, want at least 490", placed)
	}
}

func TestScarceCheapBinTypeIsUsedUp(t *testing.T) {
	room := []int64{4, 4, 4}
	p := simple([]BinType{{0, room, []int64{1}}, {10, room, []int64{0}}}, Item{Demand: []int64{1, 1, 1}, Count: 400})
	p.Budgets = []int64{30}
	if price := priceOf(p, solveChecked(t, p)); price != 700 {
		t.Errorf("price = %d, want 700: 30 free nodes and 70 others", price)
	}
}

func TestTightBudgetKeepsTheNodesWithMostPods(t *testing.T) {
	p := simple([]BinType{{10, []int64{8, 100, 100}, []int64{1}}},
		Item{Demand: []int64{8, 1, 1}, Count: 50}, Item{Demand: []int64{1, 1, 1}, Count: 40})
	p.Budgets = []int64{6}
	if placed := podsIn(solveChecked(t, p)); placed != 41 {
		t.Errorf("%d pods placed, want the 40 small ones and a large one", placed)
	}
}
