package diagnose

import (
	"github.com/karp-sh/karp/eventlog"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/walk"
)

// bill is what one instance has cost. Like summary's, it follows the prices and leaves out the log's gaps.
type bill struct {
	priceMicros, sinceMs, earlierMicros int64
	closed                              bool
}

func (b *bill) costMicros(nowMs int64) int64 {
	if b.closed {
		return b.earlierMicros
	}
	return b.earlierMicros + tell.Cost(b.priceMicros, nowMs-b.sinceMs)
}

func (b *bill) reprice(nowMs, priceMicros int64) {
	b.earlierMicros, b.sinceMs, b.priceMicros = b.costMicros(nowMs), nowMs, priceMicros
}

func (b *bill) close(nowMs int64) { b.earlierMicros, b.closed = b.costMicros(nowMs), true }

// stage is how much an instance had cost when something happened.
type stage struct {
	micros  int64
	reached bool
}

func (l *life) stageAt(nowMs int64) stage { return stage{l.costMicros(nowMs), true} }

// costUntil is the whole cost if the stage was never reached, and costSince nothing.
func (l *life) costUntil(s stage, nowMs int64) int64 {
	return l.costMicros(nowMs) - l.costSince(s, nowMs)
}

func (l *life) costSince(s stage, nowMs int64) int64 {
	if !s.reached {
		return 0
	}
	return l.costMicros(nowMs) - s.micros
}

// charge returns as much of a loss as no other incident has claimed of the instance's cost.
func (l *life) charge(micros, nowMs int64) int64 {
	micros = max(0, min(micros, l.costMicros(nowMs)-l.chargedMicros))
	l.chargedMicros += micros
	return micros
}

func (d *doctor) reprice() {
	for _, l := range d.lives.All() {
		if l.launchedMs != 0 {
			l.reprice(d.now.TimeMs, d.s.Quote(d.s.Pools.Get(l.pool), l.nodeClass, l.offering).Micros)
		}
	}
}

// instanceEnds stops the bill of a claim that may outlast its instance.
func (d *doctor) instanceEnds(ref *pb.ObjectRef) {
	if ref.Kind != pb.ObjectKind_OBJECT_KIND_INSTANCE {
		return
	}
	if h := d.s.ClaimOfInstance(ref.Name); h != nil && h.Deleting() {
		if l := d.lives.Get(h.Spec().GetName()); l != nil {
			l.close(d.now.TimeMs)
		}
	}
}

// skipGap is called before the time moves on to a snapshot's.
func (d *doctor) skipGap(r walk.Restore) {
	if r.Segment.Join == eventlog.JoinContinuous || r.Segment.Join == eventlog.JoinFirst {
		return
	}
	for _, l := range d.lives.All() {
		l.reprice(d.now.TimeMs, l.priceMicros)
		l.sinceMs = r.Snapshot.TimeMs
	}
	d.surveyedMs = r.Snapshot.TimeMs
}
