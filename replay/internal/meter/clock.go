package meter

import "cmp"

// Clock turns the times of a walk into the stretches that are billed.
type Clock struct {
	// Elapse is told of each stretch before NowMs moves on.
	Elapse func(ms int64)
	// Nothing is billed before SinceMs, nor after UntilMs unless that is zero.
	SinceMs, UntilMs int64
	// StartMs is the first time that it was shown.
	StartMs, NowMs int64
}

// Advance lets time pass, and reports whether that has gone beyond UntilMs.
func (c *Clock) Advance(ms int64) (over bool) {
	to := c.capped(ms)
	if from := max(c.NowMs, c.SinceMs); c.StartMs != 0 && to > from {
		c.Elapse(to - from)
	}
	if to > c.NowMs {
		c.Skip(to)
	}
	return to < ms
}

// Skip passes over a gap.
func (c *Clock) Skip(ms int64) {
	c.NowMs = c.capped(ms)
	c.StartMs = cmp.Or(c.StartMs, c.NowMs)
}

func (c *Clock) capped(ms int64) int64 { return min(ms, cmp.Or(c.UntilMs, ms)) }
