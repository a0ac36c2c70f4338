package observer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

func podAt(name string, version int) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, ResourceVersion: strconv.Itoa(version)}}
}

// script is a server with two pages of one pod each. It writes what it serves, and what the follower submits, to one trace.
type script struct {
	trace   chan string
	watches chan *watch.FakeWatcher
}

func (s script) list(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if options.Limit != pageSize || options.ResourceVersion != "" {
		return nil, errors.New("the server would answer this in one piece")
	}
	s.trace <- "page"
	if options.Continue == "" {
		return &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "10", Continue: "more"}, Items: []corev1.Pod{*podAt("a", 1)}}, nil
	}
	return &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "10"}, Items: []corev1.Pod{*podAt("b", 2)}}, nil
}

func (s script) watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	s.trace <- "watch from " + options.ResourceVersion
	if stream := <-s.watches; stream != nil {
		return stream, nil
	}
	return nil, syscall.ECONNREFUSED
}

func (s script) submit(_ context.Context, inputs ...intake.Input) error {
	for _, input := range inputs {
		switch input := input.(type) {
		case intake.Observation:
			s.trace <- fmt.Sprintf("%s@%d removed=%v", input.Name, input.Version, input.Removed)
		case intake.ListEnd:
			s.trace <- fmt.Sprint("end@", input.Version)
		default:
			s.trace <- fmt.Sprintf("%T", input)
		}
	}
	return nil
}

func (s script) expect(t *testing.T, want ...string) {
	t.Helper()
	time.Sleep(time.Minute)
	var got []string
	for len(s.trace) > 0 {
		got = append(got, <-s.trace)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got  %q\nwant %q", got, want)
	}
}

func TestFollowerPassesPagesOnAndListsAgainAfterAGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := script{make(chan string, 100), make(chan *watch.FakeWatcher)}
		defer close(s.watches)
		pods := sourceOf(projection.KindWithID(pb.ObjectKind_OBJECT_KIND_POD), nil, nil)
		pods.client = &cache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: s.watch}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go (&follower{source: pods, submit: s.submit, logger: slog.New(slog.DiscardHandler)}).run(ctx)

		listing := []string{"intake.ListBegin", "page", "ns/a@1 removed=false", "page", "ns/b@2 removed=false", "end@10", "watch from 10"}
		again := append([]string{"intake.WatchLost"}, listing...)
		s.expect(t, listing...)

		stream := watch.NewFake()
		s.watches <- stream
		stream.Modify(podAt("a", 11))
		stream.Delete(podAt("b", 12))
		stream.Stop()
		// A watch that merely ends is resumed.
		s.expect(t, "ns/a@11 removed=false", "ns/b@12 removed=true", "watch from 12")

		stream = watch.NewFake()
		s.watches <- stream
		stream.Error(&apierrors.NewResourceExpired("too old").ErrStatus)
		s.expect(t, again...)

		s.watches <- nil
		s.expect(t, again...)
	})
}

func TestClaimsOfAnotherProviderAreLeftAlone(t *testing.T) {
	claims := sourceOf(projection.KindWithID(pb.ObjectKind_OBJECT_KIND_CLAIM), nil, nil)
	for group, foreign := range map[string]bool{"karpenter.k8s.aws": false, "eks.amazonaws.com": true} {
		_, err := claims.project(&unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"nodeClassRef": map[string]any{"group": group}}}})
		if errors.Is(err, errForeign) != foreign {
			t.Errorf("group %s: %v", group, err)
		}
	}
}

func TestAClaimThatCannotBeReadIsQuarantinedAndKept(t *testing.T) {
	e, err := engine.Open(engine.Config{Role: pb.Epoch_ROLE_STANDBY}, 1)
	if err != nil {
		t.Fatal(err)
	}
	var served []unstructured.Unstructured
	claims := sourceOf(projection.KindWithID(pb.ObjectKind_OBJECT_KIND_CLAIM), nil, nil)
	claims.client = &cache.ListWatch{ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
		return &unstructured.UnstructuredList{Items: served}, nil
	}}
	f := &follower{source: claims, logger: slog.New(slog.DiscardHandler), submit: func(_ context.Context, inputs ...intake.Input) error {
		_, err := e.Step(1, inputs)
		return err
	}}
	const sound, unreadable, absent = `{"taints":[]}`, `{"taints":"none"}`, ""
	for i, step := range []struct {
		spec              string
		kept, quarantined bool
	}{
		{sound, true, false}, {unreadable, true, true}, {unreadable, true, true}, {sound, true, false},
		{unreadable, true, true}, {absent, false, false}, {unreadable, false, true},
	} {
		if served = nil; step.spec != absent {
			served = make([]unstructured.Unstructured, 1)
			if err := served[0].UnmarshalJSON([]byte(`{"kind":"NodeClaim","metadata":{"name":"odd"},"spec":` + step.spec + `}`)); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := f.list(t.Context(), metav1.ListOptions{}); err != nil {
			t.Fatal(err)
		}
		s := state.Open(e.State())
		if kept := s.HostOfClaim("odd") != nil; kept != step.kept || s.SeesAllMachines() == step.quarantined || len(s.Quarantined) > 1 {
			t.Errorf("listing %d: kept is %v, with quarantines %v", i, kept, s.Quarantined)
		}
	}
}
