package reducer

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

func (r reduction) strike(strike *pb.Strike, reasons []*pb.Reason) {
	m := r.Memory
	m.Strikes = append(m.Strikes, &pb.StrikeRecord{Strike: strike, Reasons: reasons, TimeMs: r.NowMs})
	r.Schedule(pb.Pass_STAGE_GUARD, 0)
	if strike.Cause == pb.Measure_CAUSE_WORK_RETURNS {
		m.Departures = slices.DeleteFunc(m.Departures, func(d *pb.Departure) bool { return d.Pool == strike.Pool && d.Workload == strike.Workload })
		return
	}
	if h := r.HostOfClaim(strike.Claim); h != nil {
		for _, trial := range h.Memory.Trials {
			trial.Judged = trial.Judged || trial.Workload == strike.Workload
		}
	}
}

// takeMeasure uses up the strikes that led to the measure.
func (r reduction) takeMeasure(measure *pb.Measure) {
	m := r.Memory
	same := func(other *pb.Measure) bool { return state.SameMeasure(measure, other) }
	m.Measures = append(slices.DeleteFunc(m.Measures, same), measure)
	m.PastMeasures = slices.DeleteFunc(m.PastMeasures, same)
	m.Strikes = slices.DeleteFunc(m.Strikes, func(record *pb.StrikeRecord) bool { return state.Answers(measure, record.Strike) })
	r.measuresChanged()
}

func (r reduction) liftMeasure(measure *pb.Measure) {
	m := r.Memory
	m.Measures = slices.DeleteFunc(m.Measures, func(other *pb.Measure) bool { return state.SameMeasure(measure, other) })
	if measure.UntilMs <= r.NowMs && measure.Round > 0 {
		m.PastMeasures = append(m.PastMeasures, measure)
	}
	r.measuresChanged()
}

func (r reduction) measuresChanged() {
	r.replanSoon()
	r.resweepSoon()
	r.Schedule(pb.Pass_STAGE_POOLS, 0)
}

// forgetEvidence gives a pool a fresh start.
func (r reduction) forgetEvidence(pool string) {
	m := r.Memory
	m.Strikes = slices.DeleteFunc(m.Strikes, func(record *pb.StrikeRecord) bool { return record.Strike.Pool == pool })
	m.PastMeasures = slices.DeleteFunc(m.PastMeasures, func(past *pb.Measure) bool { return past.Pool == pool })
}

func (r reduction) noteDeparture(h *state.Host) {
	m := r.Memory
	for _, trial := range h.Memory.Trials {
		if trial.Succeeded > 0 {
			m.Departures = slices.DeleteFunc(m.Departures, func(d *pb.Departure) bool { return d.Pool == h.Pool && d.Workload == trial.Workload })
			m.Departures = append(m.Departures, &pb.Departure{Pool: h.Pool, Workload: trial.Workload, Claim: h.Spec().Name, TimeMs: r.NowMs})
		}
	}
}

// workloadSucceeded clears a type, and ends the hold that the workload's failures had brought.
func (r reduction) workloadSucceeded(workload uint64, instanceType string) {
	m := r.Memory
	m.Strikes = slices.DeleteFunc(m.Strikes, func(record *pb.StrikeRecord) bool {
		s := record.Strike
		return s.Workload == workload && s.InstanceType == instanceType && s.Cause != pb.Measure_CAUSE_WORK_RETURNS
	})
	for i, measure := range m.Measures {
		if measure.Workload == workload && measure.Kind == pb.Measure_KIND_HOLD_EMPTY && measure.Cause == pb.Measure_CAUSE_PODS_FAILED {
			m.Measures[i] = proto.CloneOf(measure)
			m.Measures[i].UntilMs, m.Measures[i].Round = r.NowMs, 0
			r.Schedule(pb.Pass_STAGE_GUARD, 0)
		}
	}
}
