package actuator_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/actuator"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	pb "github.com/karp-sh/karp/proto"
)

func (w *world) addPool() []*pb.FieldHash {
	pool := &api.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "pool"}}
	pool.Spec.Template.Metadata.Annotations = map[string]string{"team": "ops"}
	w.must(w.Pools.Create(pool))
	return projection.Pool(pool).Object.GetPool().GetHashes()
}

func (w *world) addNode(taints ...corev1.Taint) {
	w.must(w.Nodes.Create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}, Spec: corev1.NodeSpec{ProviderID: "i-1", Taints: taints}}))
}

func (w *world) addPods(names ...string) (refs []*pb.PodRef) {
	for i, name := range names {
		pod := w.Admit(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, Spec: corev1.PodSpec{NodeName: "node"}})
		w.must(w.Pods.Create(pod))
		refs = append(refs, &pb.PodRef{Id: uint64(i + 1), Namespace: "default", Name: name, Uid: string(pod.UID)})
	}
	return refs
}

func create(name string, hashes []*pb.FieldHash) *pb.Decision {
	return &pb.Decision{Kind: &pb.Decision_CreateClaim{CreateClaim: &pb.CreateClaim{Claim: &pb.Claim{Name: name, Pool: "pool", PoolHashes: hashes}}}}
}

func updateClaim(update *pb.UpdateClaim) *pb.Decision {
	return &pb.Decision{Kind: &pb.Decision_UpdateClaim{UpdateClaim: update}}
}

func updateNode(update *pb.UpdateNode) *pb.Decision {
	return &pb.Decision{Kind: &pb.Decision_UpdateNode{UpdateNode: update}}
}

func TestCreateClaimUsesThePoolThatItWasPlannedFrom(t *testing.T) {
	w := newWorld(t)
	hashes := w.addPool()
	if r := w.succeed(create("a", hashes)); r.last["a"].UID == "" || w.Claims.Named("a").Annotations["team"] != "ops" {
		t.Errorf("reported %v, stored %v", r.last["a"], w.Claims.Named("a"))
	}
	if w.perform(create("b", hashes)); !slices.Equal(w.calls, []string{"CreateClaim b"}) {
		t.Errorf("claims of one pass share a read: %q", w.calls)
	}

	w.Pools.Delete(apiserver.Key{Name: "pool"})
	w.addPool()
	w.Clock.Advance(time.Second)
	if w.succeed(create("c", hashes)); w.Claims.Named("c").OwnerReferences[0].UID != w.Pools.Named("pool").UID {
		t.Error("the claim is owned by the pool's deleted twin")
	}

	w.Pools.Edit(apiserver.Key{Name: "pool"}, func(p *api.NodePool) { p.Spec.Template.Spec.ExpireAfter = "1h" })
	w.Clock.Advance(time.Second)
	if r := w.perform(create("d", hashes)); !strings.Contains(r.Error, "has changed") || w.Claims.Named("d") != nil || r.last["pool"].Object == nil {
		t.Errorf("a changed template: %v", r)
	}
}

func TestUpdateClaimMaintainsReady(t *testing.T) {
	w := newWorld(t, "a")
	began := w.Clock.Now()
	set := func(kind string, status pb.Truth, want metav1.ConditionStatus) {
		t.Helper()
		w.succeed(updateClaim(&pb.UpdateClaim{Claim: "a", Conditions: []*pb.ConditionUpdate{{Type: kind, Status: status}}}))
		if ready := meta.FindStatusCondition(w.Claims.Named("a").Status.Conditions, model.ConditionReady); ready.Status != want {
			t.Errorf("with %s %v, Ready is %v", kind, status, ready)
		}
		w.Clock.Advance(time.Minute)
	}
	set(model.ConditionLaunched, pb.Truth_TRUTH_TRUE, metav1.ConditionUnknown)
	set(model.ConditionInitialized, pb.Truth_TRUTH_FALSE, metav1.ConditionFalse)
	set(model.ConditionRegistered, pb.Truth_TRUTH_TRUE, metav1.ConditionFalse)
	set(model.ConditionInitialized, pb.Truth_TRUTH_TRUE, metav1.ConditionTrue)
	set(model.ConditionLaunched, pb.Truth_TRUTH_TRUE, metav1.ConditionTrue)
	if launched := meta.FindStatusCondition(w.Claims.Named("a").Status.Conditions, model.ConditionLaunched); !launched.LastTransitionTime.Time.Equal(began) {
		t.Errorf("writing the same status moved its time: %v", launched)
	}
}

func TestUpdateClaimKeepsToItsObjectAndItsInstance(t *testing.T) {
	w := newWorld(t, "a")
	w.succeed(updateClaim(&pb.UpdateClaim{Claim: "a", ProviderId: "i-1"}))
	if r := w.perform(updateClaim(&pb.UpdateClaim{Claim: "a", ProviderId: "i-2"})); r.Error == "" || r.last["a"].Object.GetClaim().GetProviderId() != "i-1" {
		t.Errorf("a second instance: %v", r)
	}
	r := w.perform(updateClaim(&pb.UpdateClaim{Claim: "a", Uid: "earlier", Node: "node"}))
	if r.Error == "" || !r.last["a"].Removed || r.last["a"].UID != "earlier" || w.Claims.Named("a").Status.NodeName != "" {
		t.Errorf("a namesake: %v", r)
	}
}

func TestNodeFromRegistrationToRemoval(t *testing.T) {
	w := newWorld(t, "a")
	w.Claims.Edit(apiserver.Key{Name: "a"}, func(c *api.NodeClaim) {
		c.Annotations = map[string]string{"team": "ops", api.AnnotationLaunchRequest: "request"}
	})
	w.addNode(projection.KubeTaint(model.UnregisteredTaint()))
	w.succeed(updateNode(&pb.UpdateNode{
		Purpose: pb.UpdateNode_PURPOSE_REGISTER, Claim: "a", Node: "node",
		Labels: []*pb.Label{{Key: model.LabelRegistered, Value: "true"}}, RemoveTaints: []*pb.Taint{model.UnregisteredTaint()},
	}))
	node := w.Nodes.Named("node")
	if len(node.Annotations) != 1 || node.Annotations["team"] != "ops" || len(node.Spec.Taints) != 0 || node.Labels[model.LabelRegistered] != "true" ||
		node.OwnerReferences[0].UID != w.Claims.Named("a").UID || !slices.Contains(node.Finalizers, api.Finalizer) || slices.Contains(w.calls, "TagInstance i-1") {
		t.Errorf("registered as %v, by %q", node, w.calls)
	}

	w.succeed(updateNode(&pb.UpdateNode{
		Purpose: pb.UpdateNode_PURPOSE_REGISTER, Claim: "a", Node: "node", AddTaints: []*pb.Taint{{Key: "starting", Effect: pb.TaintEffect_TAINT_EFFECT_NO_SCHEDULE}},
	}))
	if taints := w.Nodes.Named("node").Spec.Taints; len(taints) != 0 {
		t.Errorf("a repeated registration brought back %v", taints)
	}

	w.addPods("late")
	cordon := updateNode(&pb.UpdateNode{Purpose: pb.UpdateNode_PURPOSE_CORDON, Node: "node", AddTaints: []*pb.Taint{model.DisruptedTaint()}})
	if r := w.succeed(cordon); r.last["default/late"].Object == nil || !slices.Equal(w.calls, []string{"EditNode node", "PodsOn node"}) {
		t.Errorf("cordon: calls %q, reported %v", w.calls, r.last)
	}
	w.refuse["PodsOn node"] = errReset
	if r := w.perform(cordon); r.Error == "" {
		t.Error("a cordon without the second look must not count")
	}

	if r := w.succeed(&pb.Decision{Kind: &pb.Decision_DeleteClaim{DeleteClaim: &pb.DeleteClaim{Claim: "a"}}}); r.last["a"].Object.GetClaim().GetDeletedMs() == 0 {
		t.Errorf("delete reported %v", r.last)
	}
	finalize := &pb.Decision{Kind: &pb.Decision_Finalize{Finalize: &pb.Finalize{Claim: "a", Node: "node"}}}
	w.refuse["EditNode node"] = errReset
	if r := w.perform(finalize); r.Error == "" || w.Claims.Len() != 1 {
		t.Error("the claim must outlast its node")
	}
	clear(w.refuse)
	if r := w.succeed(finalize); !r.last["a"].Removed || !r.last["node"].Removed || w.Claims.Len()+w.Nodes.Len() != 0 {
		t.Errorf("finalize reported %v", r.last)
	}
}

func TestEvictListsEveryPodThatStays(t *testing.T) {
	w := newWorld(t)
	w.addNode()
	pods := w.addPods("free", "budgeted", "replaced", "unanswered", "untried")
	pods[2].Uid = "earlier"
	w.refuse["EvictPod budgeted"] = apierrors.NewTooManyRequests("budget", 0)
	evict := &pb.Evict{Pods: pods[:3]}
	decision := &pb.Decision{Kind: &pb.Decision_Evict{Evict: evict}}
	active := func(name string) bool { return w.Pods.Get(apiserver.Key{Namespace: "default", Name: name}).Active() }

	r := w.succeed(decision)
	if len(r.Refusals) != 1 || r.Refusals[0].Pod != 2 || r.Refusals[0].Status != 429 || !r.last["default/replaced"].Removed || active("free") || !active("replaced") {
		t.Errorf("outcome %v, reported %v", r.Outcome, r.last)
	}
	evict.Pods, w.refuse["EvictPod unanswered"] = pods[3:], errReset
	if r := w.perform(decision); r.Error == "" || len(r.Refusals) != 2 || len(w.calls) != 1 {
		t.Errorf("calls %q, outcome %v", w.calls, r.Outcome)
	}
	evict.Pods, evict.ForceGraceMs = pods[1:2], new(int64(1))
	if w.succeed(decision); *w.Pods.Get(apiserver.Key{Namespace: "default", Name: "budgeted"}).DeletionGracePeriodSeconds != 1 {
		t.Error("a short grace must not become none")
	}
}

func TestAdmitTerminateAndUpdatePool(t *testing.T) {
	w := newWorld(t)
	taint := &pb.Taint{Key: model.TaintReserved, Value: "a", Effect: pb.TaintEffect_TAINT_EFFECT_NO_SCHEDULE}
	w.succeed(&pb.Decision{Kind: &pb.Decision_Admit{Admit: &pb.Admit{Taint: taint, Pods: append(w.addPods("p"), &pb.PodRef{Name: "gone"})}}})
	if pod := w.Pods.Get(apiserver.Key{Namespace: "default", Name: "p"}); !slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == taint.Key && t.Value == "a" }) {
		t.Errorf("tolerations %v", pod.Spec.Tolerations)
	}

	for id, gone := range map[string]bool{"ended": true, "running": false} {
		if r := w.succeed(&pb.Decision{Kind: &pb.Decision_Terminate{Terminate: &pb.Terminate{ProviderId: id}}}); r.Gone != gone || r.last[id].Removed != gone {
			t.Errorf("terminating %s: %v", id, r)
		}
	}

	r := w.succeed(&pb.Decision{Kind: &pb.Decision_UpdatePool{UpdatePool: &pb.UpdatePool{
		Pool: "pool", Hashes: w.addPool(), Nodes: 2, Usage: &pb.Resources{CpuMillis: 16000}, Measures: []*pb.Measure{{Pool: "pool", InstanceType: "t3a.large"}},
	}}})
	pool := w.Pools.Named("pool")
	if *pool.Status.Nodes != 2 || pool.Status.Resources.Cpu().Value() != 16 || pool.Annotations[api.AnnotationPoolHashVersion] != api.HashVersion ||
		len(r.last["pool"].Object.GetPool().GetMeasures()) != 1 {
		t.Errorf("pool %v", pool)
	}
}

// slowPool is a cluster that takes a while over each read of a pool.
type slowPool struct {
	actuator.Cluster
	reads atomic.Int32
}

func (s *slowPool) GetPool(context.Context, actuator.Ref) (*api.NodePool, error) {
	s.reads.Add(1)
	time.Sleep(time.Second)
	return &api.NodePool{}, nil
}

func (*slowPool) CreateClaim(_ context.Context, claim *api.NodeClaim) (*api.NodeClaim, error) {
	return claim, nil
}

func TestClaimsThatAreCreatedSideBySideShareOneRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, hashes := &slowPool{}, projection.Pool(&api.NodePool{}).Object.GetPool().GetHashes()
		acting := actuator.New(actuator.Config{Cluster: cluster, Now: time.Now})
		var workers sync.WaitGroup
		for _, name := range []string{"a", "b", "c"} {
			workers.Go(func() { acting.Perform(t.Context(), &pb.Intent{TimeMs: 1, Decision: create(name, hashes)}) })
		}
		if workers.Wait(); cluster.reads.Load() != 1 {
			t.Errorf("%d reads", cluster.reads.Load())
		}
	})
}

// stalled is a cluster whose evictions hang, beside a cloud that works.
type stalled struct {
	actuator.Cluster
	cloud.Provider
}

func (stalled) EvictPod(ctx context.Context, _ actuator.Ref) error {
	<-ctx.Done()
	return ctx.Err()
}

func (stalled) FindLaunch(context.Context, *pb.LaunchStamp) ([]*pb.Instance, error) { return nil, nil }

func TestRunnerLaunchesWhileEvictionsHangAndStopsInBoundedTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runner := actuator.NewRunner(actuator.New(actuator.Config{Cluster: stalled{}, Cloud: stalled{}, Now: time.Now}))
		for range 1000 {
			runner.Add([]*pb.Intent{{Decision: &pb.Decision{Kind: &pb.Decision_Evict{Evict: &pb.Evict{Pods: []*pb.PodRef{{}}}}}}})
		}
		search := repeat(1)
		search.GetLaunch().Mode = pb.Launch_MODE_SEARCH
		runner.Add([]*pb.Intent{{Decision: search}})

		reports := make(chan struct{}, 1001)
		ctx, stop := context.WithTimeout(t.Context(), time.Hour)
		defer stop()
		go func() {
			runner.Run(ctx, func(context.Context, ...intake.Input) error {
				reports <- struct{}{}
				return nil
			}, func(context.Context) {})
			close(reports)
		}()
		if synctest.Wait(); len(reports) != 1 {
			t.Errorf("%d intents ended, want the launch alone", len(reports))
		}
		ended := 0
		for range reports {
			ended++
		}
		if ended < 2 || ended > 100 {
			t.Errorf("%d intents ended: those under way must report, and those queued must not start", ended)
		}
	})
}

func (stalled) EditClaim(context.Context, actuator.Ref, func(*api.NodeClaim) error) (*api.NodeClaim, error) {
	time.Sleep(time.Second)
	return &api.NodeClaim{}, nil
}

func TestARunnerThatStopsStillWritesInstancesOnTheirClaims(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const launched = 100
		runner := actuator.NewRunner(actuator.New(actuator.Config{Cluster: stalled{}, Now: time.Now}))
		ctx, stop := context.WithCancel(t.Context())
		stop()
		var written atomic.Int32
		runner.Run(ctx, func(context.Context, ...intake.Input) error {
			written.Add(1)
			return nil
		}, func(context.Context) {
			for range launched {
				runner.Add([]*pb.Intent{{Decision: updateClaim(&pb.UpdateClaim{ProviderId: "i-1"})}, {Decision: updateClaim(&pb.UpdateClaim{Node: "node"})}})
			}
		})
		if written.Load() != launched {
			t.Errorf("%d claims were written, want %d", written.Load(), launched)
		}
	})
}

// swamped is a cluster in which registrations hang.
type swamped struct{ stalled }

func (swamped) GetClaim(ctx context.Context, _ actuator.Ref) (*api.NodeClaim, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func (swamped) DeleteClaim(context.Context, actuator.Ref) (*api.NodeClaim, error) { return nil, nil }
func (swamped) PodsOn(context.Context, string) ([]*corev1.Pod, error)             { return nil, nil }
func (swamped) EditNode(context.Context, actuator.Ref, func(*corev1.Node) error) (*corev1.Node, error) {
	return &corev1.Node{}, nil
}

func TestADrainBeginsWhileRegistrationsAreQueued(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runner := actuator.NewRunner(actuator.New(actuator.Config{Cluster: swamped{}, Now: time.Now}))
		for range 1000 {
			runner.Add([]*pb.Intent{{Decision: updateNode(&pb.UpdateNode{Purpose: pb.UpdateNode_PURPOSE_REGISTER})}})
		}
		runner.Add([]*pb.Intent{
			{Decision: &pb.Decision{Kind: &pb.Decision_DeleteClaim{DeleteClaim: &pb.DeleteClaim{}}}},
			{Decision: updateClaim(&pb.UpdateClaim{Conditions: []*pb.ConditionUpdate{{Type: model.ConditionDrained}}})},
			{Decision: updateNode(&pb.UpdateNode{Purpose: pb.UpdateNode_PURPOSE_CORDON})},
		})
		ctx, stop := context.WithTimeout(t.Context(), time.Hour)
		defer stop()
		var ended atomic.Int32
		runner.Run(ctx, func(context.Context, ...intake.Input) error {
			if ctx.Err() == nil {
				ended.Add(1)
			}
			return nil
		}, func(context.Context) {})
		if ended.Load() != 3 {
			t.Errorf("%d intents ended, want the drain's three", ended.Load())
		}
	})
}
