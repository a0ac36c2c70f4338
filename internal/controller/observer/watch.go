// Package observer reports what the cluster and the cloud hold, as inputs for the engine. It keeps
// nothing of what it has seen.
package observer

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/karp-sh/karp/internal/controller/kube"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

const (
	// pageSize bounds how many whole objects of one kind are in memory at a time.
	pageSize    = 500
	pageTimeout = 2 * time.Minute
)

var errWatchEnded = errors.New("the watch expired or was cut")

// Submit hands inputs to the engine, in order. It fails only when the engine or ctx has ended.
type Submit func(context.Context, ...intake.Input) error

// source is one Kubernetes kind.
type source struct {
	kind     pb.ObjectKind
	optional bool
	client   cache.ListerWatcherWithContext
	project  func(runtime.Object) (intake.Observation, error)
}

// follower runs a reflector over one source. It stands on both sides of the reflector, as its
// client and as its store, so that objects pass through and are not collected.
type follower struct {
	source
	submit Submit
	copies *kube.Copies
	logger *slog.Logger
	// forward is submit under the context of run, which the store's methods are not given.
	forward func(intake.Input) error
}

// run lists and watches until ctx ends. Every break in the watch is reported and followed by a new listing.
func (f *follower) run(ctx context.Context) {
	f.forward = func(input intake.Input) error { return f.submit(ctx, input) }
	reflector := cache.NewReflectorWithOptions(
		pagedOnly{&cache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.watch}},
		nil, f, cache.ReflectorOptions{Name: f.kind.String(), TypeDescription: f.kind.String()})
	delay := wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.5, Cap: 8 * time.Second}.
		DelayWithReset(clock.RealClock{}, 2*time.Minute)
	for !f.optional || f.awaitReadable(ctx) {
		err := reflector.ListAndWatchWithContext(ctx)
		if ctx.Err() != nil {
			return
		}
		f.logger.WarnContext(ctx, "watch lost; listing again", "kind", describe.Word(f.kind), "error", cmp.Or(err, errWatchEnded))
		if f.forward(intake.WatchLost{Kind: f.kind}) != nil || !Sleep(ctx, delay()) {
			return
		}
	}
}

// pagedOnly turns off the reflector's streaming list, which gathers every object before it yields one.
type pagedOnly struct{ *cache.ListWatch }

func (pagedOnly) IsWatchListSemanticsUnSupported() bool { return true }

// list submits the objects page by page, and gives the reflector only the version to watch from.
// It ignores the reflector's options: they allow a stale answer, which the server does not page.
func (f *follower) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	if err := f.submit(ctx, intake.ListBegin{Kind: f.kind}); err != nil {
		return nil, err
	}
	f.copies.Clear()
	for next := ""; ; {
		page, err := f.submitPage(ctx, next)
		if err != nil {
			return nil, err
		}
		if next = page.Continue; next == "" {
			return &metav1.List{ListMeta: page}, f.submit(ctx, intake.ListEnd{Kind: f.kind, Version: projection.Version(page.ResourceVersion)})
		}
	}
}

func (f *follower) submitPage(ctx context.Context, token string) (metav1.ListMeta, error) {
	fetching, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	page, err := f.client.ListWithContext(fetching, metav1.ListOptions{Limit: pageSize, Continue: token})
	if err != nil {
		return metav1.ListMeta{}, err
	}
	position, err := meta.ListAccessor(page)
	if err != nil {
		return metav1.ListMeta{}, err
	}
	inputs := make([]intake.Input, 0, meta.LenList(page))
	err = meta.EachListItem(page, func(object runtime.Object) error {
		f.copies.Watched(object, false)
		if observation, ok := f.observe(object); ok {
			inputs = append(inputs, observation)
		}
		return nil
	})
	if err == nil {
		err = f.submit(ctx, inputs...)
	}
	return metav1.ListMeta{ResourceVersion: position.GetResourceVersion(), Continue: position.GetContinue()}, err
}

// watch hides the error's type. Otherwise the reflector would retry in silence while the server is
// down, and the scheduler would go on deciding on an ageing picture.
func (f *follower) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	stream, err := f.client.WatchWithContext(ctx, options)
	if err != nil {
		return nil, errors.New(err.Error())
	}
	return stream, nil
}

// observe passes over an object that is not karp's to read, so that it does not stop its whole kind.
func (f *follower) observe(object runtime.Object) (intake.Observation, bool) {
	observation, err := f.project(object)
	if err != nil {
		level := slog.LevelError
		if errors.Is(err, errForeign) {
			level = slog.LevelInfo
		}
		f.logger.Log(context.Background(), level, "ignoring an object", "kind", describe.Word(f.kind), "error", err)
	}
	return observation, err == nil
}

// change never fails, because the reflector would log the whole object, secrets in its environment
// included. Submitting fails only when karp is stopping.
func (f *follower) change(item any, removed bool) error {
	object, _ := item.(runtime.Object)
	// Before the engine hears of it, so that the edit that it decides on finds this version.
	f.copies.Watched(object, removed)
	if observation, ok := f.observe(object); ok {
		observation.Removed = removed
		_ = f.forward(observation)
	}
	return nil
}

func (f *follower) Add(item any) error        { return f.change(item, false) }
func (f *follower) Update(item any) error     { return f.change(item, false) }
func (f *follower) Delete(item any) error     { return f.change(item, true) }
func (*follower) Replace([]any, string) error { return nil }
func (*follower) Resync() error               { return nil }

// Sleep reports whether ctx is still live afterwards.
func Sleep(ctx context.Context, span time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(span):
		return true
	}
}
