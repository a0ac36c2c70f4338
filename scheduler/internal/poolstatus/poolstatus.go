// Package poolstatus keeps each NodePool's status true.
package poolstatus

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/pass"
	"github.com/karp-sh/karp/scheduler/internal/place"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

const (
	busyRetryMs = 2 * model.Second
	// unhealthyAt is how many of the latest claims must have failed to register.
	unhealthyAt = 2
)

// Decide writes the status of each pool for which it has changed, and warns of new flaws.
func Decide(ps *pass.Pass) {
	busy := map[string]bool{}
	for _, intent := range ps.S.Intents.All() {
		busy[intent.Decision.GetUpdatePool().GetPool()] = true
	}
	for name, pool := range ps.S.Pools.All() {
		memory, update := ps.S.PoolMemory(name), statusOf(ps.S, pool)
		if model.Static(pool) {
			update.Conditions = append(update.Conditions, replicasCondition(place.NewView(ps), pool))
		}
		if ps.S.Settings.ZonalShift {
			update.Conditions = append(update.Conditions, shiftCondition(ps, pool))
		}
		switch {
		case proto.Equal(update, memory.GetWritten()):
		case busy[name] || memory.GetRetryMs() > ps.NowMs:
			ps.Again(max(memory.GetRetryMs(), ps.NowMs+busyRetryMs))
		default:
			if memory.GetWritten() != nil || memory.GetRetryMs() == 0 {
				warn(ps, name, without(troubles(update), troubles(memory.GetWritten())))
				warnOfShifts(ps, update, memory.GetWritten())
			}
			ps.Add(&pb.Decision{Kind: &pb.Decision_UpdatePool{UpdatePool: update}})
		}
	}
	updateOverlays(ps)
	updateBuffers(ps)
}

// without returns the reasons whose causes are not known yet.
func without(reasons, known []*pb.Reason) []*pb.Reason {
	return slices.DeleteFunc(slices.Clone(reasons), func(reason *pb.Reason) bool {
		return slices.ContainsFunc(known, func(r *pb.Reason) bool { return model.SameCause(r, reason) })
	})
}

func warn(ps *pass.Pass, pool string, reasons []*pb.Reason) {
	if len(reasons) > 0 {
		ps.Add(&pb.Decision{Reasons: reasons, Kind: &pb.Decision_Warn{Warn: &pb.Warn{Pool: pool}}})
	}
}

func troubles(update *pb.UpdatePool) []*pb.Reason {
	var reasons []*pb.Reason
	for _, c := range update.GetConditions() {
		if c.Type == model.ConditionValidation || c.Type == model.ConditionConfigurationSound || c.Type == model.ConditionCloudReachable {
			reasons = append(reasons, c.Reasons...)
		}
	}
	return reasons
}

func statusOf(s *state.State, pool *pb.Pool) *pb.UpdatePool {
	usage, class := s.PoolUsage(pool.Name), s.NodeClasses.Get(pool.NodeClass)
	update := &pb.UpdatePool{
		Pool: pool.Name, Uid: pool.Uid, Generation: pool.Generation, Usage: usage.Capacity.Proto(), Nodes: usage.Nodes,
		NodeClassGeneration: class.GetGeneration(), GuardCleared: pool.ClearGuard, Hashes: pool.Hashes,
		RollHalt: s.PoolMemory(pool.Name).GetRoll().GetHalt(),
	}
	for _, measure := range s.Memory.Measures {
		if measure.Pool == pool.Name {
			update.Measures = append(update.Measures, measure)
		}
	}
	var failing, unwatched []*pb.Reason
	for _, failure := range s.Memory.CloudFailures {
		if failure.Watch {
			unwatched = append(unwatched, &pb.Reason{Code: pb.Reason_CODE_KIND_UNWATCHED, Subject: failure.Operation, Detail: failure.Error})
		} else {
			failing = append(failing, &pb.Reason{Code: pb.Reason_CODE_CLOUD_FAILING, Subject: failure.Operation, Detail: failure.Error})
		}
	}
	update.Conditions = []*pb.ConditionUpdate{
		unless(model.ConditionValidation, "NodePoolValidationFailed", supply.FlawReasons(pool.Name, pool.Flaws, true)),
		unless(model.ConditionNodeClassReady, "NodeClassNotReady", supply.NodeClassUnready(s, pool)),
		unless(model.ConditionReady, "UnhealthyDependents", supply.Unready(s, pool)),
		unless(model.ConditionConfigurationSound, "ConfigurationInDoubt", append(doubts(s, pool, class), unwatched...)),
		unless(model.ConditionCloudReachable, "CloudCallsFailing", failing),
		registrationHealth(s.PoolMemory(pool.Name).GetRegistrations()),
		guardCondition(update.Measures),
		rollCondition(update.RollHalt),
	}
	return update
}

// unless gives a condition that is true unless there are reasons against it.
func unless(condition, failure string, reasons []*pb.Reason) *pb.ConditionUpdate {
	if len(reasons) == 0 {
		return &pb.ConditionUpdate{Type: condition, Status: pb.Truth_TRUTH_TRUE, Reason: condition}
	}
	return &pb.ConditionUpdate{Type: condition, Status: pb.Truth_TRUTH_FALSE, Reason: failure, Reasons: reasons}
}

// doubts lists what does not stop a pool being used, but is probably not what was meant.
func doubts(s *state.State, pool *pb.Pool, class *pb.NodeClass) []*pb.Reason {
	reasons := supply.FlawReasons(pool.Name, slices.Concat(pool.Flaws, class.GetFlaws()), false)
	if model.WarningZoneWithoutSubnet.SilencedBy(pool.IgnoredWarnings) {
		return reasons
	}
	zones := s.NodeClassSizes.Get(pool.NodeClass).GetZones()
	for _, r := range pool.Requirements {
		if r.Key != model.LabelZone || r.Operator != pb.Operator_OPERATOR_IN || len(zones) == 0 {
			continue
		}
		for _, zone := range r.Values {
			if !slices.Contains(zones, zone) {
				reasons = append(reasons, &pb.Reason{Code: pb.Reason_CODE_ZONE_WITHOUT_SUBNET, Pool: pool.Name, Subject: zone})
			}
		}
	}
	return reasons
}

func registrationHealth(registrations []bool) *pb.ConditionUpdate {
	failures := len(slices.DeleteFunc(slices.Clone(registrations), func(registered bool) bool { return registered }))
	c := &pb.ConditionUpdate{Type: model.ConditionRegistrationHealthy, Reason: "AwaitingReconciliation"}
	if failures >= unhealthyAt {
		c.Status, c.Reason = pb.Truth_TRUTH_FALSE, "RegistrationFailed"
	} else if failures < len(registrations) {
		c.Status, c.Reason = pb.Truth_TRUTH_TRUE, c.Type
	}
	return c
}

func guardCondition(measures []*pb.Measure) *pb.ConditionUpdate {
	c := &pb.ConditionUpdate{Type: model.ConditionChurnGuardActive, Status: pb.Truth_TRUTH_FALSE, Reason: "NoMeasures"}
	for _, m := range measures {
		reason := &pb.Reason{Code: pb.Reason_CODE_GUARD_BACK_OFF, Pool: m.Pool, Detail: m.Owner, UntilMs: m.UntilMs}
		switch m.Kind {
		case pb.Measure_KIND_BAR_TYPE:
			reason.Code, reason.Subject = pb.Reason_CODE_GUARD_BARRED_TYPE, m.InstanceType
		case pb.Measure_KIND_HOLD_EMPTY:
			reason.Code, reason.Subject = pb.Reason_CODE_GUARD_HOLD, m.Owner
		default:
		}
		c.Status, c.Reason, c.Reasons = pb.Truth_TRUTH_TRUE, "ChurnDetected", append(c.Reasons, reason)
	}
	return c
}

func rollCondition(halt *pb.RollHalt) *pb.ConditionUpdate {
	if halt == nil {
		return &pb.ConditionUpdate{Type: model.ConditionRollHalted, Status: pb.Truth_TRUTH_FALSE, Reason: "NotHalted"}
	}
	return &pb.ConditionUpdate{Type: model.ConditionRollHalted, Status: pb.Truth_TRUTH_TRUE, Reason: "MovedPodsFail", Reasons: halt.Reasons}
}
