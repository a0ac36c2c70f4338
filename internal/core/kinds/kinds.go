// Package kinds is the one table of what karp watches. Its other half, which says what each kind is in
// Kubernetes, is projection.Kinds. docs/development.md has the steps for a new kind.
package kinds

import (
	"cmp"
	"iter"
	"slices"

	pb "github.com/karp-sh/karp/proto"
)

// Kind is a row of the table.
type Kind struct {
	ID pb.ObjectKind
	// Namespaced objects are named `namespace/name`.
	Namespaced bool
	Listing    Listing
	// Gate, if set, says whether the settings ask for the kind at all.
	Gate  func(*pb.Settings) bool
	Wakes Wake
	// Store is nil for pods, nodes, claims and the catalog, which the state keeps in ways of their own.
	Store Store
}

// AskedFor reports whether the kind's gate, if it has one, is open.
func (k *Kind) AskedFor(settings *pb.Settings) bool { return k.Gate == nil || k.Gate(settings) }

// Listing says whether decisions wait for a kind to be listed.
type Listing uint8

const (
	// Required kinds must exist, or karp does not start.
	Required Listing = iota
	// Optional kinds are watched and waited for where the cluster serves them.
	Optional
	// NeverListed kinds come one object at a time.
	NeverListed
)

// Wake is which decisions a change to an object can bear on.
type Wake uint8

const (
	// WakesNothing leaves it to a rule of the reducer's.
	WakesNothing Wake = iota
	// WakesPlacement is for what bears only on where pods can go.
	WakesPlacement
	// WakesDrains is for what bears on evictions.
	WakesDrains
	// WakesAll is for what can bear on any decision.
	WakesAll
	// WakesSupply also changes what is forecast of the nodes that are starting.
	WakesSupply
)

// Table is a list of kinds, in order of ID.
type Table []Kind

// Find returns a kind's row, or nil.
func (t Table) Find(id pb.ObjectKind) *Kind {
	if i, found := slices.BinarySearchFunc(t, id, func(k Kind, id pb.ObjectKind) int { return cmp.Compare(k.ID, id) }); found {
		return &t[i]
	}
	return nil
}

// Stored yields the kinds that have a Store.
func (t Table) Stored() iter.Seq[*Kind] {
	return func(yield func(*Kind) bool) {
		for i := range t {
			if t[i].Store != nil && !yield(&t[i]) {
				return
			}
		}
	}
}

// Observed returns the stored kind and the object that an event holds, or a nil kind.
func (t Table) Observed(event *pb.Event) (*Kind, Object) {
	if field := fieldOf(event); field != nil {
		for k := range t.Stored() {
			if k.Store.eventField() == field {
				return k, k.Store.from(event)
			}
		}
	}
	return nil, Object{}
}

// Needed returns what a new epoch must list, given the optional kinds that the cluster does not serve.
func (t Table) Needed(settings *pb.Settings, absent []pb.ObjectKind) []pb.ObjectKind {
	var needed []pb.ObjectKind
	for _, k := range t {
		served := k.Listing == Required || k.Listing == Optional && !slices.Contains(absent, k.ID)
		if served && k.AskedFor(settings) {
			needed = append(needed, k.ID)
		}
	}
	return needed
}

// firstRelease must never change: that release's epochs name no kinds.
var firstRelease = []pb.ObjectKind{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}

// NeededBy returns what an epoch must list before it decides. The caller must not change it.
func NeededBy(epoch *pb.Epoch) []pb.ObjectKind {
	if named := epoch.GetKinds(); len(named) > 0 {
		return named
	}
	return firstRelease
}
