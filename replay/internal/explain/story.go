package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/walk"
)

// story is what has been heard of one claim and its node.
type story struct {
	timeline
	claim    *pb.Claim
	node     *pb.Node
	instance string
	// offering is what was launched, at its price then.
	planned, offering *pb.Offering

	born, deleted, gone tell.Mark
	// missing is the snapshot that lacked it, until it is seen again.
	missing               tell.Mark
	createdMs, launchedMs int64
	// old is true if it is older than the log, watched if karp was in shadow mode, and merged if it
	// is a node whose claim's story has taken over.
	old, watched, merged bool
	wasReady             bool
	// These count the pods that are neither daemons nor mirrors: those on it, and all that came.
	pods, served int

	// As they were when it first appeared.
	pool      *pb.Pool
	nodeClass *pb.NodeClass
	settings  *pb.Settings

	causes           []*cause
	kept, slow, held spells
	steering         steering
	shadowed         shadowed
	openMoves        int
	// struck holds the workloads that the guard counted it against.
	struck []uint64

	launchCause, whyType, removal, drift, savings, keptBy []tell.Line
}

// identity is what stays of a host while names come and go.
type identity struct {
	claim, node, instance string
	createdMs             int64
}

func (q *inquiry) host(ctx context.Context, name string) (*Explanation, error) {
	if err := q.restore(ctx); err != nil {
		return nil, err
	}
	s := q.log.State()
	var id identity
	if h := cmp.Or(s.HostOfNode(name), s.HostOfClaim(name), s.ClaimOfInstance(name), s.NodeOfInstance(name)); h != nil {
		id = identity{h.Spec().GetName(), h.Node.GetName(), state.InstanceID(h.ProviderID()), cmp.Or(h.Claim.GetCreatedMs(), h.Node.GetCreatedMs(), s.NowMs)}
	} else if err := q.locate(ctx, name, &id); err != nil || id == (identity{}) {
		return nil, err
	}
	r := q.newReading()
	story, err := r.story(ctx, id)
	if story == nil || err != nil {
		return nil, err
	}
	return story.explain(r, s), nil
}

func (r *reading) story(ctx context.Context, id identity) (*story, error) {
	hosts := newHosts(r, []string{id.claim, cmp.Or(id.instance, id.node)})
	// The API server's clock may differ from karp's.
	if err := r.read(ctx, walk.From{TimeMs: id.createdMs - model.Minute}, hosts); err != nil {
		return nil, err
	}
	for _, story := range slices.Backward(hosts.stories) {
		if !story.merged {
			return story, nil
		}
	}
	return nil, nil
}

// locate finds the last host that went by a name. On EC2, nodes' names are used again.
func (q *inquiry) locate(ctx context.Context, name string, id *identity) error {
	name = state.InstanceID(name)
	needle, unique := []byte(name), false
	claim := func(c *pb.Claim, nowMs int64) {
		if instance := state.InstanceID(c.GetProviderId()); c != nil && (c.Name == name || c.Node == name || instance == name) {
			*id, unique = identity{c.Name, c.Node, instance, cmp.Or(c.CreatedMs, nowMs)}, c.Name == name || instance == name
		}
	}
	node := func(n *pb.Node) {
		if instance := state.InstanceID(n.GetProviderId()); n != nil && (n.Name == name || instance == name) && (instance == "" || instance != id.instance) {
			*id = identity{node: n.Name, instance: instance, createdMs: n.CreatedMs - nodeBootMs}
		}
	}
	return q.log.Scan(ctx, walk.From{}, q.atMs, walk.Scanner{
		Damage: q.damaged, Progress: q.progress,
		Snapshot: func(snapshot *pb.Snapshot) error {
			for _, host := range snapshot.Hosts {
				claim(host.Claim, snapshot.TimeMs)
				node(host.Node)
			}
			return nil
		},
		Event: func(raw *walk.Raw) error {
			if unique {
				return walk.ErrStop
			}
			if raw.Kind != "claim" && raw.Kind != "node" && raw.Kind != "create_claim" || !raw.Mentions(needle) {
				return nil
			}
			event, err := raw.Decode()
			claim(cmp.Or(event.GetClaim(), event.GetDecision().GetCreateClaim().GetClaim()), raw.TimeMs)
			node(event.GetNode())
			return err
		},
	})
}

// nodeBootMs is how long before a node its claim may have been made.
const nodeBootMs = 30 * model.Minute

// explain takes the state at the end of the reading.
func (s *story) explain(r *reading, now *state.State) *Explanation {
	if s.missing != (tell.Mark{}) && !s.gone.Set() {
		s.gone = tell.Mark{TimeMs: cmp.Or(s.missing.TimeMs, r.epochMs)}
		s.add(s.gone, lostInGap)
	}
	endMs := cmp.Or(s.gone.TimeMs, r.atMs)
	e := &Explanation{Kind: phrase.Either(s.node != nil, "node", "claim"), Claim: s.claim.GetName(), Node: s.node.GetName(), Time: tell.Time(r.atMs)}
	e.Name, e.Summary = cmp.Or(e.Node, e.Claim), s.summary(endMs)
	var h *state.Host
	if !s.gone.Set() {
		h = cmp.Or(now.HostOfClaim(e.Claim), now.HostOfNode(e.Node))
	}
	if stuck := stuckDrain(now, h, r.atMs); stuck != "" {
		e.Summary += " " + tell.Sentence("%s", stuck)
	}
	poolChanges := between(r.poolChanges[s.claim.GetPool()], s.born.TimeMs, endMs)

	s.answerLaunch(e)
	e.answer("What happened to it?", s.lines(endMs, between(r.settingChanges, s.born.TimeMs, endMs), poolChanges)...)
	if len(s.drift) > 0 {
		e.answer("Which field drifted?", slices.SortedStableFunc(slices.Values(slices.Concat(s.drift, poolChanges)), tell.ByTime)...)
	}
	e.answer("What is it waiting for, and until when?", s.waitingLines(now, h, r.atMs)...)
	e.answer("Why did Karpenter keep it?", s.shadowed.stay...)
	e.answer("Why was it not "+phrase.When(len(s.drift) > 0, "replaced or ")+"consolidated?", s.kept.digest(endMs, briefMs)...)
	usedUp := s.keptBy
	if h != nil && slices.ContainsFunc(h.Memory.Kept, isBudget) {
		usedUp = slices.Concat(usedUp, budgetLines(now, h.Pool, r.atMs))
	}
	e.answer("What used up the budget?", usedUp...)
	e.answer("Who cordoned or removed it?", s.removal...)
	held := s.held.digest(endMs, model.Second)
	if h != nil && h.Deleting() && len(s.held.reasons) == 0 {
		if reason := tell.DrainObstacle(now, h); reason != nil {
			held = append(held, s.deleted.Say("The drain has lasted %s, and %s", describe.Duration(endMs-cmp.Or(s.deleted.TimeMs, endMs)), describe.Reason(reason)))
		}
	}
	e.answer("What held the drain, and for how long?", held...)
	if s.openMoves > 0 {
		s.savings = append(s.savings, tell.Say("A disruption that it is part of has not settled yet"))
	}
	e.answer("Did the consolidation save anything?", s.savings...)
	e.answer(phrase.Either(s.old, "Which spec and settings were in force when the log first shows it?", "Which spec and settings were in force at its launch?"),
		slices.Concat(specLines(cmp.Or(s.pool, r.pools[s.claim.GetPool()]), s.nodeClass), settingsLines(cmp.Or(s.settings, r.settings)))...)
	return e
}

func isBudget(r *pb.Reason) bool { return r.Code == pb.Reason_CODE_POOL_BUDGET }

func (s *story) answerLaunch(e *Explanation) {
	causes := slices.Concat(s.shadowed.launchLines(s.launchCause), s.landings())
	if s.claim != nil && len(causes) == 0 {
		causes = []tell.Line{tell.Say("The log was not being written when it was launched, and so does not say")}
	}
	e.answer("Which pods caused the launch, and where did they land?", causes...)
	why := s.whyType
	if p, o := s.planned, s.offering; p != nil && o != nil && p.InstanceType+p.CapacityType.String() != o.InstanceType+o.CapacityType.String() {
		why = append(slices.Clone(why), tell.Say("The claim allowed other offerings too, and the cloud gave %s", describe.Offering(o)))
	}
	e.answer("Why this type, and what ruled out the cheaper ones?", why...)
}

func (s *story) summary(endMs int64) string {
	name := "Claim " + s.claim.GetName()
	if s.node != nil {
		name = "Node " + s.node.Name + phrase.When(s.claim != nil, " (claim "+s.claim.GetName()+")")
	}
	what := "a claim without an instance"
	if s.offering != nil {
		what = describe.Offering(s.offering)
	} else if s.instance != "" || s.node != nil {
		what = "of a type that its labels do not give"
	}
	text := fmt.Sprintf("%s %s %s, %s. ", name, phrase.Either(s.gone.Set(), "was", "is"), what,
		phrase.Either(s.claim != nil, "in NodePool "+s.claim.GetPool(), "and no NodeClaim owns it"))
	age := describe.Duration(endMs - s.createdMs)
	if s.gone.Set() {
		text += "It lasted " + age + phrase.When(!s.old, ", ran "+describe.Count(s.served, "pod"))
	} else {
		text += "It is " + age + " old, " + phrase.When(s.deleted.Set(), "is being removed, ") + "has " + describe.Count(s.pods, "pod")
	}
	fromMs := s.launchedMs
	if s.old {
		fromMs = s.createdMs
	}
	if price := s.offering.GetPriceMicros(); price != 0 {
		text += phrase.Either(s.gone.Set(), " and cost ", " and has cost ") + describe.Dollars(tell.Cost(price, endMs-fromMs))
	}
	return tell.Sentence("%s", text)
}

// landings groups the pods that caused the launch by what became of them.
func (s *story) landings() []tell.Line {
	type landing struct {
		last         tell.Mark
		names, nodes []string
	}
	var here, elsewhere, ended, waiting, moved landing
	for _, c := range s.causes {
		to := &elsewhere
		switch {
		case c.from != "":
			to = &moved
		case !c.landed.Set():
			to = &waiting
		case c.node == "":
			to = &ended
		case c.node == s.node.GetName():
			to = &here
		}
		if to.names = append(to.names, c.name); c.landed.Seq > to.last.Seq {
			to.last = c.landed
		}
		if node := cmp.Or(c.from, c.node); !slices.Contains(to.nodes, node) {
			to.nodes = append(to.nodes, node)
		}
	}
	var lines []tell.Line
	say := func(l landing, what string) {
		if len(l.names) > 0 {
			lines = append(lines, l.last.Say("%s %s: %s", describe.Count(len(l.names), "pod"), what, describe.List(l.names)))
		}
	}
	say(here, "landed on this node, within "+describe.Duration(here.last.TimeMs-s.born.TimeMs))
	say(elsewhere, "landed elsewhere, as kube-scheduler is free to choose, on "+describe.List(elsewhere.nodes))
	say(ended, "went away before getting a node")
	say(waiting, "had not landed by the end")
	say(moved, "had to leave "+describe.List(moved.nodes)+", so the room is for the successors")
	return lines
}
