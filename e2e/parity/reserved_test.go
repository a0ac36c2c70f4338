//go:build e2e && parity

package parity

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/karp-sh/karp/e2e/internal/parity"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/test/awstest"
)

// Every pool may be consolidated at once, and a cheaper type is on sale. So a successor that took a reserved
// node for an on-demand one would replace it, and one that overlooked replicas would remove the empty static nodes.
func TestHandoverWithReservedAndStaticNodes(t *testing.T) {
	const eager = `{"disruption":{"consolidateAfter":"0s"}}`
	h := newHandover(t, flags{both: []string{"--feature-gates=StaticCapacity=true"}})
	addReserved := func(pool string, r awstest.Reservation, nodes int) {
		r.Type, r.Zone = "m5.large", "us-east-1a"
		h.Account.Reserve(r)
		h.apply(parity.Row{
			Name: pool, Types: []string{"m5.large", "m6a.large"}, Pool: json.RawMessage(eager),
			Requirements: json.RawMessage(`{"karpenter.sh/capacity-type":{"values":["reserved","on-demand"]}}`),
			Class:        fmt.Appendf(nil, `{"capacityReservationSelectorTerms":[{"id":%q}]}`, r.ID),
		})
		h.Apply(workload(pool, nodes*podsPerNode))
	}
	keepStatic := func(replicas int) {
		h.apply(parity.Row{Name: "static", Pool: fmt.Appendf(nil, `{"replicas":%d,"disruption":{"consolidateAfter":"0s"}}`, replicas)})
		h.empty = replicas
	}
	stays := func(nodes int, want map[string]int) {
		t.Helper()
		h.Eventually("the nodes are there", h.atRest(nodes))
		h.Consistently("they stay", afterwards, h.atRest(nodes))
		if got, launched := h.bought(), len(h.Account.EverLaunched()); !maps.Equal(got, want) || launched != nodes {
			t.Fatalf("%d instances were launched for %d nodes, which are %v; want %v", launched, nodes, got, want)
		}
	}
	addReserved("ordinary", awstest.Reservation{ID: "cr-0a1", Count: 3}, 2)
	addReserved("block", awstest.Reservation{ID: "cr-0b1", Count: 1, Market: awstest.Block, Ends: time.Now().Add(24 * time.Hour)}, 1)
	keepStatic(2)
	h.Eventually("Karpenter has made the nodes", h.atRest(5))
	claims := h.claimNames()

	h.toKarp()
	stays(5, map[string]int{"ordinary reserved cr-0a1": 2, "block reserved cr-0b1": 1, "static on-demand ": 2})
	if now := h.claimNames(); !slices.Equal(now, claims) {
		t.Fatalf("the claims %v became %v", claims, now)
	}

	// karp counts Karpenter's nodes: one slot is left, and one replica is missing.
	h.Scale("ordinary", 4*podsPerNode)
	keepStatic(3)
	grown := map[string]int{"ordinary reserved cr-0a1": 3, "ordinary on-demand ": 1, "block reserved cr-0b1": 1, "static on-demand ": 3}
	h.Eventually("karp has made three more", h.atRest(8))
	h.toKarpenter()
	stays(8, grown)
	h.finish(nil)
}

// bought counts the nodes by the pool, capacity type and reservation in their labels, which must be EC2's.
func (h *handover) bought() map[string]int {
	reservations, counts := map[string]string{}, map[string]int{}
	for _, instance := range h.Account.Instances() {
		reservations[instance.ProviderID()] = instance.Reservation
	}
	for _, node := range h.Nodes() {
		id := node.Labels["karpenter.k8s.aws/capacity-reservation-id"]
		if actual := reservations[node.Spec.ProviderID]; id != actual {
			h.t.Errorf("node %s is labelled with the reservation %q, and is in %q", node.Name, id, actual)
		}
		counts[node.Labels[poolTag]+" "+node.Labels[model.LabelCapacityType]+" "+id]++
	}
	return counts
}
