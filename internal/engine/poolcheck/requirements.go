package poolcheck

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

const requirementsField = "spec.template.spec.requirements"

// demand is a requirement of a pool, or one of its labels seen as one.
type demand struct {
	*pb.Requirement
	field string
}

func (d demand) String() string {
	if len(d.Values) == 0 {
		return d.Key + " " + model.OperatorName(d.Operator)
	}
	return fmt.Sprintf("%s %s [%s]", d.Key, model.OperatorName(d.Operator), describe.List(d.Values))
}

func demandsOf(pool *pb.Pool) []demand {
	var demands []demand
	for i, r := range pool.Requirements {
		demands = append(demands, demand{r, fmt.Sprintf("%s[%d]", requirementsField, i)})
	}
	for _, label := range pool.Labels {
		if label.Key != model.LabelNodeClass {
			demands = append(demands, demand{model.In(model.StableKey(label.Key), label.Value), "spec.template.metadata.labels[" + label.Key + "]"})
		}
	}
	return demands
}

// meet returns the offerings that meet all the demands or, if there are none, the fewest demands that clash.
func (m *market) meet(demands []demand) (allowed model.Bitset, clash []demand) {
	sets := map[*pb.Requirement]model.Bitset{}
	for _, d := range demands {
		sets[d.Requirement] = m.admitted(d)
	}
	left := func(some []demand) model.Bitset {
		set := model.FullBitset(len(m.offerings))
		for _, d := range some {
			set.Intersect(sets[d.Requirement])
		}
		return set
	}
	if allowed = left(demands); allowed.Empty() && len(m.offerings) > 0 {
		clash = fewest(demands, func(some []demand) bool { return left(some).Empty() })
	}
	return allowed, clash
}

// requirements returns the offerings that a pool allows, or names the demands that leave none.
func (p *problems) requirements(demands []demand, m *market) (allowed model.Bitset, met bool) {
	var ofCloud []demand
	custom := map[string][]demand{}
	for _, d := range demands {
		if m.decides(d.Key) {
			ofCloud = append(ofCloud, d)
		} else {
			custom[d.Key] = append(custom[d.Key], d)
		}
	}
	allowed, clash := m.meet(ofCloud)
	if met = clash == nil; !met {
		p.clash("instance type", clash, m.class.blame(requirementsOf(clash)))
	}
	for _, key := range slices.Sorted(maps.Keys(custom)) {
		unmet := contradictory
		if key == model.LabelTenancy {
			unmet = leaveNoTenancy
		}
		if unmet(custom[key]) {
			p.clash("node", fewest(custom[key], unmet), "")
			met = false
		}
	}
	return allowed, met
}

// fewest drops demands for as long as the rest still clash.
func fewest(demands []demand, clash func([]demand) bool) []demand {
	for i := len(demands) - 1; i >= 0; i-- {
		if rest := slices.Concat(demands[:i], demands[i+1:]); clash(rest) {
			demands = rest
		}
	}
	return demands
}

// clash takes the node class's part in it, if it has one.
func (p *problems) clash(what string, demands []demand, blame string) {
	switch {
	case blame != "":
		p.failf(lastField(demands), "no %s meets %s, so the pool launches nothing: %s", what, together(demands), blame)
	case len(demands) == 1:
		p.failf(lastField(demands), "no %s meets %s, so the pool launches nothing", what, demands[0])
	case len(demands) > 1:
		p.failf(lastField(demands), "no %s meets these together, so the pool launches nothing: %s; widen or remove one", what, together(demands))
	}
}

func lastField(demands []demand) string { return demands[len(demands)-1].field }

func together(demands []demand) string {
	return strings.Join(phrase.Each(demands, demand.String), " and ")
}

func requirementsOf(demands []demand) (requirements []*pb.Requirement) {
	for _, d := range demands {
		requirements = append(requirements, d.Requirement)
	}
	return requirements
}

func leaveNoTenancy(demands []demand) bool { return len(model.Tenancies(requirementsOf(demands))) == 0 }

// contradictory reports whether no value of a custom label, nor its absence, meets all the demands.
func contradictory(demands []demand) bool {
	// Any value that will do is one that is named, a neighbour of one, or stands for all that are not.
	candidates := []string{"\x00", "0", strconv.Itoa(math.MaxInt32)}
	for _, d := range demands {
		for _, value := range d.Values {
			candidates = append(candidates, value)
			if n, err := strconv.Atoi(value); err == nil {
				candidates = append(candidates, strconv.Itoa(n-1), strconv.Itoa(n+1))
			}
		}
	}
	meets := func(value string, present bool) bool {
		return !slices.ContainsFunc(demands, func(d demand) bool { return !model.Admits(d.Requirement, value, present) })
	}
	return !meets("", false) && !slices.ContainsFunc(candidates, func(value string) bool { return meets(value, true) })
}

func (p *problems) minValues(demands []demand, m *market, allowed model.Bitset) {
	for _, d := range demands {
		if d.MinValues == 0 || !m.decides(d.Key) {
			continue
		}
		values := map[string]bool{}
		for i := range allowed.All() {
			if value, present := m.label(m.offerings[i], d.Key); present {
				values[value] = true
			}
		}
		if len(values) < int(d.MinValues) {
			p.warnf(model.WarningMinValues, d.field+".minValues", "asks for %d values of %s, and the pool's requirements leave %d: it launches nothing unless MIN_VALUES_POLICY is BestEffort",
				d.MinValues, d.Key, len(values))
		}
	}
}

func (p *problems) spot(pool *pb.Pool, m *market, allowed model.Bitset) {
	const cheaperTypesNeeded = 15
	if !model.Consolidates(pool) || pool.ConsolidationPolicy == pb.ConsolidationPolicy_CONSOLIDATION_POLICY_WHEN_EMPTY {
		return
	}
	n := len(m.typesOf(allowed, pb.CapacityType_CAPACITY_TYPE_SPOT))
	onOffer := len(m.typesOf(model.FullBitset(len(m.offerings)), pb.CapacityType_CAPACITY_TYPE_SPOT))
	if n > 0 && n <= cheaperTypesNeeded && onOffer > cheaperTypesNeeded {
		p.warnf(model.WarningFewSpotTypes, requirementsField, "the pool allows %s on spot, and a spot node is replaced by a cheaper one only if %d cheaper types would do; "+
			"allow more types, for example by category and generation", describe.Count(n, "instance type"), cheaperTypesNeeded)
	}
}

func (p *problems) limits(pool *pb.Pool, types map[string]bool, sizes *pb.ClassSizes) {
	if model.Static(pool) {
		return
	}
	for _, limit := range pool.Limits {
		field, smallest, least := "spec.limits["+limit.Name+"]", "", int64(0)
		if !strings.ContainsAny(limit.Name, "./") {
			field = "spec.limits." + limit.Name
		}
		for _, size := range sizes.GetSizes() {
			amount := model.ResourcesOf(size.Capacity).Get(limit.Name)
			if types[size.InstanceType] && (smallest == "" || amount < least) {
				smallest, least = size.InstanceType, amount
			}
		}
		switch {
		case limit.Value == 0 && (least > 0 || limit.Name == model.ResourceNodes):
			p.warnf(model.WarningZeroLimit, field, "is zero, so the pool launches nothing")
		case limit.Value < least:
			p.failf(field, "%s is less than one node, so the pool launches nothing: the smallest that it allows, %s, has %s",
				describe.Quantity(limit.Name, limit.Value), smallest, describe.Quantity(limit.Name, least))
		}
	}
}
