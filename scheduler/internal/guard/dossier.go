package guard

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/place"
)

const (
	strikesPerMeasure = 2
	// maxBars: a workload that has failed on this many types is at fault itself.
	maxBars     = 3
	maxEvidence = 10
	// provenMs is how long a pod must have been on a type to clear it.
	provenMs = 10 * model.Minute

	firstBarMs, longestBarMs = 6 * model.Hour, 7 * model.Day
	// The cause of a back-off can go with nothing to show for it, so it is never long until the next try.
	firstBackOffMs, longestBackOffMs = 4 * model.Minute, 8 * model.Minute
)

type dossierKey struct {
	pool     string
	workload uint64
}

// dossier is the strikes against one workload in one pool.
type dossier struct {
	*place.View
	dossierKey
	strikes []*pb.StrikeRecord
	classes []*state.PodClass
}

// judge takes one measure if the strikes warrant any, and reports whether it did.
func (d *dossier) judge() bool {
	if pool := d.S.Pools.Get(d.pool); pool == nil || ClearRequest(d.S, pool) != "" {
		return false
	}
	var tried []*pb.Measure
	for _, record := range d.strikes {
		if slices.ContainsFunc(tried, func(m *pb.Measure) bool { return state.Answers(m, record.Strike) }) {
			continue
		}
		measure := d.measureFor(record.Strike)
		if tried = append(tried, measure); d.take(measure) {
			return true
		}
	}
	return false
}

// measureFor bars a type only on evidence against that type. Otherwise a node that pods fail on is kept for the next
// ones, which ends the churn and delays nothing, and nodes that pods cannot use are launched less often.
func (d *dossier) measureFor(s *pb.Strike) *pb.Measure {
	m := &pb.Measure{Kind: pb.Measure_KIND_HOLD_EMPTY, Pool: d.pool, Workload: d.workload, Cause: s.Cause, SinceMs: d.NowMs}
	if s.Cause == pb.Measure_CAUSE_WORK_RETURNS {
		return m
	}
	bar := &pb.Measure{
		Kind: pb.Measure_KIND_BAR_TYPE, Pool: d.pool, Workload: d.workload, InstanceType: s.InstanceType, Cause: s.Cause, SinceMs: d.NowMs,
		BetterElsewhere: d.betterElsewhere(s),
	}
	if !d.inForce(bar) && d.mayBar(bar) {
		return bar
	}
	if s.Cause != pb.Measure_CAUSE_PODS_FAILED {
		m.Kind = pb.Measure_KIND_BACK_OFF
	}
	return m
}

func (d *dossier) mayBar(bar *pb.Measure) bool {
	own := func(m *pb.Measure) bool { return m.Pool == d.pool && m.Workload == d.workload }
	types := []string{bar.InstanceType}
	for _, m := range d.S.Memory.Measures {
		if own(m) && m.Kind == pb.Measure_KIND_BAR_TYPE {
			types = append(types, m.InstanceType)
		}
	}
	failedEverywhere := slices.ContainsFunc(slices.Concat(d.S.Memory.Measures, d.S.Memory.PastMeasures), func(m *pb.Measure) bool { return own(m) && blamesNoType(m) })
	if len(types) > maxBars || len(d.classes) == 0 || failedEverywhere && !bar.BetterElsewhere {
		return false
	}
	return d.CanSpare(d.classes[len(d.classes)-1], d.pool, types, bar.BetterElsewhere)
}

// blamesNoType is true of the measures against failures that another type would not end.
func blamesNoType(m *pb.Measure) bool {
	return m.Kind != pb.Measure_KIND_BAR_TYPE && m.Cause != pb.Measure_CAUSE_WORK_RETURNS
}

// betterElsewhere reports whether the workload does well on another type than the struck one.
func (d *dossier) betterElsewhere(s *pb.Strike) bool {
	good := d.goodHosts()
	for _, h := range d.S.Hosts.All() {
		succeeded := slices.ContainsFunc(h.Memory.Trials, func(t *pb.Trial) bool { return t.Workload == d.workload && t.Succeeded > 0 })
		if other := h.Offering.GetInstanceType(); other != s.InstanceType && (succeeded || good[other].lasting > 0) {
			return true
		}
	}
	return false
}

func (d *dossier) inForce(measure *pb.Measure) bool {
	return slices.ContainsFunc(d.S.Memory.Measures, func(m *pb.Measure) bool { return state.SameMeasure(m, measure) })
}

// take reports whether the strikes warrant a measure, and takes it if so. One strike is enough to
// bring back a measure that has only just expired.
func (d *dossier) take(measure *pb.Measure) bool {
	if d.inForce(measure) {
		return false
	}
	var evidence []*pb.Reason
	var countedMs int64
	strikes, needed, good := 0, strikesPerMeasure, d.goodHosts()
	for _, record := range d.strikes {
		s := record.Strike
		if !state.Answers(measure, s) || s.Cause != pb.Measure_CAUSE_WORK_RETURNS && d.proven(s, good) {
			continue
		}
		// Nodes that were launched side by side fail as one.
		if strikes == 0 || s.SeenMs >= countedMs {
			strikes, countedMs = strikes+1, record.TimeMs
		}
		evidence, measure.Owner = append(evidence, record.Reasons...), s.Owner
	}
	if i := slices.IndexFunc(d.S.Memory.PastMeasures, func(m *pb.Measure) bool { return state.SameMeasure(m, measure) }); i >= 0 {
		measure.Round, needed = d.S.Memory.PastMeasures[i].Round, 1
	}
	if strikes < needed {
		return false
	}
	measure.UntilMs = d.NowMs + model.Doubling(firstBarMs, measure.Round, longestBarMs)
	if measure.Kind == pb.Measure_KIND_BACK_OFF {
		measure.UntilMs = d.NowMs + model.Doubling(firstBackOffMs, measure.Round, longestBackOffMs)
	}
	measure.Round++
	d.Add(&pb.Decision{Reasons: evidence[:min(len(evidence), maxEvidence)], Kind: &pb.Decision_TakeMeasure{TakeMeasure: measure}})
	return true
}

// tally counts the nodes of a type on which the workload is ready, and those on which it has been for a while.
type tally struct{ ready, lasting int }

func (d *dossier) goodHosts() map[string]tally {
	var oldest model.Table[*state.Host, int64]
	for _, class := range d.classes {
		for _, p := range class.Bound {
			if h := p.Host(); h != nil && !h.Node.Cordoned && p.Phase == pb.PodPhase_POD_PHASE_READY {
				oldest.Put(h, model.Earliest(oldest.Get(h), max(1, p.CreatedMs)))
			}
		}
	}
	good := map[string]tally{}
	for h, createdMs := range oldest.All() {
		n := good[h.Offering.GetInstanceType()]
		if n.ready++; createdMs+provenMs <= d.NowMs {
			n.lasting++
		}
		good[h.Offering.GetInstanceType()] = n
	}
	return good
}

// proven reports whether the workload runs well on more nodes of the struck type than have gone
// bad: then those nodes were at fault, not the type.
func (d *dossier) proven(s *pb.Strike, good map[string]tally) bool {
	n := good[s.InstanceType].ready
	if s.Cause == pb.Measure_CAUSE_PODS_FAILED {
		n = good[s.InstanceType].lasting
	}
	for _, record := range d.strikes {
		if record.Strike.InstanceType == s.InstanceType {
			if n--; n <= 0 {
				return false
			}
		}
	}
	return true
}
