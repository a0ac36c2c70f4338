package reducer

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

const (
	// maxFollowed bounds the successors that one step follows for each controller.
	maxFollowed = 3
	// A step that has passed is followed for some time yet, since pods can fail late.
	passedStepLifeMs, maxPassedSteps = 30 * model.Minute, 20
)

// beginRollStep notes the healthy pods that a move takes off drifted nodes, or to a heavier pool. It is the pool
// that they go to whose template is on trial.
func (r reduction) beginRollStep(move *pb.Move) {
	pool := move.Plan.ReturnsTo
	hosts := slices.DeleteFunc(r.hostsOf(move.Plan.Claims), func(h *state.Host) bool { return pool == "" && !h.Drifted() || h.NonDaemonPods() == 0 })
	if r.Settings.GetRollSoakMs() == 0 || len(hosts) == 0 || !r.Pools.Has(cmp.Or(pool, hosts[0].Pool)) {
		return
	}
	roll := r.rollOf(r.rememberPool(cmp.Or(pool, hosts[0].Pool)))
	step := &pb.RollStep{Move: move.Id, Nodes: int32(len(hosts)), ChangedMs: r.NowMs, Returned: pool != ""}
	for _, h := range hosts {
		for _, p := range h.Pods() {
			if controller := p.Class.Controller; controller != "" && p.Serving() && p.Exit.GetRestarts() < state.CrashLoop && !slices.Contains(roll.Excused, controller) {
				await(step, controller)
			}
		}
	}
	roll.Steps = append(roll.Steps, step)
	r.resweep()
}

func (reduction) rollOf(m *pb.PoolMemory) *pb.Roll {
	if m.Roll == nil {
		m.Roll = &pb.Roll{}
	}
	return m.Roll
}

func await(step *pb.RollStep, controller string) {
	if i := awaitedIndex(step, controller); i >= 0 {
		step.Awaited[i].Count = min(step.Awaited[i].Count+1, maxFollowed)
	} else {
		step.Awaited = append(step.Awaited, &pb.AwaitedPods{Controller: controller, Count: 1})
	}
}

func awaitedIndex(step *pb.RollStep, controller string) int {
	return slices.IndexFunc(step.Awaited, func(a *pb.AwaitedPods) bool { return a.Controller == controller })
}

// followSuccessor takes a pod that has bound for one that a step awaits. Only the pool's new nodes say anything of its template.
func (r reduction) followSuccessor(p *state.Pod, h *state.Host) {
	for _, m := range r.Memory.Pools {
		for _, step := range m.Roll.GetSteps() {
			i, telling := awaitedIndex(step, p.Class.Controller), h.Pool == m.Pool && !h.Drifted()
			if i < 0 || p.DeadlineMs != 0 || !telling && step.Move == m.Roll.Halt.GetMove() {
				continue
			}
			if step.Awaited[i].Count--; step.Awaited[i].Count <= 0 {
				step.Awaited = slices.Delete(step.Awaited, i, i+1)
			}
			if telling {
				step.Pods = append(step.Pods, &pb.FollowedPod{Id: p.ID, SinceMs: r.NowMs})
			}
			step.ChangedMs = r.NowMs
			return
		}
	}
}

// followedPodChanged takes a pod that was on a host before the event.
func (r reduction) followedPodChanged(p *state.Pod, from *state.Host, wasServing bool) {
	if p.Class.Controller == "" {
		return
	}
	roll := r.PoolMemory(from.Pool).GetRoll()
	for _, step := range roll.GetSteps() {
		i := slices.IndexFunc(step.Pods, func(followed *pb.FollowedPod) bool { return followed.Id == p.ID })
		switch {
		case i < 0:
			continue
		case p.Host() != from || p.DeadlineMs != 0:
			// Deleting a pod that fails does not mend it.
			if step.Pods = slices.Delete(step.Pods, i, i+1); step.Passed {
				return
			}
			await(step, p.Class.Controller)
			step.ChangedMs = r.NowMs
		case p.Serving() != wasServing:
			step.Pods[i].SinceMs, step.ChangedMs = r.NowMs, r.NowMs
			if step.Passed && !p.Serving() {
				step.Passed, roll.Proven = false, max(0, roll.Proven-step.Nodes)
			}
		}
		r.Schedule(pb.Pass_STAGE_DISRUPTION, sweepDelayMs)
		return
	}
}

func (r reduction) judgeRoll(verdict *pb.JudgeRoll) {
	roll := r.PoolMemory(verdict.Pool).GetRoll()
	if roll == nil {
		return
	}
	switch verdict.Verdict {
	case pb.JudgeRoll_VERDICT_PASSED:
		for _, step := range roll.Steps {
			if step.Move == verdict.Move {
				step.Passed, step.Awaited, roll.Proven = true, nil, roll.Proven+step.Nodes
			}
		}
	case pb.JudgeRoll_VERDICT_HALTED:
		roll.Halt, roll.Proven = verdict.Halt, 0
	case pb.JudgeRoll_VERDICT_OVERRULED:
		roll.Excused, roll.Steps, roll.Halt = append(roll.Excused, roll.Halt.GetControllers()...), nil, nil
	default:
		roll.Halt = nil
	}
	r.resweepSoon()
	r.Schedule(pb.Pass_STAGE_POOLS, 0)
}

// markSpoiled notes the nodes on which the pods of a halted roll fail.
func (r reduction) markSpoiled(roll *pb.Roll) {
	if roll.GetHalt() == nil {
		return
	}
	for _, step := range roll.Steps {
		for _, followed := range step.Pods {
			if p := r.Pods.Get(followed.Id); p != nil && p.Host() != nil && (!p.Serving() || p.Exit != nil) {
				p.Host().Memory.Spoiled = true
			}
		}
	}
}

// adoptHalt takes a halt, or its end, from the mirror on the pool.
func (r reduction) adoptHalt(m *pb.PoolMemory, halt *pb.RollHalt) {
	if halt != nil || m.Roll != nil {
		r.rollOf(m).Halt = halt
	}
}

func (r reduction) forgetPassedSteps(roll *pb.Roll) {
	passed := 0
	for i, step := range slices.Backward(roll.GetSteps()) {
		if !step.Passed || step.Move == roll.Halt.GetMove() {
			continue
		}
		if passed++; passed > maxPassedSteps || step.ChangedMs+passedStepLifeMs <= r.NowMs {
			roll.Steps = slices.Delete(roll.Steps, i, i+1)
		}
	}
}
