package guard

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/pass"
	"github.com/karp-sh/karp/scheduler/internal/place"
)

const (
	strikesPerMeasure = 2
	// maxBars: a workload that has failed on this many types is at fault itself.
	maxBars = 3
	// maxMeasures keeps the mirror on a pool well within the size of an annotation.
	maxMeasures = 500
	maxEvidence = 10
	// provenMs is how long a pod must have been on a type to clear it.
	provenMs = 10 * model.Minute

	firstBarMs, longestBarMs         = 6 * model.Hour, 7 * model.Day
	firstBackOffMs, longestBackOffMs = 5 * model.Minute, model.Hour
)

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

func lift(ps *pass.Pass) bool {
	for _, m := range ps.S.Memory.Measures {
		d := &pb.Decision{Kind: &pb.Decision_LiftMeasure{LiftMeasure: m}}
		if request := ClearRequest(ps.S, ps.S.Pools.Get(m.Pool)); request != "" {
			d.Reasons = []*pb.Reason{{Code: pb.Reason_CODE_OPERATOR, Pool: m.Pool, Subject: request}}
		} else if m.UntilMs > ps.NowMs && ps.S.Settings.Guard {
			ps.Again(m.UntilMs)
			continue
		}
		ps.Add(d)
	}
	return len(ps.Decisions) > 0
}

// ClearRequest returns an operator's request to clear a pool's guard that has not been acted on, or "".
func ClearRequest(s *state.State, pool *pb.Pool) string {
	if request := pool.GetClearGuard(); request != pool.GetGuardCleared() && request != s.PoolMemory(pool.GetName()).GetGuardCleared() {
		return request
	}
	return ""
}

func (d *dossier) measureFor(s *pb.Strike) *pb.Measure {
	m := &pb.Measure{Kind: pb.Measure_KIND_BAR_TYPE, Pool: d.pool, Workload: d.workload, InstanceType: s.InstanceType}
	bars := 0
	for _, other := range d.S.Memory.Measures {
		if other.Kind == pb.Measure_KIND_BAR_TYPE && other.Pool == d.pool && other.Workload == d.workload {
			bars++
		}
	}
	if s.Cause == pb.Measure_CAUSE_WORK_RETURNS {
		m.Kind, m.InstanceType = pb.Measure_KIND_HOLD_EMPTY, ""
	} else if !d.inForce(m) && (bars >= maxBars || len(d.classes) == 0 || !d.HasTypeBesides(d.classes[len(d.classes)-1], d.pool, s.InstanceType)) {
		m.Kind, m.InstanceType = pb.Measure_KIND_BACK_OFF, ""
	}
	return m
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
	strikes, needed, good := 0, strikesPerMeasure, d.goodHosts()
	for _, record := range d.strikes {
		if s := record.Strike; state.Answers(measure, s) && (measure.Kind == pb.Measure_KIND_HOLD_EMPTY || !d.proven(s, good)) {
			strikes++
			evidence = append(evidence, record.Reasons...)
			measure.Cause, measure.Owner = s.Cause, s.Owner
		}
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
