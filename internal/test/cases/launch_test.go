package cases

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

const fabricCatalog = "\ncatalog: [{name: s2, onDemandUSD: 0.1, zones: [a], allocatable: {cpu: 2, memory: 8Gi, vpc.amazonaws.com/efa: 4}}]"

func onFabric(a appText) string {
	return strings.Replace(a.String(), "resources: {requests: {", "resources: {limits: {vpc.amazonaws.com/efa: 1}, requests: {vpc.amazonaws.com/efa: 1, ", 1)
}

// learnedForPools lists the resources of which karp has concluded that a pool's nodes have more than is listed.
func (r *run) learnedForPools() (names []string) {
	for _, d := range because(decided[*pb.Decision_LearnSize](r), pb.Reason_CODE_LARGER_THAN_LISTED) {
		for _, reason := range d.Reasons {
			names = append(names, reason.Detail)
		}
	}
	return names
}

func TestOnlyTheLaunchOfAClaimThatAsksGetsEFAs(t *testing.T) {
	r := play(t, compose(t, "duration: 20m\ntimeline:\n  - {at: 10m, scale: {object: deployment/mpi, replicas: 2}}"+fabricCatalog,
		prepaidPool("on-demand").String(), onFabric(app("mpi", 1, "1500m")), app("web", 1, "1500m").String()))
	var asked []string
	for _, d := range decided[*pb.Decision_Launch](r) {
		asked = append(asked, fmt.Sprint(d.GetLaunch().Efa))
	}
	slices.Sort(asked)
	equal(t, "launches with EFAs, running pods and lessons", fmt.Sprint(asked, r.running(), len(decided[*pb.Decision_LearnSize](r))), "[false true true] 3 0")
}

func TestHugePagesOfANodeWithEFAsAreNoLesson(t *testing.T) {
	const head = "duration: 5m\nworld: {nodes: [{allocatable: {hugepages-2Mi: 1Gi}}]}" + fabricCatalog
	equal(t, "with EFAs", play(t, compose(t, head, prepaidPool("on-demand").String(), onFabric(app("mpi", 1, "1")))).learnedForPools(), "[]")
	equal(t, "without", play(t, compose(t, head, prepaidPool("on-demand").String(), app("web", 1, "1").String())).learnedForPools(), "[hugepages-2Mi]")
}

func TestWhatAnOverlaySetsIsNotLearnedOver(t *testing.T) {
	overlay := `{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: all}, spec: {requirements: [], priceAdjustment: "-10%", ` +
		`capacity: {example.com/fuse: "1", hugepages-2Mi: 1Gi}}}`
	r := play(t, compose(t, "duration: 5m\nworld: {nodes: [{allocatable: {example.com/fuse: 4}}]}\nsettings: {NodeOverlay: true}"+plainCatalog,
		prepaidPool("on-demand").String(), app("web", 1, "1").String(), overlay))
	equal(t, "lessons", r.learnedForPools(), "[]")
	equal(t, "the launch goes by the overlay's prices", only(t, "launches", decided[*pb.Decision_Launch](r)).GetLaunch().Prioritized, "true")
}

// grouped gives a scenario whose class selects the first of two placement groups.
func grouped(t *testing.T, head, group, cloud string, manifests ...string) *scenario.Scenario {
	t.Helper()
	given := compose(t, head+"\nworld: {cloud: {placementGroups: [{name: one, id: pg-1, "+group+"}, {name: two, id: pg-2, "+group+"}], "+cloud+"}}"+staticGate, manifests...)
	objectOf[*api.EC2NodeClass](t, given).Spec.PlacementGroupSelector = &api.PlacementGroupSelector{Name: "one"}
	return given
}

func TestRegistrationWaitsForThePartitionThatTheCloudChose(t *testing.T) {
	r := begin(t, grouped(t, "duration: 10m", "strategy: partition, partitions: 3", "listingDelay: 150s", prepaidPool("on-demand").String(), app("web", 1, "1").String()))
	r.sim.RunUntil(140 * time.Second)
	claim := only(t, "claims", r.sim.Cluster.Claims.List())
	equal(t, "nodes, and registered", fmt.Sprint(len(r.sim.Cluster.Nodes.List()), meta.IsStatusConditionTrue(claim.Status.Conditions, model.ConditionRegistered)), "1 false")
	mentions(t, "the wait", r.finish().whyItWaits(pb.Reason_CODE_PARTITION_UNKNOWN), "which partition")
	within(t, "the pod's wait", r.LongestWait(), 150*time.Second, 170*time.Second)
	labels, launch := only(t, "nodes", r.Cluster.Nodes.List()).Labels, only(t, "launches", decided[*pb.Decision_Launch](r)).GetLaunch()
	equal(t, "the node's group and partition", labels[model.LabelPlacementGroup]+" "+labels[model.LabelPartition], "pg-1 1")
	equal(t, "the launch's group, and the partition of its one option", fmt.Sprint(model.Labels(launch.Labels).Value(model.LabelPlacementGroup), " ", only(t, "options", launch.Options).Partition), "pg-1 0")
}

func TestTheWaitForAPartitionIsNoFailureOfTheNode(t *testing.T) {
	late := func(head, delay string) *run {
		given := grouped(t, head, "strategy: partition, partitions: 3", "listingDelay: "+delay, prepaidPool("on-demand").String(), app("web", 1, "1").String())
		given.Settings["registration-timeout"] = "2m"
		return play(t, given)
	}
	r := late("duration: 10m", "4m")
	equal(t, "launches, and pods running", fmt.Sprint(len(r.Launches), r.running()), "1 1")
	r = late("duration: 50m", "1h")
	equal(t, "claims given up, and failures counted", fmt.Sprint(len(r.removals(pb.RemovalReason_REMOVAL_REASON_NEVER_REGISTERED)), len(decided[*pb.Decision_Strike](r))), "3 0")
}

func TestAClaimThatAllowsSomePartitionsIsLabelledWithItsOwn(t *testing.T) {
	claim := unlaunchedClaim(ofTypes("s2")+", {key: "+model.LabelPartition+`, operator: In, values: ["3", "2"]}`, "")
	pool := poolText{name: "default", capacityTypes: "on-demand", spec: "disruption: {consolidateAfter: Never}"}
	r := play(t, grouped(t, "duration: 5m", "strategy: partition, partitions: 3", "", pool.String(), claim))
	equal(t, "the instance's partition, and the node's", fmt.Sprint(only(t, "launches", r.Launches).Offering.Partition, " ", r.Cluster.Nodes.List()[0].Labels[model.LabelPartition]), "2 2")
}

func TestANodeDriftsFromItsPlacementGroup(t *testing.T) {
	given := grouped(t, "duration: 20m", "strategy: cluster", "", prepaidPool("on-demand").String(), app("web", 1, "1").String())
	class := objectOf[*api.EC2NodeClass](t, given).DeepCopy()
	class.Spec.PlacementGroupSelector.Name = "two"
	given.Timeline = append(given.Timeline, applyAt(5*time.Minute, class))
	r := play(t, given)
	r.replacedOnce()
	first(t, "moves for the group", because(decided[*pb.Decision_StartMove](r), pb.Reason_CODE_PLACEMENT_GROUP_DRIFT))
	equal(t, "the new node's group", only(t, "nodes", r.Cluster.Nodes.List()).Labels[model.LabelPlacementGroup], "pg-2")
}

func TestAFullSpreadGroupStillRolls(t *testing.T) {
	for name, pool := range map[string]poolText{"for pods": prepaidPool("on-demand"), "static": fixedPool(7, "")} {
		t.Run(name, func(t *testing.T) {
			pool.requirements = ofTypes("s2") + ", {key: topology.kubernetes.io/zone, operator: In, values: [a]}"
			r, up := playWatched(t, grouped(t, "duration: 1h\ntimeline:"+pool.driftsAt("10m"), "strategy: spread", "", pool.String(), app("web", 7, "1500m").String()))
			equal(t, "replaced, running, fewest ready and refused launches", []int{r.rolled(), r.running(), up.fewest["web"], len(r.shortages)}, "[7 7 6 0]")
		})
	}
}
