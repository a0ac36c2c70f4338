package supply

import (
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// Pool is a NodePool with the offerings that meet its requirements.
type Pool struct {
	*Market
	Spec      *pb.Pool
	NodeClass *pb.NodeClass
	// ClassHashes are what a new claim records of its node class.
	ClassHashes []*pb.FieldHash
	// Unready is why the pool cannot be used. It then has no offerings.
	Unready []*pb.Reason
	// MinValues holds the requirements that have minValues.
	MinValues []*pb.Requirement

	sizes    *pb.ClassSizes
	market   marketKey
	daemons  []Daemon
	labels   model.Labels
	custom   []customKey
	variants map[string]*Variant
}

// sortRequirements files the pool's own labels and custom keys, and returns what is asked of the cloud's labels.
func (p *Pool) sortRequirements(offered cloudKeys) (ofCloud []*pb.Requirement) {
	for _, label := range p.Spec.Labels {
		if offered.has(label.Key) {
			ofCloud = append(ofCloud, model.In(label.Key, label.Value))
		} else {
			p.labels = append(p.labels, label)
		}
	}
	if p.Spec.Name != "" {
		p.labels = p.labels.With(model.LabelPool, p.Spec.Name)
	}
	if _, fixed := p.labels.Get(model.LabelTenancy); !fixed {
		tenancies := model.Tenancies(p.Spec.Requirements)
		if len(tenancies) == 0 {
			return []*pb.Requirement{model.In(model.LabelTenancy)}
		}
		// It goes first, so that its order is the order of choice.
		p.addCustom(model.In(model.LabelTenancy, tenancies...))
	}
	for _, r := range p.Spec.Requirements {
		value, fixed := p.labels.Get(r.Key)
		switch {
		case offered.has(r.Key):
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

// cloudKeys holds the labels that some offering of a node class has.
type cloudKeys map[string]bool

func keysOf(offerings []Offering) cloudKeys {
	keys := cloudKeys{}
	for i, o := range offerings {
		keys[model.LabelInstanceType], keys[model.LabelZone], keys[model.LabelCapacityType] = true, true, true
		for _, label := range o.Zone.Labels {
			keys[label.Key] = true
		}
		if i == 0 || offerings[i-1].Type != o.Type {
			for _, label := range o.Type.Labels {
				keys[label.Key] = true
			}
		}
	}
	return keys
}

// has reports whether a label is the cloud's to set, and so not the pool's.
func (keys cloudKeys) has(key string) bool {
	if strings.HasPrefix(key, "karpenter.k8s.aws/") {
		return key != model.LabelNodeClass && key != model.LabelTenancy
	}
	return keys[key]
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
