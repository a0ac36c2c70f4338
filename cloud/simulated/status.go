package simulated

import (
	"cmp"
	"context"
	"path"
	"slices"
	"time"

	pb "github.com/karp-sh/karp/proto"
)

// An ailment is a failing status check or a scheduled event. Only this process knows of it.
type ailment struct {
	kind    pb.Interruption_Kind
	machine *machine
	// untilMs is zero for one that stays.
	sinceMs, untilMs int64
}

func (c *provider) Impair(ctx context.Context, providerID string, kind pb.Interruption_Kind, length time.Duration) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	m, err := c.find(ctx, providerID)
	if m == nil {
		return cmp.Or(err, unknownInstance(providerID))
	}
	c.dropPastAilments()
	i := slices.IndexFunc(c.ailments, func(a ailment) bool { return a.machine == m && a.kind == kind })
	if i < 0 {
		i, c.ailments = len(c.ailments), append(c.ailments, ailment{kind: kind, machine: m, sinceMs: c.nowMs()})
	}
	if c.ailments[i].untilMs = 0; length > 0 {
		c.ailments[i].untilMs = c.nowMs() + length.Milliseconds()
	}
	return nil
}

func (c *provider) dropPastAilments() {
	now := c.nowMs()
	c.ailments = slices.DeleteFunc(c.ailments, func(a ailment) bool { return a.machine.stopped(now) || a.untilMs != 0 && a.untilMs <= now })
}

func (c *provider) InstanceStatus(context.Context) ([]*pb.Interruption, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropPastAilments()
	var findings []*pb.Interruption
	for _, a := range c.ailments {
		findings = append(findings, &pb.Interruption{Kind: a.kind, InstanceId: path.Base(a.machine.launched.ProviderID), SentMs: a.sinceMs})
	}
	return findings, nil
}
