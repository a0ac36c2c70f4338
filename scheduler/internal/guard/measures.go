package guard

import (
	"slices"

	"github.com/karp-sh/karp/internal/model"
	"github.com/karp-sh/karp/internal/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/place"
	"github.com/karp-sh/karp/scheduler/internal/turn"
)

const (
	strikesPerMeasure = 2
	// maxBars: a workload that has failed on this many types is at fault itself.
	maxBars = 3
	// provenMs is how long a pod must have been on a type to clear it.
	provenMs = 10 * model.Minute

	firstBarMs, longestBarMs         = 6 * model.Hour, 7 * model.Day
	firstBackOffMs, longestBackOffMs = 5 * model.Minute, model.Hour
)

// Decide lifts the measures that are over and takes those that the strikes call for.
func Decide(t *turn.Turn) {
	if lift(t) {
		t.Again(t.NowMs)
		return
	}
	if !t.S.Settings.Guard {
		return
	}
	var seen []*pb.Measure
	for _, record := range t.S.Memory.Strikes {
		s := record.Strike
		if slices.ContainsFunc(seen, func(m *pb.Measure) bool { return state.Answers(m, s) }) {
			continue
		}
		measure := measureFor(t, s)
		seen = append(seen, measure)
		if take(t, measure) {
			// The next measure must see this one, or two together could bar the last type.
			t.Again(t.NowMs)
			return
		}
	}
}

func lift(t *turn.Turn) bool {
	for _, m := range t.S.Memory.Measures {
		d := &pb.Decision{Kind: &pb.Decision_LiftMeasure{LiftMeasure: m}}
		if request := ClearRequest(t.S, t.S.Pools.Get(m.Pool)); request != "" {
			d.Reasons = []*pb.Reason{{Code: pb.Reason_CODE_OPERATOR, Pool: m.Pool, Subject: request}}
		} else if m.UntilMs > t.NowMs && t.S.Settings.Guard {
			t.Again(m.UntilMs)
			continue
		}
		t.Add(d)
	}
	return len(t.Decisions) > 0
}

// ClearRequest returns an operator's request to clear a pool's guard that has not been acted on, or "".
func ClearRequest(s *state.State, pool *pb.Pool) string {
	if request := pool.GetClearGuard(); request != pool.GetGuardCleared() && request != s.PoolMemory(pool.GetName()).GetGuardCleared() {
		return request
	}
	return ""
}

func measureFor(t *turn.Turn, s *pb.Strike) *pb.Measure {
	m := &pb.Measure{Kind: pb.Measure_KIND_BAR_TYPE, Pool: s.Pool, Workload: s.Workload, InstanceType: s.InstanceType, Cause: s.Cause, Owner: s.Owner}
	bars := 0
	for _, other := range t.S.Memory.Measures {
		if other.Kind == pb.Measure_KIND_BAR_TYPE && other.Pool == s.Pool && other.Workload == s.Workload {
			bars++
		}
	}
	if s.Cause == pb.Measure_CAUSE_WORK_RETURNS {
		m.Kind, m.InstanceType = pb.Measure_KIND_HOLD_EMPTY, ""
	} else if !barred(t.S, m) && (bars >= maxBars || !hasOtherType(t, s)) {
		m.Kind, m.InstanceType = pb.Measure_KIND_BACK_OFF, ""
	}
	return m
}

func barred(s *state.State, measure *pb.Measure) bool {
	return slices.ContainsFunc(s.Memory.Measures, func(m *pb.Measure) bool { return state.SameMeasure(m, measure) })
}

// take reports whether the strikes warrant a measure, and takes it if so. One strike is enough to
// bring back a measure that has only just expired.
func take(t *turn.Turn, measure *pb.Measure) bool {
	if !t.S.Pools.Has(measure.Pool) || barred(t.S, measure) || ClearRequest(t.S, t.S.Pools.Get(measure.Pool)) != "" {
		return false
	}
	var evidence []*pb.Reason
	strikes, needed := 0, strikesPerMeasure
	for _, record := range t.S.Memory.Strikes {
		if s := record.Strike; state.Answers(measure, s) && (measure.Kind == pb.Measure_KIND_HOLD_EMPTY || !proven(t, s)) {
			strikes++
			evidence = append(evidence, record.Reasons...)
			measure.Cause, measure.Owner = s.Cause, s.Owner
		}
	}
	if i := slices.IndexFunc(t.S.Memory.PastMeasures, func(m *pb.Measure) bool { return state.SameMeasure(m, measure) }); i >= 0 {
		measure.Round, needed = t.S.Memory.PastMeasures[i].Round, 1
	}
	if strikes < needed {
		return false
	}
	measure.UntilMs = t.NowMs + model.Doubling(firstBarMs, measure.Round, longestBarMs)
	if measure.Kind == pb.Measure_KIND_BACK_OFF {
		measure.UntilMs = t.NowMs + model.Doubling(firstBackOffMs, measure.Round, longestBackOffMs)
	}
	measure.Round++
	t.Add(&pb.Decision{Reasons: evidence[:min(len(evidence), 10)], Kind: &pb.Decision_TakeMeasure{TakeMeasure: measure}})
	return true
}

func classesOf(s *state.State, workload uint64) []*state.Class {
	return slices.DeleteFunc(s.Classes.Values(), func(c *state.Class) bool { return c.Template.Workload != workload })
}

// proven reports whether the workload runs well on other nodes of the struck type: then a few
// nodes were at fault, not the type. It must run on more of them than have gone bad.
func proven(t *turn.Turn, s *pb.Strike) bool {
	good := map[*state.Host]bool{}
	for _, class := range classesOf(t.S, s.Workload) {
		for _, p := range class.Bound {
			h := p.Host()
			if h != nil && h.Offering.GetInstanceType() == s.InstanceType && !h.Node.Cordoned &&
				p.Phase == pb.PodPhase_POD_PHASE_READY && (s.Cause != pb.Measure_CAUSE_PODS_FAILED || p.CreatedMs+provenMs <= t.NowMs) {
				good[h] = true
			}
		}
	}
	bad := 0
	for _, record := range t.S.Memory.Strikes {
		if other := record.Strike; other.Workload == s.Workload && other.InstanceType == s.InstanceType {
			bad++
		}
	}
	return len(good) > bad
}

// hasOtherType reports whether the pool could give the workload a node of another type.
func hasOtherType(t *turn.Turn, s *pb.Strike) bool {
	classes := classesOf(t.S, s.Workload)
	if len(classes) == 0 {
		return false
	}
	return place.NewView(t).HasTypeBesides(classes[len(classes)-1], s.Pool, s.InstanceType)
}
