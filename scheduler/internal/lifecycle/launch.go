package lifecycle

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

const (
	maxLaunchSize = 500
	// gatherMs bounds the wait for like claims that are still being created.
	gatherMs = 10 * model.Second
	// searchMs is how long an instance can take to show up in the cloud's listings.
	searchMs = 5 * model.Minute
	// resendMs is how long a request with an unknown result is repeated. Each repeat prolongs the search.
	resendMs = 5 * model.Minute
	// abandonMs spaces out the attempts to create a claim that the API server refuses.
	abandonMs = 15 * model.Second
)

// abandonPlan drops a claim that could not be created. It is deleted, since a lost reply may hide it.
func (v *visit) abandonPlan() {
	if v.reached(v.h.Memory.ReservedMs + abandonMs) {
		v.deleteClaim(v.h, pb.RemovalReason_REMOVAL_REASON_LAUNCH_FAILED, callFailure(v.h)...)
	}
}

// batch is the claims of one call to the cloud.
type batch struct {
	launch *pb.Launch
	hosts  []*state.Host
}

// launch asks for an instance for each claim that has none, unless an earlier call may have given it one.
func (c *cycle) launch() {
	hosts := c.S.Unlaunched.Values()
	slices.SortFunc(hosts, state.HostsByOrder)
	var doubtful model.Table[stampKey, []*state.Host]
	var ready []*state.Host
	creating, gatherUntil := false, int64(0)
	for _, h := range hosts {
		switch {
		case h.Claim == nil:
			creating = creating || h.Busy()
		case c.inDoubt(h):
			key := stampKey{h.Claim.Launch.Id, h.Claim.Launch.Attempt}
			doubtful.Put(key, append(doubtful.Get(key), h))
		case c.idle(h) && !h.Deleting():
			ready = append(ready, h)
			gatherUntil = model.Earliest(gatherUntil, h.Memory.SeenMs+gatherMs)
		}
	}
	for _, group := range doubtful.All() {
		c.repeatLaunch(group)
	}
	if creating && c.NowMs < gatherUntil {
		c.Again(gatherUntil)
		return
	}
	if len(ready) > 0 && len(c.S.Memory.Reservations) > 0 {
		c.countEntrants()
	}
	var batches model.Table[string, *batch]
	for _, h := range ready {
		c.enlist(&batches, h)
	}
	for _, b := range batches.All() {
		for hosts := range slices.Chunk(b.hosts, maxLaunchSize) {
			c.startLaunch(b.launch, hosts)
		}
	}
}

func (c *cycle) idle(h *state.Host) bool {
	return !h.Busy() && !c.acted[h] && h.Memory.RetryMs <= c.NowMs
}

// startLaunch numbers the attempt above any that these claims have had, so no token is used twice.
func (c *cycle) startLaunch(like *pb.Launch, hosts []*state.Host) {
	stamp := &pb.LaunchStamp{Id: hosts[0].Claim.Name, Size: int32(len(hosts)), StartedMs: c.NowMs}
	for _, h := range hosts {
		stamp.Attempt = max(stamp.Attempt, h.Claim.Launch.GetAttempt()+1, h.Memory.SpentLaunch.GetAttempt()+1)
	}
	c.send(&pb.Launch{
		Stamp: stamp, Pool: like.Pool, NodeClass: like.NodeClass, Options: like.Options, Labels: like.Labels, Taints: like.Taints,
		Enclaves: like.Enclaves, Efa: like.Efa, Prioritized: like.Prioritized,
	}, hosts)
}

func (c *cycle) send(launch *pb.Launch, hosts []*state.Host) {
	for _, h := range hosts {
		c.acted[h] = true
		launch.Claims = append(launch.Claims, h.Claim.Name)
	}
	c.Add(&pb.Decision{Kind: &pb.Decision_Launch{Launch: launch}})
}

// enlist puts a claim in the batch of its like, or removes it if it can no longer be launched.
func (c *cycle) enlist(batches *model.Table[string, *batch], h *state.Host) {
	claim, pool, labels := h.Claim, c.Pool(h.Pool), model.Labels(h.Claim.Labels)
	if h.Pool == "" {
		pool, labels = c.Standalone(claim)
	}
	fail := func(reasons ...*pb.Reason) {
		c.deleteClaim(h, pb.RemovalReason_REMOVAL_REASON_LAUNCH_FAILED, reasons...)
	}
	deadline := claim.CreatedMs + c.S.Settings.LaunchTimeoutMs
	switch {
	case pool == nil:
		fail(&pb.Reason{Code: pb.Reason_CODE_POOL_GONE, Subject: claim.Pool})
		return
	case c.NowMs >= deadline && (h.Memory.Failures > 0 || pool.Unready != nil):
		fail(append(callFailure(h), &pb.Reason{Code: pb.Reason_CODE_TIMED_OUT, Limit: c.S.Settings.LaunchTimeoutMs})...)
		return
	case pool.Unready != nil && pool.NodeClass != nil && !c.S.NodeClassSizes.Has(claim.NodeClass):
		// The class is resolved afresh after a start.
		c.Again(deadline)
		return
	case pool.Unready != nil:
		fail(pool.Unready...)
		return
	}
	labels = chosenTenancy(claim).Merge(labels)
	if reason := c.overLimit(pool, h); reason != nil {
		c.overruns = append(c.overruns, h)
		fail(reason)
		return
	}
	options, reasons := c.optionsFor(pool, h, labels)
	if options.set.Empty() {
		fail(reasons...)
		return
	}
	if full := c.groupAboutToFree(h); full != nil && c.NowMs < deadline {
		c.wait(h, full)
		c.Again(deadline)
		return
	}
	c.wait(h, callFailure(h)...)
	b := batchFor(batches, h, options, labels.Merge(c.S.NodeClassSizes.Get(claim.NodeClass).GetLabels()))
	b.hosts = append(b.hosts, h)
	if reservation := b.launch.Options[0].Reservation; reservation != "" {
		c.noteEntrant(reservation, h)
	}
}

// batchFor finds or begins the batch that asks the cloud for just what a claim does.
func batchFor(batches *model.Table[string, *batch], h *state.Host, options options, labels model.Labels) *batch {
	claim := h.Claim
	taints := slices.Concat(claim.Taints, claim.StartupTaints)
	key := model.AppendRequirements(model.AppendTexts(nil, claim.Pool, claim.NodeClass), model.SelectorOf(labels)...)
	for _, taint := range taints {
		key = model.AppendTexts(key, model.TaintText(taint))
	}
	if h.Pool == "" {
		// Its offerings are numbered by its own requirements.
		key = model.AppendRequirements(key, claim.Requirements...)
	}
	for _, word := range options.set {
		key = binary.LittleEndian.AppendUint64(key, word)
	}
	enclaves, efa := wantsEnclaves(claim), wantsEFA(claim)
	for _, flag := range [...]bool{enclaves, efa, claim.PriceOverlaid, options.partition != 0} {
		key = strconv.AppendBool(key, flag)
	}
	b := batches.Get(string(key))
	if b == nil {
		b = &batch{launch: &pb.Launch{
			Pool: claim.Pool, NodeClass: claim.NodeClass, Options: options.proto(), Labels: labels, Taints: taints,
			Enclaves: enclaves, Efa: efa, Prioritized: claim.PriceOverlaid,
		}}
		batches.Put(string(key), b)
	}
	return b
}

// overLimit catches a claim that no plan counted: one whose creation arrived late, or that someone else made.
// Limits count only the claims of pools.
func (c *cycle) overLimit(pool *supply.Pool, h *state.Host) *pb.Reason {
	if h.Pool == "" {
		return nil
	}
	charge := func(of *state.Host, resource string) int64 {
		return state.Usage{Capacity: of.Capacity(), Nodes: 1}.Get(resource)
	}
	passed := func(code pb.Reason_Code, limits []*pb.Amount, usage state.Usage) *pb.Reason {
		for _, limit := range limits {
			used, own := usage.Get(limit.Name), charge(h, limit.Name)
			for _, dropped := range c.overruns {
				if code == pb.Reason_CODE_CLUSTER_LIMIT || dropped.Pool == h.Pool {
					used -= charge(dropped, limit.Name)
				}
			}
			if own > 0 && used > limit.Value {
				return &pb.Reason{Code: code, Pool: h.Pool, Subject: limit.Name, Amount: used - own, Limit: limit.Value}
			}
		}
		return nil
	}
	return cmp.Or(
		passed(pb.Reason_CODE_POOL_LIMIT, pool.Spec.Limits, c.S.PoolUsage(h.Pool)),
		passed(pb.Reason_CODE_CLUSTER_LIMIT, c.S.Settings.ClusterLimits, c.S.ClusterUsage))
}

// recordLaunch writes a new instance on its claim.
func (v *visit) recordLaunch() {
	claim, instance := v.h.Claim, v.h.Memory.Instance
	update := &pb.UpdateClaim{ProviderId: instance.ProviderId, Image: instance.Image, Conditions: []*pb.ConditionUpdate{met(model.ConditionLaunched)}}
	if instance.Offering != nil {
		update.Labels = inGroup(v.S.OfferingLabels(claim.NodeClass, instance.Offering), instance.PlacementGroup)
	}
	if claim.Pool == "" {
		update.Labels = model.Labels(update.Labels).With(model.LabelNodeClass, claim.NodeClass)
	}
	if size := v.S.Size(claim.NodeClass, instance.Offering.GetInstanceType()); size != nil {
		capacity, allocatable := v.S.ClaimSize(claim, size)
		update.Capacity, update.Allocatable = capacity.Proto(), allocatable.Proto()
	}
	update.Labels = chosenTenancy(claim).Merge(update.Labels)
	v.wait(v.h)
	v.updateClaim(update)
}
