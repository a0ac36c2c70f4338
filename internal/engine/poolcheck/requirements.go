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

type offering struct {
	instanceType *pb.InstanceType
	zone         model.Labels
	capacity     pb.CapacityType
}

func (o offering) label(key string) (string, bool) {
	if key == model.LabelCapacityType {
		return model.CapacityTypeLabel(o.capacity), true
	}
	if value, ok := o.zone.Get(key); ok {
		return value, true
	}
	return model.Labels(o.instanceType.Labels).Get(key)
}

// market is all that a catalog offers.
type market struct {
	Vocabulary
	offerings []offering
}

func newMarket(catalog *pb.Catalog) *market {
	m := &market{Vocabulary: VocabularyOf(catalog)}
	zones := map[string]model.Labels{}
	for _, zone := range catalog.Zones {
		zones[zone.Name] = zone.Labels
	}
	for _, t := range catalog.Types {
		for _, o := range t.Offerings {
			m.offerings = append(m.offerings, offering{t, zones[o.Zone], o.CapacityType})
		}
	}
	return m
}

func (m *market) admitted(d demand) model.Bitset {
	set := model.NewBitset(len(m.offerings))
	for i, o := range m.offerings {
		if value, present := o.label(d.Key); model.Admits(d.Requirement, value, present) {
			set.Add(i)
		}
	}
	return set
}

const anyCapacity = pb.CapacityType_CAPACITY_TYPE_UNSPECIFIED

func (m *market) typesOf(set model.Bitset, capacity pb.CapacityType) map[string]bool {
	types := map[string]bool{}
	for i := range set.All() {
		if o := m.offerings[i]; capacity == anyCapacity || o.capacity == capacity {
			types[o.instanceType.Name] = true
		}
	}
	return types
}

// requirements returns the offerings that a pool allows, or names the demands that leave none.
func (p *problems) requirements(demands []demand, m *market) (allowed model.Bitset, met bool) {
	var ofCloud []demand
	sets, custom := map[*pb.Requirement]model.Bitset{}, map[string][]demand{}
	for _, d := range demands {
		if m.Vocabulary[d.Key] != nil {
			ofCloud, sets[d.Requirement] = append(ofCloud, d), m.admitted(d)
		} else {
			custom[d.Key] = append(custom[d.Key], d)
		}
	}
	left := func(some []demand) model.Bitset {
		set := model.FullBitset(len(m.offerings))
		for _, d := range some {
			set.Intersect(sets[d.Requirement])
		}
		return set
	}
	allowed, met = left(ofCloud), true
	if allowed.Empty() && len(ofCloud) > 0 {
		p.clash("instance type", fewest(ofCloud, func(some []demand) bool { return left(some).Empty() }))
		met = false
	}
	for _, key := range slices.Sorted(maps.Keys(custom)) {
		unmet := contradictory
		if key == model.LabelTenancy {
			unmet = leaveNoTenancy
		}
		if unmet(custom[key]) {
			p.clash("node", fewest(custom[key], unmet))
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

func (p *problems) clash(what string, demands []demand) {
	if len(demands) == 0 {
		return
	}
	texts := make([]string, len(demands))
	for i, d := range demands {
		texts[i] = d.String()
	}
	last := demands[len(demands)-1].field
	if d := demands[0]; len(demands) == 1 && (slices.Equal(d.Values, []string{"windows"}) || slices.Equal(d.Values, []string{reserved})) {
		// The pool is right, and karp is what falls short.
		p.failf(last, "karp does not support %s nodes yet, so the pool launches nothing", d.Values[0])
		return
	}
	if len(demands) == 1 {
		p.failf(last, "no %s meets %s, so the pool launches nothing", what, texts[0])
		return
	}
	p.failf(last, "no %s meets these together, so the pool launches nothing: %s; widen or remove one", what, strings.Join(texts, " and "))
}

func leaveNoTenancy(demands []demand) bool {
	var requirements []*pb.Requirement
	for _, d := range demands {
		requirements = append(requirements, d.Requirement)
	}
	return len(model.Tenancies(requirements)) == 0
}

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
		if d.MinValues == 0 || m.Vocabulary[d.Key] == nil {
			continue
		}
		values := map[string]bool{}
		for i := range allowed.All() {
			if value, present := m.offerings[i].label(d.Key); present {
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
	if pool.ConsolidateAfterMs == nil || pool.ConsolidationPolicy == pb.ConsolidationPolicy_CONSOLIDATION_POLICY_WHEN_EMPTY {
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
