//go:build e2e && parity

package parity

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"k8s.io/client-go/util/retry"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/e2e/internal/parity"
	"github.com/karp-sh/karp/e2e/internal/site"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/livekubelet"
	"github.com/karp-sh/karp/internal/test/awstest"
)

const (
	podsPerNode = 2
	poolTag     = "karpenter.sh/nodepool"
)

// workload fills its pool's nodes, so that each one launched beyond the need shows.
func workload(pool string, replicas int) string {
	const budget = `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %[1]s}, spec: {maxUnavailable: 2, selector: {matchLabels: {app: %[1]s}}}}`
	return halfNodes(pool, pool, replicas, "") + "---\n" + fmt.Sprintf(budget, pool)
}

// halfNodes is a Deployment of which two pods fill one of a pool's nodes.
func halfNodes(name, pool string, replicas int, ports string) string {
	return harness.Deployment(name, replicas, "ports: ["+ports+"], resources: {requests: {cpu: 900m}}") + "      nodeSelector: {karpenter.sh/nodepool: " + pool + "}\n"
}

// flags are what the autoscalers are started with.
type flags struct{ both, karp []string }

// handover is one cluster on which Karpenter and karp share a lease.
type handover struct {
	*site.Site
	t         *testing.T
	dir       string
	karpenter site.Karpenter
	karp      *harness.Karp
	flags     flags
	// empty counts the nodes that are to have no pod.
	empty int

	mutex sync.Mutex
	// admitted caps how many of a pool's instances may ever boot, if it has the pool. booted counts them.
	admitted, booted map[string]int
	// drifted holds each claim that has been marked so, however briefly.
	drifted map[string]bool
}

// newHandover returns with Karpenter leading, and karp standing by.
func newHandover(t *testing.T, with flags) *handover {
	h := &handover{
		t: t, flags: with, karpenter: realKarpenter(t), dir: emptied(t, filepath.Join("logs", t.Name())),
		admitted: map[string]int{}, booted: map[string]int{}, drifted: map[string]bool{},
	}
	h.Site = site.New(t, filepath.Join(h.dir, "audit"), h.karpenter.CRDs(), []string{"m5.large", "m6a.large"})
	h.watchDrift()
	machineOf := h.CatalogMachines(0)
	h.Boot(t, 0, func(instance *awstest.Instance) (livekubelet.Machine, error) {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		pool := instance.Tags[poolTag]
		if most, capped := h.admitted[pool]; capped && h.booted[pool] >= most {
			return livekubelet.Machine{}, nil
		}
		h.booted[pool]++
		return machineOf(instance)
	})
	h.startKarpenter()
	h.Eventually("Karpenter leads", h.ledBy(karpenterSide))
	h.karp = h.PrepareKarp(filepath.Join(h.dir, karpSide), slices.Concat([]string{"--leader-election-namespace", site.Namespace}, with.both, with.karp)...)
	h.karp.Start()
	return h
}

func (h *handover) startKarpenter() {
	h.StartKarpenter(h.karpenter, filepath.Join(h.dir, "karpenter.out"), h.flags.both...)
}

func (h *handover) watchDrift() {
	claims := h.Dynamic.Resource(harness.Claims)
	from := must(claims.List(h.t.Context(), metav1.ListOptions{}))(h.t).GetResourceVersion()
	watcher := must(watchtools.NewRetryWatcherWithContext(h.t.Context(), from, &cache.ListWatch{WatchFuncWithContext: claims.Watch}))(h.t)
	var watching sync.WaitGroup
	h.t.Cleanup(watching.Wait)
	watching.Go(func() {
		for event := range watcher.ResultChan() {
			var claim api.NodeClaim
			object, isClaim := event.Object.(*unstructured.Unstructured)
			if !isClaim || event.Type == watch.Error || runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &claim) != nil {
				h.t.Errorf("watching the claims: %v", event.Object)
			} else if meta.IsStatusConditionTrue(claim.Status.Conditions, model.ConditionDrifted) {
				h.mutex.Lock()
				h.drifted[claim.Name] = true
				h.mutex.Unlock()
			}
		}
	})
}

// apply makes or changes a pool and its class. One node of it may be disrupted at a time, and none is consolidated.
func (h *handover) apply(row parity.Row) {
	if row.Pool == nil {
		row.Pool = []byte("{}")
	}
	row.Pool = must(jsonpatch.MergePatch([]byte(`{"disruption":{"budgets":[{"nodes":"1"}]}}`), row.Pool))(h.t)
	first, _, err := row.Manifests()
	h.Must(err)
	h.Apply(expand(first, namesOf(h.t, h.Site)))
}

func (h *handover) addPool(name string, nodes int) {
	h.apply(parity.Row{Name: name})
	h.Apply(workload(name, nodes*podsPerNode))
}

func (h *handover) admit(pool string, instances int) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.admitted[pool] = instances
}

func (h *handover) ledBy(side string) func() error {
	return func() error {
		lease, err := h.Client.CoordinationV1().Leases(site.Namespace).Get(h.t.Context(), "karpenter-leader-election", metav1.GetOptions{})
		if err != nil {
			return err
		}
		// Karpenter goes by the name of the machine.
		if holder := *lease.Spec.HolderIdentity; holder == "" || strings.HasPrefix(holder, karpSide+"_") != (side == karpSide) {
			return fmt.Errorf("the lease is held by %q", holder)
		}
		return nil
	}
}

func (h *handover) toKarp() {
	h.Must(h.ledBy(karpenterSide)())
	h.KillKarpenter()
	h.Eventually("karp leads", h.ledBy(karpSide))
}

func (h *handover) toKarpenter() { h.backToKarpenter(h.karp.Stop) }

// backToKarpenter takes the steps that docs/takeover.md gives for an emergency.
func (h *handover) backToKarpenter(stopKarp func()) {
	h.startKarpenter()
	h.Must(h.ledBy(karpSide)())
	stopKarp()
	h.Must(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		for _, node := range h.Nodes() {
			taints := len(node.Spec.Taints)
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "karp.sh/reserved" || t.Key == "karp.sh/surplus" })
			if len(node.Spec.Taints) == taints {
				continue
			}
			if _, err := h.Client.CoreV1().Nodes().Update(h.t.Context(), &node, metav1.UpdateOptions{}); err != nil {
				return err
			}
		}
		return nil
	}))
	h.Eventually("Karpenter leads", h.ledBy(karpenterSide))
}

func (h *handover) claimNames() (names []string) {
	for _, claim := range h.Claims() {
		names = append(names, claim.Name)
	}
	slices.Sort(names)
	return names
}

func poolOf(claim string) string { return claim[:strings.LastIndexByte(claim, '-')] }

// count is how far a pool has got. Each figure but the last counts claims.
type count struct{ claims, launched, joined, ended int }

func (h *handover) counts(pool string, want count) func() error {
	return func() error {
		var got count
		add := func(to *int, is bool) {
			if is {
				*to++
			}
		}
		for _, claim := range h.Claims() {
			if claim.Labels[poolTag] == pool {
				got.claims++
				add(&got.launched, claim.Status.ProviderID != "")
				add(&got.joined, claim.Status.NodeName != "")
			}
		}
		for _, instance := range h.Account.EverLaunched() {
			add(&got.ended, instance.Tags[poolTag] == pool && !instance.Terminated.IsZero())
		}
		if got != want {
			return fmt.Errorf("%s has %+v, want %+v", pool, got, want)
		}
		return nil
	}
}

func (h *handover) launchedMoreThan(n int) func() error {
	return func() error {
		if launched := len(h.Account.EverLaunched()); launched <= n {
			return fmt.Errorf("%d instances have been launched", launched)
		}
		return nil
	}
}

// atRest checks that n ready claims have an untainted node and a tagged instance each, that there is nothing else, and that all pods run.
func (h *handover) atRest(n int) func() error {
	return func() error {
		claimed, joined, running := map[string]string{}, map[string]string{}, map[string]string{}
		for _, claim := range h.Claims() {
			if !isReady(claim.Status.Conditions) || claim.DeletionTimestamp != nil {
				return fmt.Errorf("claim %s is not ready, or is being deleted: %+v", claim.Name, claim.Status.Conditions)
			}
			claimed[claim.Status.ProviderID] = claim.Name
		}
		for _, node := range h.Nodes() {
			if len(node.Spec.Taints) > 0 || len(node.OwnerReferences) != 1 {
				return fmt.Errorf("node %s has the taints %v and the owners %v", node.Name, node.Spec.Taints, node.OwnerReferences)
			}
			joined[node.Spec.ProviderID] = node.OwnerReferences[0].Name
		}
		for _, instance := range h.Account.Instances() {
			running[instance.ProviderID()] = instance.Tags["karpenter.sh/nodeclaim"]
		}
		if len(claimed) != n || !maps.Equal(claimed, joined) || !maps.Equal(claimed, running) {
			return fmt.Errorf("want %d of each:\nclaims    %v\nnodes     %v\ninstances %v", n, claimed, joined, running)
		}
		return h.Running("", (n-h.empty)*podsPerNode)()
	}
}

// finish checks that no other claims ever drifted, that nothing was forbidden, and that karp's log verifies.
func (h *handover) finish(outdated []string) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if drifted := slices.Sorted(maps.Keys(h.drifted)); !slices.Equal(drifted, outdated) {
		h.t.Errorf("the claims %v drifted, want %v", drifted, outdated)
	}
	checkNothingForbidden(h.t, h.Site)
	h.Verify(h.karp.LogDir)
}
