package living

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/bench/internal/floor"
	"github.com/karp-sh/karp/bench/internal/workload"
)

const samplePeriod = time.Minute

// A change is some more pods of one size being asked for, or fewer.
type change struct {
	at   time.Duration
	pod  *corev1.PodSpec
	pods int
}

// Demand is what a day asks for, whatever karp does. Daemon pods and a rollout's surge are left out.
type Demand struct {
	FloorUSD, PodDays float64
}

// Demand samples the middle of each minute.
func (d *Day) Demand(catalog []workload.Type) (Demand, error) {
	cluster := &workload.Workload{Pools: []json.RawMessage{d.pool.manifest()}, DaemonSets: workload.Agents()}
	market, err := floor.NewMarket(cluster, catalog, d.pool.tariff())
	if err != nil {
		return Demand{}, err
	}
	changes := slices.SortedStableFunc(slices.Values(d.changes), func(a, b change) int { return cmp.Compare(a.at, b.at) })
	var sum Demand
	var usdPerHour float64
	asked := workload.Amounts{}
	for now := samplePeriod / 2; now < d.length; now += samplePeriod {
		before := len(changes)
		for ; len(changes) > 0 && changes[0].at <= now; changes = changes[1:] {
			changes[0].addTo(asked)
		}
		if len(changes) < before {
			if usdPerHour, err = market.Floor(asked); err != nil {
				return Demand{}, fmt.Errorf("at %v: %w", now, err)
			}
		}
		sum.FloorUSD += usdPerHour * samplePeriod.Hours()
		sum.PodDays += asked[corev1.ResourcePods] * samplePeriod.Hours() / day.Hours()
	}
	return sum, nil
}

// addTo drops a resource that falls to zero, of which the floor would still buy one unit.
func (c change) addTo(asked workload.Amounts) {
	each := workload.Amounts{}
	each.AddPod(c.pod)
	for name, amount := range each {
		if asked[name] += amount * float64(c.pods); asked[name] == 0 {
			delete(asked, name)
		}
	}
}
