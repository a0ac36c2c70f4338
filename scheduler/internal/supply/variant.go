package supply

import (
	"encoding/binary"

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
	rooms
	// Ports lists the host ports that DaemonSets take.
	Ports []DaemonPort

	ready   model.Labels
	diverse model.Bitset
}

type rooms struct {
	// Rooms holds, for each offering, what its DaemonSets leave for other pods.
	Rooms []model.Resources
	// Roomy holds the offerings that have room for all their DaemonSets.
	Roomy model.Bitset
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
	v := &Variant{Pool: p, Key: key, Labels: p.labels.Merge(custom)}
	v.ready = v.Labels.With(model.LabelRegistered, "true").With(model.LabelInitialized, "true")
	runsOn := make([]model.Bitset, len(p.daemons))
	for i, daemon := range p.daemons {
		t := daemon.Set.Template
		if model.Repels(p.Spec.Taints, t.Tolerations, false) != nil {
			continue
		}
		runsOn[i] = v.Selected(model.SelectorOf(t.NodeSelector), t.NodeTerms)
		for _, port := range t.HostPorts {
			v.Ports = append(v.Ports, DaemonPort{port, daemon.Set.Name, runsOn[i]})
		}
	}
	v.rooms = p.roomsBeside(p.daemons, runsOn)
	remember(p.variants, key, v)
	return v
}

// roomsBeside takes the offerings that each of the cache's daemons runs on.
func (m *Market) roomsBeside(daemons []Daemon, runsOn []model.Bitset) rooms {
	var key []byte
	for _, offerings := range runsOn {
		key = binary.AppendUvarint(key, uint64(len(offerings)))
		for _, word := range offerings {
			key = binary.LittleEndian.AppendUint64(key, word)
		}
	}
	r, cached := m.rooms[string(key)]
	if cached {
		return r
	}
	r = rooms{make([]model.Resources, len(m.Offerings)), m.All()}
	for i := range m.Offerings {
		r.Rooms[i] = m.Offerings[i].Type.Allocatable
	}
	for d, daemon := range daemons {
		for i := range runsOn[d].All() {
			if !r.Rooms[i].Holds(daemon.Requests.Standard()) {
				r.Roomy.Remove(i)
			}
			r.Rooms[i] = r.Rooms[i].Plus(daemon.Requests, -1)
		}
	}
	remember(m.rooms, string(key), r)
	return r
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
		return v.Every
	default:
		return v.None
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
