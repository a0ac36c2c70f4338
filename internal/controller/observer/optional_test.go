package observer

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

func TestAnOptionalKindCountsAsEmptyUntilItsCRDAndItsRightsHaveCome(t *testing.T) {
	type refusals struct{ list, watch error }
	notFound, forbidden := apierrors.NewNotFound(schema.GroupResource{}, ""), apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no rule allows it"))
	synctest.Test(t, func(t *testing.T) {
		s := script{trace: make(chan string, 100)}
		var server atomic.Pointer[refusals]
		server.Store(&refusals{list: notFound})
		overlays := sourceOf(projection.KindWithID(pb.ObjectKind_OBJECT_KIND_OVERLAY), &cache.ListWatch{
			ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
				one := unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": "a"}}}
				return &unstructured.UnstructuredList{Items: []unstructured.Unstructured{one}}, server.Load().list
			},
			WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) {
				return watch.NewFake(), server.Load().watch
			},
		}, nil)
		submit := func(ctx context.Context, inputs ...intake.Input) error {
			for _, input := range inputs {
				if report, ok := input.(intake.Report); ok && report.Event.GetCloudHealth().GetWatch() {
					lack, _, _ := strings.Cut(report.Event.GetCloudHealth().Error, ". ")
					s.trace <- report.Event.GetCloudHealth().Operation + ": " + lack
				} else if err := s.submit(ctx, input); err != nil {
					return err
				}
			}
			return nil
		}
		go (&follower{source: overlays, submit: submit, logger: slog.New(slog.DiscardHandler)}).run(t.Context())
		s.expect(t, "NodeOverlay: the cluster does not serve nodeoverlays.karpenter.sh/v1alpha1", "intake.ListBegin", "end@0")
		for _, step := range []struct {
			refusals
			want []string
		}{
			{refusals{list: context.DeadlineExceeded}, nil},
			{refusals{list: forbidden}, []string{"NodeOverlay: karp may not list and watch nodeoverlays.karpenter.sh"}},
			{refusals{watch: forbidden}, nil},
			{refusals{}, []string{"NodeOverlay: ", "intake.ListBegin", "a@0 removed=false", "end@0"}},
		} {
			time.Sleep(time.Second)
			server.Store(&step.refusals)
			s.expect(t, step.want...)
		}
	})
}

func TestARefusedListingKeepsTheKnownObjectsForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var refusal error
		var stream *watch.FakeWatcher
		buffers := sourceOf(projection.KindWithID(pb.ObjectKind_OBJECT_KIND_BUFFER), &cache.ListWatch{
			ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
				mu.Lock()
				defer mu.Unlock()
				one := unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"namespace": "ns", "name": "a", "uid": "1"}}}
				return &unstructured.UnstructuredList{Items: []unstructured.Unstructured{one}}, refusal
			},
			WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) {
				mu.Lock()
				defer mu.Unlock()
				stream = watch.NewFake()
				return stream, refusal
			},
		}, nil)
		in, known, listed := intake.New(nil), false, false
		submit := func(_ context.Context, inputs ...intake.Input) error {
			mu.Lock()
			defer mu.Unlock()
			for _, input := range inputs {
				for _, event := range in.Take(nil, time.Now().UnixMilli(), input) {
					known = (known || event.GetBuffer() != nil) && event.GetRemoved() == nil
					if event.GetSync() != nil {
						listed = !event.GetSync().Lost
					}
				}
			}
			return nil
		}
		go (&follower{source: buffers, submit: submit, logger: slog.New(slog.DiscardHandler)}).run(t.Context())
		synctest.Wait()
		forbidden := apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no rule allows it"))
		for i, step := range []struct {
			refusal error
			lasts   time.Duration
			known   bool
		}{
			{forbidden, 4 * time.Minute, true},
			{nil, time.Minute, true},
			{forbidden, 4 * time.Minute, true},
			{forbidden, 2 * time.Minute, false},
			{nil, time.Minute, true},
			{apierrors.NewNotFound(schema.GroupResource{}, ""), time.Minute, false},
		} {
			mu.Lock()
			refusal = step.refusal
			stream.Stop()
			mu.Unlock()
			time.Sleep(step.lasts)
			mu.Lock()
			if known != step.known || !listed {
				t.Errorf("step %d: the buffer is known: %t, and its kind listed: %t", i, known, listed)
			}
			mu.Unlock()
		}
	})
}
