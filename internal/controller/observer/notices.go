package observer

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

const (
	// noticePause follows a failure, or an answer with nothing new from a provider that does not wait for a notice.
	noticePause = 2 * time.Second
	// noticeHold is how long a delivery is followed. It ends before SQS delivers the notice again.
	noticeHold = 15 * time.Second
	// noticeRecheck is the pause between looks at the state.
	noticeRecheck = 250 * time.Millisecond
)

// noticeRelay brings the cloud's notices to the engine. The next leader has neither this replica's
// log nor its memory, so a notice stays in the queue until the cluster records what came of it.
type noticeRelay struct {
	config *Config
	poller *Cloud
	// taken holds when each receipt came, since a provider may repeat a notice at every poll.
	taken map[string]time.Time
	// reporting keeps reports of health in the order in which they were noted.
	reporting sync.Mutex
}

func relayNotices(ctx context.Context, config *Config, poller *Cloud) {
	r := &noticeRelay{config: config, poller: poller, taken: map[string]time.Time{}}
	var following sync.WaitGroup
	defer following.Wait()
	for ctx.Err() == nil {
		// Nothing is decided out of sync, and a poll would hide the notices from a successor.
		if config.Ready() != nil {
			Sleep(ctx, noticeRecheck)
			continue
		}
		if notices := r.take(ctx); len(notices) > 0 {
			// A backlog is worked off without a pause: a spot warning leaves two minutes.
			following.Go(func() { r.follow(ctx, notices) })
		} else {
			Sleep(ctx, noticePause)
		}
	}
}

// take polls once, and returns the new notices that are now on disk.
func (r *noticeRelay) take(ctx context.Context) []cloud.Notice {
	maps.DeleteFunc(r.taken, func(_ string, at time.Time) bool { return time.Since(at) >= noticeHold })
	inputs, notices, _ := r.poller.pollNoticesBut(ctx, func(notice cloud.Notice) bool { // The inputs report a failure.
		_, taken := r.taken[notice.Receipt]
		return taken
	})
	// With the log down the notices are still acted on, and stay in the queue.
	if ctx.Err() != nil || (len(inputs) > 0 && r.config.SubmitDurable(ctx, inputs...) != nil) {
		return nil
	}
	for _, notice := range notices {
		r.taken[notice.Receipt] = time.Now()
	}
	return notices
}

// follow acknowledges each notice as soon as it is settled. Those that take too long come again.
func (r *noticeRelay) follow(ctx context.Context, waiting []cloud.Notice) {
	holding, cancel := context.WithTimeout(ctx, noticeHold)
	defer cancel()
	for {
		var done, left []cloud.Notice
		err := r.config.Inspect(holding, func(s reducer.State) {
			for _, notice := range waiting {
				if !Settled(s, notice) {
					left = append(left, notice)
				} else {
					done = append(done, notice)
				}
			}
		})
		if err != nil || r.acknowledge(ctx, done) != nil || len(left) == 0 || !Sleep(holding, noticeRecheck) {
			return
		}
		waiting = left
	}
}

// acknowledge fails only when karp is stopping. A failure of the cloud is reported to the engine.
func (r *noticeRelay) acknowledge(ctx context.Context, notices []cloud.Notice) error {
	if len(notices) == 0 {
		return nil
	}
	failure := r.poller.Acknowledge(ctx, notices)
	r.reporting.Lock()
	defer r.reporting.Unlock()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if news := r.poller.health.Report("acknowledgements", failure); len(news) > 0 {
		return r.config.Submit(ctx, news...)
	}
	return nil
}

// Settled reports whether a leader that never hears of a notice would still do the right thing.
func Settled(s reducer.State, notice cloud.Notice) bool {
	return !slices.ContainsFunc(notice.Interruptions, func(i *pb.Interruption) bool { return !settled(state.Open(s), i) })
}

func settled(s *state.State, interruption *pb.Interruption) bool {
	if !s.Synced() {
		return false
	}
	if interruption.Kind == pb.Interruption_KIND_REBALANCE_ADVICE {
		return true
	}
	if h := s.ClaimOfInstance(interruption.InstanceId); h != nil {
		return h.Claim.GetDeletedMs() != 0
	}
	return !awaitsItsClaim(s, interruption.InstanceId)
}

// awaitsItsClaim is true of an instance whose launch has not been written on its claims, as after a failover,
// or whose claim may be quarantined.
func awaitsItsClaim(s *state.State, instanceID string) bool {
	for providerID := range s.Strays.All() {
		if launch := s.Instances.Get(providerID).GetLaunchId(); launch != "" && state.InstanceID(providerID) == instanceID {
			return !s.SeesAllMachines() || slices.ContainsFunc(s.Hosts.Values(), func(h *state.Host) bool { return !h.Launched() && h.Claim.GetLaunch().GetId() == launch })
		}
	}
	return false
}
