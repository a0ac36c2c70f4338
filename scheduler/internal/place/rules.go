package place

import (
	"math"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/pack"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// A rule is one kind of constraint on where a pod can go. A plan asks it in several forms: of a host,
// of a pool's offerings, and of the packer. One type, in one file, answers them all.
type rule interface {
	// appendKey adds all that shuts and sift read of a class, so that like classes share their routes.
	appendKey(key []byte, v *View, n *need, l *level) []byte
	// shuts returns why a whole pool is closed to the pods, or nil.
	shuts(v *View, pool *supply.Pool, n *need, l *level) *pb.Reason
	// sift narrows a route's offerings.
	sift(v *View, r *route, n *need, l *level)
	// welcomes reports whether a host suits the pods, whatever else runs there.
	welcomes(h *state.Host, w *work, l *level) bool
	// allows returns how many more of the pods a slot can take beside those that it has, however large it is.
	allows(p *Plan, s *slot, w *work, l *level) int
	// pack states the same as allows in the packer's terms.
	pack(t *translation, it *item, out *pack.Item)
}

// rules is in the order in which refusals name them. Size (load.go), outages.go, limits.go and
// minvalues.go depend on what else the plan buys, and are applied to the offerings that these leave.
var rules = []rule{taints{}, daemonRoom{}, nodeAffinity{}, volumeTopology{}, hostTopology{}, hostPorts{}, domainTopology{}, guardActions{}, staticPools{}}

const unlimited = math.MaxInt32

// indifferent gives a rule the answers that it has no stake in.
type indifferent struct{}

func (indifferent) appendKey(key []byte, _ *View, _ *need, _ *level) []byte { return key }
func (indifferent) shuts(*View, *supply.Pool, *need, *level) *pb.Reason     { return nil }
func (indifferent) sift(*View, *route, *need, *level)                       {}
func (indifferent) welcomes(*state.Host, *work, *level) bool                { return true }
func (indifferent) allows(*Plan, *slot, *work, *level) int                  { return unlimited }
func (indifferent) pack(*translation, *item, *pack.Item)                    {}

// welcomes reports whether a host's labels and taints suit a work at a level.
func welcomes(h *state.Host, w *work, l *level) bool {
	for _, r := range rules {
		if !r.welcomes(h, w, l) {
			return false
		}
	}
	return true
}

// tolerance returns how many more of a work's pods the rules allow in a slot, whatever its size.
func (p *Plan) tolerance(s *slot, w *work, l *level) int {
	n := unlimited
	for i := 0; i < len(rules) && n > 0; i++ {
		n = min(n, rules[i].allows(p, s, w, l))
	}
	return n
}

// Suits reports whether a host's labels and taints let in a template's pods.
func Suits(h *state.Host, t *pb.PodTemplate) bool {
	return model.Repels(h.Taints, t.Tolerations, false) == nil && Selected(h, t)
}
