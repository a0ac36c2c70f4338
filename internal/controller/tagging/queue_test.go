package tagging

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/actuator"
)

// world has one claim, and a cloud that refuses to tag it so many times.
type world struct {
	actuator.Cluster
	cloud.Provider
	began time.Time

	mu       sync.Mutex
	claim    *api.NodeClaim
	refusals int
	tries    []time.Duration
}

func (w *world) TagInstance(context.Context, string, string, string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.tries = append(w.tries, time.Since(w.began)); len(w.tries) <= w.refusals {
		return errors.New("throttled")
	}
	return nil
}

func (w *world) GetClaim(ctx context.Context, ref actuator.Ref) (*api.NodeClaim, error) {
	return w.EditClaim(ctx, ref, func(*api.NodeClaim) error { return nil })
}

func (w *world) EditClaim(_ context.Context, ref actuator.Ref, change func(*api.NodeClaim) error) (*api.NodeClaim, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.claim == nil {
		return nil, apierrors.NewNotFound(schema.GroupResource{}, ref.Name)
	}
	err := change(w.claim)
	return w.claim.DeepCopy(), err
}

func TestTriesBackOffUntilTheInstanceIsTaggedOrItsClaimIsGone(t *testing.T) {
	for _, c := range []struct {
		name     string
		refusals int
		then     func(*world)
		want     string
	}{
		{"it works at last", 3, func(*world) {}, "[3s 8s 18s 38s]"},
		{"the claim goes", 100, func(w *world) { w.claim = nil }, "[3s 8s]"},
		{"the claim is being deleted", 100, func(w *world) { w.claim.DeletionTimestamp = new(metav1.Now()) }, "[3s 8s]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := &world{began: time.Now(), refusals: c.refusals, claim: &api.NodeClaim{Status: api.NodeClaimStatus{ProviderID: "i-1", NodeName: "node"}}}
				q := NewQueue(Tagger{Cluster: w, Cloud: w})
				go q.Run(t.Context())
				for second := range 600 {
					w.mu.Lock()
					if second == 10 {
						c.then(w)
					}
					if w.claim != nil {
						q.Seen(w.claim)
					}
					w.mu.Unlock()
					time.Sleep(time.Second)
					synctest.Wait()
				}
				if got := fmt.Sprint(w.tries); got != c.want || len(q.failures) > 0 {
					t.Errorf("tries at %s, want %s; jobs left: %v", got, c.want, q.failures)
				}
			})
		})
	}
}

func TestAnInstanceInAShiftedZoneIsTaggedOnceTheShiftEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{began: time.Now(), claim: &api.NodeClaim{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"topology.kubernetes.io/zone": "a"}}, Status: api.NodeClaimStatus{ProviderID: "i-1", NodeName: "node"},
		}}
		q := NewQueue(Tagger{Cluster: w, Cloud: w, Shifted: func(_ context.Context, zone string) bool { return zone == "a" && time.Since(w.began) < time.Hour }})
		go q.Run(t.Context())
		q.Seen(w.claim)
		time.Sleep(2 * time.Hour)
		if synctest.Wait(); fmt.Sprint(w.tries) != "[1h0m3s]" {
			t.Errorf("tries at %v", w.tries)
		}
	})
}
