package reducer

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

const (
	firstRetry  = model.Second
	latestRetry = model.Minute
	poolRetryMs = 15 * model.Second
)

// hostsIn returns the hosts that an action concerns.
func (r reduction) hostsIn(d *pb.Decision) []*state.Host {
	if launch := d.GetLaunch(); launch != nil {
		return r.hostsOf(launch.Claims)
	}
	h := r.HostOf(&pb.HostRef{
		Claim: cmp.Or(d.GetCreateClaim().GetClaim().GetName(), d.GetUpdateClaim().GetClaim(), d.GetUpdateNode().GetClaim(),
			d.GetDeleteClaim().GetClaim(), d.GetEvict().GetClaim(), d.GetTerminate().GetClaim(), d.GetFinalize().GetClaim(), d.GetAdmit().GetClaim(),
			d.GetDetach().GetClaim()),
		Node: cmp.Or(d.GetUpdateNode().GetNode(), d.GetEvict().GetNode(), d.GetFinalize().GetNode()),
	})
	if terminate := d.GetTerminate(); terminate != nil && terminate.Claim == "" {
		h = r.NodeOfInstance(terminate.ProviderId)
	}
	if h == nil {
		return nil
	}
	return []*state.Host{h}
}

// intentHosts returns the hosts that an intent keeps busy. One that appeared later under the same name is not among them.
func (r reduction) intentHosts(intent *pb.Intent) []*state.Host {
	return slices.DeleteFunc(r.hostsIn(intent.Decision), func(h *state.Host) bool { return !slices.Contains(h.Memory.Intents, intent.Seq) })
}

func (r reduction) openIntent(intent *pb.Intent) {
	r.Intents.Put(intent.Seq, intent)
	for _, h := range r.hostsIn(intent.Decision) {
		h.Memory.Intents = append(h.Memory.Intents, intent.Seq)
	}
}

// closeIntent applies an outcome. That of a void intent, from before this epoch, only tells of instances.
func (r reduction) closeIntent(outcome *pb.Outcome) {
	for _, instance := range outcome.Instances {
		r.observeInstance(instance)
	}
	for _, shortage := range outcome.Shortages {
		r.noteShortage(shortage)
	}
	intent := r.Intents.Get(outcome.Intent)
	if intent == nil {
		return
	}
	r.Intents.Delete(intent.Seq)
	hosts := r.intentHosts(intent)
	for _, h := range hosts {
		h.Memory.Intents = slices.DeleteFunc(h.Memory.Intents, func(seq uint64) bool { return seq == intent.Seq })
		r.backOff(h, outcome)
		r.visit(h, 0)
	}
	switch kind := intent.Decision.Kind.(type) {
	case *pb.Decision_Launch:
		r.launched(kind.Launch, hosts, outcome)
		r.noteSoldOut(kind.Launch, outcome)
	case *pb.Decision_UpdatePool:
		if m := r.poolMemory(kind.UpdatePool.Pool); m != nil && outcome.Error != "" {
			m.Written, m.RetryMs = nil, r.NowMs+poolRetryMs
			r.Schedule(pb.Pass_STAGE_POOLS, poolRetryMs)
		}
	case *pb.Decision_UpdateOverlay, *pb.Decision_UpdateBuffer:
		if outcome.Error != "" {
			r.Memory.StatusRetryMs = r.NowMs + poolRetryMs
		} else {
			r.bufferStatusWritten(intent.Decision.GetUpdateBuffer())
		}
		r.Schedule(pb.Pass_STAGE_POOLS, poolSettleMs)
	default:
		for _, h := range hosts {
			r.acted(intent.Decision, h, outcome)
		}
	}
}

func (r reduction) backOff(h *state.Host, outcome *pb.Outcome) {
	m := h.Memory
	if outcome.Error == "" && !outcome.Unknown {
		// Of two actions decided together, the one that succeeds does not undo the other's back-off.
		if m.RetryMs <= r.NowMs {
			m.Failures, m.RetryMs, m.LastError = 0, 0, ""
		}
		return
	}
	m.RetryMs, m.LastError = r.NowMs+model.Doubling(firstRetry, m.Failures, latestRetry), outcome.Error
	m.Failures++
}

func (r reduction) acted(d *pb.Decision, h *state.Host, outcome *pb.Outcome) {
	m := h.Memory
	if admit := d.GetAdmit(); admit != nil {
		// Admission is best effort: a refusal must not hold the node up.
		m.Failures, m.RetryMs = 0, 0
		for _, pod := range admit.Pods {
			m.Admitted = append(m.Admitted, pod.Id)
		}
	}
	if outcome.Error != "" {
		return
	}
	switch kind := d.Kind.(type) {
	case *pb.Decision_UpdateNode:
		switch kind.UpdateNode.Purpose {
		case pb.UpdateNode_PURPOSE_CORDON:
			m.CordonedMs = r.NowMs
		case pb.UpdateNode_PURPOSE_OPEN:
			m.Admitted, m.ReservedMs = nil, r.NowMs
		default:
		}
	case *pb.Decision_DeleteClaim:
		if h.Claim == nil {
			r.removeClaim(kind.DeleteClaim.Claim)
		}
	case *pb.Decision_Evict:
		r.evicted(kind.Evict, h, outcome.Refusals)
	case *pb.Decision_Detach:
		if m.EvictedMs = r.NowMs; len(outcome.Refusals) > 0 {
			m.Undetachable = append(m.Undetachable, kind.Detach.Pod.GetId())
		}
	case *pb.Decision_Terminate:
		m.TerminatedMs = r.NowMs
		if outcome.Gone {
			r.editHost(h, func() { m.InstanceGone = true })
		}
	}
}

func (r reduction) evicted(evict *pb.Evict, h *state.Host, refusals []*pb.EvictionRefusal) {
	m := h.Memory
	for _, pod := range evict.Pods {
		refused := slices.ContainsFunc(refusals, func(refusal *pb.EvictionRefusal) bool { return refusal.Pod == pod.Id })
		if p := r.Pods.Get(pod.Id); !refused && p != nil && p.Host() == h && !slices.Contains(m.Evicted, pod.Id) {
			m.Evicted = append(m.Evicted, pod.Id)
		}
	}
	m.EvictedMs = r.NowMs
	if m.EvictionRefusals++; len(refusals) == 0 {
		m.EvictionRefusals = 0
	}
}

// launched gives the instances, by provider ID, to the claims, in the launch's order.
func (r reduction) launched(launch *pb.Launch, hosts []*state.Host, outcome *pb.Outcome) {
	instances := slices.DeleteFunc(slices.Clone(outcome.Instances), func(i *pb.Instance) bool { return r.ClaimOfInstance(i.ProviderId) != nil })
	slices.SortFunc(instances, func(a, b *pb.Instance) int { return cmp.Compare(a.ProviderId, b.ProviderId) })
	for _, h := range hosts {
		m := h.Memory
		if launch.Mode != pb.Launch_MODE_SEARCH {
			m.SentMs, m.Listings = r.NowMs, 0
		}
		switch {
		case h.Launched():
		case len(instances) > 0:
			r.editHost(h, func() { m.Instance, m.Failures, m.RetryMs, m.SentTo = instances[0], 0, 0, "" })
			r.adoptInstance(h)
			instances = instances[1:]
		case !outcome.Unknown:
			m.SpentLaunch = launch.Stamp
			r.sendTo(h, "")
			if outcome.Error == "" && len(outcome.Shortages) == 0 && len(outcome.Instances) == 0 {
				r.backOff(h, &pb.Outcome{Error: "the cloud launched nothing and gave no reason"})
			}
		}
	}
}
