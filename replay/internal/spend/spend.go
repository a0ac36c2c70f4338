// Package spend follows where the meter's bill goes: to the pods that requested room, or to room
// that stood idle and whatever kept it so.
package spend

import (
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/share"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/meter"
)

// reviewEveryMs is how often the cause of every node's idle room is looked at again, as karp does itself.
const reviewEveryMs = 10 * model.Second

// Tracker follows a walk. Call its methods as those of a meter.Meter, which it feeds itself.
type Tracker struct {
	*meter.Meter
	grouping Grouping
	accounts map[heading]*account
	machines map[string]*machine // By instance ID.
	stale    []*machine

	// clockMs counts only the time that is billed.
	clockMs, reviewMs int64
	idleMicros        int64
}

// heading is what an account is for. A cause makes it one of idle cost.
type heading struct {
	row string
	keeper
	// reserved accounts are for what pods used of reservations, and are no part of the bill.
	reserved bool
}

// account adds up a price that changes over time.
type account struct {
	heading
	priceMicros, sinceMs int64
	micros               float64
}

type charge struct {
	to     *account
	micros int64
}

type machine struct {
	id string
	meter.Machine
	pods  []charge
	idle  charge
	stale bool
}

// New returns a tracker at zero.
func New(grouping Grouping) *Tracker {
	t := &Tracker{Meter: meter.New(), grouping: grouping, accounts: map[heading]*account{}, machines: map[string]*machine{}}
	t.Priced = t.priced
	return t
}

// Elapse lets time pass on a state.
func (t *Tracker) Elapse(s *state.State, ms int64) {
	t.settle(s)
	if t.clockMs+ms >= t.reviewMs {
		t.review(s)
		t.reviewMs = t.clockMs + reviewEveryMs
	}
	t.clockMs += ms
	t.Meter.Elapse(s, ms)
}

// Before takes an event and the state that it meets.
func (t *Tracker) Before(s *state.State, event *pb.Event) {
	t.Meter.Before(s, event)
	if p := s.Pods.Get(max(event.GetPod().GetId(), event.GetPodRemoved())); p != nil {
		t.touch(p.Host())
	}
	switch ref := event.GetRemoved(); ref.GetKind() {
	case pb.ObjectKind_OBJECT_KIND_NODE:
		t.touch(s.HostOfNode(ref.Name))
	case pb.ObjectKind_OBJECT_KIND_CLAIM:
		t.touch(s.HostOfClaim(ref.Name))
	default:
	}
}

// After takes an event and the state that it leaves.
func (t *Tracker) After(s *state.State, event *pb.Event) {
	t.Meter.After(s, event)
	switch k := event.Kind.(type) {
	case *pb.Event_Pod:
		t.touch(s.HostOfNode(k.Pod.Node))
	case *pb.Event_Node:
		t.touch(s.HostOfNode(k.Node.Name))
	case *pb.Event_Claim:
		t.touch(s.HostOfClaim(k.Claim.Name))
	case *pb.Event_Namespace, *pb.Event_Sync, *pb.Event_ClassSizes:
		t.touchAll()
	}
}

// Restored takes the state of a snapshot.
func (t *Tracker) Restored(s *state.State) {
	t.Meter.Restored(s)
	t.touchAll()
}

// IdleMicros returns the hourly price of the room that no pod requests now.
func (t *Tracker) IdleMicros(s *state.State) int64 {
	t.settle(s)
	return t.idleMicros
}

func (t *Tracker) priced(providerID string, priced meter.Machine) {
	id := state.InstanceID(providerID)
	if t.machines[id] == nil {
		t.machines[id] = &machine{id: id}
	}
	m := t.machines[id]
	m.Machine = priced
	t.markStale(m)
}

func (t *Tracker) touch(h *state.Host) {
	if h != nil {
		t.markStale(t.machines[state.InstanceID(h.ProviderID())])
	}
}

func (t *Tracker) touchAll() {
	for _, m := range t.machines {
		t.markStale(m)
	}
}

func (t *Tracker) markStale(m *machine) {
	if m != nil && !m.stale {
		m.stale, t.stale = true, append(t.stale, m)
	}
}

// settle splits again the price of each machine that has changed.
func (t *Tracker) settle(s *state.State) {
	for _, m := range t.stale {
		for _, c := range m.pods {
			t.book(c, -1)
		}
		t.book(m.idle, -1)
		m.pods, m.idle, m.stale = m.pods[:0], charge{}, false
		if m.Offering == nil {
			delete(t.machines, m.id)
		} else {
			t.split(s, m)
		}
	}
	t.stale = t.stale[:0]
}

func (t *Tracker) split(s *state.State, m *machine) {
	h := s.ClaimOfInstance(m.id)
	var row string
	if t.grouping.ByNode() {
		row = t.grouping.ofNode(h, m.Offering)
	}
	rowOf := func(p *state.Pod) string {
		if t.grouping.ofPod == nil {
			return row
		}
		return t.grouping.ofPod(s, p)
	}
	idleMicros := share.Split(h, m.PriceMicros, func(p *state.Pod, micros int64) {
		to := heading{row: row}
		if h.NonDaemonPods() == 0 {
			// They run only because the node does.
			to.keeper = keeper{Daemons, workloadOf(p)}
		} else {
			to.row = rowOf(p)
		}
		m.pods = append(m.pods, t.book(charge{t.account(to), micros}, 1))
	})
	m.idle = t.book(charge{t.account(heading{row: row, keeper: keeperOf(s, h)}), idleMicros}, 1)
	if m.ReservedMicros > 0 {
		share.Split(h, m.ReservedMicros, func(p *state.Pod, micros int64) {
			m.pods = append(m.pods, t.book(charge{t.account(heading{row: rowOf(p), reserved: true}), micros}, 1))
		})
	}
}

func (t *Tracker) review(s *state.State) {
	for _, m := range t.machines {
		if now := keeperOf(s, s.ClaimOfInstance(m.id)); now != m.idle.to.keeper {
			t.book(m.idle, -1)
			m.idle = t.book(charge{t.account(heading{row: m.idle.to.row, keeper: now}), m.idle.micros}, 1)
		}
	}
}

func (t *Tracker) account(h heading) *account {
	a := t.accounts[h]
	if a == nil {
		a = &account{heading: h}
		t.accounts[h] = a
	}
	return a
}

// book begins a charge or, with sign -1, ends it.
func (t *Tracker) book(c charge, sign int64) charge {
	if a := c.to; a != nil {
		a.micros, a.sinceMs = a.until(t.clockMs), t.clockMs
		if a.priceMicros += sign * c.micros; a.cause != "" {
			t.idleMicros += sign * c.micros
		}
	}
	return c
}

func (a *account) until(ms int64) float64 {
	return a.micros + float64(a.priceMicros)*float64(ms-a.sinceMs)/float64(model.Hour)
}
