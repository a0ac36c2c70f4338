package diagnose

import (
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

// silence is the time between the last event of one epoch and the start of the next, in a log that lacks nothing.
type silence struct {
	lastEventMs  int64
	fromMs, toMs int64
}

func (s *silence) observe(event *pb.Event) {
	if event.GetEpoch() != nil && s.lastEventMs != 0 {
		s.fromMs, s.toMs = s.lastEventMs, event.TimeMs
	}
	s.lastEventMs = event.TimeMs
}

// checkSilence takes a pod that is first seen to be unschedulable. One that was made while karp was away has waited since then.
func (d *doctor) checkSilence(p *state.Pod) {
	// A pod's time of creation is cut to the second.
	s, waitedMs := d.silence, d.silence.toMs-p.CreatedMs
	if d.synced || d.inCharge() == another || p.CreatedMs+model.Second <= s.fromMs || waitedMs < refusedWaitMs {
		return
	}
	found := d.group(LongPending, "", "karp was away")
	if found.pods++; p.CreatedMs < found.startMs || s.toMs > found.endMs {
		found.cite(d.now.Say("karp starts after %s without an event, and finds pod %s unschedulable, which was made at %s",
			describe.Duration(s.toMs-s.fromMs), p.QualifiedName(), describe.Time(p.CreatedMs)))
	}
	found.affects(workloadOf(p.Class))
	found.span(p.CreatedMs, s.toMs)
	found.waitMs, found.longestMs = found.waitMs+waitedMs, max(found.longestMs, waitedMs)
	found.word = func(i *incident) wording {
		return wording{
			summary: i.waiters() + " for karp to start",
			cause:   "karp was not running when they were made",
			remedy:  "See in its pod's Events why karp was away. Run two replicas, on nodes that karp does not manage",
		}
	}
}
