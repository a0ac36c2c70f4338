package observer

import (
	"context"
	"errors"
	"log/slog"
	"strings"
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
