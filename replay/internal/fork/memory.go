package fork

import (
	"slices"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

// addPoolMemory mirrors halted rolls and the guard's actions on the pools, from which a new leader takes them.
func (b *builder) addPoolMemory() {
	for i, object := range b.scenario.Manifests.Objects {
		pool, is := object.(*api.NodePool)
		if !is || !b.at.Pools.Has(pool.Name) {
			continue
		}
		recorded := b.at.Pools.Get(pool.Name)
		edited := b.templateEdited(recorded)
		pool = pool.DeepCopy()
		pool.Generation = 0
		projection.SetGuard(pool, b.measuresOf(pool.Name, edited), recorded.GuardCleared)
		halt := b.at.PoolMemory(pool.Name).GetRoll().GetHalt()
		if halt == nil || edited {
			projection.SetRollHalt(pool, nil)
		} else {
			// Simulated objects begin at their first generation.
			projection.SetRollHalt(pool, &pb.RollHalt{
				Controllers: halt.Controllers, Reasons: halt.Reasons, ResumeRoll: halt.ResumeRoll, Returned: halt.Returned, PoolGeneration: 1, ClassGeneration: 1,
			})
			b.note("the roll of NodePool %s has halted, and only an edit or karp.sh/resume-roll ends that", pool.Name)
		}
		b.scenario.Manifests.Objects[i] = pool
	}
}

// templateEdited reports whether the change gives a pool's new nodes a fresh start.
func (b *builder) templateEdited(recorded *pb.Pool) bool {
	pool, class := b.change.Pool(recorded), b.at.NodeClasses.Get(recorded.NodeClass)
	return len(changedHashes(recorded.Hashes, pool.Hashes)) > 0 ||
		!proto.Equal(&pb.Pool{Requirements: recorded.Requirements}, &pb.Pool{Requirements: pool.Requirements}) ||
		class != nil && len(classFields(class, b.change.Class(class))) > 0
}

// measuresOf gives the guard's actions in a pool, for the workloads as they hash in the fork.
func (b *builder) measuresOf(pool string, templateEdited bool) (measures []*pb.Measure) {
	for _, m := range b.at.Memory.Measures {
		if m.Pool != pool || templateEdited && m.Cause != pb.Measure_CAUSE_WORK_RETURNS {
			continue
		}
		groups := b.demand.groups.Values()
		if i := slices.IndexFunc(groups, func(g *group) bool { return g.template.Workload == m.Workload }); i >= 0 {
			template := groups[i].podTemplate()
			template.Namespace = groups[i].template.Namespace
			m = proto.CloneOf(m)
			m.Workload = projection.Template(&corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}).Workload
			measures = append(measures, m)
		}
	}
	return measures
}
