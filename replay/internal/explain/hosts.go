package explain

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/walk"
)

// hosts listens for the stories of claims and nodes. This file has what was observed of them.
type hosts struct {
	*reading
	// only holds the names and instance IDs to follow, and grows as they are learned. Nil means all.
	only    [][]byte
	stories []*story

	byClaim, byNode, byInstance map[string]*story
	// These find the stories that an event bears on without naming them.
	causes   map[uint64][]*cause
	launches map[uint64][]*story
	moves    map[uint64]*move
	// calledOff is the move that was called off last, since what it left behind is booked after that.
	calledOff *move
	held      map[string]heldDrain
}

// newHosts follows all hosts if names is nil.
func newHosts(r *reading, names []string) *hosts {
	h := &hosts{
		reading: r, byClaim: map[string]*story{}, byNode: map[string]*story{}, byInstance: map[string]*story{},
		causes: map[uint64][]*cause{}, launches: map[uint64][]*story{}, moves: map[uint64]*move{}, held: map[string]heldDrain{},
	}
	if names != nil {
		h.only = [][]byte{}
		h.follow(names...)
	}
	return h
}

func (h *hosts) follow(names ...string) {
	for _, name := range names {
		if name != "" && !h.follows(name) {
			h.only = append(h.only, []byte(name))
		}
	}
}

func (h *hosts) follows(names ...string) bool {
	return h.only == nil || slices.ContainsFunc(h.only, func(name []byte) bool { return slices.Contains(names, string(name)) })
}

func (h *hosts) wants(raw *walk.Raw) bool {
	switch raw.Kind {
	case "outcome":
		return len(h.launches) > 0
	case "commit_move", "end_move", "settle_move":
		return len(h.moves) > 0 || h.calledOff != nil
	case "start_move", "take_measure", "wait":
		return true
	case "removed":
		return len(h.held) > 0 || h.only == nil || slices.ContainsFunc(h.only, raw.Mentions)
	case "create_claim":
		// A move that is planned again can gain a replacement.
		return len(h.moves) > 0 || h.only == nil || slices.ContainsFunc(h.only, raw.Mentions)
	case "claim", "node", "interruption", "launch", "update_claim", "update_node", "delete_claim", "evict", "keep", "warn", "strike", "karpenter_event", "proposal":
		return h.only == nil || slices.ContainsFunc(h.only, raw.Mentions)
	default:
		return false
	}
}

func (h *hosts) done() bool {
	return h.only != nil && len(h.stories) > 0 && len(h.byClaim)+len(h.byNode)+len(h.causes) == 0 &&
		!slices.ContainsFunc(h.stories, func(s *story) bool { return s.openMoves > 0 })
}

func (h *hosts) found(snapshot *pb.Snapshot) {
	// After a gap, numbers may be another log's.
	clear(h.causes)
	clear(h.launches)
	clear(h.moves)
	h.calledOff = nil
	for _, s := range h.stories {
		s.pods, s.openMoves = 0, 0
	}
	clear(h.held)
	present := map[*story]bool{}
	for _, host := range snapshot.Hosts {
		h.drainHeld(host.Claim.GetName(), host.GetMemory().GetWaiting())
		var s *story
		if claim := cmp.Or(host.Claim, host.GetMemory().GetPlanned()); claim != nil {
			s = h.observeClaim(claim, true)
		}
		if host.Node != nil {
			s = cmp.Or(h.observeNode(host.Node, true), s)
		}
		if s != nil {
			present[s] = true
			s.keep(h.now, host.GetMemory().GetKept())
			s.wait(h.now, host.GetMemory().GetWaiting())
		}
	}
	for _, p := range h.pods {
		if s := h.byNode[p.node]; s != nil && !p.finished() && !p.class.daemonOrMirror() {
			s.pods++
		}
	}
	for _, s := range h.stories {
		// A log that starts afresh has an empty snapshot, and lists the cluster next.
		if s.missing = h.now; present[s] || s.gone.Set() || s.merged {
			s.missing = tell.Mark{}
		} else if snapshot.Settings != nil {
			h.close(s, lostInGap)
		}
	}
}

const lostInGap = "It went away during a gap in the log"

func (h *hosts) hear(event *pb.Event) {
	switch k := event.Kind.(type) {
	case *pb.Event_Claim:
		h.observeClaim(k.Claim, false)
	case *pb.Event_Node:
		h.observeNode(k.Node, false)
	case *pb.Event_Removed:
		h.removed(k.Removed)
	case *pb.Event_Interruption:
		if s := h.byInstance[k.Interruption.InstanceId]; s != nil {
			text := cmp.Or(phrase.With("Its instance ", describe.Finding(k.Interruption)), "The cloud gave notice: "+describe.Word(k.Interruption.Kind))
			s.removal = append(s.removal, s.add(h.now, "%s", text))
		}
	case *pb.Event_Outcome:
		h.launchAnswered(k.Outcome)
	case *pb.Event_Decision:
		h.decided(k.Decision)
	case *pb.Event_Proposal:
		h.proposed(k.Proposal.GetStartMove())
	case *pb.Event_KarpenterEvent:
		h.karpenterSaid(k.KarpenterEvent)
	}
}

func (h *hosts) open(createdMs int64, found bool) *story {
	// What the first listing shows is as old as what a snapshot does.
	s := &story{born: h.now, createdMs: cmp.Or(createdMs, h.now.TimeMs), watched: h.shadow(), settings: h.settings}
	s.old = found || s.createdMs < h.now.TimeMs-model.Minute
	h.stories = append(h.stories, s)
	return s
}

func (h *hosts) openClaim(claim *pb.Claim, found bool) *story {
	s := h.open(claim.CreatedMs, found)
	s.claim, s.pool, s.nodeClass = claim, h.pools[claim.Pool], h.nodeClasses[claim.NodeClass]
	h.byClaim[claim.Name] = s
	h.follow(claim.Name)
	return s
}

func (h *hosts) observeClaim(claim *pb.Claim, found bool) *story {
	instance := state.InstanceID(claim.ProviderId)
	s := h.byClaim[claim.Name]
	if s == nil {
		if !h.follows(claim.Name, instance) {
			return nil
		}
		s = h.openClaim(claim, found)
		s.claim = nil
		if s.old = s.old || s.createdMs <= h.epochMs; s.old {
			s.add(h.now, "Claim %s is there already, made at %s", claim.Name, describe.Time(s.createdMs))
		} else {
			s.add(h.now, "Claim %s appeared in NodePool %s, made by something other than karp", claim.Name, claim.Pool)
			s.launchCause = h.pendingLines()
		}
	}
	before := s.claim
	s.missing = tell.Mark{}
	s.claim, s.pool, s.nodeClass = claim, cmp.Or(s.pool, h.pools[claim.Pool]), cmp.Or(s.nodeClass, h.nodeClasses[claim.NodeClass])
	if instance != "" && h.byInstance[instance] != s {
		h.adopt(s, instance)
	}
	h.price(s, claim.Labels)
	if instance != "" && before.GetProviderId() == "" && before != nil {
		s.add(h.now, "Instance %s was launched%s", instance, phrase.When(s.offering != nil, ": "+describe.Offering(s.offering)))
	}
	became := func(condition string) bool {
		return model.IsTrue(claim.Conditions, condition) && !model.IsTrue(before.GetConditions(), condition)
	}
	if became(model.ConditionInitialized) && before != nil {
		s.add(h.now, "It was ready for pods, %s after the claim was made", describe.Duration(h.now.TimeMs-s.createdMs))
	}
	if became(model.ConditionDrifted) && len(s.drift) == 0 {
		s.drift = append(s.drift, s.add(h.now, "The claim is marked as drifted%s", phrase.With(": ", model.FindCondition(claim.Conditions, model.ConditionDrifted).Reason)))
	}
	if became(model.ConditionDisruptionReason) && s.watched {
		s.removal = append(s.removal, s.add(h.now, "Karpenter gives as its reason to remove it: %s", model.FindCondition(claim.Conditions, model.ConditionDisruptionReason).Reason))
	}
	if claim.DeletedMs != 0 && !s.deleted.Set() {
		s.condemn(h.now, phrase.Either(found, "The claim is being deleted already", s.deleter()))
	}
	return s
}

// adopt takes in a node that was seen before its claim named the instance.
func (h *hosts) adopt(s *story, instance string) {
	if early := h.byInstance[instance]; early != nil && early.claim == nil {
		early.merged = true
		s.node, s.pods, s.served = early.node, early.pods, early.served
		s.entries, s.removal = append(s.entries, early.entries...), append(s.removal, early.removal...)
		h.byNode[s.node.Name] = s
	}
	h.byInstance[instance], s.instance = s, instance
	s.launchedMs = cmp.Or(s.launchedMs, h.now.TimeMs)
	h.follow(instance)
}

func (h *hosts) price(s *story, labels model.Labels) {
	if offering := model.OfferingOf(labels); s.offering.GetPriceMicros() == 0 && offering.InstanceType != "" && s.instance != "" {
		offering.PriceMicros = h.prices.of(s.claim, offering)
		s.offering = offering
	}
}

func (h *hosts) observeNode(node *pb.Node, found bool) *story {
	instance := state.InstanceID(node.ProviderId)
	s := h.byNode[node.Name]
	if s != nil && s.node.ProviderId != node.ProviderId && s.node.ProviderId != "" {
		h.removed(&pb.ObjectRef{Kind: pb.ObjectKind_OBJECT_KIND_NODE, Name: node.Name})
		s = nil
	}
	if s = cmp.Or(s, h.byInstance[instance]); s == nil {
		if !h.follows(cmp.Or(instance, node.Name)) {
			return nil
		}
		s = h.open(node.CreatedMs, found)
	}
	if instance != "" && s.instance == "" {
		h.adopt(s, instance)
	}
	before := s.node
	s.missing = tell.Mark{}
	s.node, h.byNode[node.Name] = node, s
	h.follow(node.Name)
	h.price(s, node.Labels)
	if before == nil {
		s.add(h.now, phrase.Either(found || node.CreatedMs < h.now.TimeMs-model.Minute, "Node %s is in the cluster already", "Node %s joined the cluster"), node.Name)
	}
	s.nodeChanged(h.now, before)
	return s
}

func (s *story) nodeChanged(now tell.Mark, before *pb.Node) {
	node := s.node
	by := func(manager string) string { return cmp.Or(manager, "a controller that the node does not name") }
	switch {
	case node.Cordoned && !before.GetCordoned():
		s.removal = latest(s.removal, s.addRoutine(now, "It was cordoned by %s", by(node.CordonedBy)).line())
	case !node.Cordoned && before.GetCordoned():
		s.addRoutine(now, "It was uncordoned")
	}
	if taint := state.ForeignTaint(node, s.claim, nil); taint != nil && s.claim != nil && !model.HasTaint(before.GetTaints(), taint) {
		s.removal = latest(s.removal, s.addRoutine(now, "It was given the taint %s by %s", model.TaintText(taint), by(node.TaintedBy)).line())
	}
	s.steeringChanged(now, before)
	if s.watched && model.HasTaint(node.Taints, model.DisruptedTaint()) && !model.HasTaint(before.GetTaints(), model.DisruptedTaint()) {
		s.removal = latest(s.removal, s.addRoutine(now, "It was tainted for removal by %s", by(node.TaintedBy)).line())
	}
	switch ready := model.FindCondition(node.Conditions, model.ConditionReady); {
	case ready.GetStatus() == pb.Truth_TRUTH_TRUE:
		if s.wasReady && !model.IsTrue(before.GetConditions(), model.ConditionReady) {
			s.addRoutine(now, "The node was Ready again")
		}
		s.wasReady = true
	case model.IsTrue(before.GetConditions(), model.ConditionReady):
		s.addRoutine(now, "The node went NotReady%s, with %s on it", phrase.When(ready.GetReason() != "", " ("+ready.GetReason()+")"), describe.Count(s.pods, "pod"))
	}
	if node.DeletedMs != 0 && before.GetDeletedMs() == 0 && !s.deleted.Set() {
		s.removal = append(s.removal, s.add(now, "Something other than karp deleted the Node; the API server's audit log can say who"))
	}
}

func (h *hosts) removed(ref *pb.ObjectRef) {
	if ref.Kind == pb.ObjectKind_OBJECT_KIND_CLAIM {
		h.drainHeld(ref.Name, nil)
	}
	if s := h.byClaim[ref.Name]; s != nil && ref.Kind == pb.ObjectKind_OBJECT_KIND_CLAIM {
		if !s.deleted.Set() {
			s.condemn(h.now, s.deleter())
		}
		h.close(s, "It was gone")
	}
	if s := h.byNode[ref.Name]; s != nil && ref.Kind == pb.ObjectKind_OBJECT_KIND_NODE {
		delete(h.byNode, ref.Name)
		switch {
		case s.claim == nil:
			h.close(s, "It was gone")
		case !s.deleted.Set() && s.node.DeletedMs == 0:
			s.removal = append(s.removal, s.add(h.now, "Something other than karp removed the Node; the API server's audit log can say who"))
		}
	}
}

func (h *hosts) close(s *story, text string) {
	s.gone = h.now
	s.kept.end(h.now.TimeMs)
	s.held.end(h.now.TimeMs)
	s.add(h.now, "%s", text)
	delete(h.byClaim, s.claim.GetName())
	delete(h.byInstance, s.instance)
	if h.byNode[s.node.GetName()] == s {
		delete(h.byNode, s.node.Name)
	}
}

func (h *hosts) podChanged(p *pod, was podStatus, raw *walk.Raw) error {
	if was.node == "" && (p.node != "" || p.finished()) {
		for _, c := range h.causes[p.id] {
			c.landed, c.node = h.now, p.node
		}
		delete(h.causes, p.id)
	}
	s := h.byNode[p.node]
	if s == nil || was.finished() || p.class.daemonOrMirror() {
		return nil
	}
	if was.node == "" {
		s.pods++
		// A pod that is bound when it first shows, just after a start, is only being listed.
		if listed := h.now.TimeMs < h.epochMs+model.Minute && raw.Pod().Name != nil; !listed {
			if s.served++; s.served == 1 && !s.old {
				s.add(h.now, "Its first pod was bound: %s", p.qualifiedName())
			}
		}
	}
	if !p.finished() {
		return nil
	}
	s.pods--
	empty := phrase.When(s.pods == 0, ", which left the node empty")
	switch {
	case p.phase == pb.PodPhase_POD_PHASE_FAILED && !p.stopping:
		event, err := raw.Decode()
		if err != nil {
			return err
		}
		s.addRoutine(h.now, "Pod %s of %s failed with %s%s", p.qualifiedName(), describe.Owner(p.class.template), tell.Exit(event.GetPod().GetExit()), empty)
	case s.pods == 0:
		s.addRoutine(h.now, "Pod %s %s%s", p.qualifiedName(), phrase.Either(p.stopping || p.gone, "was stopped", "succeeded"), empty)
	}
	return nil
}

// pendingLines says who was waiting when another autoscaler made a claim.
func (h *hosts) pendingLines() []tell.Line {
	var waiting []string
	for _, c := range h.classes {
		if c.pending > 0 && !c.daemonOrMirror() {
			waiting = append(waiting, describe.Count(c.pending, "pod")+" of "+describe.Owner(c.template))
		}
	}
	slices.Sort(waiting)
	return []tell.Line{h.now.Say("karp did not make this claim. Pending at that moment: %s", cmp.Or(describe.List(waiting), "no pod"))}
}
