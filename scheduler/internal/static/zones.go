package static

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// countZones counts the nodes that stay in each zone, but for one.
func (p *Pool) countZones(without *state.Host) map[string]int {
	zones := map[string]int{}
	for _, h := range p.staying {
		if h != without {
			zones[h.Offering.GetZone()]++
		}
	}
	return zones
}

// pick narrows the choices for a node to one zone, and to one reservation or none, and counts the node there.
// A free slot in a reservation is paid for, so that comes before the balance.
func (p *Pool) pick(choices model.Bitset, zones map[string]int, vacated string) model.Bitset {
	full := map[*pb.Zone]bool{}
	for _, zone := range p.S.Catalog.GetZones() {
		reason, _ := p.S.GroupFull(p.spec.NodeClass, []string{zone.Name}, nil)
		full[zone] = reason != nil
	}
	var best *supply.Offering
	for i := range choices.All() {
		o := &p.market.Offerings[i]
		if best == nil || cmp.Or(
			before(!full[o.Zone], !full[best.Zone]),
			before(o.Reservation != nil && o.PriceMicros <= best.PriceMicros, best.Reservation != nil),
			cmp.Compare(p.soldOut(o.Zone.Name), p.soldOut(best.Zone.Name)),
			cmp.Compare(p.turn(o.Zone), p.turn(best.Zone)),
			cmp.Compare(zones[o.Zone.Name], zones[best.Zone.Name]),
			before(o.Zone.Name == vacated, best.Zone.Name == vacated),
		) < 0 {
			best = o
		}
	}
	zones[best.Zone.Name]++
	choices.Intersect(p.market.Where(func(o *supply.Offering) bool { return o.Zone == best.Zone && o.Reservation == best.Reservation }))
	return choices
}

// turn takes a pool that keeps failing round all the zones. Its back-off comes to outlast the memory of which were
// sold out, and the zones with the fewest nodes would then get every try.
func (p *Pool) turn(zone *pb.Zone) int {
	all, rounds := p.S.Catalog.GetZones(), int(p.memory.GetFailedRounds())
	if rounds <= 2*len(all) {
		return 0
	}
	return (slices.Index(all, zone) + rounds) % len(all)
}

// soldOut ranks a zone by how lately a claim came to nothing there. It is 0 if none has.
func (p *Pool) soldOut(zone string) int64 {
	for _, out := range p.memory.GetSoldOut() {
		switch {
		case out.Zone != zone || out.UntilMs <= p.NowMs:
		case state.StaticProbing(p.memory):
			// The tries go round the zones.
			return out.UntilMs
		default:
			return 1
		}
	}
	return 0
}
