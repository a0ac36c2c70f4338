package observer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/karp-sh/karp/internal/engine/intake"
)

func eventOn(kind, name, reason, message string) *corev1.Event {
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{ResourceVersion: "8"},
		InvolvedObject: corev1.ObjectReference{Kind: kind, Namespace: "shop", Name: name}, Reason: reason, Message: message,
	}
}

func TestOnlyNewsIsKeptOfKarpentersEvents(t *testing.T) {
	s, start := newSieve(), time.Now()
	for _, c := range []struct {
		after time.Duration
		event *corev1.Event
		want  bool
	}{
		{0, eventOn("NodeClaim", "a", "Unconsolidatable", "too dear"), true},
		{0, eventOn("Node", "ip-a", "Unconsolidatable", "too dear"), false},
		{0, eventOn("NodeClaim", "a", "Launched", "a condition changed"), false},
		{0, eventOn("NodeClaim", "a", "DisruptionBlocked", "Node isn't initialized"), false},
		{0, eventOn("NodeClaim", "b", "Unconsolidatable", "too dear"), true},
		{15 * time.Minute, eventOn("NodeClaim", "a", "Unconsolidatable", "too dear"), false},
		{time.Hour, eventOn("NodeClaim", "a", "Unconsolidatable", "too dear"), true},
		{time.Hour, eventOn("NodeClaim", "a", "Unconsolidatable", "no room"), true},
	} {
		if got := s.pass(c.event, start.Add(c.after)); (got != nil) != c.want {
			t.Errorf("after %v, %s %q on %s gave %v", c.after, c.event.Reason, c.event.Message, c.event.InvolvedObject.Name, got)
		}
	}
	got := s.pass(eventOn("Pod", "web", "Nominated", "Pod should schedule on: nodeclaim/a, node/ip-a"), start)
	if got.Object.Name != "shop/web" || got.Nominee.Claim != "a" || got.Nominee.Node != "ip-a" {
		t.Errorf("a nomination gave %v", got)
	}
	if got := s.pass(eventOn("Pod", "web", "FailedScheduling", strings.Repeat("€", 1000)), start).Message; len(got) > 510 || !utf8.ValidString(got) {
		t.Errorf("a long message became %q", got)
	}
}

func TestAFloodOfPodsEventsIsCountedAndHidesNoDisruption(t *testing.T) {
	s, now, kept := newSieve(), time.Now(), 0
	for i := range eventBurst + 500 {
		if s.pass(eventOn("Pod", fmt.Sprint("web-", i), "FailedScheduling", "no pool"), now) != nil {
			kept++
		}
	}
	if next := s.pass(eventOn("NodeClaim", "a", "DisruptionTerminating", "Empty"), now); kept != eventBurst || next.GetSkipped() != 500 {
		t.Errorf("kept %d, and then %v", kept, next)
	}
}

// grantedLater refuses its first listings.
type grantedLater struct {
	refusals int
	changes  chan watch.Event
}

func (g *grantedLater) List(context.Context, metav1.ListOptions) (*corev1.EventList, error) {
	if g.refusals--; g.refusals >= 0 {
		return nil, apierrors.NewForbidden(corev1.Resource("events"), "", errors.New("no rule allows it"))
	}
	return &corev1.EventList{ListMeta: metav1.ListMeta{ResourceVersion: "7"}}, nil
}

func (g *grantedLater) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	return watch.NewProxyWatcher(g.changes), nil
}

func TestAMissingRightToReadEventsIsOneWarningAndAnExpiredWatchNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &grantedLater{refusals: 3, changes: make(chan watch.Event, 3)}
		source.changes <- watch.Event{Type: watch.Deleted, Object: eventOn("NodeClaim", "old", "DisruptionTerminating", "Empty")}
		source.changes <- watch.Event{Type: watch.Error, Object: &apierrors.NewResourceExpired("too old").ErrStatus}
		source.changes <- watch.Event{Type: watch.Added, Object: eventOn("NodeClaim", "new", "DisruptionTerminating", "Empty")}
		ctx, cancel := context.WithTimeout(t.Context(), 4*deniedPeriod)
		defer cancel()
		var output strings.Builder
		var claims []string
		relayEvents(ctx, source, func(_ context.Context, inputs ...intake.Input) error {
			claims = append(claims, inputs[0].(intake.Report).Event.GetKarpenterEvent().Object.Name)
			return nil
		}, slog.New(slog.NewTextHandler(&output, nil)))
		if text := output.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, "grant list and watch on events") || fmt.Sprint(claims) != "[new]" {
			t.Errorf("recorded Events on %v, and the output is %q", claims, text)
		}
	})
}
