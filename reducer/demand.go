package reducer

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

const (
	maxDemandLevels = 32
	keptRises       = 3
)

// sampleDemand notes what each pool's pods request. A disruption pass follows every change within seconds.
func (r reduction) sampleDemand() {
	type sample struct {
		requests, room model.Resources
		boughtMs       int64
	}
	samples := map[string]sample{}
	for _, h := range r.Hosts.All() {
		s := samples[h.Pool]
		s.requests = s.requests.Plus(h.Work(), 1).Plus(r.Buffered(h), 1)
		if h.Initialized() {
			s.room = s.room.Plus(h.Room(), 1)
		} else if h.Memory.ConsolidatedMs == 0 {
			s.boughtMs = max(s.boughtMs, h.Memory.SeenMs)
		}
		samples[h.Pool] = s
	}
	for _, m := range r.Memory.Pools {
		s := samples[m.Pool]
		if n := len(m.Demand); n > 0 && s.boughtMs > m.Demand[n-1].UntilMs && s.room.CPU > 0 {
			fill := model.Fill(s.requests, s.room)
			m.FullAt = (3*cmp.Or(m.FullAt, fill) + fill) / 4
		}
		r.noteDemand(m, s.requests)
	}
}

func (r reduction) noteDemand(m *pb.PoolMemory, now model.Resources) {
	if len(m.Demand) == 0 {
		m.DemandSinceMs = r.NowMs
	} else {
		last := m.Demand[len(m.Demand)-1]
		before := model.ResourcesOf(last.Requests)
		if last.UntilMs = r.NowMs; before.Equal(now) {
			return
		}
		// Evicted pods that come back are no rise.
		if !before.Holds(now) && !r.movesPods() && (len(m.RisesMs) == 0 || r.NowMs >= m.RisesMs[len(m.RisesMs)-1]+model.Minute) {
			m.RisesMs = append(m.RisesMs[max(0, len(m.RisesMs)+1-keptRises):], r.NowMs)
		}
	}
	m.Demand = slices.DeleteFunc(m.Demand, func(level *pb.DemandLevel) bool { return now.Holds(model.ResourcesOf(level.Requests)) })
	m.Demand = append(m.Demand, &pb.DemandLevel{Requests: now.Proto(), UntilMs: r.NowMs})
	if len(m.Demand) > maxDemandLevels {
		m.Demand = r.mergeClosest(m.Demand)
	}
}

// mergeClosest joins the two past levels that are nearest in time for their age, so that old demand is
// remembered more roughly, and never as less than it was.
func (r reduction) mergeClosest(levels []*pb.DemandLevel) []*pb.DemandLevel {
	closeness := func(i int) int64 {
		return 1000 * (r.NowMs - levels[i+1].UntilMs + 1) / (r.NowMs - levels[i].UntilMs + 1)
	}
	best := 0
	for i := 1; i < len(levels)-2; i++ {
		if closeness(i) > closeness(best) {
			best = i
		}
	}
	levels[best+1].Requests = model.ResourcesOf(levels[best].Requests).Max(model.ResourcesOf(levels[best+1].Requests)).Proto()
	return slices.Delete(levels, best, best+1)
}

// ease notes that the cluster may now be able to run for less. A move can use the room of any pool.
func (r reduction) ease() { r.Memory.EasedMs = r.NowMs }
