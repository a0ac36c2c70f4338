package actuator

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
)

// A lane has a queue and workers of its own, so that a backlog of one kind of work, such as a
// large drain or a throttled cloud, does not hold up the others. Only launches and terminations call the cloud.
type lane int

const (
	laneCreate lane = iota
	laneLaunch
	// laneRecord writes new instances on their claims.
	laneRecord
	laneUpdate
	// laneRemove keeps a spot warning's two minutes from being spent behind a scale-up's registrations.
	laneRemove
	laneEvict
	laneTerminate
	laneCount
)

const (
	workersPerLane = 16
	// shutdownGrace lets a launch that is under way report its instances, and their claims name them.
	shutdownGrace = 10 * time.Second
)

func laneOf(decision *pb.Decision) lane {
	switch decision.GetKind().(type) {
	case *pb.Decision_CreateClaim:
		return laneCreate
	case *pb.Decision_Launch:
		return laneLaunch
	case *pb.Decision_Evict:
		return laneEvict
	case *pb.Decision_Terminate:
		return laneTerminate
	case *pb.Decision_DeleteClaim, *pb.Decision_Detach:
		return laneRemove
	}
	switch update := decision.GetUpdateClaim(); {
	case update.GetProviderId() != "":
		return laneRecord
	case decision.GetUpdateNode().GetPurpose() == pb.UpdateNode_PURPOSE_CORDON,
		slices.ContainsFunc(update.GetConditions(), func(c *pb.ConditionUpdate) bool { return c.Type == model.ConditionDrained }):
		return laneRemove
	default:
		return laneUpdate
	}
}

// Runner performs intents concurrently. Those that are open together may end in any order.
type Runner struct {
	actuator *Actuator
	queues   [laneCount]*workqueue.Typed[*pb.Intent]
}

// NewRunner returns a runner with nothing to do yet.
func NewRunner(actuator *Actuator) *Runner {
	r := &Runner{actuator: actuator}
	for i := range r.queues {
		r.queues[i] = workqueue.NewTyped[*pb.Intent]()
	}
	return r
}

// Add queues intents and never blocks. The scheduler bounds how many are open.
func (r *Runner) Add(intents []*pb.Intent) {
	for _, intent := range intents {
		r.queues[laneOf(intent.GetDecision())].Add(intent)
	}
}

// Run works until ctx ends, and returns once nothing is under way. Intents still queued are dropped: the next
// epoch rebuilds them from the cluster. But each instance that was launched is still written on its claim,
// or Karpenter, should it lead next, would launch another. settle returns once the engine has decided on all reports.
func (r *Runner) Run(ctx context.Context, report func(context.Context, ...intake.Input) error, settle func(context.Context)) {
	working, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	var workers, recorders sync.WaitGroup
	for lane, queue := range r.queues {
		group, until := &workers, ctx
		if lane == int(laneRecord) {
			group, until = &recorders, working
		}
		for range workersPerLane {
			group.Go(func() {
				for intent, closed := queue.Get(); !closed && until.Err() == nil; intent, closed = queue.Get() {
					if report(working, r.actuator.Perform(working, intent)...) != nil {
						return
					}
					queue.Done(intent)
				}
			})
		}
	}
	<-ctx.Done()
	for lane, queue := range r.queues {
		if lane != int(laneRecord) {
			queue.ShutDown()
		}
	}
	defer time.AfterFunc(shutdownGrace, abort).Stop()
	workers.Wait()
	settle(working)
	r.queues[laneRecord].ShutDown()
	recorders.Wait()
}
