package living

import (
	"iter"
	"math"
	"time"
)

// pick makes a value likelier by its being given more than once.
func (d *Day) pick(values ...int64) int64 { return values[d.random.IntN(len(values))] }

func (d *Day) chance(percent int) bool { return d.random.IntN(100) < percent }

func (d *Day) logNormal(median, sigma float64) float64 {
	return median * math.Exp(sigma*d.random.NormFloat64())
}

// lifetime is log-normal, in whole seconds, from half a minute up to a limit.
func (d *Day) lifetime(median time.Duration, sigma float64, limit time.Duration) time.Duration {
	return min(max(time.Duration(d.logNormal(median.Seconds(), sigma))*time.Second, 30*time.Second), limit)
}

// arrivals yields the times of a Poisson process, in whole seconds. It begins at from, which may be before the start.
func (d *Day) arrivals(from, meanGap time.Duration) iter.Seq[time.Duration] {
	return func(yield func(time.Duration) bool) {
		for at := from; ; {
			at += time.Duration(d.random.ExpFloat64() * float64(meanGap))
			if at > d.lastArrival() || !yield(at.Truncate(time.Second)) {
				return
			}
		}
	}
}

// wave is 1 at time zero and after each period, and trough half-way between.
func wave(at, period time.Duration, trough float64) float64 {
	return trough + (1-trough)*(1+math.Cos(2*math.Pi*at.Seconds()/period.Seconds()))/2
}
