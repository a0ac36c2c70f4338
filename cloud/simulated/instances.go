package simulated

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/karp-sh/karp/cloud"
	pb "github.com/karp-sh/karp/proto"
)

// warningTime is how long before it takes a spot or interruptible instance back the cloud says so.
const warningTime = 2 * time.Minute

type endCause string

const (
	terminated endCause = "terminate"
	reclaimed  endCause = "reclaim"
)

type machine struct {
	launch   *launchRecord
	launched launched
	end      *endRecord
}

func (m *machine) stopped(nowMs int64) bool { return m.end != nil && m.end.StopsMs <= nowMs }
func (m *machine) gone(nowMs int64) bool    { return m.end != nil && m.end.GoneMs <= nowMs }

func (c *provider) instance(m *machine, nowMs int64) *pb.Instance {
	return &pb.Instance{
		ProviderId: m.launched.ProviderID, Offering: c.offeringNow(m), Pool: m.launch.Pool, PlacementGroup: m.launch.PlacementGroup,
		Image: m.launched.Image, Subnet: m.launched.Subnet, SecurityGroups: slices.Clone(m.launch.SecurityGroups),
		LaunchedMs: m.launch.LaunchedMs, LaunchId: m.launch.ID, LaunchAttempt: m.launch.Attempt, Ending: m.stopped(nowMs),
	}
}

// existing returns the machines that have not gone, oldest first.
func (c *provider) existing() []*machine {
	var machines []*machine
	now := c.nowMs()
	for _, m := range c.machines {
		if !m.gone(now) {
			machines = append(machines, m)
		}
	}
	slices.SortFunc(machines, func(a, b *machine) int {
		return cmp.Or(cmp.Compare(a.launch.LaunchedMs, b.launch.LaunchedMs), cmp.Compare(a.launched.ProviderID, b.launched.ProviderID))
	})
	return machines
}

func (c *provider) listed(m *machine, nowMs int64) bool {
	return !m.gone(nowMs) && m.launch.LaunchedMs+c.world.ListingDelay.Milliseconds() <= nowMs
}

func (c *provider) Instances(ctx context.Context) ([]*pb.Instance, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.refresh(ctx); err != nil {
		return nil, err
	}
	if err := c.forgetOldLaunches(ctx); err != nil {
		return nil, err
	}
	var instances []*pb.Instance
	now := c.nowMs()
	for _, m := range c.existing() {
		if c.listed(m, now) {
			instances = append(instances, c.reported(m, now))
		}
	}
	return instances, nil
}

func (c *provider) FindLaunch(ctx context.Context, stamp *pb.LaunchStamp) ([]*pb.Instance, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.refresh(ctx); err != nil {
		return nil, err
	}
	r := c.records[recordKey("launch", stamp.GetId(), stamp.GetAttempt())]
	if r == nil {
		return nil, nil
	}
	var instances []*pb.Instance
	now := c.nowMs()
	for _, i := range r.Launch.Instances {
		if m := c.machines[i.ProviderID]; c.listed(m, now) {
			instances = append(instances, c.reported(m, now))
		}
	}
	return instances, nil
}

// find returns nil for an instance that has gone or never was.
func (c *provider) find(ctx context.Context, providerID string) (*machine, error) {
	if c.machines[providerID] == nil {
		if err := c.refresh(ctx); err != nil {
			return nil, err
		}
	}
	if m := c.machines[providerID]; m != nil && !m.gone(c.nowMs()) {
		return m, nil
	}
	return nil, nil
}

// TagInstance keeps no tags, since nothing reads them.
func (c *provider) TagInstance(ctx context.Context, providerID, _, _ string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	m, err := c.find(ctx, providerID)
	if err == nil && m == nil {
		return unknownInstance(providerID)
	}
	return err
}

func unknownInstance(providerID string) error {
	return fmt.Errorf("InvalidInstanceID.NotFound: there is no instance %s", providerID)
}

func (c *provider) Terminate(ctx context.Context, providerID string) (gone bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	m, err := c.find(ctx, providerID)
	if m == nil {
		return err == nil, err
	}
	if err := c.end(ctx, providerID, terminated, 0); err != nil {
		return false, err
	}
	return m.gone(c.nowMs()), nil
}

func (c *provider) end(ctx context.Context, providerID string, cause endCause, after time.Duration) error {
	stops := c.nowMs() + after.Milliseconds()
	_, err := c.add(ctx, recordKey(string(cause), providerID), &record{End: &endRecord{providerID, stops, stops + c.world.TerminationTime.Milliseconds()}})
	return err
}

func (c *provider) Interrupt(ctx context.Context, providerID string, kind pb.Interruption_Kind) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	m, err := c.find(ctx, providerID)
	if m == nil {
		return cmp.Or(err, unknownInstance(providerID))
	}
	return c.interrupt(ctx, providerID, kind)
}

func (c *provider) interrupt(ctx context.Context, providerID string, kind pb.Interruption_Kind) error {
	notice := &noticeRecord{InstanceID: path.Base(providerID), Kind: kind, SentMs: c.nowMs()}
	if _, err := c.add(ctx, recordKey("notice", *notice), &record{Notice: notice}); err != nil {
		return err
	}
	switch kind {
	case pb.Interruption_KIND_SPOT_WARNING, pb.Interruption_KIND_RESERVATION_WARNING:
		return c.end(ctx, providerID, reclaimed, warningTime)
	case pb.Interruption_KIND_STOPPING, pb.Interruption_KIND_TERMINATING:
		return c.end(ctx, providerID, terminated, 0)
	default:
		return nil
	}
}

// Notices never waits.
func (c *provider) Notices(ctx context.Context) ([]cloud.Notice, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.refresh(ctx); err != nil {
		return nil, err
	}
	var notices []cloud.Notice
	for key, r := range c.records {
		if n := r.Notice; n != nil {
			notices = append(notices, cloud.Notice{Receipt: key, Interruptions: []*pb.Interruption{{Kind: n.Kind, InstanceId: n.InstanceID, SentMs: n.SentMs}}})
		}
	}
	slices.SortFunc(notices, func(a, b cloud.Notice) int {
		return cmp.Or(cmp.Compare(a.Interruptions[0].SentMs, b.Interruptions[0].SentMs), cmp.Compare(a.Receipt, b.Receipt))
	})
	return notices, nil
}

func (c *provider) Acknowledge(ctx context.Context, notice cloud.Notice) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.records[notice.Receipt]; r != nil && r.Notice == nil {
		return fmt.Errorf("%q is not the receipt of a notice", notice.Receipt)
	}
	return c.remove(ctx, notice.Receipt)
}
