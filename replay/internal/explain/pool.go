package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/budget"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/walk"
)

const rowsKept = 20

// poolStory listens for what happened to one pool.
type poolStory struct {
	*reading
	timeline
	name   string
	needle []byte
	spec   *pb.Pool
}

func (p *poolStory) found(*pb.Snapshot) { p.appears("NodePool %s is there already") }

func (p *poolStory) appears(format string) {
	if pool := p.pools[p.name]; pool != nil {
		if p.spec.GetUid() != pool.Uid || p.spec == nil {
			p.add(p.now, format, p.name)
		}
		p.spec = pool
	}
}

func (p *poolStory) wants(raw *walk.Raw) bool {
	return (raw.Kind == "warn" || raw.Kind == "take_measure" || raw.Kind == "lift_measure" || raw.Kind == "judge_roll" || raw.Kind == "removed") && raw.Mentions(p.needle)
}

func (p *poolStory) hear(event *pb.Event) {
	switch d := event.GetDecision(); {
	case event.GetPool() != nil:
		p.appears("NodePool %s was first observed")
	case event.GetRemoved().GetKind() == pb.ObjectKind_OBJECT_KIND_POOL && event.GetRemoved().Name == p.name:
		delete(p.pools, p.name)
		p.add(p.now, "It was gone")
	case d.GetWarn().GetPool() == p.name:
		p.addRoutine(p.now, "karp warned%s: %s", phrase.With(" about ", d.GetWarn().Claim), describe.Reasons(d.Reasons))
	case cmp.Or(d.GetTakeMeasure(), d.GetLiftMeasure()).GetPool() == p.name:
		p.addRoutine(p.now, "From then on %s", describe.Action(d, describe.Names{}))
	case d.GetJudgeRoll().GetPool() == p.name && d.GetJudgeRoll().Verdict != pb.JudgeRoll_VERDICT_PASSED:
		p.add(p.now, "karp decided to %s", describe.Decision(d, describe.Names{}))
	}
}

func (*poolStory) podChanged(*pod, podStatus, *walk.Raw) error { return nil }

func (*poolStory) done() bool { return false }

func (q *inquiry) pool(ctx context.Context, name string) (*Explanation, error) {
	p := &poolStory{reading: q.newReading(), name: name, needle: []byte(name)}
	p.ignorePods = true
	if err := p.read(ctx, walk.From{}, p); err != nil || p.spec == nil {
		return nil, err
	}
	if err := q.restore(ctx); err != nil {
		return nil, err
	}
	s := q.log.State()
	hosts := slices.DeleteFunc(s.Hosts.Values(), func(h *state.Host) bool { return h.Pool != name })
	var priceMicros int64
	for _, h := range hosts {
		if h.Launched() {
			priceMicros += s.Price(h)
		}
	}
	e := &Explanation{Kind: "pool", Name: name, Summary: tell.Sentence("NodePool %s %s %s at %s%s", name, phrase.Either(s.Pools.Has(name), "has", "is gone, and has"),
		describe.Count(len(hosts), "node"), describe.Price(priceMicros), phrase.With(". Of its limits it uses ", limitUse(s, p.spec)))}
	e.answer("Which spec and settings are in force?", slices.Concat(specLines(p.spec, s.NodeClasses.Get(p.spec.NodeClass)), settingsLines(s.Settings))...)
	e.answer("What else decides what it buys?", supplyLines(s, p.spec, q.atMs)...)
	e.answer("What happened to it?", p.lines(q.atMs, p.poolChanges[name], p.settingChanges)...)
	e.answer("Which pending pods can it not take?", refusedBy(s, name)...)
	e.answer("What used up the budget?", budgetLines(s, name, q.atMs)...)
	e.answer("Which nodes are new pods steered away from?", steeredLines(hosts)...)
	e.answer("Why are its nodes not consolidated?", keptLines(hosts)...)
	return e, nil
}

func limitUse(s *state.State, pool *pb.Pool) string {
	return strings.Join(phrase.Each(pool.Limits, func(limit *pb.Amount) string {
		return fmt.Sprintf("%s %s of %s", limit.Name, describe.Quantity(limit.Name, s.PoolUsage(pool.Name).Get(limit.Name)), describe.Quantity(limit.Name, limit.Value))
	}), ", ")
}

// shorten keeps a list readable.
func shorten(lines []tell.Line) []tell.Line {
	if len(lines) <= rowsKept+1 {
		return lines
	}
	return append(lines[:rowsKept], tell.Say("And %d more", len(lines)-rowsKept))
}

func refusedBy(s *state.State, pool string) []tell.Line {
	var lines []tell.Line
	for template, refusal := range s.Refusals.All() {
		for _, r := range model.Decisive(refusal.Reasons) {
			if r.Pool == pool {
				lines = append(lines, tell.Mark{TimeMs: refusal.SinceMs}.Say("%s of %s: %s", describe.Count(s.Refused(template), "pod"), s.PodClasses.Get(template).Owner(), describe.Reason(r)))
			}
		}
	}
	return shorten(lines)
}

func steeredLines(hosts []*state.Host) []tell.Line {
	var lines []tell.Line
	for _, h := range hosts {
		if h.Steered() && !h.MarkedForDeletion() {
			lines = append(lines, tell.Mark{TimeMs: h.Memory.SteeredMs}.Say("Node %s, which still has %s", h.Node.GetName(), describe.Count(h.NonDaemonPods(), "pod")))
		}
	}
	return shorten(lines)
}

func keptLines(hosts []*state.Host) []tell.Line {
	type group struct {
		example *pb.Reason
		claims  []string
	}
	var groups model.Table[pb.Reason_Code, *group]
	for _, h := range hosts {
		for _, r := range h.Memory.Kept {
			if !groups.Has(r.Code) {
				groups.Put(r.Code, &group{example: r})
			}
			if g := groups.Get(r.Code); len(g.claims) == 0 || g.claims[len(g.claims)-1] != h.Spec().Name {
				g.claims = append(g.claims, h.Spec().Name)
			}
		}
	}
	var lines []tell.Line
	for _, g := range groups.All() {
		lines = append(lines, tell.Say("%s (%s)%s: %s", describe.Count(len(g.claims), "node"), describe.List(g.claims),
			phrase.When(len(g.claims) > 1, ", the first of them for example"), describe.Reason(g.example)))
	}
	return lines
}

// budgetLines says what a pool's disruption budgets allow, and which nodes count against them.
func budgetLines(s *state.State, pool string, nowMs int64) []tell.Line {
	spec, ledger := s.Pools.Get(pool), budget.NewLedger(s, nowMs)
	if len(spec.GetBudgets()) == 0 {
		return nil
	}
	allowed := phrase.Each([]pb.RemovalReason{
		pb.RemovalReason_REMOVAL_REASON_EMPTY, pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED, pb.RemovalReason_REMOVAL_REASON_DRIFTED,
	}, func(why pb.RemovalReason) string {
		n := ledger.Allowed(pool, why)
		return phrase.Either(n == budget.Unlimited, "any number", fmt.Sprint(n)) + " as " + budget.ReasonName(why)
	})
	var users []tell.Line
	for _, h := range s.Hosts.All() {
		if h.Pool == pool && usesBudget(h) {
			users = append(users, budgetUse(s, h))
		}
	}
	return append([]tell.Line{tell.Say("Further removals that the budgets of NodePool %s (%s) allow: %s. %s", pool, strings.Join(phrase.Each(spec.Budgets, budgetText), "; "),
		strings.Join(allowed, ", "), phrase.Either(len(users) == 0, "No node counts against them", "They are taken up by "+describe.Count(len(users), "node")))}, shorten(users)...)
}

// usesBudget is true of the nodes that a budget.Ledger counts as down.
func usesBudget(h *state.Host) bool {
	return h.Claim != nil && h.Node != nil && h.Initialized() && h.Memory.TerminatedMs == 0 && (h.MarkedForDeletion() || !h.Ready())
}

func budgetUse(s *state.State, h *state.Host) tell.Line {
	name, held := h.Node.Name, phrase.With(", and is held: ", describe.Reasons(drainObstacles(s, h)))
	if move := s.Moves.Get(h.Memory.Move); move != nil {
		return tell.Mark{Seq: move.Id, TimeMs: move.StartedMs}.Say("Node %s is being removed as %s%s", name, describe.Word(move.Plan.Reason), held)
	}
	if h.MarkedForDeletion() {
		why := phrase.When(h.Memory.Removal != pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED, " because "+describe.Removal(h.Memory.Removal))
		return tell.Mark{TimeMs: cmp.Or(h.Claim.DeletedMs, h.Node.DeletedMs)}.Say("Node %s is being deleted%s%s", name, why, held)
	}
	return tell.Mark{TimeMs: model.FindCondition(h.Node.Conditions, model.ConditionReady).GetSinceMs()}.Say("Node %s is NotReady", name)
}
