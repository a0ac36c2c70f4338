package engine

import (
	"slices"
	"sort"

	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/core/step"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

// mostCulprits is how many suspects of one kind may be blamed for one fault. If it takes more, the
// cause is likelier something that they share, such as a pool.
const mostCulprits = 3

// A suspect is something that can be taken out of the state as a whole.
type suspect struct {
	quarantines []*pb.Quarantine
	objects     []*pb.ObjectRef
}

func (s *suspect) add(kind pb.ObjectKind, name, uid string) {
	if name != "" {
		object := &pb.ObjectRef{Kind: kind, Name: name}
		s.objects = append(s.objects, object)
		s.quarantines = append(s.quarantines, &pb.Quarantine{Object: object, Uid: uid})
	}
}

// A search finds what makes a pass fail, by trying the pass on copies of the state that lack things.
type search struct {
	from      *pb.Snapshot
	nowMs     int64
	newPolicy func() policy
}

// culprits returns the suspects without which the pass works, or nil. Taking out a pool would hide
// a fault in a pod as well, so it tries first the kinds whose loss does the least harm.
func (s search) culprits(in *state.State) []suspect {
	lineups := [][]suspect{
		named(pb.ObjectKind_OBJECT_KIND_BUFFER, s.from.Buffers),
		classes(in, func(c *state.PodClass) bool { return len(c.Bound) == 0 }),
		hosts(in),
		classes(in, func(c *state.PodClass) bool { return len(c.Bound) > 0 }),
		named(pb.ObjectKind_OBJECT_KIND_OVERLAY, s.from.Overlays),
		named(pb.ObjectKind_OBJECT_KIND_DAEMON_SET, s.from.DaemonSets),
		named(pb.ObjectKind_OBJECT_KIND_POD_BUDGET, s.from.PodBudgets),
		named(pb.ObjectKind_OBJECT_KIND_POOL, s.from.Pools),
	}
	if len(in.Quarantined) >= mostCulprits {
		// Blaming one workload after another has not helped.
		slices.Reverse(lineups)
	}
	for _, lineup := range lineups {
		if found := s.among(lineup); found != nil {
			return found
		}
	}
	return nil
}

// among bisects for the last suspect that must go, again and again, until those found are enough.
func (s search) among(lineup []suspect) []suspect {
	if len(lineup) == 0 || s.failsWithout(lineup) {
		return nil
	}
	var found []suspect
	for len(found) < mostCulprits && len(lineup) > 0 {
		last := sort.Search(len(lineup)-1, func(i int) bool { return !s.failsWithout(slices.Concat(found, lineup[:i+1])) })
		found, lineup = append(found, lineup[last]), lineup[:last]
		if !s.failsWithout(found) {
			return found
		}
	}
	return nil
}

func (s search) failsWithout(suspects []suspect) bool {
	return nil != step.Contain(func() error {
		restored, err := reducer.Restore(s.from)
		if err != nil {
			return err
		}
		var removals []*pb.Event
		known := intake.New(s.from)
		for _, suspect := range suspects {
			for _, object := range suspect.objects {
				removals = known.Exclude(removals, object)
			}
		}
		trial := step.New(restored, s.newPolicy(), nil)
		if err := trial.Apply(s.nowMs, removals...); err != nil {
			return err
		}
		// The removals may have made other stages due before the one that failed.
		for range len(pb.Pass_Stage_name) {
			if pass, err := trial.Pass(s.nowMs); pass == nil || err != nil {
				return err
			}
		}
		return nil
	})
}

func classes(in *state.State, wanted func(*state.PodClass) bool) []suspect {
	var lineup []suspect
	place := map[*state.PodClass]int{}
	for _, p := range in.Pods.All() {
		if !wanted(p.Class) {
			continue
		}
		object := &pb.ObjectRef{Kind: pb.ObjectKind_OBJECT_KIND_POD, Name: p.QualifiedName()}
		i, seen := place[p.Class]
		if !seen {
			i, place[p.Class] = len(lineup), len(lineup)
			lineup = append(lineup, suspect{quarantines: []*pb.Quarantine{{Object: object, Uid: p.UID, Template: p.Class.Template.Id}}})
		}
		lineup[i].objects = append(lineup[i].objects, object)
	}
	return lineup
}

// hosts keeps a node, its claim and its instance together: any one left alone would be cleaned up.
func hosts(in *state.State) []suspect {
	var lineup []suspect
	for _, h := range in.Hosts.All() {
		var s suspect
		s.add(pb.ObjectKind_OBJECT_KIND_INSTANCE, h.ProviderID(), "")
		s.add(pb.ObjectKind_OBJECT_KIND_NODE, h.Node.GetName(), h.Node.GetUid())
		s.add(pb.ObjectKind_OBJECT_KIND_CLAIM, h.Claim.GetName(), h.Claim.GetUid())
		lineup = append(lineup, s)
	}
	return lineup
}

func named[T interface{ GetName() string }](kind pb.ObjectKind, objects []T) []suspect {
	lineup := make([]suspect, len(objects))
	for i, object := range objects {
		uid := ""
		if withUID, ok := any(object).(interface{ GetUid() string }); ok {
			uid = withUID.GetUid()
		}
		lineup[i].add(kind, object.GetName(), uid)
	}
	return lineup
}
