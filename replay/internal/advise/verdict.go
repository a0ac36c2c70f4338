package advise

import (
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	// leastGain is the share of the measure below which a difference is noise, however well the runs agree.
	leastGain = 0.03
	// An idea that gains less than this when it is screened is not run again.
	leastScreenedGain = 0.02
	// A simulation whose bill is further than this from the record has missed something.
	mostError = 0.15
	// Few would pay this many dollars to leave a pod where it is.
	dearEviction = 1.0
	// waitPrice is the dollars that an hour of one pod's waiting counts for, as in diagnose.
	waitPrice = 1.0
)

// A yardstick measures runs as karp weighs its own moves: the bill, plus a price on each eviction and each launch.
type yardstick struct {
	price float64
	// waiting counts too, for a change whose point is to end it.
	waiting bool
}

func yardstickFor(kind Kind, price float64) yardstick { return yardstick{price, kind == Limit} }

func waitCost(f Figures) float64 { return waitPrice * float64(f.WaitSeconds) / time.Hour.Seconds() }

func (y yardstick) of(o outcome) float64 {
	t := o.total()
	return o.Cost + t.nodeCost + y.price*(t.evictions+float64(o.Launches)) + only(y.waiting, waitCost(o.Figures))
}

// over returns the mean of some runs, and how far apart the best and the worst are.
func (y yardstick) over(runs []outcome) (mean, spread float64) {
	measures := make([]float64, len(runs))
	for i, run := range runs {
		measures[i] = y.of(run)
		mean += measures[i] / float64(len(runs))
	}
	return mean, slices.Max(measures) - slices.Min(measures)
}

func meanOf(runs []outcome) Figures {
	mean := func(of func(Figures) float64) (sum float64) {
		for _, run := range runs {
			sum += of(run.Figures)
		}
		return sum / float64(len(runs))
	}
	count := func(of func(Figures) int) int {
		return int(math.Round(mean(func(f Figures) float64 { return float64(of(f)) })))
	}
	return Figures{
		Cost:        rounded(mean(func(f Figures) float64 { return f.Cost }), 6),
		Evictions:   count(func(f Figures) int { return f.Evictions }),
		Launches:    count(func(f Figures) int { return f.Launches }),
		FailedPods:  count(func(f Figures) int { return f.FailedPods }),
		WaitSeconds: int64(count(func(f Figures) int { return int(f.WaitSeconds) })),
	}
}

func rounded(value float64, places int) float64 {
	return math.Round(value*math.Pow10(places)) / math.Pow10(places)
}

// verdict compares runs with and without a change.
type verdict struct {
	before, after     Figures
	gain, gainPercent float64
	// objection is empty if the change helps.
	objection string
}

func (y yardstick) judge(before, after []outcome, least float64) verdict {
	was, spreadBefore := y.over(before)
	is, spreadAfter := y.over(after)
	v := verdict{before: meanOf(before), after: meanOf(after), gain: rounded(was-is, 6), gainPercent: rounded(percent(was-is, was), 1)}
	switch noise := max(least*was, spreadBefore+spreadAfter); {
	case v.gain < -noise:
		v.objection = "worse"
	case v.gain <= noise:
		v.objection = fmt.Sprintf("within the noise of %.1f%%", percent(noise, was))
	case !y.waiting && waitCost(v.after)-waitCost(v.before) >= v.gain:
		v.objection = "pods wait too much longer"
	case float64(v.after.FailedPods) > 1.1*float64(v.before.FailedPods):
		v.objection = "more pods fail"
	}
	return v
}

// tradeOff says for whom a change pays, if it trades the bill against evictions.
func (v verdict) tradeOff() string {
	saved, added := v.before.Cost-v.after.Cost, float64(v.after.Evictions+v.after.Launches-v.before.Evictions-v.before.Launches)
	switch more := v.after.Evictions - v.before.Evictions; {
	case saved > 0 && more > 0 && saved < added*dearEviction:
		return " It pays if an eviction is worth less than " + dollars(saved/added) + " to you."
	case saved < 0 && added < 0 && more < 0:
		return " It pays if an eviction is worth more than " + dollars(saved/added) + " to you."
	default:
		return ""
	}
}

// narrowed keeps an idea for those of its pools that gained by it, and returns their gain. Pools are compared by what
// their work cost, since a change can send pods from one to another. If all gained or none did, it is returned as it is.
func narrowed(i idea, before, after outcome, price float64) (narrow idea, gain float64) {
	narrow, narrow.patches = i, nil
	for _, p := range i.patches {
		was, is := before.of(p.Name), after.of(p.Name)
		if !p.forPool() || is.workHours == 0 {
			return i, 0
		}
		if own := was.measure(price) - is.measure(price)*was.workHours/is.workHours; own > leastGain*was.measure(price) {
			narrow.patches, gain = append(narrow.patches, p), gain+own
		}
	}
	if len(narrow.patches) == 0 || len(narrow.patches) == len(i.patches) {
		return i, 0
	}
	return narrow, gain
}
