package observer

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/core/step"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

// noticeWorld is a queue that hides nothing, and the real reducer with no scheduler behind it.
type noticeWorld struct {
	cloud.Provider
	t *testing.T

	mu             sync.Mutex
	step           *step.Step
	queue          []cloud.Notice
	polls, relayed int
	diskFailure    error
}

func newNoticeWorld(t *testing.T) *noticeWorld {
	w := &noticeWorld{t: t, step: step.New(reducer.New(), nil, func(*pb.Event) {})}
	w.apply(&pb.Event{Kind: &pb.Event_Epoch{Epoch: &pb.Epoch{Role: pb.Epoch_ROLE_LEADER}}}, &pb.Event{Kind: &pb.Event_Settings{Settings: &pb.Settings{}}})
	w.sync(true)
	go relayNotices(t.Context(), &Config{Submit: w.submit, SubmitDurable: w.submit, Ready: w.ready, Inspect: w.inspect}, NewCloud(w))
	return w
}

func (w *noticeWorld) locked(work func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	work()
}

func (w *noticeWorld) apply(events ...*pb.Event) {
	w.locked(func() {
		if err := w.step.Apply(time.Now().UnixMilli(), events...); err != nil {
			w.t.Error(err)
		}
	})
}

func (w *noticeWorld) sync(synced bool) {
	for kind := pb.ObjectKind_OBJECT_KIND_POD; kind <= pb.ObjectKind_OBJECT_KIND_CATALOG; kind++ {
		w.apply(&pb.Event{Kind: &pb.Event_Sync{Sync: &pb.Sync{Kind: kind, Lost: !synced}}})
	}
}

func (w *noticeWorld) claim(claim *pb.Claim) { w.apply(&pb.Event{Kind: &pb.Event_Claim{Claim: claim}}) }

func (w *noticeWorld) submit(_ context.Context, inputs ...intake.Input) (err error) {
	for _, input := range inputs {
		w.apply(input.(intake.Report).Event)
	}
	w.locked(func() { w.relayed, err = w.relayed+len(inputs), w.diskFailure })
	return err
}

func (w *noticeWorld) ready() (err error) {
	w.locked(func() {
		if !state.Open(w.step.State()).Synced() {
			err = errors.New("out of sync")
		}
	})
	return err
}

func (w *noticeWorld) inspect(_ context.Context, read func(reducer.State)) error {
	w.locked(func() { read(w.step.State()) })
	return nil
}

func (w *noticeWorld) Notices(context.Context) (notices []cloud.Notice, _ error) {
	w.locked(func() { w.polls, notices = w.polls+1, slices.Clone(w.queue) })
	return notices, nil
}

func (w *noticeWorld) Acknowledge(_ context.Context, notice cloud.Notice) error {
	w.locked(func() {
		w.queue = slices.DeleteFunc(w.queue, func(n cloud.Notice) bool { return n.Receipt == notice.Receipt })
	})
	return nil
}

func (w *noticeWorld) send(receipt string, kind pb.Interruption_Kind, instances ...string) {
	notice := cloud.Notice{Receipt: receipt}
	for _, id := range instances {
		notice.Interruptions = append(notice.Interruptions, &pb.Interruption{Kind: kind, InstanceId: id})
	}
	w.locked(func() { w.queue = append(w.queue, notice) })
}

func (w *noticeWorld) wantQueue(after time.Duration, want ...string) {
	w.t.Helper()
	time.Sleep(after)
	var got []string
	w.locked(func() {
		for _, notice := range w.queue {
			got = append(got, notice.Receipt)
		}
	})
	if !slices.Equal(got, want) {
		w.t.Errorf("the queue holds %q, want %q", got, want)
	}
}

func TestANoticeStaysInTheQueueUntilItsClaimsAreBeingDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newNoticeWorld(t)
		w.claim(&pb.Claim{Name: "a", ProviderId: "aws:///z/i-a"})
		w.claim(&pb.Claim{Name: "b", ProviderId: "aws:///z/i-b"})
		w.send("both", pb.Interruption_KIND_SCHEDULED_CHANGE, "i-a", "i-b")
		w.send("one", pb.Interruption_KIND_SPOT_WARNING, "i-a")
		w.send("advice", pb.Interruption_KIND_REBALANCE_ADVICE, "i-a")
		w.send("stranger", pb.Interruption_KIND_SPOT_WARNING, "i-other")
		w.send("unreadable", pb.Interruption_KIND_UNSPECIFIED)
		w.wantQueue(3*time.Second, "both", "one")
		w.send("later", pb.Interruption_KIND_STOPPING, "i-other")
		w.wantQueue(3*time.Second, "both", "one")
		w.locked(func() {
			if w.relayed != 6 {
				t.Errorf("6 interruptions became %d events", w.relayed)
			}
		})
		w.claim(&pb.Claim{Name: "a", ProviderId: "aws:///z/i-a", DeletedMs: 1})
		w.wantQueue(time.Second, "both")
		w.wantQueue(time.Minute, "both")
		w.apply(&pb.Event{Kind: &pb.Event_Removed{Removed: &pb.ObjectRef{Kind: pb.ObjectKind_OBJECT_KIND_CLAIM, Name: "b"}}})
		w.wantQueue(3 * time.Second)
	})
}

func TestANoticeWaitsForItsInstanceToBeWrittenOnAClaim(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newNoticeWorld(t)
		w.claim(&pb.Claim{Name: "a", Launch: &pb.LaunchStamp{Id: "a"}})
		w.apply(&pb.Event{Kind: &pb.Event_Instance{Instance: &pb.Instance{ProviderId: "aws:///z/i-a", LaunchId: "a"}}})
		w.send("early", pb.Interruption_KIND_SPOT_WARNING, "i-a")
		w.wantQueue(5*time.Second, "early")
		w.claim(&pb.Claim{Name: "a", ProviderId: "aws:///z/i-a"})
		w.wantQueue(noticeHold, "early")
		w.locked(func() {
			if state.Open(w.step.State()).HostOfClaim("a").Memory.Interruption == nil {
				t.Error("the second delivery did not reach the claim")
			}
		})
	})
}

func TestALeaderOutOfSyncLeavesTheQueueAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newNoticeWorld(t)
		w.claim(&pb.Claim{Name: "a", ProviderId: "aws:///z/i-a"})
		w.send("taken", pb.Interruption_KIND_SPOT_WARNING, "i-a")
		w.wantQueue(3*time.Second, "taken")
		w.sync(false)
		w.locked(func() { w.polls = 0 })
		w.claim(&pb.Claim{Name: "a", ProviderId: "aws:///z/i-a", DeletedMs: 1})
		w.wantQueue(time.Minute, "taken")
		w.locked(func() {
			if w.polls > 0 {
				t.Errorf("polled %d times", w.polls)
			}
		})
		w.sync(true)
		w.wantQueue(time.Second)
	})
}

func TestNoticesAreAcknowledgedOnlyOnceDurable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newNoticeWorld(t)
		w.locked(func() { w.diskFailure = errors.New("the log is down") })
		w.send("stranger", pb.Interruption_KIND_SPOT_WARNING, "i-other")
		w.wantQueue(time.Minute, "stranger")
		w.locked(func() { w.diskFailure = nil })
		w.wantQueue(3 * time.Second)
	})
}
