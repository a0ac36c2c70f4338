package controller

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/controller/kube"
	"github.com/karp-sh/karp/internal/controller/metrics"
	"github.com/karp-sh/karp/internal/settings"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

// emptyCluster is an API server in memory, so that minutes pass at once. It holds only the lease.
type emptyCluster struct {
	mu     sync.Mutex
	lease  []byte
	holder string
}

func (e *emptyCluster) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	switch {
	case strings.Contains(r.URL.Path, "/leases"):
		if err := e.serveLease(w, r); err != nil {
			return nil, err
		}
	case r.URL.Query().Has("watch"):
		events, silence := io.Pipe()
		context.AfterFunc(r.Context(), func() { _ = silence.Close() })
		return &http.Response{StatusCode: http.StatusOK, Header: w.Header(), Body: events}, nil
	default:
		_, _ = w.WriteString(`{"kind":"List","apiVersion":"v1","metadata":{"resourceVersion":"1"},"items":[]}`)
	}
	return w.Result(), nil
}

func (e *emptyCluster) serveLease(w *httptest.ResponseRecorder, r *http.Request) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if r.Method != http.MethodGet {
		var body bytes.Buffer
		var lease coordinationv1.Lease
		_, readErr := body.ReadFrom(r.Body)
		_, _, err := scheme.Codecs.UniversalDeserializer().Decode(body.Bytes(), nil, &lease)
		if err := errors.Join(readErr, err); err != nil {
			return err
		}
		e.lease = body.Bytes()
		e.holder, _, _ = strings.Cut(*lease.Spec.HolderIdentity, "_")
	}
	if e.lease == nil {
		w.WriteHeader(http.StatusNotFound)
		return nil
	}
	w.Header().Set("Content-Type", "application/vnd.kubernetes.protobuf")
	_, err := w.Write(e.lease)
	return err
}

func (e *emptyCluster) wantLeader(t *testing.T, after time.Duration, want string) {
	t.Helper()
	time.Sleep(after)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.holder != want {
		t.Fatalf("the lease is held by %q, want %q", e.holder, want)
	}
}

// deniableCloud is an empty account, seen through a role that may lose DescribeInstances.
type deniableCloud struct {
	cloud.Provider
	denied atomic.Bool
}

func (*deniableCloud) Catalog(context.Context) (*pb.Catalog, error)               { return &pb.Catalog{}, nil }
func (*deniableCloud) Notices(context.Context) ([]cloud.Notice, error)            { return nil, nil }
func (*deniableCloud) InstanceStatus(context.Context) ([]*pb.Interruption, error) { return nil, nil }
func (d *deniableCloud) Instances(context.Context) ([]*pb.Instance, error) {
	if d.denied.Load() {
		return nil, errors.New("UnauthorizedOperation")
	}
	return nil, nil
}

type unvisited struct {
	net.Listener
	closed chan struct{}
}

func (u *unvisited) Accept() (net.Conn, error) { <-u.closed; return nil, net.ErrClosed }
func (u *unvisited) Close() error              { close(u.closed); return nil }

type replica struct {
	*controller
	stop   context.CancelFunc
	result chan error
}

func (e *emptyCluster) start(t *testing.T, name string, provider cloud.Provider) replica {
	t.Helper()
	c := &controller{
		Config: Config{Replica: name, Run: &settings.Run{Settings: settings.Default(), KubeClientQPS: 100, KubeClientBurst: 100}},
		logger: slog.New(slog.DiscardHandler), metrics: metrics.New(metrics.Config{}), backend: backend{provider: provider},
		server: kube.Server{Config: &rest.Config{Host: "http://127.0.0.1", Transport: e}},
	}
	client, err := c.client("karp", 0, nil)
	if err != nil {
		t.Fatal(err)
	}
	c.watcher, c.writer, c.eventWriter, c.lease = client, client, client, client.NewLease("karp", "lease", name, 15*time.Second)
	ctx, stop := context.WithCancel(t.Context())
	if err := c.openEngine(ctx); err != nil {
		t.Fatal(err)
	}
	r := replica{c, stop, make(chan error, 1)}
	var running sync.WaitGroup
	running.Go(func() {
		r.result <- c.run(ctx, &endpoints{&unvisited{closed: make(chan struct{})}, &unvisited{closed: make(chan struct{})}})
	})
	t.Cleanup(running.Wait)
	return r
}

func (r replica) wantFailure(t *testing.T, want string) {
	t.Helper()
	select {
	case err := <-r.result:
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s ended with %v, want %q", r.Replica, err, want)
		}
	default:
		t.Errorf("%s still runs", r.Replica)
	}
}

// jam keeps the engine on one step until the test ends.
func (r replica) jam(t *testing.T) {
	go func() { _ = r.loop.Inspect(t.Context(), func(reducer.State) { <-t.Context().Done() }) }()
	synctest.Wait()
}

func TestAReplicaThatCannotListInstancesLeavesTheLeaseAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, wrongRole := &emptyCluster{}, &deniableCloud{}
		wrongRole.denied.Store(true)
		cluster.start(t, "broken", wrongRole)
		cluster.wantLeader(t, time.Minute, "")
		cluster.start(t, "sound", &deniableCloud{})
		cluster.wantLeader(t, time.Second, "sound")
		cluster.wantLeader(t, 2*unsyncedLimit, "sound")
	})
}

func TestALeaderThatCannotSyncMakesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, narrowed := &emptyCluster{}, &deniableCloud{}
		first := cluster.start(t, "first", &deniableCloud{})
		cluster.wantLeader(t, time.Second, "first")
		broken := cluster.start(t, "broken", narrowed)
		time.Sleep(time.Second)
		narrowed.denied.Store(true)
		first.stop()
		cluster.wantLeader(t, 10*time.Second, "broken")
		cluster.start(t, "sound", &deniableCloud{})
		cluster.wantLeader(t, unsyncedLimit-20*time.Second, "broken")
		cluster.wantLeader(t, 30*time.Second, "sound")
		broken.wantFailure(t, "giving up the leader lease")
	})
}

func TestAnOutageOfTheCloudUnseatsNoLeaderAndEndsByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, shared := &emptyCluster{}, &deniableCloud{}
		first := cluster.start(t, "first", shared)
		time.Sleep(time.Second)
		cluster.start(t, "second", shared)
		time.Sleep(time.Second)
		shared.denied.Store(true)
		cluster.wantLeader(t, 2*unsyncedLimit, "first")

		// A failover in the outage leaves no replica that can lead.
		first.stop()
		cluster.wantLeader(t, unsyncedLimit+time.Minute, "")
		restarted := cluster.start(t, "second", shared)
		cluster.wantLeader(t, 2*unsyncedLimit, "")
		shared.denied.Store(false)
		cluster.wantLeader(t, 2*time.Minute+time.Second, "second")
		if err := restarted.loop.Ready(); err != nil {
			t.Error(err)
		}
	})
}

func TestAStuckLeaderGivesUpTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := &emptyCluster{}
		stuck := cluster.start(t, "stuck", &deniableCloud{})
		cluster.wantLeader(t, time.Second, "stuck")
		stuck.jam(t)
		cluster.wantLeader(t, 3*time.Minute+closeTimeout+2*fitnessPeriod, "")
		stuck.wantFailure(t, "has been on one step")
	})
}

func TestAStuckEngineDoesNotHoldUpAShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := &emptyCluster{}
		stuck := cluster.start(t, "stuck", &deniableCloud{})
		cluster.wantLeader(t, time.Second, "stuck")
		stuck.jam(t)
		stuck.stop()
		// It waits for the engine before it records new instances, and again after.
		cluster.wantLeader(t, 2*drainTimeout+closeTimeout+time.Second, "")
		stuck.wantFailure(t, "did not stop")
	})
}
