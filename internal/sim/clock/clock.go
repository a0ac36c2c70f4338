// Package clock is virtual time: a queue of things to do, run in order on one goroutine.
package clock

import (
	"container/heap"
	"time"
)

// Clock jumps from one scheduled call to the next. Calls due at the same time run in the order
// in which they were scheduled.
type Clock struct {
	start   time.Time
	elapsed time.Duration
	calls   callHeap
	serial  uint64
}

// New returns a clock that stands at start.
func New(start time.Time) *Clock { return &Clock{start: start} }

// Now returns the virtual time.
func (c *Clock) Now() time.Time { return c.start.Add(c.elapsed) }

// Elapsed returns the virtual time since the start.
func (c *Clock) Elapsed() time.Duration { return c.elapsed }

// After schedules a call, to the millisecond. A delay below zero counts as zero.
func (c *Clock) After(delay time.Duration, run func()) {
	c.serial++
	heap.Push(&c.calls, call{at: c.dueAfter(delay), serial: c.serial, run: run})
}

// At schedules a call for a time.
func (c *Clock) At(at time.Time, run func()) { c.After(at.Sub(c.Now()), run) }

// dueAfter rounds up, so that a call never runs early, and caps the delay, so that it cannot overflow.
func (c *Clock) dueAfter(delay time.Duration) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	return (c.elapsed + min(max(delay, 0), century) + time.Millisecond - 1).Truncate(time.Millisecond)
}

// Step runs the next call, if one is due by the given time since the start. Otherwise it moves the
// clock to that time and returns false.
func (c *Clock) Step(until time.Duration) bool {
	if len(c.calls) == 0 || c.calls[0].at > until {
		c.elapsed = max(c.elapsed, until)
		return false
	}
	next := heap.Pop(&c.calls).(call)
	c.elapsed = next.at
	next.run()
	return true
}

// Advance runs all that is due within the given time from now.
func (c *Clock) Advance(by time.Duration) {
	until := c.elapsed + by
	for more := true; more; {
		more = c.Step(until)
	}
}

// Alarm merges requests to run one function: only the earliest that is outstanding counts.
type Alarm struct {
	clock *Clock
	run   func()
	set   bool
	due   time.Duration
}

// NewAlarm returns an alarm that is not set.
func (c *Clock) NewAlarm(run func()) *Alarm { return &Alarm{clock: c, run: run} }

// Within makes the function run no later than after the delay.
func (a *Alarm) Within(delay time.Duration) {
	due := a.clock.dueAfter(delay)
	if a.set && a.due <= due {
		return
	}
	a.set, a.due = true, due
	a.clock.After(delay, func() {
		if a.set && a.due == due {
			a.set = false
			a.run()
		}
	})
}

type call struct {
	at     time.Duration
	serial uint64
	run    func()
}

type callHeap []call

func (h callHeap) Len() int      { return len(h) }
func (h callHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *callHeap) Push(x any)   { *h = append(*h, x.(call)) }

func (h callHeap) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].serial < h[j].serial
}

func (h *callHeap) Pop() any {
	n := len(*h) - 1
	last := (*h)[n]
	(*h)[n] = call{}
	*h = (*h)[:n]
	return last
}
