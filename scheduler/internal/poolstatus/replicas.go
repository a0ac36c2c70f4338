package poolstatus

import (
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/place"
	"github.com/karp-sh/karp/scheduler/internal/static"
)

// replicasCondition says whether a static pool has its nodes and, if not, what stands in the way.
func replicasCondition(view *place.View, pool *pb.Pool) *pb.ConditionUpdate {
	short, reasons := static.Survey(view, pool.Name).Unready()
	c := unless(model.ConditionReplicasReady, "CannotLaunch", reasons)
	switch {
	case len(reasons) > 0 && reasons[0].Code == pb.Reason_CODE_STATIC_BACK_OFF:
		c.Reason = "BackingOff"
	case short && len(reasons) == 0:
		c.Status, c.Reason = pb.Truth_TRUTH_FALSE, "NodesStarting"
	}
	return c
}
