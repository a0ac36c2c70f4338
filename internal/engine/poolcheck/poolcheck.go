// Package poolcheck finds pools and overlays that are valid and still cannot do what was meant. It needs only a
// projected pool and the catalog, so karp lint and the running controller give the same answers.
package poolcheck

import (
	"fmt"
	"slices"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// Problem is one doubt about a pool.
type Problem struct {
	Field, Message string
	// Name is empty for a fatal problem.
	Name model.Warning
	// Fatal means that the pool can launch nothing.
	Fatal bool
}

// Flaw gives the problem as a pool carries it. None stops the pool from being used, since the catalog may change.
func (p Problem) Flaw() *pb.Flaw {
	return &pb.Flaw{Kind: pb.Flaw_KIND_SUSPECT, Name: string(p.Name), Field: p.Field, Message: p.Name.Tag(p.Message)}
}

type problems []Problem

func (p *problems) warnf(name model.Warning, field, format string, args ...any) {
	*p = append(*p, Problem{Name: name, Field: field, Message: fmt.Sprintf(format, args...)})
}

func (p *problems) failf(field, format string, args ...any) {
	*p = append(*p, Problem{Field: field, Message: fmt.Sprintf(format, args...), Fatal: true})
}

// heededBy leaves out the warnings that a pool silences.
func (p problems) heededBy(pool *pb.Pool) []Problem {
	return slices.DeleteFunc(p, func(problem Problem) bool { return problem.Name.SilencedBy(pool.IgnoredWarnings) })
}

// The search for a clash is quadratic. The counts are those that the CRD allows.
const mostDemands, mostValues, mostBudgets = 201, 5000, 50

func tooLarge(pool *pb.Pool) bool {
	return len(pool.Requirements)+len(pool.Labels) > mostDemands || countValues(pool.Requirements) > mostValues || len(pool.Budgets) > mostBudgets
}

func countValues(requirements []*pb.Requirement) (values int) {
	for _, r := range requirements {
		values += len(r.Values)
	}
	return values
}

// Check judges a pool. Without the sizes of its class, it does not judge limits, nor labels that the class
// decides; without a catalog, it judges only budgets and replicas.
func Check(pool *pb.Pool, catalog *pb.Catalog, sizes *pb.ClassSizes) []Problem {
	return resolved(sizes).Check(pool, catalog)
}

// Check judges a pool of the class.
func (c Class) Check(pool *pb.Pool, catalog *pb.Catalog) []Problem {
	var found problems
	if tooLarge(pool) {
		found.warnf(model.WarningTooLarge, "spec", "the pool is too large for karp to judge its meaning: at most %d values in requirements, and %d budgets", mostValues, mostBudgets)
		return found.heededBy(pool)
	}
	if len(catalog.GetTypes()) > 0 {
		market := newMarket(catalog, c)
		demands := demandsOf(pool)
		for _, d := range demands {
			found.nearMiss(d, market.Vocabulary, "so it selects no instance types and is only put on the nodes")
		}
		if allowed, met := found.requirements(demands, market); met {
			found.minValues(demands, market, allowed)
			found.spot(pool, market, allowed)
			found.limits(pool, market.typesOf(allowed, anyCapacity), c.Sizes)
		}
	}
	found.staticLimit(pool)
	found.budgets(pool)
	if pool.GetEvictionMicros() > 0 && !model.Consolidates(pool) {
		why := "the pool's consolidateAfter is Never"
		if model.Static(pool) {
			why = "a pool with replicas is never consolidated"
		}
		found.warnf(model.WarningBadAnnotation, "metadata.annotations["+api.AnnotationEvictionPrice+"]", "it has no effect, because %s", why)
	}
	return found.heededBy(pool)
}
