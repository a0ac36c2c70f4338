package kube

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const testLease = 15 * time.Second

// leaseServer holds one lease, with the API server's check of versions.
type leaseServer struct {
	sync.Mutex
	record  resourcelock.LeaderElectionRecord
	version int
}

type replica struct {
	resourcelock.Interface
	*Lease
	server *leaseServer
	name   string
	seen   int
	// cutOff is guarded by the server's lock.
	cutOff bool
	unfit  atomic.Bool
	result chan error
}

func (r *replica) Identity() string { return r.name }
func (*replica) Describe() string   { return "lease" }
func (*replica) RecordEvent(string) {}

func (r *replica) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	r.server.Lock()
	defer r.server.Unlock()
	if r.cutOff {
		return nil, nil, errors.New("no route")
	}
	r.seen = r.server.version
	return new(r.server.record), []byte(strconv.Itoa(r.seen)), nil
}

func (r *replica) Update(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	r.server.Lock()
	defer r.server.Unlock()
	if r.cutOff || r.seen != r.server.version {
		return apierrors.NewConflict(schema.GroupResource{}, "lease", errors.New("stale"))
	}
	r.server.version++
	r.server.record, r.seen = record, r.server.version
	return nil
}

func (r *replica) fit() error {
	if r.unfit.Load() {
		return errors.New("out of sync")
	}
	return nil
}

func (s *leaseServer) join(ctx context.Context, name string) *replica {
	r := &replica{server: s, name: name, result: make(chan error, 1)}
	r.Lease = &Lease{lock: r, duration: testLease}
	go func() { r.result <- r.Run(ctx, r.fit, func() {}) }()
	synctest.Wait()
	return r
}

func TestFencesAreNeverOpenTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &leaseServer{}
		leader, standby := server.join(t.Context(), "a"), server.join(t.Context(), "b")
		if time.Sleep(time.Minute); leader.Fence() != nil || standby.Fence() == nil {
			t.Fatal("the first to come must lead, and alone")
		}
		server.Lock()
		leader.cutOff = true
		server.Unlock()
		lastOpen := time.Now()
		for standby.Fence() != nil {
			if leader.Fence() == nil {
				lastOpen = time.Now()
			}
			time.Sleep(100 * time.Millisecond)
		}
		if margin := time.Since(lastOpen); margin < testLease/3 {
			t.Errorf("the old leader could write until %v before the new one", margin)
		}
		if err := <-leader.result; !errors.Is(err, errLeaseLost) {
			t.Errorf("the old leader ended with %v", err)
		}
	})
}

func TestALeaderThatSeesAnotherHolderStopsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &leaseServer{}
		leader := server.join(t.Context(), "a")
		// Another replica led for a while and then released the lease, so it could be had again.
		server.Lock()
		server.record.HolderIdentity = ""
		server.version++
		server.Unlock()
		began := time.Now()
		if err := <-leader.result; !errors.Is(err, errLeaseLost) || leader.Fence() == nil || time.Since(began) > testLease/3 {
			t.Errorf("ended with %v after %v", err, time.Since(began))
		}
	})
}

func TestACleanStopHandsOverWithoutTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &leaseServer{}
		ctx, stop := context.WithCancel(t.Context())
		leader, standby := server.join(ctx, "a"), server.join(t.Context(), "b")
		stop()
		if err := <-leader.result; err != nil || leader.Fence() == nil {
			t.Errorf("ended with %v", err)
		}
		if time.Sleep(testLease / 3); standby.Fence() != nil {
			t.Error("the standby is still waiting")
		}
	})
}

func TestAnUnfitReplicaKeepsTheLeaseButDoesNotTakeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &leaseServer{}
		leading, stop := context.WithCancel(t.Context())
		leader, standby := server.join(leading, "a"), server.join(t.Context(), "b")
		leader.unfit.Store(true)
		standby.unfit.Store(true)
		if time.Sleep(time.Minute); leader.Fence() != nil {
			t.Error("the leader stopped renewing")
		}
		stop()
		if time.Sleep(time.Minute); standby.Fence() == nil {
			t.Error("the standby took the lease while unfit")
		}
		standby.unfit.Store(false)
		if time.Sleep(testLease); standby.Fence() != nil {
			t.Error("the standby did not take the lease once fit")
		}
	})
}
