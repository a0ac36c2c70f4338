package poolcheck

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

// Advise finds what may well be meant, and so is for lint alone and for no condition. addressed has the sizes
// that the pool's class would give without its maxPods, or is nil if it sets none.
func (c Class) Advise(pool *pb.Pool, catalog *pb.Catalog, addressed *pb.ClassSizes) []Problem {
	if len(catalog.GetTypes()) == 0 || tooLarge(pool) {
		return nil
	}
	var found problems
	market, demands := newMarket(catalog, c), demandsOf(pool)
	allowed, met := new(problems).requirements(demands, market)
	if met {
		found.burstable(demands, market, allowed)
		found.addresses(market.typesOf(allowed, anyCapacity), c.Sizes, addressed)
	}
	found.staticConsolidation(pool)
	return found.heededBy(pool)
}

func (p *problems) burstable(demands []demand, m *market, allowed model.Bitset) {
	chosen := slices.ContainsFunc(demands, func(d demand) bool {
		return d.Operator == pb.Operator_OPERATOR_IN && slices.Contains([]string{model.LabelCategory, model.LabelFamily, model.LabelInstanceType}, d.Key)
	})
	for i := range allowed.All() {
		if o := m.offerings[i]; !chosen && model.Labels(o.instanceType.Labels).Value(model.LabelCategory) == "t" {
			p.warnf(model.WarningBurstable, requirementsField, "the pool allows burstable types such as %s, which look cheapest because their CPU credits are not in the price; "+
				"require %s to be c, m or r, or name the types that you want", o.instanceType.Name, model.LabelCategory)
			return
		}
	}
}

func (p *problems) addresses(types map[string]bool, sizes, addressed *pb.ClassSizes) {
	served := map[string]int64{}
	for _, size := range addressed.GetSizes() {
		served[size.InstanceType] = size.Capacity.GetPods()
	}
	var worst *pb.Size
	short := 0
	for _, size := range sizes.GetSizes() {
		if most, known := served[size.InstanceType]; known && types[size.InstanceType] && size.Capacity.GetPods() > most {
			if short++; worst == nil || most < served[worst.InstanceType] {
				worst = size
			}
		}
	}
	if worst != nil {
		p.warnf(model.WarningMaxPods, "spec.template.spec.nodeClassRef", "the node class's maxPods is more than the network interfaces of %s of the pool have addresses for: "+
			"%s would be given %d pods, and serves %d. Without prefix delegation or another CNI, the others never start",
			describe.Count(short, "type"), worst.InstanceType, worst.Capacity.GetPods(), served[worst.InstanceType])
	}
}
