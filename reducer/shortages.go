package reducer

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

const (
	outageMs = 3 * model.Minute
	// soldOutMs outlasts several outages, so that each new try in the zone is known to be one.
	soldOutMs = 15 * model.Minute
)

func (r reduction) noteShortage(shortage *pb.Shortage) {
	if shortage.Reservation != "" && shortage.PlacementGroup == "" {
		r.exhaust(shortage.Reservation)
		return
	}
	m := r.Memory
	m.Outages = slices.DeleteFunc(m.Outages, func(o *pb.Outage) bool {
		s := o.Shortage
		return s.InstanceType == shortage.InstanceType && s.Zone == shortage.Zone && s.CapacityType == shortage.CapacityType &&
			s.Reservation == shortage.Reservation && s.PlacementGroup == shortage.PlacementGroup
	})
	m.Outages = append(m.Outages, &pb.Outage{Shortage: shortage, UntilMs: r.NowMs + outageMs})
}

// noteSoldOut remembers a zone in which a launch got nothing, until another gets something there.
func (r reduction) noteSoldOut(launch *pb.Launch, outcome *pb.Outcome) {
	m := r.poolMemory(launch.Pool)
	if m == nil {
		return
	}
	forget := func(zone string) {
		m.SoldOut = slices.DeleteFunc(m.SoldOut, func(z *pb.SoldOutZone) bool { return z.Zone == zone })
	}
	for _, instance := range outcome.Instances {
		forget(instance.Offering.GetZone())
	}
	for _, shortage := range outcome.Shortages {
		if shortage.Zone != "" && shortage.Reservation == "" && len(outcome.Instances) == 0 {
			forget(shortage.Zone)
			m.SoldOut = append(m.SoldOut, &pb.SoldOutZone{Zone: shortage.Zone, UntilMs: r.NowMs + soldOutMs})
		}
	}
}
