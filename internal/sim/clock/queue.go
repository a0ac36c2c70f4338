package clock

import "time"

// Queue is a controller's work queue: keys that are added within one latency are handled together,
// each once, in the order in which they came.
type Queue[K comparable] struct {
	clock   *Clock
	latency time.Duration
	handle  func(K)
	alarm   *Alarm
	keys    []K
	queued  map[K]bool
	later   map[K]time.Duration
}

// NewQueue returns an empty queue.
func NewQueue[K comparable](c *Clock, latency time.Duration, handle func(K)) *Queue[K] {
	q := &Queue[K]{clock: c, latency: latency, handle: handle, queued: map[K]bool{}, later: map[K]time.Duration{}}
	q.alarm = c.NewAlarm(q.drain)
	return q
}

// Add asks for a key to be handled.
func (q *Queue[K]) Add(key K) {
	if !q.queued[key] {
		q.queued[key] = true
		q.keys = append(q.keys, key)
		q.alarm.Within(q.latency)
	}
}

// AddAt asks for a key to be handled at a time. Only the earliest such request is kept, so the
// handler must ask again for what it still needs.
func (q *Queue[K]) AddAt(at time.Time, key K) {
	delay := at.Sub(q.clock.Now())
	due := q.clock.dueAfter(delay)
	if sooner, ok := q.later[key]; ok && sooner <= due {
		return
	}
	q.later[key] = due
	q.clock.After(delay, func() {
		if current, ok := q.later[key]; ok && current == due {
			delete(q.later, key)
			q.Add(key)
		}
	})
}

func (q *Queue[K]) drain() {
	keys := q.keys
	q.keys = nil
	for _, key := range keys {
		delete(q.queued, key)
		q.handle(key)
	}
}
