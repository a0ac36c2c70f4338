package replay

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/units"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/meter"
	"github.com/karp-sh/karp/replay/internal/spend"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/walk"
)

// CostQuery says how to split a bill, and over what time.
type CostQuery struct {
	// By is namespace, workload, pool, type or label:KEY.
	By string
	// Since and Until are written as in a Filter. Empty means the log's start or end.
	Since, Until string
}

// Costs is where a bill went, in dollars. The rows' Cost and Idle add up to Total, which over a whole log is Summary.Cost.
type Costs struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	By    string    `json:"by"`
	Total float64   `json:"total"`
	Rows  []CostRow `json:"rows"`
	// Idle is the cost of room that no pod requested. IdleCauses splits it.
	Idle       float64   `json:"idle"`
	IdleCauses []IdleRow `json:"idleCauses"`
	// Reserved is what the nodes in capacity reservations would have cost on demand. A reservation is paid for
	// whether or not it is used, so it is not in Total.
	Reserved float64 `json:"reserved,omitempty"`
	// Gaps are not billed.
	Gaps []Gap `json:"gaps"`
}

// CostRow is what one namespace, workload, pool, type or label value used.
type CostRow = spend.Row

// IdleRow is what one cause kept idle.
type IdleRow = spend.IdleRow

// Cost splits a log's bill. If part of the log is damaged, it returns both an error and the costs
// of the rest; after any other error they are nil.
func Cost(ctx context.Context, source Source, query CostQuery) (*Costs, error) {
	grouping, err := spend.ParseGrouping(query.By)
	if err != nil {
		return nil, err
	}
	log, err := source.open()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	b := &billing{log: log, tracker: spend.New(grouping), gaps: []Gap{}}
	b.clock.Elapse = func(ms int64) { b.tracker.Elapse(log.State(), ms) }
	if b.clock.SinceMs, b.clock.UntilMs, err = (Filter{Since: query.Since, Until: query.Until}).span(log); err != nil {
		return nil, err
	}
	if span := log.Span(); b.clock.SinceMs > span.EndMs || b.clock.UntilMs < span.StartMs {
		return nil, fmt.Errorf("the log has nothing of that time: it runs from %s to %s", describe.Time(span.StartMs), describe.Time(span.EndMs))
	}
	var damage error
	err = log.Walk(ctx, walk.From{TimeMs: b.clock.SinceMs}, walk.Visitor{
		Before: b.before, BeforeRestore: b.beforeRestore, Progress: source.Progress,
		After:        func(event *pb.Event) error { b.tracker.After(log.State(), event); return nil },
		AfterRestore: func(walk.Restore) error { b.tracker.Restored(log.State()); return nil },
		Damage:       func(err error) error { damage = errors.Join(damage, err); return nil },
	})
	if err != nil || !b.read {
		return nil, errors.Join(damage, err)
	}
	costs := &Costs{Start: tell.Time(max(b.clock.StartMs, b.clock.SinceMs)), End: tell.Time(b.clock.NowMs), By: query.By, Total: b.tracker.Cost(), Gaps: b.gaps}
	costs.Rows, costs.Idle, costs.IdleCauses = b.tracker.Statement()
	costs.Reserved = units.Dollars(int64(math.Round(b.tracker.Reserved.Micros)))
	return costs, damage
}

// billing lets time pass on the tracker only within the span that was asked for.
type billing struct {
	log     *walk.Log
	tracker *spend.Tracker
	clock   meter.Clock
	gaps    []Gap
	read    bool
}

func (b *billing) advance(ms int64) error {
	if b.clock.Advance(ms) {
		return walk.ErrStop
	}
	return nil
}

func (b *billing) beforeRestore(r walk.Restore) error {
	b.read = true
	if gap := gapBefore(b.log, r); gap != nil {
		if r.Snapshot.TimeMs > b.clock.SinceMs {
			b.gaps = append(b.gaps, gap...)
		}
		b.clock.Skip(r.Snapshot.TimeMs)
	}
	return b.advance(r.Snapshot.TimeMs)
}

func (b *billing) before(event *pb.Event) error {
	if err := b.advance(event.TimeMs); err != nil {
		return err
	}
	b.tracker.Before(b.log.State(), event)
	return nil
}
