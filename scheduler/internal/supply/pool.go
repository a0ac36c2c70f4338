package supply

import (
	"cmp"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// maxCachedSets bounds each of a pool's lazily filled caches.
const maxCachedSets = 4096

// Pool is a NodePool with the offerings that meet its requirements.
type Pool struct {
	Spec      *pb.Pool
	NodeClass *pb.NodeClass
	// Unready is why the pool cannot be used. It then has no offerings.
	Unready []*pb.Reason
	// Offerings are sorted by price. Every set of this pool is a set of their indexes.
	Offerings []Offering
	// Excluded tallies the offerings that the pool's requirements and the cap on node size removed.
	Excluded []Exclusion
	// Plain leaves out the types that are not bought unless a pod needs them.
	Plain model.Bitset
	// MinValues holds the requirements that have minValues.
	MinValues []*pb.Requirement

	inputs
	learned  []*pb.LearnSize
	daemons  []Daemon
	labels   model.Labels
	custom   []customKey
	sets     map[string]model.Bitset
	domains  map[string][]Domain
	variants map[string]*Variant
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
	// Offerings indexes the pool's offerings of this type.
	Offerings []int
}

// Offering is one type in one zone with one capacity type.
type Offering struct {
	Type         *Type
	Zone         *pb.Zone
	CapacityType pb.CapacityType
	PriceMicros  int64
}

// Proto returns the offering in the log's form.
func (o *Offering) Proto() *pb.Offering {
	return &pb.Offering{InstanceType: o.Type.Name, Zone: o.Zone.Name, CapacityType: o.CapacityType, PriceMicros: o.PriceMicros}
}

// Label returns a label that the cloud gives the offering's nodes.
func (o *Offering) Label(key string) (string, bool) {
	switch key {
	case model.LabelInstanceType:
		return o.Type.Name, true
	case model.LabelZone:
		return o.Zone.Name, true
	case model.LabelCapacityType:
		return model.CapacityTypeLabel(o.CapacityType), true
	}
	if value, found := model.Labels(o.Zone.Labels).Get(key); found {
		return value, true
	}
	return o.Type.Labels.Get(key)
}

// Meets reports whether the offering's own labels meet a requirement.
func (o *Offering) Meets(r *pb.Requirement) bool {
	value, present := o.Label(r.Key)
	return model.Admits(r, value, present)
}

func compile(s *state.State, in inputs, daemons []Daemon) *Pool {
	p := &Pool{
		Spec: in.spec, NodeClass: in.class, Unready: Unready(s, in.spec),
		inputs: in, learned: s.Memory.LearnedSizes, daemons: daemons,
		sets: map[string]model.Bitset{}, domains: map[string][]Domain{}, variants: map[string]*Variant{},
	}
	if p.Unready != nil {
		return p
	}
	p.Offerings = listOfferings(s, in)
	for _, r := range p.sortRequirements() {
		p.exclude(Exclusion{Code: pb.Reason_CODE_POOL_REQUIREMENT, Subject: r.Key}, func(o *Offering) bool { return !o.Meets(r) })
	}
	for _, limit := range in.settings.GetMaxNodeSize() {
		p.exclude(Exclusion{Code: pb.Reason_CODE_NODE_SIZE_CAP, Subject: limit.Name, Limit: limit.Value},
			func(o *Offering) bool { return o.Type.Capacity.Get(limit.Name) > limit.Value })
	}
	slices.SortStableFunc(p.Offerings, func(a, b Offering) int { return cmp.Compare(a.PriceMicros, b.PriceMicros) })
	p.Plain = model.NewBitset(len(p.Offerings))
	for i := range p.Offerings {
		t := p.Offerings[i].Type
		t.Offerings = append(t.Offerings, i)
		if !Special(t.Labels) {
			p.Plain.Add(i)
		}
	}
	return p
}

func listOfferings(s *state.State, in inputs) []Offering {
	offerings := make([]Offering, 0, 6*len(in.sizes.Sizes))
	zones := slices.DeleteFunc(slices.Clone(in.catalog.GetZones()), func(z *pb.Zone) bool { return !slices.Contains(in.sizes.Zones, z.Name) })
	for _, size := range in.sizes.Sizes {
		listed := s.InstanceType(size.InstanceType)
		t := &Type{
			Name: size.InstanceType, Labels: listed.GetLabels(), VolumeLimits: size.VolumeLimits,
			Capacity: model.ResourcesOf(size.Capacity), Allocatable: s.Allocatable(in.spec.NodeClass, size),
		}
		for _, o := range listed.GetOfferings() {
			if i := slices.IndexFunc(zones, func(z *pb.Zone) bool { return z.Name == o.Zone }); i >= 0 && o.PriceMicros > 0 {
				offerings = append(offerings, Offering{t, zones[i], o.CapacityType, o.PriceMicros})
			}
		}
	}
	return offerings
}

// sortRequirements files the pool's own labels and custom keys, and returns what is asked of the cloud's labels.
func (p *Pool) sortRequirements() (ofCloud []*pb.Requirement) {
	for _, label := range p.Spec.Labels {
		if p.cloudSets(label.Key) {
			ofCloud = append(ofCloud, model.In(label.Key, label.Value))
		} else {
			p.labels = append(p.labels, label)
		}
	}
	p.labels = p.labels.With(model.LabelPool, p.Spec.Name)
	for _, r := range p.Spec.Requirements {
		value, fixed := p.labels.Get(r.Key)
		switch {
		case p.cloudSets(r.Key):
			ofCloud = append(ofCloud, r)
			if r.MinValues > 0 {
				p.MinValues = append(p.MinValues, r)
			}
		case !fixed:
			p.addCustom(r)
		case !model.Admits(r, value, true):
			ofCloud = append(ofCloud, model.In(r.Key))
		}
	}
	return ofCloud
}

// cloudSets reports whether a label is the cloud's to set, and so not the pool's.
func (p *Pool) cloudSets(key string) bool {
	if strings.HasPrefix(key, "karpenter.k8s.aws/") {
		return key != model.LabelNodeClass && key != "karpenter.k8s.aws/instance-tenancy"
	}
	return slices.ContainsFunc(p.Offerings, func(o Offering) bool {
		_, present := o.Label(key)
		return present
	})
}

func (p *Pool) exclude(rule Exclusion, excluded func(*Offering) bool) {
	kept := p.Offerings[:0]
	for i := range p.Offerings {
		if o := &p.Offerings[i]; excluded(o) {
			rule.Prices = append(rule.Prices, o.PriceMicros)
		} else {
			kept = append(kept, *o)
		}
	}
	if p.Offerings = kept; len(rule.Prices) > 0 {
		slices.Sort(rule.Prices)
		p.Excluded = append(p.Excluded, rule)
	}
}

// Special reports whether a type or node has accelerators or is bare metal: scarce, and slow to start.
func Special(labels model.Labels) bool {
	return labels.Value("karpenter.k8s.aws/instance-gpu-count") != "" ||
		labels.Value("karpenter.k8s.aws/instance-accelerator-count") != "" ||
		strings.HasPrefix(labels.Value("karpenter.k8s.aws/instance-size"), "metal")
}

// All returns a new set of every offering.
func (p *Pool) All() model.Bitset { return model.FullBitset(len(p.Offerings)) }

// Where returns a new set of the offerings that pass a test.
func (p *Pool) Where(test func(*Offering) bool) model.Bitset {
	set := model.NewBitset(len(p.Offerings))
	for i := range p.Offerings {
		if test(&p.Offerings[i]) {
			set.Add(i)
		}
	}
	return set
}

// Meeting returns the offerings whose own labels meet a requirement. The set must not be changed.
func (p *Pool) Meeting(r *pb.Requirement) model.Bitset {
	key := string(model.AppendRequirements(nil, r))
	set, cached := p.sets[key]
	if !cached {
		set = p.Where(func(o *Offering) bool { return o.Meets(r) })
		remember(p.sets, key, set)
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
func (p *Pool) Values(set model.Bitset, key string, limit int) int {
	var values []string
	for i := range set.All() {
		if value, present := p.Offerings[i].Label(key); present && !slices.Contains(values, value) {
			if values = append(values, value); len(values) == limit {
				break
			}
		}
	}
	return len(values)
}

// ShortOfValues returns the first minValues that a set of offerings does not meet, or nil.
func (p *Pool) ShortOfValues(set model.Bitset) *pb.Reason {
	for _, r := range p.MinValues {
		if n := p.Values(set, r.Key, int(r.MinValues)); n < int(r.MinValues) {
			return &pb.Reason{Code: pb.Reason_CODE_MIN_VALUES, Pool: p.Spec.Name, Subject: r.Key, Amount: int64(n), Limit: int64(r.MinValues)}
		}
	}
	return nil
}
