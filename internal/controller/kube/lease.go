package kube

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

var (
	errLeaseStale = errors.New("this replica does not hold a fresh leader lease")
	errLeaseLost  = errors.New("the leader lease was lost")
)

// Lease elects one leader among replicas.
type Lease struct {
	lock     resourcelock.Interface
	duration time.Duration
	// renewed is when the last successful write of the lease began, or nil while it is not ours.
	renewed atomic.Pointer[time.Time]
}

// NewLease describes a lease. The duration is how long the others wait for a silent leader.
func (c *Client) NewLease(namespace, name, identity string, duration time.Duration) *Lease {
	return &Lease{duration: duration, lock: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: name},
		Client:     c.Typed.CoordinationV1(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
	}}
}

// freshFor leaves a third of the lease for a write that is under way to arrive.
func (l *Lease) freshFor() time.Duration { return l.duration * 2 / 3 }

// Fence fails unless the lease was renewed so recently that no other replica can have it. It reads
// the clock itself, so it also holds in a process that has just woken from a pause.
func (l *Lease) Fence() error {
	if renewed := l.renewed.Load(); renewed == nil || time.Since(*renewed) >= l.freshFor() {
		return errLeaseStale
	}
	return nil
}

// Run waits for the lease, calls acquired, and keeps renewing. It fails when the lease is lost. When
// ctx ends it gives the lease up, so end ctx only once the last write has returned. While fit
// fails, the lease is kept but not taken.
func (l *Lease) Run(ctx context.Context, fit func() error, acquired func()) error {
	// The elector would try to renew for a while longer, and would even win the lease back.
	electing, lose := context.WithCancel(ctx)
	defer lose()
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          watchedLock{l.lock, l, fit, lose},
		LeaseDuration: l.duration, RenewDeadline: l.freshFor(), RetryPeriod: min(2*time.Second, l.duration/6),
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { acquired() },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}
	elector.Run(electing)
	fresh := l.Fence() == nil
	l.renewed.Store(nil)
	if ctx.Err() == nil {
		return errLeaseLost
	}
	if fresh {
		l.release(context.WithoutCancel(ctx))
	}
	return nil
}

// release spares the standby its wait. If it fails, the lease runs out.
func (l *Lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	record, _, err := l.lock.Get(ctx)
	if err != nil || record.HolderIdentity != l.lock.Identity() {
		return
	}
	record.HolderIdentity, record.LeaseDurationSeconds = "", 1
	_ = l.lock.Update(ctx, *record)
}

// watchedLock notes each renewal, and ends the election once another replica has held the lease.
type watchedLock struct {
	resourcelock.Interface
	lease *Lease
	fit   func() error
	lose  func()
}

func (w watchedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := w.Interface.Get(ctx)
	if err == nil && record.HolderIdentity != w.Identity() && w.lease.renewed.Swap(nil) != nil {
		w.lose()
		return nil, nil, errLeaseLost
	}
	return record, raw, err
}

func (w watchedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return w.write(func() error { return w.Interface.Create(ctx, record) })
}

func (w watchedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return w.write(func() error { return w.Interface.Update(ctx, record) })
}

func (w watchedLock) write(send func() error) error {
	if w.lease.renewed.Load() == nil {
		if err := w.fit(); err != nil {
			return err
		}
	}
	began := time.Now()
	err := send()
	if err == nil {
		w.lease.renewed.Store(&began)
	}
	return err
}
