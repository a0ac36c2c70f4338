package pack

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
)

const (
	mib   = 1 << 20
	gib   = 1 << 30
	zones = 3
)

// offering is a bin type with what a pod could select it by.
type offering struct {
	BinType
	zone      int
	cpus      int64
	arm, spot bool
}

// fleet is a made-up cloud: families of four shapes in three zones, at prices nearly linear in size.
// It has 2,000 offerings, or 4,000 with spot.
func fleet(spot bool) []offering {
	r := rand.New(rand.NewPCG(7, 7))
	shapes := []struct{ gibPerCPU, microsPerCPU, cpusPerGPU int64 }{{2, 38_000, 0}, {4, 43_000, 0}, {8, 57_000, 0}, {4, 95_000, 8}}
	var all []offering
	for family := range 68 {
		shape, arm := shapes[family%4], family%12 > 8
		markup := 1000 + int64(family/4)*r.Int64N(50)
		if arm {
			markup -= 150
		}
		for i, cpus := range []int64{2, 4, 8, 16, 32, 48, 64, 96, 128, 192} {
			pods := []int64{29, 58, 58, 234, 234, 234, 737, 737, 737, 737}[i]
			memory := cpus*shape.gibPerCPU*gib*925/1000 - (780+11*pods)*mib
			room := []int64{cpus*997 - 370, memory, pods - 4, 0}
			if shape.cpusPerGPU > 0 {
				room[3] = cpus / shape.cpusPerGPU
			}
			for zone := range zones {
				o := offering{BinType{PriceMicros: cpus * shape.microsPerCPU * markup / 1000, Room: room}, zone, cpus, arm, false}
				all = append(all, o)
				if spot {
					o.spot, o.PriceMicros = true, o.PriceMicros*(30+r.Int64N(30))/100
					all = append(all, o)
				}
			}
		}
	}
	slices.SortStableFunc(all, func(a, b offering) int { return cmp.Compare(a.PriceMicros, b.PriceMicros) })
	return all
}

// mix says what a generated batch has besides plain services.
type mix struct {
	rules, large, distinct, gpus, arches, onDemand bool
}

// selector is what a pod asks of its node. The zero value allows all.
type selector struct {
	zonePlusOne        int
	arm, amd, onDemand bool
}

type batch struct {
	*Problem
	*rand.Rand
	offerings []offering
	sets      map[selector]int
}

func generate(offerings []offering, m mix, pods int, seed uint64) *Problem {
	b := batch{&Problem{}, rand.New(rand.NewPCG(seed, uint64(pods))), offerings, map[selector]int{}}
	for _, o := range offerings {
		b.BinTypes = append(b.BinTypes, o.BinType)
	}
	for left := pods; left > 0; {
		replicas := min(left, 60, 1+int(math.Cbrt(float64(pods))/3*b.ExpFloat64()*b.ExpFloat64()*2))
		b.addWorkload(m, replicas)
		left -= replicas
	}
	return b.Problem
}

func (b *batch) pick(values ...int64) int64 { return values[b.IntN(len(values))] }

func (b *batch) addWorkload(m mix, replicas int) {
	cpu := b.pick(50, 100, 100, 250, 250, 250, 500, 500, 1000, 2000)
	var gpus int64
	if m.large {
		cpu = b.pick(2000, 3000, 4000, 7000, 14000)
	}
	if m.gpus && b.IntN(5) == 0 {
		gpus = b.pick(1, 1, 2, 4)
		cpu = gpus * b.pick(2000, 7000)
	}
	it := Item{Demand: []int64{cpu, cpu * b.pick(1, 2, 2, 4, 4, 7) * mib, 1, gpus}}
	arch := b.IntN(4)
	wants := selector{arm: m.arches && arch == 0, amd: m.arches && arch == 1, onDemand: m.onDemand && b.IntN(3) == 0}
	rule := -1
	if m.rules {
		rule = b.IntN(8)
	}
	if rule == 0 || rule == 1 {
		it.Joins, it.Caps = []int{b.Groups}, []Cap{{Group: b.Groups, Max: 1 + 2*rule}}
		b.Groups++
	}
	parts := 1
	if rule >= 1 && rule <= 3 {
		parts = zones
	}
	for part := range parts {
		if rule >= 1 && rule <= 4 {
			wants.zonePlusOne = 1 + (arch+part)%zones
		}
		it.Set, it.Count = b.set(wants), (replicas+part)/parts
		if !m.distinct {
			b.Items = append(b.Items, it)
			continue
		}
		for range it.Count {
			pod := it
			pod.Count, pod.Demand = 1, []int64{cpu + b.Int64N(cpu/2), it.Demand[1] + b.Int64N(it.Demand[1]/2), 1, gpus}
			b.Items = append(b.Items, pod)
		}
	}
}

func (b *batch) set(s selector) int {
	if _, ok := b.sets[s]; !ok {
		members := model.NewBitset(len(b.offerings))
		for k, o := range b.offerings {
			refused := s.zonePlusOne > 0 && o.zone != s.zonePlusOne-1 || s.arm && !o.arm || s.amd && o.arm || s.onDemand && o.spot
			if !refused {
				members.Add(k)
			}
		}
		b.sets[s], b.Sets = len(b.Sets), append(b.Sets, members)
	}
	return b.sets[s]
}

// floor is a lower bound on any plan's price. For any rates for CPU and memory, no bin type gives more
// value for money than the best one does; it tries a thousand ratios between the two rates.
func floor(p *Problem) float64 {
	var cpu, memory, best float64
	for _, it := range p.Items {
		cpu, memory = cpu+float64(it.Demand[0])*float64(it.Count), memory+float64(it.Demand[1])*float64(it.Count)
	}
	for step := range 1001 {
		weight, lowest := float64(step)/1000, math.Inf(1)
		for _, binType := range p.BinTypes {
			share := weight*float64(binType.Room[0])/cpu + (1-weight)*float64(binType.Room[1])/memory
			lowest = min(lowest, float64(binType.PriceMicros)/share)
		}
		best = max(best, lowest)
	}
	return best
}
