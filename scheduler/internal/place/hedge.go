package place

import (
	"math"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// This file and spot.go choose, among offerings of about one price, those that leave a pool less to lose at once.

const (
	spot, onDemand = pb.CapacityType_CAPACITY_TYPE_SPOT, pb.CapacityType_CAPACITY_TYPE_ON_DEMAND
	// newerPercent is what a newer generation may cost more.
	newerPercent = 1
)

func (p *Plan) hedge(latitude Latitude) {
	extra := int64(math.MaxInt64)
	if latitude.Capped {
		// The other half is left for the launch.
		extra = latitude.ExtraMicros / 2
	}
	for pool, bins := range p.binsByPool().All() {
		if len(pool.MinValues) == 0 {
			for _, bin := range bins {
				p.preferNewer(bin, extra)
			}
			if !p.hedged {
				p.spreadSpot(pool, bins, extra)
			}
		}
		p.spreadZones(pool, bins)
		p.tiePartitions(pool, bins)
	}
}

func (p *Plan) binsByPool() *model.Table[*supply.Pool, []*slot] {
	byPool := &model.Table[*supply.Pool, []*slot]{}
	for _, bin := range p.bins {
		byPool.Put(bin.variant.Pool, append(byPool.Get(bin.variant.Pool), bin))
	}
	return byPool
}

func (s *slot) planned() *supply.Offering { return &s.variant.Offerings[s.offering] }

// staying returns a pool's hosts that the plan does not remove.
func (p *Plan) staying(pool *supply.Pool) []*state.Host {
	return slices.DeleteFunc(slices.Clone(p.Fleet(pool.Spec.Name).Hosts), func(h *state.Host) bool { return slices.Contains(p.without, h) })
}

// serves reports whether an offering of a bin's choices could take the place of its planned one.
func (p *Plan) serves(bin *slot, offering int) bool {
	pool := bin.variant.Pool
	return bin.load.fits(bin.variant, offering) && bin.asRoomy(offering) && (pool.Plain.Has(offering) || !pool.Plain.Has(bin.offering)) &&
		!slices.ContainsFunc(p.limitsOf(pool), func(l *limit) bool {
			return l.charge(pool.Offerings[offering].Type.Capacity)-l.charge(bin.charged) > max(0, l.left())
		})
}

func (p *Plan) preferNewer(bin *slot, extraMicros int64) {
	old := bin.planned()
	if old.CapacityType != onDemand {
		return
	}
	best := bin.offering
	for i := range bin.choices().All() {
		o := &bin.variant.Offerings[i]
		if o.PriceMicros > old.PriceMicros+min(extraMicros, old.PriceMicros*newerPercent/100) {
			break
		}
		if o.PriceMicros >= old.PriceMicros && o.CapacityType == onDemand && o.Zone == old.Zone && bin.variant.Offerings[best].Type.OlderThan(o.Type) && p.serves(bin, i) {
			best = i
		}
	}
	if best != bin.offering {
		if p.resize(bin, best); bin.price() > old.PriceMicros {
			bin.newer = &pb.Reason{Code: pb.Reason_CODE_NEWER_GENERATION, Subject: old.Type.Name}
		}
	}
}

// spreadZones puts each on-demand node in the zone where the pool has least, of those in which its type costs the same.
// Where some pods need a zone, the packer has shared out the nodes already.
func (p *Plan) spreadZones(pool *supply.Pool, bins []*slot) {
	if slices.ContainsFunc(bins, func(bin *slot) bool { return slices.ContainsFunc(bin.sources(), (*domainOfferings).zonal) }) {
		return
	}
	cpus := map[string]int64{}
	for _, h := range p.staying(pool) {
		cpus[h.Offering.GetZone()] += h.Allocatable.CPU
	}
	for _, bin := range bins {
		choices, best := bin.choices(), bin.planned()
		for _, i := range best.Type.Offerings {
			o := &pool.Offerings[i]
			if choices.Has(i) && o.CapacityType == onDemand && best.CapacityType == onDemand && o.PriceMicros == best.PriceMicros &&
				cpus[o.Zone.Name] < cpus[best.Zone.Name] && p.serves(bin, i) {
				bin.offering, best = i, o
			}
		}
		cpus[best.Zone.Name] += best.Type.Allocatable.CPU
	}
}

// zonal reports whether the pods' rules leave out some of the pool's zones.
func (o *domainOfferings) zonal() bool {
	return slices.ContainsFunc(o.pool.Domains(model.LabelZone), func(d supply.Domain) bool { return !d.Offerings.Meets(o.allowed) })
}
