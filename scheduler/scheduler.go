// Package scheduler makes all of karp's decisions. It is pure: what it decides depends on the
// state and the time that it is given, and on nothing else.
package scheduler

import (
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
	"github.com/karp-sh/karp/scheduler/internal/disrupt"
	"github.com/karp-sh/karp/scheduler/internal/guard"
	"github.com/karp-sh/karp/scheduler/internal/lifecycle"
	"github.com/karp-sh/karp/scheduler/internal/pass"
	"github.com/karp-sh/karp/scheduler/internal/poolstatus"
	"github.com/karp-sh/karp/scheduler/internal/provision"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// Version rises whenever the same state would give other decisions.
const Version = 2

// Scheduler holds caches, which save time and never change a result. It is not safe for concurrent use.
type Scheduler struct {
	supply supply.Cache
}

// New returns a scheduler with cold caches.
func New() *Scheduler { return &Scheduler{} }

type stage struct {
	id     pb.Pass_Stage
	decide func(*pass.Pass)
	// inShadow stages only propose. The others need their actions carried out to make sense.
	inShadow bool
}

// Of the stages that are due, the first runs. The guard is ahead of provisioning so that a launch
// never repeats a mistake that is already on record.
var stages = [...]stage{
	{pb.Pass_STAGE_GUARD, guard.Decide, false},
	{pb.Pass_STAGE_PROVISION, provision.Decide, true},
	{pb.Pass_STAGE_LIFECYCLE, lifecycle.Decide, false},
	{pb.Pass_STAGE_POOLS, poolstatus.Decide, false},
	{pb.Pass_STAGE_DISRUPTION, disrupt.Decide, true},
}

func (st stage) dueMs(s *state.State) int64 {
	role := s.Epoch.GetRole()
	if !s.Synced() || (role != pb.Epoch_ROLE_LEADER && (role != pb.Epoch_ROLE_SHADOW || !st.inShadow)) {
		return 0
	}
	return s.DueMs(st.id)
}

// NextDue returns when the next pass is due if no event comes first, or 0 for never.
func NextDue(handle reducer.State) int64 {
	var due int64
	for _, st := range stages {
		due = model.Earliest(due, st.dueMs(state.Open(handle)))
	}
	return due
}

// Decide runs the first stage that is due, or returns nil. The pass must be the state's next
// event, and its decisions the events after that, all at nowMs.
func (sc *Scheduler) Decide(handle reducer.State, nowMs int64) (*pb.Pass, []*pb.Decision) {
	s := state.Open(handle)
	for _, st := range stages {
		if due := st.dueMs(s); due != 0 && due <= nowMs {
			ps := pass.New(s, nowMs, st.id, &sc.supply)
			st.decide(ps)
			return ps.Event, ps.Decisions
		}
	}
	return nil, nil
}
