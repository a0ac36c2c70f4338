package observer

import (
	"context"
	"log/slog"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/controller/kube"
	"github.com/karp-sh/karp/internal/engine/projection"
)

// List submits one listing of a kind, as Run begins with. Unless it is nil, seen is told of each object.
func List(ctx context.Context, client *kube.Client, kind *projection.Kind, seen func(projection.Object), submit Submit) error {
	f := &follower{source: sourceOf(kind, client.ListWatch(kind.Resource), seen), submit: submit, logger: slog.New(slog.DiscardHandler)}
	_, err := f.list(ctx, metav1.ListOptions{})
	return err
}
