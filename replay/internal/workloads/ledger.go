// Package workloads keeps a ledger of what befalls pods and their workloads: who waited, who ended each pod, and when
// a workload had no ready pod. Its memory follows the size of the cluster, not the length of the log.
//
// It goes by events alone and needs no state, so that it can follow a walk or just a part of a scan:
//
//	ledger := workloads.New(workloads.Reports{End: func(e workloads.End) { ... }})
//	err := log.Walk(ctx, from, walk.Visitor{
//		AfterRestore: func(r walk.Restore) error { ledger.Restored(r, log.Replica()); return nil },
//		After:        func(e *pb.Event) error { ledger.Observe(e); return nil },
//	})
//	ledger.Close()
package workloads

import (
	"cmp"
	"maps"
	"slices"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/walk"
)

// Reports says what to do with each entry. Any of its functions may be nil.
type Reports struct {
	// Bound gets each pod when it is first seen on a node, unless it had finished before the log began.
	Bound func(Pod)
	// Wait gets a wait when it ends.
	Wait func(Wait)
	// End gets every pod's end once, in order, and two seconds late: its cause may show only after it.
	End func(End)
	// Outage gets an outage once it is known to be over.
	Outage func(Outage)
}

// Ledger follows one history.
type Ledger struct {
	reports Reports
	now     tell.Mark
	role    pb.Epoch_Role
	begun   bool
	// listing is set until an epoch has listed the pods.
	listing bool

	classes map[uint64]*class
	pods    map[uint64]*pod
	// missing holds, by UID, the pods from before a gap that have not been seen since.
	missing map[string]*pod
	// evictions holds the pods of each of karp's evictions that has no outcome yet.
	evictions map[uint64][]*pod
	machines
	endings
	readiness
}

// New returns an empty ledger.
func New(reports Reports) *Ledger {
	return &Ledger{
		reports: reports, classes: map[uint64]*class{}, pods: map[uint64]*pod{}, missing: map[string]*pod{},
		evictions: map[uint64][]*pod{}, machines: newMachines(), readiness: readiness{tallies: map[Workload]*tally{}},
	}
}

// Restored takes each snapshot of a walk, with the walk's Replica.
func (l *Ledger) Restored(r walk.Restore, replica string) {
	if !l.begun || r.Segment.Join != eventlog.JoinContinuous {
		l.Found(r.Snapshot, replica)
	}
}

// Found takes a snapshot that does not follow from the events before it, as a scan gives them.
func (l *Ledger) Found(s *pb.Snapshot, replica string) {
	l.begun, l.role, l.listing, l.now.Log = true, s.Epoch.GetRole(), true, replica
	l.advance(s.Seq, s.TimeMs)
	// After a gap, numbers may be another log's.
	for _, p := range l.pods {
		l.missing[p.UID] = p
	}
	clear(l.pods)
	clear(l.classes)
	clear(l.evictions)
	for _, t := range s.Templates {
		l.classes[t.Id] = &class{template: t}
	}
	l.foundMachines(s.Hosts)
	for _, p := range s.Pods {
		l.observePod(p)
	}
	for _, refusal := range s.GetMemory().GetRefusals() {
		l.refused(refusal.Template, refusal.Reasons)
	}
	if slices.Contains(s.GetMemory().GetSynced(), pb.ObjectKind_OBJECT_KIND_POD) {
		l.listed()
	}
}

// Observe takes the next event.
func (l *Ledger) Observe(event *pb.Event) {
	l.advance(event.Seq, event.TimeMs)
	switch k := event.Kind.(type) {
	case *pb.Event_Template:
		if l.classes[k.Template.Id] == nil {
			l.classes[k.Template.Id] = &class{template: k.Template}
		}
	case *pb.Event_Pod:
		l.observePod(k.Pod)
	case *pb.Event_PodRemoved:
		l.removePod(k.PodRemoved)
	case *pb.Event_Node:
		l.observeNode(k.Node)
	case *pb.Event_Claim:
		l.observeClaim(k.Claim)
	case *pb.Event_Removed:
		l.removeMachine(k.Removed)
	case *pb.Event_Interruption:
		l.interrupted(k.Interruption)
	case *pb.Event_KarpenterEvent:
		l.karpenterSaid(k.KarpenterEvent)
	case *pb.Event_Decision:
		l.decided(k.Decision)
	case *pb.Event_Outcome:
		l.answered(k.Outcome)
	case *pb.Event_Epoch:
		l.role, l.listing = k.Epoch.Role, true
		clear(l.evictions)
	case *pb.Event_Sync:
		if k.Sync.Kind == pb.ObjectKind_OBJECT_KIND_POD && !k.Sync.Lost {
			l.listed()
		}
	}
}

// Close reports what is still open at the last event.
func (l *Ledger) Close() { l.CloseAt(l.now.TimeMs) }

// CloseAt reports what is still open at a time no earlier than the last event.
func (l *Ledger) CloseAt(timeMs int64) {
	l.advance(l.now.Seq, timeMs)
	l.settleEnds(timeMs + settleMs + 1)
	for _, p := range slices.SortedFunc(maps.Values(l.pods), byID) {
		l.endWait(p, true)
	}
	l.closeOutages()
}

func (l *Ledger) advance(seq uint64, timeMs int64) {
	l.now.Seq, l.now.TimeMs = seq, max(l.now.TimeMs, timeMs)
	l.settleEnds(l.now.TimeMs)
	l.forgetIdle()
}

// listed ends the pods that a gap took.
func (l *Ledger) listed() {
	for _, p := range slices.SortedFunc(maps.Values(l.missing), byID) {
		l.change(p, status{phase: p.phase, gone: true, inGap: true})
	}
	clear(l.missing)
	l.listing = false
}

func byID(a, b *pod) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.UID, b.UID)) }

func (l *Ledger) decided(d *pb.Decision) {
	switch k := d.Kind.(type) {
	case *pb.Decision_Refuse:
		if k.Refuse.Count > 0 {
			l.refused(k.Refuse.Template, d.Reasons)
		} else {
			l.refused(k.Refuse.Template, nil)
		}
	case *pb.Decision_CreateClaim:
		l.planned(k.CreateClaim.Pods, k.CreateClaim.Claim.GetName())
	case *pb.Decision_Reserve:
		l.planned(k.Reserve.Pods, k.Reserve.Host.GetClaim())
	case *pb.Decision_DeleteClaim:
		if c := l.claims[k.DeleteClaim.Claim]; c != nil && !c.removal.Decision.Set() {
			c.deleting, c.removal = true, Removal{Reason: k.DeleteClaim.Reason, Decision: l.now, Move: k.DeleteClaim.Move}
		}
	case *pb.Decision_Evict:
		for _, ref := range k.Evict.Pods {
			if p := l.pods[ref.Id]; p != nil && p.live() {
				p.eviction, p.forced = l.now, k.Evict.ForceGraceMs != nil
				l.evictions[l.now.Seq] = append(l.evictions[l.now.Seq], p)
			}
		}
	}
}

// answered forgets the evictions that were refused. One that got no answer may have been carried out.
func (l *Ledger) answered(outcome *pb.Outcome) {
	for _, p := range l.evictions[outcome.Intent] {
		if slices.ContainsFunc(outcome.Refusals, func(r *pb.EvictionRefusal) bool { return r.Pod == p.ID && (r.Status != 0 || p.live()) }) {
			p.eviction = tell.Mark{}
		}
	}
	delete(l.evictions, outcome.Intent)
}

func (l *Ledger) refused(template uint64, reasons []*pb.Reason) {
	c := l.classes[template]
	if c == nil {
		return
	}
	if len(reasons) > 0 {
		c.refusal, c.refusedUntil = model.Decisive(reasons), never
	} else if c.refusedUntil == never {
		c.refusedUntil = l.now.TimeMs
	}
}

func (l *Ledger) planned(pods []uint64, claim string) {
	for _, id := range pods {
		if p := l.pods[id]; p != nil && p.Node == "" {
			p.claim = claim
		}
	}
}
