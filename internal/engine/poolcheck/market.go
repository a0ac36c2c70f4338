package poolcheck

import (
	"slices"
	"strconv"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

const (
	anyCapacity = pb.CapacityType_CAPACITY_TYPE_UNSPECIFIED
	reserved    = pb.CapacityType_CAPACITY_TYPE_RESERVED
)

// The labels that follow from a node class, and not from the catalog.
var (
	systemKeys      = []string{model.LabelOS, model.LabelWindowsBuild}
	reservationKeys = []string{model.LabelReservation, model.LabelReservationType, model.LabelReservationInterruptible}
	groupKeys       = []string{model.LabelPlacementGroup, model.LabelPartition}
	classKeys       = slices.Concat(systemKeys, reservationKeys, groupKeys)
)

// Class is what is known of a pool's node class.
type Class struct {
	Sizes *pb.ClassSizes
	// Unknown holds the label keys that the sizes do not settle.
	Unknown []string
}

// resolved is a class as the cloud has described it, which it may not have done yet.
func resolved(sizes *pb.ClassSizes) Class {
	if len(sizes.GetSizes()) == 0 {
		return Class{Unknown: classKeys}
	}
	return Class{Sizes: sizes}
}

// FromFile is a class whose selectors no cloud has answered. With a nil spec, the sizes are only assumed.
func FromFile(spec *api.EC2NodeClassSpec, sizes *pb.ClassSizes) Class {
	class := Class{Sizes: sizes}
	if spec == nil || sizes == nil {
		class.Unknown = classKeys
		return class
	}
	if len(spec.CapacityReservationSelectorTerms) > 0 {
		class.Unknown = append(class.Unknown, reservationKeys...)
	}
	if spec.PlacementGroupSelector != nil {
		class.Unknown = append(class.Unknown, groupKeys...)
	}
	return class
}

func (c Class) knows(key string) bool { return !slices.Contains(c.Unknown, key) }

// narrows reports whether the class uses a feature that only some instance types have.
func (c Class) narrows() bool { return len(c.Sizes.GetLabels()) > 0 || c.Sizes.GetFixedInterfaces() }

type offering struct {
	instanceType *pb.InstanceType
	zone         model.Labels
	capacity     pb.CapacityType
	// own holds the labels of its reservation and its partition.
	own model.Labels
}

// market is all that a catalog offers to a node class.
type market struct {
	Vocabulary
	class     Class
	offerings []offering
}

func newMarket(catalog *pb.Catalog, class Class) *market {
	m := &market{Vocabulary: VocabularyOf(catalog), class: class}
	zones, sized := map[string]model.Labels{}, map[string]bool{}
	for _, zone := range catalog.Zones {
		zones[zone.Name] = zone.Labels
	}
	for _, size := range class.Sizes.GetSizes() {
		sized[size.InstanceType] = true
	}
	for _, t := range catalog.Types {
		if class.narrows() && !sized[t.Name] {
			continue
		}
		for _, o := range t.Offerings {
			m.add(offering{instanceType: t, zone: zones[o.Zone], capacity: o.CapacityType})
			// Whatever is sold on demand may have been reserved.
			if !class.knows(model.LabelReservation) && o.CapacityType == pb.CapacityType_CAPACITY_TYPE_ON_DEMAND {
				m.add(offering{instanceType: t, zone: zones[o.Zone], capacity: reserved})
			}
		}
		for _, r := range class.Sizes.GetReservations() {
			if r.InstanceType == t.Name {
				m.add(offering{t, zones[r.Zone], reserved, model.ReservationLabels(r)})
			}
		}
	}
	return m
}

// add lists an offering once for each partition, if there are any.
func (m *market) add(o offering) {
	partitions := int(m.class.Sizes.GetPartitions())
	if partitions == 0 {
		m.offerings = append(m.offerings, o)
	}
	for i := range partitions {
		inOne := o
		inOne.own = o.own.With(model.LabelPartition, strconv.Itoa(i+1))
		m.offerings = append(m.offerings, inOne)
	}
}

// decides reports whether the offerings tell what values a label can have.
func (m *market) decides(key string) bool {
	return m.class.knows(key) && (m.Vocabulary[key] != nil || slices.Contains(classKeys, key) && key != model.LabelOS)
}

func (m *market) label(o offering, key string) (string, bool) {
	if key == model.LabelCapacityType {
		return model.CapacityTypeLabel(o.capacity), true
	}
	for _, labels := range [...]model.Labels{o.own, o.zone, m.class.Sizes.GetLabels()} {
		if value, ok := labels.Get(key); ok {
			return value, true
		}
	}
	return model.Labels(o.instanceType.Labels).Get(key)
}

func (m *market) admitted(d demand) model.Bitset {
	set := model.NewBitset(len(m.offerings))
	for i, o := range m.offerings {
		if value, present := m.label(o, d.Key); model.Admits(d.Requirement, value, present) {
			set.Add(i)
		}
	}
	return set
}

func (m *market) typesOf(set model.Bitset, capacity pb.CapacityType) map[string]bool {
	types := map[string]bool{}
	for i := range set.All() {
		if o := m.offerings[i]; capacity == anyCapacity || o.capacity == capacity {
			types[o.instanceType.Name] = true
		}
	}
	return types
}
