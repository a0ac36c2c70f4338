package supply

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// Variant is a pool with a value chosen for each custom label. With an offering, it is a whole node.
type Variant struct {
	*Pool
	// Key is the same for equal variants of a pool.
	Key string
	// Labels are those that the claim carries.
	Labels model.Labels
	// Rooms holds, for each offering, what its DaemonSets leave for other pods.
	Rooms []model.Resources
	// Roomy holds the offerings that have room for all their DaemonSets.
	Roomy model.Bitset
	// Ports lists the host ports that DaemonSets take.
	Ports []DaemonPort

	ready   model.Labels
	diverse model.Bitset
}

// DaemonPort is a host port and the offerings on which a DaemonSet holds it.
type DaemonPort struct {
	Port      *pb.HostPort
	Daemon    string
	Offerings model.Bitset
}

// Domain is the offerings that share a value of a label, or that lack it.
type Domain struct {
	Value     string
	Present   bool
	Offerings model.Bitset
}

func (p *Pool) variant(custom model.Labels) *Variant {
	key := string(model.AppendRequirements(model.AppendTexts(nil, p.Spec.Name), model.SelectorOf(custom)...))
	if v := p.variants[key]; v != nil {
		return v
	}
	v := &Variant{Pool: p, Key: key, Labels: p.labels.Merge(custom), Rooms: make([]model.Resources, len(p.Offerings))}
	v.ready = v.Labels.With(model.LabelRegistered, "true").With(model.LabelInitialized, "true")
	for i := range p.Offerings {
		v.Rooms[i] = p.Offerings[i].Type.Allocatable
	}
	v.Roomy = p.All()
	for _, daemon := range p.daemons {
		t := daemon.Set.Template
		if model.Repels(p.Spec.Taints, t.Tolerations, false) != nil {
			continue
		}
		offerings := v.Selected(model.SelectorOf(t.NodeSelector), t.NodeTerms)
		for i := range offerings.All() {
			if !v.Rooms[i].Holds(daemon.Requests.Standard()) {
				v.Roomy.Remove(i)
			}
			v.Rooms[i] = v.Rooms[i].Plus(daemon.Requests, -1)
		}
		for _, port := range t.HostPorts {
			v.Ports = append(v.Ports, DaemonPort{port, daemon.Set.Name, offerings})
		}
	}
	remember(p.variants, key, v)
	return v
}

// Meeting returns the offerings whose nodes would meet a requirement. The set must not be changed.
func (v *Variant) Meeting(r *pb.Requirement) model.Bitset {
	value, present := v.ready.Get(r.Key)
	if r.Key == model.LabelHostname || r.Key == model.FieldNodeName {
		// A new node has a name, and not one that any pod mentions.
		value, present = "\x00", true
	}
	switch {
	case !present:
		return v.Pool.Meeting(r)
	case model.Admits(r, value, true):
		return v.All()
	default:
		return model.NewBitset(len(v.Offerings))
	}
}

// Selected returns a new set of the offerings that meet all the requirements and, if there are terms, one of those.
func (v *Variant) Selected(requirements []*pb.Requirement, terms []*pb.Selector) model.Bitset {
	set := v.All()
	for _, r := range requirements {
		set.Intersect(v.Meeting(r))
	}
	if len(terms) > 0 {
		either := model.NewBitset(len(v.Offerings))
		for _, term := range terms {
			either.Unite(v.Selected(term.Requirements, nil))
		}
		set.Intersect(either)
	}
	return set
}

// Domains splits the offerings by a label, in order of each value's cheapest offering. The sets must not be changed.
func (v *Variant) Domains(key string) []Domain {
	if value, present := v.ready.Get(key); present {
		return []Domain{{value, true, v.All()}}
	}
	return v.Pool.Domains(key)
}

// Domains splits the offerings by one of their own labels.
func (p *Pool) Domains(key string) []Domain {
	domains, cached := p.domains[key]
	if cached {
		return domains
	}
	for i := range p.Offerings {
		value, present := p.Offerings[i].Label(key)
		d := slices.IndexFunc(domains, func(d Domain) bool { return d.Value == value && d.Present == present })
		if d < 0 {
			d, domains = len(domains), append(domains, Domain{value, present, model.NewBitset(len(p.Offerings))})
		}
		domains[d].Offerings.Add(i)
	}
	remember(p.domains, key, domains)
	return domains
}

// Diverse returns the offerings that could be filled to the brim and still leave the claim enough
// other choices for the pool's minValues. The set must not be changed.
func (v *Variant) Diverse() model.Bitset {
	if v.diverse != nil {
		return v.diverse
	}
	v.diverse = model.NewBitset(len(v.Offerings))
	for i := range v.Offerings {
		offerings := v.Offerings[i].Type.Offerings
		if offerings[0] != i {
			continue
		}
		room, larger := v.Rooms[i].Standard(), model.NewBitset(len(v.Offerings))
		for j := range v.Rooms {
			if v.Rooms[j].Holds(room) {
				larger.Add(j)
			}
		}
		if v.ShortOfValues(larger) == nil {
			for _, j := range offerings {
				v.diverse.Add(j)
			}
		}
	}
	return v.diverse
}
