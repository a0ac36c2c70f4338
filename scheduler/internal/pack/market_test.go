package pack

import "testing"

// Each solve goes on from the last, so rounding errors could pile up and mislead the whole plan.
func TestEstimateDoesNotDrift(t *testing.T) {
	for seed := range uint64(12) {
		p := newPacker(reduce(generate(fleet(seed%2 == 0), mix{rules: true, distinct: true, arches: seed%3 == 0}, 3000, seed)))
		p.even = true
		for p.podsLeft > 0 {
			m := p.bestMove()
			if warm, cold := p.market.estimate(), newMarket(p.stock).estimate(); max(warm-cold, cold-warm) > cold/200 {
				t.Fatalf("seed %d, %d pods left: estimate %d, but %d from scratch", seed, p.podsLeft, warm, cold)
			}
			p.addAll(m.Loads, -1)
		}
	}
}
