//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/test/awstest"
)

func TestAWSAReservationIsFilledOnceAndItsNodesOutliveIt(t *testing.T) {
	fillAndCancelReservation(t, harness.Alongside(t))
}

func TestAWSAReservationUnderKarpentersCRDs(t *testing.T) {
	t.Parallel()
	fillAndCancelReservation(t, harness.Dedicated(t, filepath.Join(karpenterSource(t, "github.com/aws/karpenter-provider-aws"), "pkg/apis/crds")))
}

// fillAndCancelReservation has three node-sized pods meet two slots, with only the actions of the IAM template.
func fillAndCancelReservation(t *testing.T, c *harness.Cluster) {
	const id, pods = "cr-0123456789abcdef0", 3
	a := newOnAWS(t, c)
	a.grant(harness.RepoPath("deploy/aws/karp.cloudformation.yaml"))
	a.account.Reserve(awstest.Reservation{ID: id, Type: "m5.2xlarge", Zone: awstest.Region + "b", Count: 2, Tags: map[string]string{"team": "web"}})
	a.bootInstances(t)
	a.Apply(strings.Replace(a.nodeClass(), "spec:\n", "spec:\n  capacityReservationSelectorTerms: [{tags: {team: web}}]\n", 1) + "---" +
		strings.Replace(oneTypePool, "[on-demand]", "[reserved, on-demand]", 1) + "---" + deployment("web", pods, "7"))

	// karp dies before it hears that the reservation's instances have started.
	filled := func() bool {
		return slices.ContainsFunc(a.account.Instances(), func(i awstest.Instance) bool { return i.Reservation == id })
	}
	a.account.Inject(createFleet, awstest.Always, func(call *awstest.Call, serve func() awstest.Reply) awstest.Reply {
		reply := serve()
		if filled() {
			return awstest.Hang(nil)(call, nil)
		}
		return reply
	})
	a.karp.Start()
	a.Eventually("an instance is in the reservation", holds(filled))
	a.karp.Kill()
	a.account.Heal(createFleet)
	a.karp.Start()
	a.Eventually("the pods run", a.Running(webPods, pods))
	a.Eventually("claims, nodes and instances agree", a.fleetOf(pods, nil))
	const reserved = "capacity-reservation-id=" + id + " capacity-reservation-interruptible=false capacity-reservation-type=default reserved"
	a.Must(a.capacityIs(map[string]int{reserved: 2, "on-demand": 1})())
	status := harness.List[api.EC2NodeClass](a.Cluster, harness.Classes)[0].Status
	if len(status.CapacityReservations) != 1 || status.CapacityReservations[0].ID != id || !meta.IsStatusConditionTrue(status.Conditions, "CapacityReservationsReady") {
		t.Errorf("the class's status is %+v", status)
	}

	// A start reads reservations and instances at once, which spares the test two minutes.
	a.karp.Stop()
	a.account.CancelReservation(id)
	a.karp.Start()
	a.Eventually("all are relabelled", a.capacityIs(map[string]int{"on-demand": pods}))
	a.Eventually("the class lists no reservation", holds(func() bool {
		return len(harness.List[api.EC2NodeClass](a.Cluster, harness.Classes)[0].Status.CapacityReservations) == 0
	}))
	a.Consistently("nothing drifts or is launched twice", 3*time.Second, func() error {
		if launched := len(a.account.EverLaunched()); launched != pods || slices.ContainsFunc(a.Claims(), isDrifted) {
			return fmt.Errorf("%d instances were launched for the claims %+v", launched, a.Claims())
		}
		return a.fleetOf(pods, nil)()
	})
	a.karp.Stop()
	a.Verify(a.karp.LogDir)
}

// capacityIs checks how many claims, and how many nodes, have each set of labels about their capacity.
func (a *onAWS) capacityIs(want map[string]int) func() error {
	// The keys are spelt out, so that a mistake in karp's constants shows.
	capacityOf := func(labels map[string]string) (text string) {
		for _, key := range slices.Sorted(maps.Keys(labels)) {
			if rest, found := strings.CutPrefix(key, "karpenter.k8s.aws/capacity-reservation-"); found {
				text += "capacity-reservation-" + rest + "=" + labels[key] + " "
			}
		}
		return text + labels["karpenter.sh/capacity-type"]
	}
	return func() error {
		claims, nodes := map[string]int{}, map[string]int{}
		for _, claim := range a.Claims() {
			claims[capacityOf(claim.Labels)]++
		}
		for _, node := range a.Nodes() {
			nodes[capacityOf(node.Labels)]++
		}
		if !maps.Equal(claims, want) || !maps.Equal(nodes, want) {
			return fmt.Errorf("the claims are %v and the nodes %v, want %v", claims, nodes, want)
		}
		return nil
	}
}
