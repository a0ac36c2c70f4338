// Package poolcheck finds pools that are valid and still cannot do what was meant. It needs only a
// projected pool and the catalog, so karp lint and the running controller give the same answers.
package poolcheck

import (
	"fmt"

	"github.com/karp-sh/karp/internal/api"
	pb "github.com/karp-sh/karp/proto"
)

// Problem is one doubt about a pool.
type Problem struct {
	Field, Message string
	// Fatal means that the pool can launch nothing.
	Fatal bool
}

type problems []Problem

func (p *problems) warnf(field, format string, args ...any) {
	*p = append(*p, Problem{Field: field, Message: fmt.Sprintf(format, args...)})
}

func (p *problems) failf(field, format string, args ...any) {
	*p = append(*p, Problem{Field: field, Message: fmt.Sprintf(format, args...), Fatal: true})
}

// The search for a clash is quadratic. The counts are those that the CRD allows.
const mostDemands, mostValues, mostBudgets = 201, 5000, 50

func tooLarge(pool *pb.Pool) bool {
	values := 0
	for _, r := range pool.Requirements {
		values += len(r.Values)
	}
	return len(pool.Requirements)+len(pool.Labels) > mostDemands || values > mostValues || len(pool.Budgets) > mostBudgets
}

// Check judges a pool. Without the sizes of its class, it does not judge limits; without a catalog,
// it judges only budgets.
func Check(pool *pb.Pool, catalog *pb.Catalog, sizes *pb.ClassSizes) []Problem {
	var found problems
	if tooLarge(pool) {
		found.warnf("spec", "the pool is too large for karp to judge its meaning: at most %d values in requirements, and %d budgets", mostValues, mostBudgets)
		return found
	}
	if len(catalog.GetTypes()) > 0 {
		market := newMarket(catalog)
		demands := demandsOf(pool)
		found.nearMisses(demands, market.Vocabulary)
		if allowed, met := found.requirements(demands, market); met {
			found.minValues(demands, market, allowed)
			found.spot(pool, market, allowed)
			found.limits(pool, market.typesOf(allowed, anyCapacity), sizes)
		}
	}
	found.budgets(pool)
	if pool.GetEvictionMicros() > 0 && pool.ConsolidateAfterMs == nil {
		found.warnf("metadata.annotations["+api.AnnotationEvictionPrice+"]", "it has no effect, because the pool's consolidateAfter is Never")
	}
	return found
}
