package lifecycle

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

type stampKey struct {
	id      string
	attempt int32
}

// inDoubt reports whether the launch that a claim is stamped with may have given it an instance.
func (c *cycle) inDoubt(h *state.Host) bool {
	stamp := h.Claim.Launch
	if stamp == nil || h.Launched() || knownSpent(stamp, h.Memory.SpentLaunch) {
		return false
	}
	// Only a listing that is late enough to show the instance ends the doubt: time alone does not.
	if h.Memory.Failures > 0 && c.wouldBeListed(h, max(stamp.StartedMs, h.Memory.SentMs)) && !c.leftOver(stamp) {
		return false
	}
	first := c.S.HostOfClaim(stamp.Id)
	return first == nil || (first.Claim.GetLaunch().GetId() == stamp.Id && first.Claim.Launch.Attempt == stamp.Attempt)
}

// knownSpent reports whether a stamp is of the last launch that this log saw give nothing, or of one before it.
// The number alone does not tell: another replica uses it again if the stamp never reached the claim.
func knownSpent(stamp, spent *pb.LaunchStamp) bool {
	if stamp.Attempt == spent.GetAttempt() {
		return stamp.StartedMs == spent.GetStartedMs()
	}
	return stamp.Attempt < spent.GetAttempt() && stamp.StartedMs <= spent.GetStartedMs()
}

// wouldBeListed reports whether an instance that a host got at a time must have shown up in the listings by now.
// The wait also counts from when this log first saw the claim, since another clock may have dated the
// launch, and it takes several listings, since this clock may have jumped.
func (c *cycle) wouldBeListed(h *state.Host, launchedMs int64) bool {
	return c.S.Memory.InstancesListedMs >= max(launchedMs, h.Memory.SeenMs)+searchMs && h.Memory.Listings >= state.EnoughListings
}

// leftOver reports whether the cloud lists an instance of a launch that no claim has taken.
func (c *cycle) leftOver(stamp *pb.LaunchStamp) bool {
	for id := range c.S.Strays.All() {
		if i := c.S.Instances.Get(id); i != nil && !i.Ending && i.LaunchId == stamp.Id && i.LaunchAttempt == stamp.Attempt {
			return true
		}
	}
	return false
}

func (c *cycle) repeatLaunch(hosts []*state.Host) {
	if slices.ContainsFunc(hosts, func(h *state.Host) bool { return !c.idle(h) }) {
		return
	}
	claim := hosts[0].Claim
	// The request cannot be made smaller. If it never arrived, sending it now would buy instances
	// for the claims that have gone or moved on.
	outgrown := c.S.HostOfClaim(claim.Launch.Id) == nil || len(hosts)+c.served(claim.Launch) < int(claim.Launch.Size)
	mode := pb.Launch_MODE_REPEAT
	if outgrown || (hosts[0].Memory.Failures > 0 && c.NowMs >= claim.Launch.StartedMs+resendMs) {
		mode = pb.Launch_MODE_SEARCH
	}
	c.send(&pb.Launch{Stamp: claim.Launch, Pool: claim.Pool, NodeClass: claim.NodeClass, Mode: mode}, hosts)
}

// served counts the claims that have an instance from a launch.
func (c *cycle) served(stamp *pb.LaunchStamp) int {
	n := 0
	for _, h := range c.S.Hosts.All() {
		if its := h.Claim.GetLaunch(); its.GetId() == stamp.Id && its.GetAttempt() == stamp.Attempt && h.Launched() {
			n++
		}
	}
	return n
}
