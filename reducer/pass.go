package reducer

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// How long the guard's evidence counts.
const (
	strikeLifeMs      = 2 * model.Hour
	departureLifeMs   = model.Hour
	pastMeasureLifeMs = model.Day
)

func (r reduction) beginPass(pass *pb.Pass) error {
	m := r.Memory
	if pass.Stage <= pb.Pass_STAGE_UNSPECIFIED || int(pass.Stage) >= len(m.DueMs) {
		return fmt.Errorf("a pass has unknown stage %d", pass.Stage)
	}
	m.DueMs[pass.Stage] = pass.AgainMs
	switch pass.Stage {
	case pb.Pass_STAGE_PROVISION:
		m.BatchOpenedMs = 0
		r.forgetServedPods()
		if pass.Decisions > 0 {
			r.wakeHomeless()
		}
	case pb.Pass_STAGE_LIFECYCLE:
		r.ClearDueHosts()
		for _, reminder := range pass.Reminders {
			if h := r.Hosts.Get(reminder.Host); h != nil {
				r.Remind(h, reminder.AtMs)
			}
		}
	case pb.Pass_STAGE_DISRUPTION:
		r.sampleDemand()
		r.noteRemovable(pass)
		if pass.Steered {
			m.SteeredMs = r.NowMs
		}
		if pass.Sweep != nil {
			if m.Sweep.GetPhase() == pb.Sweep_PHASE_UNSPECIFIED {
				m.SweepStale = false
			}
			m.Sweep = proto.CloneOf(pass.Sweep)
		}
	default:
	}
	r.forgetExpired()
	r.attributeRoom()
	return nil
}

// forgetExpired keeps the memory bounded. The scheduler checks the times that matter to it itself.
func (r reduction) forgetExpired() {
	m, now := r.Memory, r.NowMs
	if over := func(o *pb.Outage) bool { return o.UntilMs <= now }; slices.ContainsFunc(m.Outages, over) {
		m.Outages = slices.DeleteFunc(m.Outages, over)
		r.ease()
	}
	m.Strikes = slices.DeleteFunc(m.Strikes, func(s *pb.StrikeRecord) bool { return s.TimeMs+strikeLifeMs <= now })
	m.Departures = slices.DeleteFunc(m.Departures, func(d *pb.Departure) bool { return d.TimeMs+departureLifeMs <= now })
	m.PastMeasures = slices.DeleteFunc(m.PastMeasures, func(p *pb.Measure) bool { return p.UntilMs+pastMeasureLifeMs <= now })
	m.RoomsMade = slices.DeleteFunc(m.RoomsMade, func(made *pb.RoomMade) bool { return made.UntilMs <= now })
	for _, pool := range m.Pools {
		pool.SoldOut = slices.DeleteFunc(pool.SoldOut, func(z *pb.SoldOutZone) bool { return z.UntilMs <= now })
		r.forgetPassedSteps(pool.Roll)
	}
	if r.forgetLearned(func(l *pb.LearnSize) bool { return l.UntilMs <= now }) {
		r.rederiveStarting()
	}
}
