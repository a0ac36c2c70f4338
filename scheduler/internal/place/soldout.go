package place

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// doubt is a domain of a spread in which a launch has lately got nothing. The other domains do not count on new nodes
// there, so none of theirs is bought for pods that kube-scheduler would hold back. The domain itself is still tried.
type doubt struct {
	domain int
	// sure is the most pods that it has without new nodes.
	sure int
}

func (p *Plan) doubts(b *board, c check) (doubts []doubt) {
	for _, cell := range b.cells {
		i := cell.domains[c.axis]
		if cell.source == nil || !slices.Contains(c.eligible, i) || p.soldOutZone(cell.source.pool.Spec.Name, c.group.key, c.counter.domains[i].value) == "" {
			continue
		}
		d := doubt{domain: i}
		if i < len(c.group.domains) {
			d.sure = c.group.domains[i].count - c.group.domains[i].unlaunched
		}
		for _, v := range cell.vacancies {
			if v.slot.host != nil && v.slot.host.Launched() {
				d.sure += v.count
			}
		}
		doubts = append(doubts, d)
	}
	return doubts
}

// soldOutZone returns the zone that has a label, if it is sold out for a pool, or "".
func (v *View) soldOutZone(pool, key, value string) string {
	for _, out := range v.S.PoolMemory(pool).GetSoldOut() {
		named := slices.ContainsFunc(v.S.Catalog.GetZones(), func(z *pb.Zone) bool {
			return z.Name == out.Zone && model.Labels(z.Labels).Value(key) == value
		})
		if out.UntilMs > v.NowMs && (named || key == model.LabelZone && value == out.Zone) {
			return out.Zone
		}
	}
	return ""
}

// reasonFor names the shifted or sold-out zone behind a check's objection, if there is one, and otherwise the rule.
func (v *View) reasonFor(c *check, pool string) *pb.Reason {
	if shift := v.shiftBehind(c, pool); shift != nil {
		return shift
	}
	var zones []string
	for _, i := range c.eligible {
		if zone := v.soldOutZone(pool, c.group.key, c.counter.domains[i].value); zone != "" {
			zones = append(zones, zone)
		}
	}
	if len(zones) == 0 {
		return c.reason(pool)
	}
	// The order of domains differs between a live state and a restored one.
	return &pb.Reason{Code: pb.Reason_CODE_ZONE_SOLD_OUT, Pool: pool, Subject: slices.Min(zones)}
}
