package economy

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// Shares are in thousandths.
const (
	// These are the shares of demand for which room is not steered away from. A living pool steers ahead: its last
	// nodes then take only what fits nowhere else, and are nearly empty when demand falls.
	calmKeptRoom, livingKeptRoom = 1030, 850
	// favour shortens the estimate for a host that is steered away from already.
	favour = 300
	// An empty node is kept for recentMs after its room was needed, unless the others are less full than fallenFill.
	recentMs, fallenFill = 5 * model.Minute, 650
)

// Surplus picks, of some hosts, those that the pool can do without, the soonest to be rid of first.
// The doomed ones go anyway, and one in a reservation saves nothing by going.
func (f *Fleet) Surplus(hosts []*state.Host, doomed func(*state.Host) bool) (surplus []*state.Host) {
	need, room, spread := scaled(f.Demand, f.keptRoom()), f.Room, f.spreading()
	type ranked struct {
		host *state.Host
		ms   int64
	}
	var ranking []ranked
	for _, h := range hosts {
		if doomed(h) {
			room = room.Plus(h.Room(), -1)
			spread.lose(h)
		} else if !h.InReservation() {
			ranking = append(ranking, ranked{h, f.ridMs(h)})
		}
	}
	held := f.held
	slices.SortStableFunc(ranking, func(a, b ranked) int { return cmp.Compare(a.ms, b.ms) })
	for _, r := range ranking {
		after := held.Plus(r.host.Capacity(), r.host.Offering.GetCapacityType(), -1)
		if left := room.Plus(r.host.Room(), -1); left.Holds(need) && !spread.needs(r.host) && f.Floor(after) == nil {
			spread.lose(r.host)
			surplus, room, held = append(surplus, r.host), left, after
		}
	}
	return surplus
}

func (f *Fleet) keptRoom() int64 {
	if f.living() {
		return livingKeptRoom
	}
	return calmKeptRoom
}

// WhySurplus is the reason for each host that Surplus picks. One that holds only in a living pool says until when.
func (f *Fleet) WhySurplus() *pb.Reason {
	if f.living() {
		return &pb.Reason{Code: pb.Reason_CODE_SURPLUS, Amount: livingKeptRoom / 10, UntilMs: f.livingUntilMs()}
	}
	return &pb.Reason{Code: pb.Reason_CODE_SURPLUS}
}

// ridMs estimates how long it takes to be rid of a host: until evicting its pods pays, and until those that
// cannot be evicted have ended. A job is taken to have as long to run as it has run.
func (f *Fleet) ridMs(h *state.Host) int64 {
	// One that adds nothing to the bill is the last to be worth it.
	if quote := f.s.QuoteHost(h); quote.Known && quote.Micros == 0 {
		return 2*longestWaitMs + f.paidOffMs(h)
	}
	return f.paidOffMs(h)
}

func (f *Fleet) paidOffMs(h *state.Host) int64 {
	ms := payBackMs(f.evictionCost(h), max(1, f.s.Cost(h)))
	for _, p := range h.Pods() {
		if p.Class.Template.DoNotDisrupt && p.Movable() {
			ms = max(ms, f.nowMs-p.CreatedMs)
		}
	}
	// What steering has achieved so far is lost if the choice changes.
	if h.Steered() {
		return ms * favour / 1000
	}
	return ms
}

// Needed returns why a living pool keeps an empty node, or nil: the last minutes' pods needed its room.
func (f *Fleet) Needed(h *state.Host) *pb.Reason {
	left := f.roomWithout(h)
	if !f.living() || !f.stays(h) || model.Fill(f.Demand, left) < fallenFill {
		return nil
	}
	untilMs := min(f.sufficedSinceMs(scaled(left, f.livingFill()))+recentMs, f.livingUntilMs())
	if untilMs <= f.nowMs {
		return nil
	}
	return &pb.Reason{Code: pb.Reason_CODE_RECENTLY_NEEDED, Limit: recentMs, UntilMs: untilMs}
}
