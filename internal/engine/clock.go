package engine

import "time"

// clock is the wall clock, except that it never goes back and never stands still. After the wall
// clock is set back it runs at half speed until the two meet, so batch windows still close.
type clock struct {
	now    func() time.Time
	lastMs int64
	readAt time.Time
}

func (c *clock) nowMs() int64 {
	now := c.now()
	if wallMs := now.UnixMilli(); wallMs >= c.lastMs || c.readAt.IsZero() || now.Before(c.readAt) {
		c.lastMs, c.readAt = max(wallMs, c.lastMs), now
		return c.lastMs
	}
	gainedMs := now.Sub(c.readAt).Milliseconds() / 2
	c.lastMs, c.readAt = c.lastMs+gainedMs, c.readAt.Add(2*time.Duration(gainedMs)*time.Millisecond)
	return c.lastMs
}
