// Package diagnose finds the incidents in a log. It goes by what was observed, so it also judges
// another autoscaler's claims; karp's own recorded reasons add detail where there are any.
package diagnose

import (
	"cmp"
	"context"
	"slices"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/meter"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/walk"
	"github.com/karp-sh/karp/replay/internal/workloads"
)

// tickMs spaces the checks for what only the passing of time brings about, and surveyMs those that look at every node.
const tickMs, surveyMs = 15 * model.Second, model.Minute

// doctor follows one history. Each kind of incident has its own file, and its own part of this.
type doctor struct {
	log *walk.Log
	s   *state.State
	now tell.Mark
	// synced is whether the state was complete after the last event.
	synced bool
	// catchingUp is true while claims are taken from a listing, and not as they come.
	catchingUp         bool
	tickMs, surveyedMs int64

	ledger   *workloads.Ledger
	replicas replicas

	lives      model.Table[string, *life]
	streaks    model.Table[streakKey, *streak]
	measures   map[guardKey]tell.Line
	waves      model.Table[string, *wave]
	queue      queue
	silence    silence
	moves      moves
	attempts   model.Table[string, *attempts]
	blows      model.Table[string, *blow]
	crashing   model.Table[string, crashingPod]
	rolls      model.Table[string, *roll]
	flaws      model.Table[flawKey, *incident]
	shortfalls model.Table[groupKey, *incident]
	outages    model.Table[string, *incident]

	// pendingDaemons is by DaemonSet.
	pendingDaemons map[string]tell.Line
	// groupLimits has, for each pool that met shortages, the rule that accounts for them all, if any.
	groupLimits map[string]tell.GroupLimit

	casebook
}

// Find walks a whole log and returns its findings, worst first. After damage it goes on, and
// returns the findings with the error.
func Find(ctx context.Context, log *walk.Log, progress func(done, total int64)) ([]Finding, error) {
	findings, err := FindWithClaims(ctx, log, progress)
	for n, f := range findings {
		findings[n].Claims = f.Claims[:min(len(f.Claims), namesKept)]
	}
	return findings, err
}

// FindWithClaims is Find, but names up to ClaimsKept claims of each finding.
func FindWithClaims(ctx context.Context, log *walk.Log, progress func(done, total int64)) ([]Finding, error) {
	d := &doctor{
		log: log, s: log.State(), measures: map[guardKey]tell.Line{}, moves: moves{started: map[uint64]*startedMove{}},
		pendingDaemons: map[string]tell.Line{},
		groupLimits:    map[string]tell.GroupLimit{},
		replicas:       replicas{succession: map[string]*vacancy{}, vacancies: map[ownerKey][]*vacancy{}, newborn: map[ownerKey][]birth{}},
	}
	d.ledger = workloads.New(workloads.Reports{End: d.podEnded, Outage: d.outageEnded})
	var damage error
	err := log.Walk(ctx, walk.From{}, walk.Visitor{
		Before:       func(event *pb.Event) error { d.before(event); return nil },
		After:        func(event *pb.Event) error { d.after(event); return nil },
		AfterRestore: func(r walk.Restore) error { d.restored(r); return nil },
		Damage:       func(err error) error { damage = cmp.Or(damage, err); return nil },
		Progress:     progress,
	})
	if err != nil {
		return nil, err
	}
	return d.finish(), damage
}

func (d *doctor) restored(r walk.Restore) {
	d.skipGap(r)
	d.s, d.now = d.log.State(), tell.Mark{Seq: r.Snapshot.Seq, TimeMs: r.Snapshot.TimeMs, Log: d.log.Replica()}
	d.ledger.Restored(r, d.log.Replica())
	if r.Segment.Join == eventlog.JoinContinuous {
		return
	}
	d.silence = silence{}
	d.synced, d.replicas.lastPod = d.s.Synced(), d.s.LastPod
	d.reprice()
	d.findFlaws()
	d.findPending()
	if d.synced {
		d.findLives()
	}
}

// before sees what an event is about to remove or close.
func (d *doctor) before(event *pb.Event) {
	d.now.Seq, d.now.TimeMs = event.Seq, event.TimeMs
	d.ledger.Observe(event)
	d.silence.observe(event)
	if d.synced && event.TimeMs >= d.tickMs {
		d.tickMs = event.TimeMs + tickMs
		d.tick()
	}
	switch k := event.Kind.(type) {
	case *pb.Event_Pod:
		if p := d.s.Pods.Get(k.Pod.Id); p != nil {
			d.podChanges(p, k.Pod)
		}
	case *pb.Event_PodRemoved:
		if p := d.s.Pods.Get(k.PodRemoved); p != nil {
			d.endWait(p.UID, "")
		}
	case *pb.Event_Outcome:
		d.launchAnswered(k.Outcome)
	case *pb.Event_Decision:
		d.moveSettles(k.Decision.GetSettleMove())
		if end := k.Decision.GetEndMove(); end != nil {
			d.moveEnds(end, k.Decision.Reasons)
		}
	case *pb.Event_Removed:
		d.instanceEnds(k.Removed)
	case *pb.Event_Pool:
		d.poolChanges(k.Pool)
	}
}

func (d *doctor) after(event *pb.Event) {
	if meter.Reprices(d.s, event) {
		d.reprice()
	}
	switch k := event.Kind.(type) {
	case *pb.Event_Pod:
		if p := d.s.Pods.Get(k.Pod.Id); p != nil {
			d.podObserved(p)
			d.beginWait(p)
			d.daemonWaits(p)
			d.checkMovedPod(p)
			d.checkSuccessor(p)
			d.checkReturn(p)
		}
	case *pb.Event_SchedulerMessage:
		d.schedulerSays(k.SchedulerMessage)
	case *pb.Event_Claim:
		d.observe(d.s.HostOfClaim(k.Claim.Name))
	case *pb.Event_Node:
		d.observe(d.s.HostOfNode(k.Node.Name))
	case *pb.Event_Removed:
		if l := d.lives.Get(k.Removed.Name); l != nil && k.Removed.Kind == pb.ObjectKind_OBJECT_KIND_CLAIM {
			d.end(l)
		}
		if slices.Contains(flawedKinds, k.Removed.Kind) {
			d.findFlaws()
		}
	case *pb.Event_Pool, *pb.Event_NodeClass, *pb.Event_Overlay, *pb.Event_Buffer:
		d.findFlaws()
	case *pb.Event_Decision:
		d.decided(k.Decision)
	case *pb.Event_CloudHealth:
		d.cloudHealth(k.CloudHealth)
	case *pb.Event_Quarantine:
		d.quarantined(k.Quarantine)
	case *pb.Event_Epoch, *pb.Event_Sync:
		was := d.synced
		if d.synced = d.s.Synced(); d.synced && !was {
			d.findLives()
		}
	}
}

func (d *doctor) decided(decision *pb.Decision) {
	var claims []string
	switch k := decision.Kind.(type) {
	case *pb.Decision_CreateClaim:
		d.begin(d.s.HostOfClaim(k.CreateClaim.Claim.GetName()), decision)
	case *pb.Decision_StartMove:
		claims = k.StartMove.Claims
		d.moveStarts(k.StartMove, decision.Reasons)
	case *pb.Decision_DeleteClaim:
		claims = []string{k.DeleteClaim.Claim}
	case *pb.Decision_Wait:
		if l := d.lives.Get(k.Wait.Claim); l != nil && l.deleted.Set() {
			l.drain.hold(d.now.TimeMs, decision.Reasons)
		}
	case *pb.Decision_UpdateClaim:
		d.claimUpdated(k.UpdateClaim)
	case *pb.Decision_Keep:
		claims = []string{k.Keep.Claim}
	case *pb.Decision_Refuse:
		d.refused(k.Refuse, decision.Reasons)
	case *pb.Decision_TakeMeasure:
		d.guardActs(k.TakeMeasure)
	case *pb.Decision_JudgeRoll:
		d.rollJudged(k.JudgeRoll, decision)
	}
	for _, claim := range claims {
		d.observe(d.s.HostOfClaim(claim))
	}
}

func (d *doctor) tick() {
	for claim, l := range d.lives.All() {
		if l.settled(d.now.TimeMs) {
			continue
		}
		if h := d.s.HostOfClaim(claim); h == nil {
			d.end(l)
		} else {
			d.checkUse(l)
			d.checkStart(l, h)
			d.checkDrain(l, h)
		}
	}
	d.closeStreaks(false)
	d.closeWaves(false)
	d.closeForeignMoves(false)
	d.closeBlows(false)
	d.followCrashes(false)
	if d.now.TimeMs >= d.surveyedMs+surveyMs {
		d.survey()
	}
}

func (d *doctor) survey() {
	d.surveyIdle(d.now.TimeMs - d.surveyedMs)
	d.surveyDaemons()
	d.surveyShortfalls(d.now.TimeMs - d.surveyedMs)
	d.replicas.forget(d.now.TimeMs)
	d.surveyedMs = d.now.TimeMs
}

// finish judges what is still under way when the log ends.
func (d *doctor) finish() []Finding {
	if d.synced {
		d.tick()
		d.survey()
	}
	d.ledger.Close()
	for _, l := range d.lives.All() {
		d.judge(l)
	}
	d.closeStreaks(true)
	d.closeWaves(true)
	d.closeForeignMoves(true)
	d.closeBlows(true)
	d.followCrashes(true)
	d.finishWaits()
	d.finishAttempts()
	d.finishMoves()
	d.finishRolls()
	d.finishFaults()
	return d.findings()
}
