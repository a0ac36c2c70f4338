package advise

import (
	"fmt"
	"time"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/text/units"
	pb "github.com/karp-sh/karp/proto"
)

// The ideas of this file change how eagerly a pool consolidates.

const (
	shortWait, shortWaitText = time.Minute, "1m"
	longWait, longWaitText   = 10 * time.Minute, "10m"
	// A price is tried at this many times more, and less. A smaller step is lost in the noise.
	priceStep = 4

	riskOfEagerness = "Pods are evicted to save money, and new pods find less room ready. Protect those that must not move with a PodDisruptionBudget or do-not-disrupt."
	riskOfCalm      = "Idle nodes stay for longer after demand falls."
)

func idleRoom(t tally) string {
	return fmt.Sprintf("%.0f%% of the bill there paid for room that no pod asked for.", percent(t.idle, t.bill))
}

func (s *scout) churning(t tally) string {
	return fmt.Sprintf("Evictions and launches there count for %s, beside a bill of %s.", dollars(t.churn(s.price)), dollars(t.bill))
}

func policyOf(pool *pb.Pool) api.ConsolidationPolicy {
	return projection.PolicyName(pool.ConsolidationPolicy)
}

// waitsLong is true too of a pool that never consolidates.
func waitsLong(pool *pb.Pool) bool {
	return pool.ConsolidateAfterMs == nil || pool.GetConsolidateAfterMs() > 2*shortWait.Milliseconds()
}

func (s *scout) policies() {
	title := "Consolidate underutilized nodes (WhenEmptyOrUnderutilized)"
	s.forPools(idea{kind: Policy, title: title, why: idleRoom, risk: riskOfEagerness}, func(pool *pb.Pool, t tally, f *poolFields) float64 {
		f.Spec.Disruption.ConsolidationPolicy = api.WhenEmptyOrUnderutilized
		if waitsLong(pool) {
			f.Spec.Disruption.ConsolidateAfter = shortWaitText
		}
		if s.ownPrice(pool) == 0 {
			f.setPrice(s.price)
		}
		return only(policyOf(pool) != api.WhenEmptyOrUnderutilized, t.idle)
	})
	title = "Lower consolidateAfter to " + shortWaitText
	s.forPools(idea{kind: Policy, title: title, why: idleRoom, risk: riskOfEagerness}, func(pool *pb.Pool, t tally, f *poolFields) float64 {
		f.Spec.Disruption.ConsolidateAfter = shortWaitText
		return only(waitsLong(pool), t.idle)
	})
	title = "Raise consolidateAfter to " + longWaitText
	s.forPools(idea{kind: Policy, title: title, why: s.churning, risk: riskOfCalm}, func(pool *pb.Pool, t tally, f *poolFields) float64 {
		f.Spec.Disruption.ConsolidateAfter = longWaitText
		return only(pool.ConsolidateAfterMs != nil && pool.GetConsolidateAfterMs() < longWait.Milliseconds()/2, t.churn(s.price))
	})
	title = "Consolidate only for large savings (Balanced)"
	risk := "The setting eviction-price does not apply to this policy, so a passing dip can move pods."
	s.forPools(idea{kind: Policy, title: title, why: s.churning, risk: risk}, func(pool *pb.Pool, t tally, f *poolFields) float64 {
		f.Spec.Disruption.ConsolidationPolicy = api.Balanced
		return only(pool.ConsolidateAfterMs != nil && policyOf(pool) == api.WhenEmptyOrUnderutilized, s.price*t.evictions)
	})
	s.onlyEmpty()
}

// onlyEmpty looks good for some hours anywhere: it spares evictions at once, and its waste builds up slowly.
func (s *scout) onlyEmpty() {
	if !s.wholeDay {
		if s.matters(s.price * s.total().evictions) {
			s.leave("the policy WhenEmpty: its waste builds up slowly, so it takes a day's log to judge")
		}
		return
	}
	s.forPools(idea{
		kind: Policy, title: "Remove only empty nodes (WhenEmpty)", why: s.churning,
		risk: "A node with one small pod left stays for good, so the bill can creep up over a longer time than was simulated.",
	}, func(pool *pb.Pool, t tally, f *poolFields) float64 {
		f.Spec.Disruption.ConsolidationPolicy = api.WhenEmpty
		return only(pool.ConsolidateAfterMs != nil && policyOf(pool) != api.WhenEmpty, s.price*t.evictions)
	})
}

// ownPrice is that of an eviction in a pool, if its policy is one that the setting applies to.
func (s *scout) ownPrice(pool *pb.Pool) float64 {
	if pool.EvictionMicros != nil {
		return units.Dollars(pool.GetEvictionMicros())
	}
	return units.Dollars(s.settings.EvictionMicros)
}

func (f *poolFields) setPrice(price float64) {
	f.Metadata.Annotations = map[string]string{api.AnnotationEvictionPrice: units.Decimal(units.Micros(price))}
}

// prices tries what an eviction counts for in the ranking, and a step either way.
func (s *scout) prices() {
	try := func(verb string, to float64, why func(tally) string, risk string, stake func(from float64, t tally) float64) {
		title := verb + " the price of an eviction to " + dollars(to)
		s.forPools(idea{kind: EvictionPrice, title: title, why: why, risk: risk}, func(pool *pb.Pool, t tally, f *poolFields) float64 {
			f.setPrice(to)
			from := s.ownPrice(pool)
			if pool.EvictionMicros == nil && policyOf(pool) != api.WhenEmptyOrUnderutilized {
				from = 0
			}
			return only(pool.ConsolidateAfterMs != nil && from != to, stake(from, t))
		})
	}
	const riskOfPrice = "Small savings are taken later, and nodes are bought with room for pods to come."
	unpriced := func(t tally) string { return idleRoom(t) + " " + s.churning(t) }
	// A price also steers pods off surplus nodes, so it can lower the bill of a pool that evicts nothing.
	try("Raise", s.price, unpriced, riskOfPrice, func(from float64, t tally) float64 { return only(from < s.price, t.idle+t.churn(s.price)) })
	try("Lower", s.price, idleRoom, riskOfEagerness, func(from float64, t tally) float64 { return only(from > s.price, t.idle) })
	try("Raise", s.price*priceStep, s.churning, riskOfPrice, func(from float64, t tally) float64 { return only(from <= s.price, t.churn(s.price)) })
	try("Lower", s.price/priceStep, idleRoom, riskOfEagerness, func(from float64, t tally) float64 { return only(from == s.price, t.idle) })
}
