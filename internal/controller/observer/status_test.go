package observer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

// statusWorld has one claim, whose instance is i-1.
type statusWorld struct {
	cloud.Provider
	t        *testing.T
	state    reducer.State
	now      time.Time
	findings []*pb.Interruption
	failure  error
	output   strings.Builder
	poll     Poll
}

func newStatusWorld(t *testing.T) *statusWorld {
	w := &statusWorld{t: t, state: reducer.New(), now: time.Unix(1_000_000, 0)}
	epoch := &pb.Epoch{Role: pb.Epoch_ROLE_LEADER}
	w.apply(&pb.Event{Kind: &pb.Event_Epoch{Epoch: epoch}})
	w.apply(&pb.Event{Kind: &pb.Event_Settings{Settings: &pb.Settings{}}})
	w.apply(&pb.Event{Kind: &pb.Event_Claim{Claim: &pb.Claim{Name: "a", ProviderId: "aws:///zone/i-1"}}})
	for _, kind := range kinds.NeededBy(epoch) {
		w.apply(&pb.Event{Kind: &pb.Event_Sync{Sync: &pb.Sync{Kind: kind}}})
	}
	w.poll = NewCloud(w).StatusPoll(StatusConfig{
		Now: func() time.Time { return w.now }, Logger: slog.New(slog.NewTextHandler(&w.output, nil)),
		Inspect: func(_ context.Context, read func(reducer.State)) error {
			read(w.state)
			return nil
		},
	})
	return w
}

func (w *statusWorld) InstanceStatus(context.Context) ([]*pb.Interruption, error) {
	return slices.Clone(w.findings), w.failure
}

func (w *statusWorld) apply(event *pb.Event) {
	event.Seq = state.Open(w.state).Seq + 1
	if err := reducer.Apply(w.state, event); err != nil {
		w.t.Fatal(err)
	}
}

// expect polls once, and applies what that reports.
func (w *statusWorld) expect(what string, events int, again time.Duration) {
	w.t.Helper()
	inputs, pause := w.poll(w.t.Context())
	if len(inputs) != events || pause != again {
		w.t.Errorf("%s: got %v and a pause of %v, want %d events and %v", what, inputs, pause, events, again)
	}
	for _, input := range inputs {
		w.apply(input.(intake.Report).Event)
	}
}

func TestAFailedCheckCountsOnceAfterTwoMinutesAndOnlyForAClaim(t *testing.T) {
	w := newStatusWorld(t)
	for _, id := range []string{"i-1", "i-foreign"} {
		w.findings = append(w.findings, &pb.Interruption{Kind: pb.Interruption_KIND_SYSTEM_STATUS, InstanceId: id, SentMs: w.now.UnixMilli()})
	}
	w.now = w.now.Add(119 * time.Second)
	w.expect("after 119 seconds", 0, time.Minute)
	w.now = w.now.Add(time.Second)
	w.apply(&pb.Event{Kind: &pb.Event_Sync{Sync: &pb.Sync{Kind: pb.ObjectKind_OBJECT_KIND_CLAIM, Lost: true}}})
	w.expect("out of sync", 0, RetryPeriod)
	w.apply(&pb.Event{Kind: &pb.Event_Sync{Sync: &pb.Sync{Kind: pb.ObjectKind_OBJECT_KIND_CLAIM}}})
	w.expect("after 120 seconds", 1, time.Minute)
	w.expect("the same again", 0, time.Minute)
	w.findings = append(w.findings, &pb.Interruption{Kind: pb.Interruption_KIND_EVENT_STATUS, InstanceId: "i-1", SentMs: w.now.UnixMilli()})
	w.expect("a new event", 1, time.Minute)
}

func TestAMissingRightToReadStatusIsOneWarningAndNoFailure(t *testing.T) {
	w := newStatusWorld(t)
	w.failure = fmt.Errorf("%w: UnauthorizedOperation", cloud.ErrDenied)
	w.expect("denied", 0, time.Hour)
	w.expect("denied again", 0, time.Hour)
	if text := w.output.String(); strings.Count(text, "level=WARN") != 1 || !strings.Contains(text, "ec2:DescribeInstanceStatus") {
		t.Errorf("the output is %q", text)
	}
	w.failure = errors.New("EC2 is down")
	w.expect("another error", 1, time.Minute)
	w.failure = nil
	w.expect("granted", 1, time.Minute)
}
