package reducer

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// learnSize lets a size that is lowered for a whole node class end what was learned for its pools.
func (r reduction) learnSize(size *pb.LearnSize) {
	r.forgetLearned(func(l *pb.LearnSize) bool {
		return l.NodeClass == size.NodeClass && l.InstanceType == size.InstanceType && (size.Pool == "" || l.Pool == size.Pool)
	})
	r.Memory.LearnedSizes = append(slices.Clip(r.Memory.LearnedSizes), size)
	r.rederiveStarting()
	r.visitWhere(func(h *state.Host) bool { return h.Node == nil && h.Offering.GetInstanceType() == size.InstanceType })
	if size.Pool != "" {
		r.ease()
		r.replanSoon()
		r.resweep()
	}
}

func resized(before, after *pb.ClassSizes) bool {
	return before.GetFixedInterfaces() != after.FixedInterfaces || !slices.EqualFunc(before.GetSizes(), after.Sizes, func(a, b *pb.Size) bool { return proto.Equal(a, b) })
}

// forgetSizes drops what was learned of a node class whose listed sizes have changed.
func (r reduction) forgetSizes(nodeClass string) {
	r.forgetLearned(func(l *pb.LearnSize) bool { return l.NodeClass == nodeClass })
}

// forgetLearned makes a new list: the scheduler's cache compares it with the one that it last saw.
func (r reduction) forgetLearned(unwanted func(*pb.LearnSize) bool) bool {
	found := slices.ContainsFunc(r.Memory.LearnedSizes, unwanted)
	if found {
		r.Memory.LearnedSizes = slices.DeleteFunc(slices.Clone(r.Memory.LearnedSizes), unwanted)
	}
	return found
}

// rederiveStarting updates the hosts whose labels and size are still a forecast.
func (r reduction) rederiveStarting() {
	for _, h := range r.Hosts.Values() {
		if h.Node == nil || !h.Initialized() {
			r.Rederive(h)
		}
	}
}
