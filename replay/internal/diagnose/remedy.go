package diagnose

import (
	pb "github.com/karp-sh/karp/proto"
)

// autoscaler is who made and removed the nodes. A remedy names only what that one has.
type autoscaler uint8

const (
	thisKarp autoscaler = iota
	firstRelease
	another
)

// firstPolicy is the policy version of the first release.
const firstPolicy = 1

func (d *doctor) inCharge() autoscaler {
	switch {
	case d.s.Epoch.GetRole() == pb.Epoch_ROLE_SHADOW:
		return another
	case d.s.Epoch.GetVersions().GetPolicy() == firstPolicy:
		return firstRelease
	}
	return thisKarp
}

func (a autoscaler) String() string {
	if a == another {
		return "Another autoscaler"
	}
	return "karp"
}

// remedies has one for each autoscaler. now is what works under any of them, sinceThen finishes the
// sentence "Upgrade karp: this release", and setting is what only this karp has.
type remedies struct{ now, sinceThen, setting string }

func (a autoscaler) choose(r remedies) string {
	best := ""
	switch {
	case a == firstRelease && r.sinceThen != "":
		best = "Upgrade karp: this release " + r.sinceThen
	case a == thisKarp:
		best = r.setting
	}
	switch {
	case best == "":
		return capital(r.now)
	case r.now == "":
		return best
	}
	return best + ". Or " + r.now
}

// calmer is the remedy for consolidations that come too soon.
func (a autoscaler) calmer(pool string) string {
	return a.choose(remedies{
		now:       "set the consolidationPolicy of NodePool " + pool + " to WhenEmpty, or raise its consolidateAfter",
		sinceThen: "takes a saving only once it has lasted long enough to pay for its evictions",
		setting:   "Raise karp's --eviction-price, or the pool's annotation karp.sh/eviction-price, so that a saving must last longer before it is taken",
	})
}
