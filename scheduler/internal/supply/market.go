package supply

import (
	"cmp"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// maxCachedSets bounds each lazily filled cache.
const maxCachedSets = 4096

// Market is the offerings that meet some requirements. Pools that ask the same of the cloud share one.
type Market struct {
	// Offerings are sorted by price. Every set of this market is a set of their indexes.
	Offerings []Offering
	// Excluded tallies the offerings that the requirements and the cap on node size removed.
	Excluded []Exclusion
	// Plain leaves out the types that are not bought unless a pod needs them.
	Plain model.Bitset
	// These two sets must not be changed.
	None, Every model.Bitset

	sets, tenancies map[string]model.Bitset
	domains         map[string][]Domain
	rooms           map[string]rooms
}

// Exclusion is a rule of the pool and the prices, in rising order, of the offerings that it removed.
type Exclusion struct {
	Code    pb.Reason_Code
	Subject string
	Limit   int64
	Prices  []int64
}

// Type is an instance type as one node class launches it.
type Type struct {
	Name                  string
	Labels                model.Labels
	Capacity, Allocatable model.Resources
	VolumeLimits          []*pb.Amount
	// Offerings indexes the market's offerings of this type.
	Offerings []int

	nodeCostMicros int64
}

// OlderThan reports whether the type is of the other's category, and of an earlier generation.
func (t *Type) OlderThan(other *Type) bool {
	own, others := t.Labels.Value(model.LabelGeneration), other.Labels.Value(model.LabelGeneration)
	return t.Labels.Value(model.LabelCategory) == other.Labels.Value(model.LabelCategory) &&
		own != "" && cmp.Or(cmp.Compare(len(own), len(others)), cmp.Compare(own, others)) < 0
}

// Offering is one type in one zone with one capacity type, and perhaps in one reservation or partition.
type Offering struct {
	Type         *Type
	Zone         *pb.Zone
	CapacityType pb.CapacityType
	// Partition is of the class's placement group, from 1.
	Partition   int32
	Reservation *pb.Reservation
	// PriceMicros is never 0, and includes the pool's cost of a node.
	PriceMicros int64
}

// Proto returns the offering in the log's form, without the pool's cost of a node.
func (o *Offering) Proto() *pb.Offering {
	return &pb.Offering{
		InstanceType: o.Type.Name, Zone: o.Zone.Name, CapacityType: o.CapacityType, Reservation: o.Reservation.GetId(), Partition: o.Partition,
		PriceMicros: o.PriceMicros - o.Type.nodeCostMicros,
	}
}

// Label returns a label that the cloud gives the offering's nodes.
func (o *Offering) Label(key string) (string, bool) {
	sale := state.Sale{Type: o.Type.Name, Zone: o.Zone, CapacityType: o.CapacityType, Partition: o.Partition, Reservation: o.Reservation, TypeLabels: o.Type.Labels}
	return sale.Label(key)
}

// Meets reports whether the offering's own labels meet a requirement.
func (o *Offering) Meets(r *pb.Requirement) bool {
	value, present := o.Label(r.Key)
	return model.Admits(r, value, present)
}

func newMarket(offerings []Offering) *Market {
	return &Market{
		Offerings: offerings, sets: map[string]model.Bitset{}, tenancies: map[string]model.Bitset{}, domains: map[string][]Domain{}, rooms: map[string]rooms{},
	}
}

func compileMarket(s *state.State, spec *pb.Pool, requirements []*pb.Requirement) *Market {
	m := newMarket(listOfferings(s, spec))
	for _, r := range requirements {
		m.exclude(Exclusion{Code: pb.Reason_CODE_POOL_REQUIREMENT, Subject: r.Key}, func(o *Offering) bool { return !o.Meets(r) })
	}
	for _, limit := range s.Settings.GetMaxNodeSize() {
		m.exclude(Exclusion{Code: pb.Reason_CODE_NODE_SIZE_CAP, Subject: limit.Name, Limit: limit.Value},
			func(o *Offering) bool { return o.Type.Capacity.Get(limit.Name) > limit.Value })
	}
	// The copy lets go of the room that the excluded ones took.
	m.Offerings = slices.Clone(m.Offerings)
	slices.SortStableFunc(m.Offerings, func(a, b Offering) int { return cmp.Compare(a.PriceMicros, b.PriceMicros) })
	m.Plain, m.None, m.Every = model.NewBitset(len(m.Offerings)), model.NewBitset(len(m.Offerings)), m.All()
	for i := range m.Offerings {
		t := m.Offerings[i].Type
		t.Offerings = append(t.Offerings, i)
		// Bare metal is neither scarce nor dear in a reservation.
		if !Special(t.Labels) || m.Offerings[i].Reservation != nil && !accelerated(t.Labels) {
			m.Plain.Add(i)
		}
	}
	return m
}

func listOfferings(s *state.State, spec *pb.Pool) []Offering {
	sizes := s.NodeClassSizes.Get(spec.NodeClass)
	offerings := make([]Offering, 0, 6*len(sizes.Sizes))
	for _, size := range sizes.Sizes {
		t := &Type{Name: size.InstanceType, VolumeLimits: size.VolumeLimits, nodeCostMicros: spec.NodeCostMicros}
		t.Capacity, t.Allocatable = s.SizeIn(spec.Name, spec.NodeClass, size)
		for sale, listMicros := range s.Sales(spec.NodeClass, size) {
			if price := s.Weigh(s.QuoteSale(spec, &sale, listMicros), t.Name); price > 0 {
				t.Labels = sale.TypeLabels
				offerings = append(offerings, Offering{t, sale.Zone, sale.CapacityType, sale.Partition, sale.Reservation, price + spec.NodeCostMicros})
			}
		}
	}
	return offerings
}

func (m *Market) exclude(rule Exclusion, excluded func(*Offering) bool) {
	kept := m.Offerings[:0]
	for i := range m.Offerings {
		if o := &m.Offerings[i]; excluded(o) {
			rule.Prices = append(rule.Prices, o.PriceMicros)
		} else {
			kept = append(kept, *o)
		}
	}
	if m.Offerings = kept; len(rule.Prices) > 0 {
		slices.Sort(rule.Prices)
		m.Excluded = append(m.Excluded, rule)
	}
}

// Special reports whether a type or node has accelerators or is bare metal: scarce, and slow to start.
func Special(labels model.Labels) bool {
	return accelerated(labels) || strings.HasPrefix(labels.Value("karpenter.k8s.aws/instance-size"), "metal")
}

func accelerated(labels model.Labels) bool {
	return labels.Value("karpenter.k8s.aws/instance-gpu-count") != "" || labels.Value("karpenter.k8s.aws/instance-accelerator-count") != ""
}

// All returns a new set of every offering.
func (m *Market) All() model.Bitset { return model.FullBitset(len(m.Offerings)) }

// Where returns a new set of the offerings that pass a test.
func (m *Market) Where(test func(*Offering) bool) model.Bitset {
	set := model.NewBitset(len(m.Offerings))
	for i := range m.Offerings {
		if test(&m.Offerings[i]) {
			set.Add(i)
		}
	}
	return set
}

// Meeting returns the offerings whose own labels meet a requirement. The set must not be changed.
func (m *Market) Meeting(r *pb.Requirement) model.Bitset {
	key := string(model.AppendRequirements(nil, r))
	set, cached := m.sets[key]
	if !cached {
		set = m.Where(func(o *Offering) bool { return o.Meets(r) })
		remember(m.sets, key, set)
	}
	return set
}

func remember[V any](cache map[string]V, key string, value V) {
	if len(cache) >= maxCachedSets {
		clear(cache)
	}
	cache[key] = value
}

// Values counts the values of a label among a set of offerings, up to a limit.
func (m *Market) Values(set model.Bitset, key string, limit int) int {
	var values []string
	for i := range set.All() {
		if value, present := m.Offerings[i].Label(key); present && !slices.Contains(values, value) {
			if values = append(values, value); len(values) == limit {
				break
			}
		}
	}
	return len(values)
}

// Domains splits the offerings by one of their own labels.
func (m *Market) Domains(key string) []Domain {
	domains, cached := m.domains[key]
	if cached {
		return domains
	}
	for i := range m.Offerings {
		value, present := m.Offerings[i].Label(key)
		d := slices.IndexFunc(domains, func(d Domain) bool { return d.Value == value && d.Present == present })
		if d < 0 {
			d, domains = len(domains), append(domains, Domain{value, present, model.NewBitset(len(m.Offerings))})
		}
		domains[d].Offerings.Add(i)
	}
	remember(m.domains, key, domains)
	return domains
}
