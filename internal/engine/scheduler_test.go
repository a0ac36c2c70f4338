package engine

import (
	"testing"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
)

func TestAPendingPodWithTheRealScheduler(t *testing.T) {
	sizes, err := catalog.Builtin().Sizes(nil)
	must(t, err)
	for role, want := range map[pb.Epoch_Role]struct{ claims, proposals int }{
		pb.Epoch_ROLE_LEADER: {claims: 1}, pb.Epoch_ROLE_SHADOW: {proposals: 1}, pb.Epoch_ROLE_STANDBY: {},
	} {
		dir := t.TempDir()
		e := open(t, Config{Dir: dir, Role: role}, startMs)
		general := pool("general")
		general.Object.GetPool().NodeClass = sizes.NodeClass
		class := &pb.NodeClass{Name: sizes.NodeClass, Conditions: []*pb.Condition{{Type: model.ConditionReady, Status: pb.Truth_TRUTH_TRUE}}}
		result := run(t, e, startMs, append([]intake.Input{
			general, pendingPod("a", 1),
			intake.Observation{Kind: pb.ObjectKind_OBJECT_KIND_CATALOG, Object: &pb.Event{Kind: &pb.Event_Catalog{Catalog: catalog.Builtin().Proto()}}},
			intake.Observation{Kind: pb.ObjectKind_OBJECT_KIND_NODE_CLASS, Name: class.Name, Object: &pb.Event{Kind: &pb.Event_NodeClass{NodeClass: class}}},
			intake.Observation{Kind: pb.ObjectKind_OBJECT_KIND_CLASS_SIZES, Name: class.Name, Object: &pb.Event{Kind: &pb.Event_ClassSizes{ClassSizes: sizes}}},
		}, listEverything()...)...)
		claims, proposals := 0, 0
		for steps := 0; result.WakeMs != 0 && result.WakeMs <= startMs+5*model.Second; steps++ {
			if result = run(t, e, result.WakeMs); steps > 100 {
				t.Fatalf("%s: the engine does not come to rest", role)
			}
			for _, intent := range result.Intents {
				if intent.Decision.GetCreateClaim() != nil {
					claims++
				}
			}
		}
		must(t, e.Close())
		_, events := replay(t, dir)
		for _, event := range events {
			if event.GetProposal().GetCreateClaim() != nil {
				proposals++
			}
		}
		if claims != want.claims || proposals != want.proposals {
			t.Errorf("%s: %d claims and %d proposals, want %+v", role, claims, proposals, want)
		}
	}
}
