package fleet

import (
	"maps"
	"sync"
	"time"

	"github.com/karp-sh/karp/internal/api"
)

// holdLife bounds how long a launch that was prepared and never sent counts against its subnets.
const holdLife = 5 * time.Minute

// Addresses estimates the free addresses of subnets between two readings of them.
type Addresses struct {
	mutex sync.Mutex
	free  map[string]int64
	// holds are the launches that are prepared and not yet answered, by token.
	holds map[string]hold
}

// hold counts a launch in full against each of its subnets, since any of them may get all of it.
type hold struct {
	subnets   []subnet
	addresses int64
	at        time.Time
	sent      bool
}

// Observe takes EC2's count for a subnet.
func (a *Addresses) Observe(subnetID string, free int64) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.free[subnetID] = free
}

func (a *Addresses) take(subnetID string, addresses int64) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.free[subnetID] = max(0, a.free[subnetID]-addresses)
}

// choose picks the roomiest subnet in each zone and holds addresses there. Every zone must have one.
func (a *Addresses) choose(token string, zones []string, candidates []api.Subnet, addresses int64, now time.Time) []subnet {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	maps.DeleteFunc(a.holds, func(other string, h hold) bool { return other == token || now.Sub(h.at) > holdLife })
	held := map[string]int64{}
	for _, h := range a.holds {
		for _, s := range h.subnets {
			held[s.ID] += h.addresses
		}
	}
	// A subnet that is known to be full comes last, however much the others may be about to lose.
	roomier := func(x, y string) bool {
		if xFull, yFull := a.free[x] == 0, a.free[y] == 0; xFull != yFull {
			return yFull
		}
		return a.free[x]-held[x] > a.free[y]-held[y]
	}
	chosen := make([]subnet, len(zones))
	for i, zone := range zones {
		withRoom := 0
		for _, candidate := range candidates {
			if candidate.Zone != zone {
				continue
			}
			if a.free[candidate.ID] > 0 {
				withRoom++
			}
			if chosen[i].ID == "" || roomier(candidate.ID, chosen[i].ID) {
				chosen[i] = subnet{ID: candidate.ID, Zone: zone}
			}
		}
		chosen[i].Spare = withRoom > 1
	}
	a.holds[token] = hold{subnets: chosen, addresses: addresses, at: now}
	return chosen
}

// markSent reports whether this is known to be a launch's first sending.
func (a *Addresses) markSent(token string) (first bool) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	h, held := a.holds[token]
	if !held || h.sent {
		return false
	}
	h.sent = true
	a.holds[token] = h
	return true
}

func (a *Addresses) release(token string) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	delete(a.holds, token)
}
