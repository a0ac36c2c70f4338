package observer

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

// polled is a standby's engine, and a cloud that answers as it is told.
type polled struct {
	cloud.Provider
	t         *testing.T
	engine    *engine.Engine
	now       time.Time
	shifts    []*pb.ZoneShift
	instances []*pb.Instance
	failure   error
	delay     time.Duration
	listings  int
}

func newPolled(t *testing.T) *polled {
	e, err := engine.Open(engine.Config{Role: pb.Epoch_ROLE_STANDBY, Settings: &pb.Settings{ZonalShift: true}}, 1)
	if err != nil {
		t.Fatal(err)
	}
	return &polled{t: t, engine: e, now: time.Unix(1000, 0)}
}

func (p *polled) ZoneShifts(ctx context.Context) ([]*pb.ZoneShift, error) {
	Sleep(ctx, p.delay)
	return p.shifts, p.failure
}

func (p *polled) Instances(context.Context) ([]*pb.Instance, error) {
	p.listings++
	return p.instances, nil
}

func (*polled) Catalog(context.Context) (*pb.Catalog, error) { return nil, nil }

func (p *polled) inspect(_ context.Context, read func(reducer.State)) error {
	read(p.engine.State())
	return nil
}

// take returns the kinds of the events that inputs give.
func (p *polled) take(inputs ...intake.Input) (kinds []string) {
	result, err := p.engine.Step(p.now.UnixMilli(), inputs)
	if err != nil {
		p.t.Fatal(err)
	}
	for _, event := range result.Events {
		kinds = append(kinds, describe.EventKind(event))
	}
	return kinds
}

func TestAShiftOutlastsAFailingCloudButNotItsEnd(t *testing.T) {
	p := newPolled(t)
	config := ShiftConfig{Now: func() time.Time { return p.now }, Inspect: p.inspect}
	if !config.Shifted(t.Context(), "a") {
		t.Error("a zone passes for open before anything is known")
	}
	p.take(projection.Catalog(&pb.Catalog{Zones: []*pb.Zone{{Name: "a", Labels: model.Labels{}.With(model.LabelZoneID, "az1")}, {Name: "b"}}}))
	for _, kind := range p.engine.Kinds() {
		p.take(intake.ListEnd{Kind: kind})
	}
	poll, shift := NewCloud(p).ShiftPoll(config), []*pb.ZoneShift{{ZoneId: "az1", UntilMs: p.now.Add(3 * time.Minute).UnixMilli()}}
	down := errors.New("ARC is down")
	for i, step := range []struct {
		shifts  []*pb.ZoneShift
		failure error
		events  []string
		shifted bool
	}{
		{nil, nil, nil, false},
		{shift, nil, []string{"zone-shifts"}, true},
		{shift, nil, nil, true},
		{nil, down, []string{"cloud-health"}, true},
		{nil, down, nil, true},
		{nil, down, []string{"zone-shifts"}, false},
		{shift, nil, []string{"cloud-health"}, false},
	} {
		p.shifts, p.failure, p.now = step.shifts, step.failure, p.now.Add(30*time.Second)
		inputs, again := poll(t.Context())
		events := p.take(inputs...)
		if !slices.Equal(events, step.events) || again != 30*time.Second || config.Shifted(t.Context(), "a") != step.shifted || config.Shifted(t.Context(), "b") {
			t.Errorf("poll %d gave %q and a pause of %v, and leaves %v", i, events, again, state.Open(p.engine.State()).Memory.ZoneShifts)
		}
	}
}

func TestDecisionsWaitBrieflyForTheFirstReadingOfShifts(t *testing.T) {
	for delay, want := range map[time.Duration]time.Duration{time.Second: time.Second, time.Minute: firstShiftsWait} {
		synctest.Test(t, func(t *testing.T) {
			p, began, listed := newPolled(t), time.Now(), make(chan time.Duration, 1)
			p.delay = delay
			submit := func(_ context.Context, inputs ...intake.Input) error {
				if slices.Contains(inputs, intake.Input(intake.ListEnd{Kind: pb.ObjectKind_OBJECT_KIND_INSTANCE})) {
					listed <- time.Since(began)
				}
				return nil
			}
			go pollCloud(t.Context(), &Config{ZonalShift: true, Inspect: p.inspect, Submit: submit}, NewCloud(p))
			if got := <-listed; got != want {
				t.Errorf("with an answer after %v, instances are listed after %v", delay, got)
			}
		})
	}
}

func TestInstancesAreAskedForOnlyWhileAClaimLacksItsPartition(t *testing.T) {
	p := newPolled(t)
	poll := NewCloud(p).PartitionPoll(p.inspect)
	expect := func(what string, listings, events int, pause time.Duration) {
		t.Helper()
		p.listings = 0
		inputs, again := poll(t.Context())
		if got := p.take(inputs...); p.listings != listings || len(got) != events || again != pause {
			t.Errorf("%s: %d listings gave %q and a pause of %v", what, p.listings, got, again)
		}
	}
	claim := &pb.Claim{Name: "c", NodeClass: "class", ProviderId: "i-1"}
	p.take(intake.Observation{Kind: pb.ObjectKind_OBJECT_KIND_CLAIM, Name: "c", Object: &pb.Event{Kind: &pb.Event_Claim{Claim: claim}}})
	expect("no partitions", 0, 0, time.Minute)
	p.take(projection.ClassSizes(&pb.ClassSizes{NodeClass: "class", Partitions: 3}))
	expect("not listed yet", 1, 0, 10*time.Second)
	p.instances = []*pb.Instance{{ProviderId: "i-1", Offering: &pb.Offering{Partition: 2}}, {ProviderId: "i-2", Offering: &pb.Offering{Partition: 1}}}
	expect("listed", 1, 1, 10*time.Second)
	expect("known", 0, 0, 10*time.Second)
}
