package buffers

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/clock"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

// world has a standby's engine, and in the namespace ns one object of each kind, called web.
type world struct {
	*apiserver.Server
	t        *testing.T
	engine   *engine.Engine
	config   Config
	resolver *Resolver
	now      time.Time
	failure  error
	reads    []string
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, now: time.Unix(1_800_000_000, 0)}
	w.Server = apiserver.New(clock.New(w.now), rand.New(rand.NewPCG(1, 2)))
	web := metav1.ObjectMeta{Namespace: "ns", Name: "web"}
	var err error
	w.engine, err = engine.Open(engine.Config{Role: pb.Epoch_ROLE_STANDBY, Settings: &pb.Settings{CapacityBuffer: true}}, 1)
	if err = errors.Join(err,
		w.PodTemplates.Create(&corev1.PodTemplate{ObjectMeta: web}),
		w.Deployments.Create(&appsv1.Deployment{ObjectMeta: web, Spec: appsv1.DeploymentSpec{Replicas: new(int32(2))}}),
		w.ReplicaSets.Create(&appsv1.ReplicaSet{ObjectMeta: web, Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(3))}}),
		w.StatefulSets.Create(&appsv1.StatefulSet{ObjectMeta: web, Spec: appsv1.StatefulSetSpec{Replicas: new(int32(4))}}),
	); err != nil {
		t.Fatal(err)
	}
	w.config = Config{
		Cluster: apiserver.Client{Server: w.Server, Send: w.send}, Now: func() time.Time { return w.now },
		Inspect: func(_ context.Context, read func(reducer.State)) error {
			read(w.engine.State())
			return nil
		},
	}
	w.resolver = NewResolver(w.config)
	return w
}

func (w *world) send(call apiserver.Call, deliver func() error) error {
	if w.reads = append(w.reads, call.Ref.Name); w.failure != nil {
		return w.failure
	}
	return deliver()
}

func (w *world) submit(_ context.Context, inputs ...intake.Input) error {
	_, err := w.engine.Step(1, inputs)
	return err
}

func (w *world) take(inputs ...intake.Input) {
	if err := w.submit(w.t.Context(), inputs...); err != nil {
		w.t.Fatal(err)
	}
}

func bufferOf(name, kind, target string, generation int64) intake.Observation {
	buffer := &api.CapacityBuffer{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name), Generation: generation}}
	if buffer.Spec.Replicas = new(int32(1)); kind == "PodTemplate" {
		buffer.Spec.PodTemplateRef = &api.LocalObjectRef{Name: target}
	} else {
		buffer.Spec.ScalableRef = &api.ScalableRef{Kind: kind, Name: target}
	}
	return projection.Buffer(buffer)
}

func (w *world) sources() string {
	var all []string
	for name, source := range state.Open(w.engine.State()).BufferSources.All() {
		if source.Template == nil {
			all = append(all, name+"="+source.Failure.String())
		} else {
			all = append(all, fmt.Sprint(name, "=", source.Replicas))
		}
	}
	return strings.Join(all, " ")
}

// poll lets time pass, polls once, and wants so many reads, such sources and such a pause.
func (w *world) poll(after time.Duration, reads int, sources string, pause time.Duration) {
	w.t.Helper()
	w.now, w.reads = w.now.Add(after), nil
	inputs, again := w.resolver.Poll(w.t.Context())
	if w.take(inputs...); len(w.reads) != reads || w.sources() != sources || again != pause {
		w.t.Errorf("%d reads gave %q and a pause of %v; want %d, %q and %v", len(w.reads), w.sources(), again, reads, sources, pause)
	}
}

func TestEachKindIsReadAtOnceAndThenEveryThirtySeconds(t *testing.T) {
	w := newWorld(t)
	w.take(bufferOf("t", "PodTemplate", "web", 1), bufferOf("d", "Deployment", "web", 1), bufferOf("r", "ReplicaSet", "web", 1), bufferOf("s", "StatefulSet", "web", 1))
	w.poll(0, 4, "ns/t=0 ns/d=2 ns/r=3 ns/s=4", 30*time.Second)
	w.Deployments.Edit(apiserver.Key{Namespace: "ns", Name: "web"}, func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(9)) })
	w.poll(10*time.Second, 0, "ns/t=0 ns/d=2 ns/r=3 ns/s=4", 20*time.Second)
	w.take(bufferOf("s", "ReplicaSet", "web", 2))
	w.poll(0, 1, "ns/t=0 ns/d=2 ns/r=3 ns/s=3", 20*time.Second)
	w.poll(20*time.Second, 3, "ns/t=0 ns/d=9 ns/r=3 ns/s=3", 10*time.Second)
}

func TestOnlyAPassingErrorKeepsTheLastSource(t *testing.T) {
	w := newWorld(t)
	w.take(bufferOf("b", "Deployment", "web", 1))
	w.failure = apierrors.NewServiceUnavailable("restarting")
	w.poll(0, 1, "ns/b=FAILURE_UNREADABLE", retryPeriod)
	w.failure = nil
	w.poll(retryPeriod, 1, "ns/b=2", period)
	w.failure = context.DeadlineExceeded
	w.poll(period, 1, "ns/b=2", retryPeriod)
	w.failure = apierrors.NewForbidden(appsv1.Resource("deployments"), "web", errors.New("no rule allows it"))
	w.poll(retryPeriod, 1, "ns/b=FAILURE_UNREADABLE", period)
	w.failure = nil
	w.poll(period, 1, "ns/b=2", period)

	// What was read for another reference does not serve.
	w.failure = context.DeadlineExceeded
	w.take(bufferOf("b", "ReplicaSet", "web", 2))
	w.poll(0, 1, "ns/b=FAILURE_UNREADABLE", retryPeriod)
	w.failure = nil
	w.ReplicaSets.Delete(apiserver.Key{Namespace: "ns", Name: "web"})
	w.poll(retryPeriod, 1, "ns/b=FAILURE_NOT_FOUND", period)
}

func TestANameThatNoObjectCanHaveIsNotFound(t *testing.T) {
	w := newWorld(t)
	w.take(bufferOf("b", "Deployment", "deploy/web", 1))
	w.poll(0, 0, "ns/b=FAILURE_NOT_FOUND", retryPeriod)
}

func TestASourceGoesWithItsBufferOrItsReference(t *testing.T) {
	w := newWorld(t)
	gone := bufferOf("gone", "Deployment", "web", 1)
	w.take(gone, bufferOf("edited", "Deployment", "web", 1))
	inputs, _ := w.resolver.Poll(t.Context())
	// The buffer goes while its reference is being read.
	gone.Removed = true
	w.take(gone, bufferOf("edited", "Job", "web", 2))
	if w.take(inputs...); w.sources() != "ns/gone=2 ns/edited=2" {
		t.Fatalf("the sources are %q", w.sources())
	}
	w.poll(0, 0, "", period)
}

func TestANewBufferDoesNotWaitForARoundOverTheOthers(t *testing.T) {
	w := newWorld(t)
	for i := range readsPerPoll + 1 {
		w.take(bufferOf(fmt.Sprint("b", i), "Deployment", "web", 1))
	}
	for _, want := range []time.Duration{soon, period} {
		inputs, again := w.resolver.Poll(t.Context())
		if w.take(inputs...); again != want {
			t.Fatalf("the pause is %v, want %v", again, want)
		}
	}
	w.take(bufferOf("new", "Deployment", "newest", 1))
	w.now, w.reads = w.now.Add(period), nil
	if w.resolver.Poll(t.Context()); len(w.reads) != readsPerPoll || w.reads[0] != "newest" {
		t.Errorf("it read %q", w.reads)
	}
}

func TestAWatchedBufferWakesTheController(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		controller := NewController(w.config, w.submit)
		go controller.Run(t.Context())
		synctest.Wait()
		err := controller.Submit(t.Context(), bufferOf("b", "Deployment", "web", 1))
		if synctest.Wait(); err != nil || w.sources() != "ns/b=2" {
			t.Errorf("the sources are %q, and the error %v", w.sources(), err)
		}
	})
}
