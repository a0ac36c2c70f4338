package simulated

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	pb "github.com/karp-sh/karp/proto"
)

// tokenLife is how long a launch is remembered after its last instance has gone.
const tokenLife = 24 * time.Hour

// A record has one of its fields set.
type record struct {
	Launch *launchRecord `json:"launch,omitempty"`
	End    *endRecord    `json:"end,omitempty"`
	Notice *noticeRecord `json:"notice,omitempty"`
}

type endRecord struct {
	ProviderID string `json:"providerID"`
	StopsMs    int64  `json:"stopsMs"`
	GoneMs     int64  `json:"goneMs"`
}

type noticeRecord struct {
	InstanceID string               `json:"instanceID"`
	Kind       pb.Interruption_Kind `json:"kind"`
	SentMs     int64                `json:"sentMs"`
}

func digest(parts ...any) uint64 {
	hash := fnv.New64a()
	_, _ = fmt.Fprintln(hash, parts...) // A hash takes every write.
	// FNV alone leaves the high bits of similar inputs alike.
	sum := hash.Sum64()
	sum = (sum ^ sum>>31) * 0x9e3779b97f4a7c15
	return sum ^ sum>>29
}

func recordKey(kind string, parts ...any) string {
	return fmt.Sprintf("%s-%016x", kind, digest(parts...))
}

// add keeps a record and returns the one that counts, which is another if that came first.
func (c *provider) add(ctx context.Context, key string, r *record) (*record, error) {
	if known := c.records[key]; known != nil {
		return known, nil
	}
	if c.store != nil {
		value, err := json.Marshal(r)
		if err == nil {
			value, err = c.store.Add(ctx, key, value)
		}
		if err != nil {
			return nil, fmt.Errorf("writing to the simulated cloud's store: %w", err)
		}
		if r, err = decodeRecord(key, value); err != nil {
			return nil, err
		}
	}
	c.apply(key, r)
	return r, nil
}

func decodeRecord(key string, value []byte) (*record, error) {
	r := &record{}
	if err := json.Unmarshal(value, r); err != nil {
		return nil, fmt.Errorf("record %s of the simulated cloud's store is damaged: %w", key, err)
	}
	return r, nil
}

func (c *provider) apply(key string, r *record) {
	switch {
	case r.Launch != nil:
		for _, launched := range r.Launch.Instances {
			m := &machine{launch: r.Launch, launched: launched}
			c.machines[launched.ProviderID] = m
			if c.world.Launched != nil {
				c.world.Launched(c.instance(m, r.Launch.LaunchedMs))
			}
			if block := c.world.Reservation(launched.Reservation); block != nil && !block.Reclaimed.IsZero() {
				stops := block.Reclaimed.UnixMilli()
				c.endBy(m, &endRecord{launched.ProviderID, stops, stops + c.world.TerminationTime.Milliseconds()})
			}
		}
	case r.End != nil:
		m := c.machines[r.End.ProviderID]
		if m == nil {
			return // Its launch has not been listed yet, so the next listing brings this record again.
		}
		c.endBy(m, r.End)
	}
	c.records[key] = r
}

// endBy keeps the earliest of a machine's ends.
func (c *provider) endBy(m *machine, end *endRecord) {
	if m.end == nil || end.StopsMs < m.end.StopsMs {
		m.end = end
		if c.world.Ending != nil {
			c.world.Ending(end.ProviderID, time.UnixMilli(end.StopsMs))
		}
	}
}

// refresh takes in what other processes have written.
func (c *provider) refresh(ctx context.Context) error {
	if c.store == nil {
		return nil
	}
	stored, err := c.store.List(ctx)
	if err != nil {
		return fmt.Errorf("reading the simulated cloud's store: %w", err)
	}
	maps.DeleteFunc(c.records, func(key string, r *record) bool { return r.Notice != nil && stored[key] == nil })
	// By name, "launch" comes before "reclaim" and "terminate".
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		if c.records[key] != nil {
			continue
		}
		r, err := decodeRecord(key, stored[key])
		if err != nil {
			return err
		}
		c.apply(key, r)
	}
	return nil
}

func (c *provider) remove(ctx context.Context, key string) error {
	if c.store != nil {
		if err := c.store.Delete(ctx, key); err != nil {
			return fmt.Errorf("deleting from the simulated cloud's store: %w", err)
		}
	}
	delete(c.records, key)
	return nil
}

// forgetOldLaunches keeps memory and the store from growing with every launch ever made.
func (c *provider) forgetOldLaunches(ctx context.Context) error {
	longAgo := c.nowMs() - tokenLife.Milliseconds()
	recent := func(i launched) bool { return !c.machines[i.ProviderID].gone(longAgo) }
	for key, r := range c.records {
		if r.Launch == nil || r.Launch.LaunchedMs > longAgo || slices.ContainsFunc(r.Launch.Instances, recent) {
			continue
		}
		// The launch goes first: without its ends, it would bring its instances back to life.
		if err := c.remove(ctx, key); err != nil {
			return err
		}
		for _, i := range r.Launch.Instances {
			delete(c.machines, i.ProviderID)
		}
		for _, i := range r.Launch.Instances {
			for _, cause := range []endCause{terminated, reclaimed} {
				if err := c.remove(ctx, recordKey(string(cause), i.ProviderID)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
