package observer

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"k8s.io/utils/lru"

	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

const (
	fromKarpenter = "source=karpenter"
	// Pods' Events and all the others each have this allowance, so that a flood of pods hides no disruption.
	eventBurst, eventsPerSecond = 2000, 1
	// An Event that says the same of an object as the last of its reason is left out for this long.
	eventQuiet       = time.Hour
	eventsRemembered = 20_000
)

// eventSource is the Events of all namespaces.
type eventSource interface {
	List(context.Context, metav1.ListOptions) (*corev1.EventList, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// relayEvents records Karpenter's Events from now until ctx ends. No decision needs them, so a break loses
// those that it covers and stops nothing.
func relayEvents(ctx context.Context, source eventSource, submit Submit, logger *slog.Logger) {
	sieve, denied := newSieve(), false
	for {
		err := watchEvents(ctx, source, func(event *corev1.Event) error {
			if kept := sieve.pass(event, time.Now()); kept != nil {
				return submit(ctx, intake.Report{Event: &pb.Event{Kind: &pb.Event_KarpenterEvent{KarpenterEvent: kept}}})
			}
			return nil
		})
		pause := RetryPeriod
		switch {
		case ctx.Err() != nil:
			return
		case apierrors.IsForbidden(err):
			if !denied {
				logger.WarnContext(ctx, "karp may not read Events, so the log will not have Karpenter's own reasons: grant list and watch on events", "error", err)
			}
			denied, pause = true, deniedPeriod
		case apierrors.IsResourceExpired(err):
			pause = time.Second // This is how a watch on a quiet cluster ends.
		default:
			logger.WarnContext(ctx, "watch lost; some of Karpenter's Events may be missed", "error", err)
		}
		if !Sleep(ctx, pause) {
			return
		}
	}
}

func watchEvents(ctx context.Context, source eventSource, take func(*corev1.Event) error) error {
	// This is only for the version. With a selector, the server would read every Event to fill the page.
	listing, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	now, err := source.List(listing, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, now.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = fromKarpenter
			return source.Watch(ctx, options)
		},
	})
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for change := range watcher.ResultChan() {
		if change.Type == watch.Error {
			return apierrors.FromObject(change.Object)
		}
		if event, ok := change.Object.(*corev1.Event); ok && change.Type != watch.Deleted {
			if err := take(event); err != nil {
				return err
			}
		}
	}
	return errors.Join(errWatchEnded, ctx.Err())
}

// sieve bounds what Events add to the log.
type sieve struct {
	// last holds a saying for each topic.
	last         *lru.Cache
	pods, others *rate.Limiter
	skipped      int32
}

type topic struct {
	kind         pb.ObjectKind
	name, reason string
}

type saying struct {
	message string
	at      time.Time
}

func newSieve() *sieve {
	return &sieve{last: lru.New(eventsRemembered), pods: rate.NewLimiter(eventsPerSecond, eventBurst), others: rate.NewLimiter(eventsPerSecond, eventBurst)}
}

// pass returns what to log of an Event, or nil.
func (s *sieve) pass(event *corev1.Event, now time.Time) *pb.KarpenterEvent {
	kept := projection.KarpenterEvent(event)
	if kept == nil {
		return nil
	}
	about := topic{kept.Object.Kind, kept.Object.Name, kept.Reason}
	found, _ := s.last.Get(about)
	if last, ok := found.(saying); ok && last.message == kept.Message && now.Sub(last.at) < eventQuiet {
		return nil
	}
	allowance := s.others
	if about.kind == pb.ObjectKind_OBJECT_KIND_POD {
		allowance = s.pods
	}
	if !allowance.AllowN(now, 1) {
		s.skipped++
		return nil
	}
	s.last.Add(about, saying{kept.Message, now})
	kept.Skipped, s.skipped = s.skipped, 0
	return kept
}
