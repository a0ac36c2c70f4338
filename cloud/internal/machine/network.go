package machine

import (
	"slices"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
)

// Strategy is how a placement group lays out its instances.
type Strategy string

// The strategies, as EC2 spells them.
const (
	StrategyCluster   Strategy = "cluster"
	StrategyPartition Strategy = "partition"
	StrategySpread    Strategy = "spread"
)

// spreadMostPerZone is EC2's limit on a spread group's running instances in one zone.
const spreadMostPerZone = 7

// Strategies lists every strategy.
func Strategies() []Strategy { return []Strategy{StrategyCluster, StrategyPartition, StrategySpread} }

// PlacementGroup is the group that a class selects. The zero value is none.
type PlacementGroup struct {
	ID       string
	Strategy Strategy
	// Partitions counts only for StrategyPartition.
	Partitions int32
}

// interfaces are those that a class lists. With none, a node gets EFAs by request.
type interfaces []api.NetworkInterface

// efas counts those that are only EFAs, and how many of these are on the card that pods get addresses from.
func (list interfaces) efas() (all, onFirstCard int64) {
	for _, i := range list {
		if i.InterfaceType == api.InterfaceEFAOnly {
			all++
			if i.NetworkCardIndex == 0 {
				onFirstCard++
			}
		}
	}
	return all, onFirstCard
}

// fit reports whether a type can have them all. Of one without a Spec, only the EFAs are known.
func (list interfaces) fit(t *Type) bool {
	if len(list) == 0 {
		return true
	}
	efas, _ := list.efas()
	if t.Spec == nil {
		return efas <= t.Allocatable.Get(model.ResourceEFA)
	}
	return !t.Spec.NoENA && efas <= t.Spec.EFAs && !slices.ContainsFunc(list, func(i api.NetworkInterface) bool {
		return int64(i.DeviceIndex) >= t.Spec.interfacesOn(int(i.NetworkCardIndex))
	})
}

// limit leaves a node the EFAs that are listed, if anything is.
func (list interfaces) limit(r model.Resources) model.Resources {
	if len(list) == 0 {
		return r
	}
	efas, _ := list.efas()
	return r.With(model.ResourceEFA, efas)
}

// interfacesOn is zero for a card that the type lacks.
func (s *Spec) interfacesOn(card int) int64 {
	switch {
	case card == 0:
		return s.ENIs
	case card > 0 && card <= len(s.FurtherCards):
		return s.FurtherCards[card-1]
	default:
		return 0
	}
}
