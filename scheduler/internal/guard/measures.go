package guard

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/pass"
	"github.com/karp-sh/karp/scheduler/internal/place"
)

// maxMeasures keeps the mirror on a pool well within the size of an annotation.
const maxMeasures = 500

// Decide lifts the measures that are over and takes those that the strikes call for.
func Decide(ps *pass.Pass) {
	if lift(ps) {
		ps.Again(ps.NowMs)
		return
	}
	if !ps.S.Settings.Guard {
		return
	}
	var dossiers model.Table[dossierKey, *dossier]
	for _, record := range ps.S.Memory.Strikes {
		if answered(ps.S, record.Strike) {
			continue
		}
		key := dossierKey{record.Strike.Pool, record.Strike.Workload}
		if !dossiers.Has(key) {
			dossiers.Put(key, &dossier{dossierKey: key})
		}
		d := dossiers.Get(key)
		d.strikes = append(d.strikes, record)
	}
	if dossiers.Len() == 0 {
		return
	}
	view, classes := place.NewView(ps), map[uint64][]*state.PodClass{}
	for _, class := range ps.S.PodClasses.All() {
		classes[class.Template.Workload] = append(classes[class.Template.Workload], class)
	}
	for _, d := range dossiers.All() {
		d.View, d.classes = view, classes[d.workload]
		if len(ps.S.Memory.Measures)+len(ps.Decisions) < maxMeasures && d.judge() {
			// A workload's next measure must see this one, or two together could bar the last type.
			ps.Again(ps.NowMs)
		}
	}
}

// answered reports whether a strike is against a node from before a measure that deals with it. So a pause ends with a try.
func answered(s *state.State, strike *pb.Strike) bool {
	later := func(m *pb.Measure) bool { return state.Answers(m, strike) && strike.SeenMs <= m.SinceMs }
	return slices.ContainsFunc(s.Memory.Measures, later) || slices.ContainsFunc(s.Memory.PastMeasures, later)
}

func lift(ps *pass.Pass) bool {
	for _, m := range ps.S.Memory.Measures {
		if reasons := whyNeedless(ps.S, m); reasons != nil || m.UntilMs <= ps.NowMs || !ps.S.Settings.Guard {
			ps.Add(&pb.Decision{Reasons: reasons, Kind: &pb.Decision_LiftMeasure{LiftMeasure: m}})
		} else {
			ps.Again(m.UntilMs)
		}
	}
	return len(ps.Decisions) > 0
}

// whyNeedless returns why a measure ends before its time, or nil.
func whyNeedless(s *state.State, m *pb.Measure) []*pb.Reason {
	switch request := ClearRequest(s, s.Pools.Get(m.Pool)); {
	case request != "":
		return []*pb.Reason{{Code: pb.Reason_CODE_OPERATOR, Pool: m.Pool, Subject: request}}
	case m.Cause != pb.Measure_CAUSE_WORK_RETURNS && m.SinceMs < s.PoolMemory(m.Pool).GetTemplateChangedMs():
		return []*pb.Reason{{Code: pb.Reason_CODE_TEMPLATE_CHANGED, Pool: m.Pool}}
	case m.Kind == pb.Measure_KIND_BAR_TYPE && !m.BetterElsewhere && slices.ContainsFunc(s.Memory.Measures, func(other *pb.Measure) bool {
		return other.Pool == m.Pool && other.Workload == m.Workload && blamesNoType(other)
	}):
		return []*pb.Reason{{Code: pb.Reason_CODE_FAILS_EVERYWHERE, Pool: m.Pool}}
	default:
		return nil
	}
}

// ClearRequest returns an operator's request to clear a pool's guard that has not been acted on, or "".
func ClearRequest(s *state.State, pool *pb.Pool) string {
	if request := pool.GetClearGuard(); request != pool.GetGuardCleared() && request != s.PoolMemory(pool.GetName()).GetGuardCleared() {
		return request
	}
	return ""
}
