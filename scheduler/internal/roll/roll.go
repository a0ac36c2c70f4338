// Package roll treats the replacement of a pool's drifted nodes as an experiment. It begins with one node, widens by
// one for each whose pods do well on the new nodes, and halts when pods that were healthy fail there.
package roll

import (
	"math"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/pass"
)

const (
	// readyMs is how long a successor gets to become ready: a Deployment's default progress deadline.
	readyMs = 10 * model.Minute
	// Pods that have crashed must do well for so many times the soak.
	crashedSoaks = 10
	// These bound what a halt names.
	maxReasons, maxControllers = 5, 100
)

// Judge gives its verdicts on each pool's roll.
func Judge(ps *pass.Pass) {
	for _, memory := range ps.S.Memory.Pools {
		if pool := ps.S.Pools.Get(memory.Pool); pool != nil && memory.Roll != nil {
			(&jury{ps, pool, memory.Roll}).judge()
		}
	}
}

type jury struct {
	*pass.Pass
	pool *pb.Pool
	roll *pb.Roll
}

func (j *jury) decide(verdict *pb.JudgeRoll, reasons ...*pb.Reason) {
	verdict.Pool = j.pool.Name
	j.Add(&pb.Decision{Reasons: reasons, Kind: &pb.Decision_JudgeRoll{JudgeRoll: verdict}})
}

func (j *jury) judge() {
	halt := &pb.RollHalt{ResumeRoll: j.pool.ResumeRoll, PoolGeneration: j.pool.Generation, ClassGeneration: j.S.NodeClasses.Get(j.pool.NodeClass).GetGeneration()}
	for _, step := range j.roll.Steps {
		if j.addFailures(halt, step); !step.Passed && j.doesWell(step) {
			j.decide(&pb.JudgeRoll{Verdict: pb.JudgeRoll_VERDICT_PASSED, Move: step.Move})
		}
	}
	switch held := j.roll.Halt; {
	case held == nil:
		if len(halt.Reasons) > 0 && j.matters(halt) {
			j.decide(&pb.JudgeRoll{Verdict: pb.JudgeRoll_VERDICT_HALTED, Move: halt.Move, Halt: halt}, halt.Reasons...)
		}
	case held.ResumeRoll != j.pool.ResumeRoll && j.pool.ResumeRoll != "":
		j.decide(&pb.JudgeRoll{Verdict: pb.JudgeRoll_VERDICT_OVERRULED}, &pb.Reason{Code: pb.Reason_CODE_OPERATOR, Pool: j.pool.Name, Subject: j.pool.ResumeRoll})
	case !j.matters(held) || len(halt.Reasons) == 0 && j.mended(held, halt):
		j.decide(&pb.JudgeRoll{Verdict: pb.JudgeRoll_VERDICT_RESUMED})
	}
}

// matters reports whether a halt would keep any node.
func (j *jury) matters(halt *pb.RollHalt) bool {
	for _, h := range j.S.Hosts.All() {
		lighter := h.Pool != "" && j.S.Pools.Get(h.Pool).GetWeight() < j.pool.Weight
		if (h.Pool == j.pool.Name && h.Drifted() || halt.Returned && lighter) && !h.Deleting() {
			return j.S.Settings.RollSoakMs > 0
		}
	}
	return false
}

// mended reports whether a halt's pods do well now. Of an earlier leader's halt, only an edit can be seen.
func (j *jury) mended(held, now *pb.RollHalt) bool {
	if i := slices.IndexFunc(j.roll.Steps, func(step *pb.RollStep) bool { return step.Move == held.Move }); i >= 0 {
		return j.roll.Steps[i].Passed
	}
	return held.PoolGeneration != now.PoolGeneration || held.ClassGeneration != now.ClassGeneration
}

func (j *jury) addFailures(halt *pb.RollHalt, step *pb.RollStep) {
	for _, followed := range step.Pods {
		p := j.S.Pods.Get(followed.Id)
		if p == nil || p.Serving() {
			continue
		}
		reason := &pb.Reason{Code: pb.Reason_CODE_POD_NOT_READY, Subject: p.QualifiedName(), Limit: readyMs}
		if exit := p.Exit; exit.GetRestarts() >= state.CrashLoop {
			reason.Code, reason.Detail, reason.Amount, reason.Limit = pb.Reason_CODE_POD_CRASHES, exit.Reason, int64(exit.Code), int64(exit.Restarts)
		} else if dueMs := followed.SinceMs + readyMs; dueMs > j.NowMs {
			j.Again(dueMs)
			continue
		}
		if len(halt.Reasons) == 0 {
			halt.Move, halt.Returned = step.Move, step.Returned
		}
		if len(halt.Controllers) < maxControllers && !slices.Contains(halt.Controllers, p.Class.Controller) {
			if halt.Controllers = append(halt.Controllers, p.Class.Controller); len(halt.Reasons) < maxReasons {
				halt.Reasons = append(halt.Reasons, reason)
			}
		}
	}
}

// doesWell reports whether all of a step's pods have been ready for long enough.
func (j *jury) doesWell(step *pb.RollStep) bool {
	soakMs := j.S.Settings.RollSoakMs
	if crashed(j.S, step) {
		soakMs *= crashedSoaks
	}
	if slices.ContainsFunc(step.Pods, func(followed *pb.FollowedPod) bool {
		p := j.S.Pods.Get(followed.Id)
		return p != nil && !p.Serving()
	}) {
		return false
	}
	for _, awaited := range step.Awaited {
		var running, pending, displaced int
		for _, class := range j.S.ClassesOf(awaited.Controller) {
			running, pending, displaced = running+len(class.Bound), pending+len(class.Unbound), displaced+class.Displaced
		}
		// A scale-down that takes the failing pods away shows nothing mended.
		untried := running > 0 && step.Move == j.roll.Halt.GetMove() && !j.follows(step, awaited.Controller)
		if pending > 0 || untried {
			j.Again(j.NowMs + readyMs)
			return false
		}
		if displaced > 0 {
			// A drain that is held must not hold the whole roll.
			soakMs = max(soakMs, readyMs)
		}
	}
	if dueMs := step.ChangedMs + soakMs; dueMs > j.NowMs {
		j.Again(dueMs)
		return false
	}
	return true
}

func (j *jury) follows(step *pb.RollStep, controller string) bool {
	return slices.ContainsFunc(step.Pods, func(followed *pb.FollowedPod) bool {
		p := j.S.Pods.Get(followed.Id)
		return p != nil && p.Class.Controller == controller
	})
}

func crashed(s *state.State, step *pb.RollStep) bool {
	return slices.ContainsFunc(step.Pods, func(followed *pb.FollowedPod) bool {
		p := s.Pods.Get(followed.Id)
		return p != nil && p.Exit != nil
	})
}

// Halted returns why a pool's roll has halted, or nil.
func Halted(s *state.State, pool string) *pb.Reason {
	halt := s.PoolMemory(pool).GetRoll().GetHalt()
	if halt == nil {
		return nil
	}
	reason := &pb.Reason{Code: pb.Reason_CODE_ROLL_HALTED, Pool: pool}
	if len(halt.Controllers) > 0 {
		reason.Subject = halt.Controllers[0]
	}
	return reason
}

// Allowed returns how many more nodes, drifted or of lighter pools, may have their pods moved to a pool's new ones and, if none, why.
func Allowed(s *state.State, pool string) (int, *pb.Reason) {
	if pool == "" || s.Settings.RollSoakMs == 0 || s.Epoch.GetRole() == pb.Epoch_ROLE_SHADOW {
		return math.MaxInt32, nil
	}
	if halted := Halted(s, pool); halted != nil {
		return 0, halted
	}
	roll := s.PoolMemory(pool).GetRoll()
	onTrial, width := 0, 1+int(roll.GetProven())
	for _, step := range roll.GetSteps() {
		if step.Passed {
			continue
		}
		if onTrial += int(step.Nodes); crashed(s, step) {
			width = 1
		}
	}
	for _, move := range s.Moves.All() {
		for _, claim := range move.Plan.Claims {
			h := s.HostOfClaim(claim)
			if move.CommittedMs == 0 && h != nil && (move.Plan.ReturnsTo == pool || h.Pool == pool && h.Drifted()) && h.NonDaemonPods() > 0 {
				onTrial++
			}
		}
	}
	if onTrial < width {
		return width - onTrial, nil
	}
	return 0, &pb.Reason{Code: pb.Reason_CODE_ROLL_ON_TRIAL, Pool: pool, Amount: int64(onTrial), Limit: int64(width)}
}
