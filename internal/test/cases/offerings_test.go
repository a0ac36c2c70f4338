package cases

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

// This file is what plans make of shifted zones, partitions, EFAs, Windows and overlays.

var plainPool = poolText{name: "default", capacityTypes: "on-demand", spec: neverShrinks}

func webWith(replicas int, cpu, podSpec string) string {
	return appText{kind: "Deployment", name: "web", replicas: replicas, cpu: cpu, podSpec: podSpec}.String()
}

// requesting is a Deployment whose pods need one more resource.
func requesting(replicas int, resource, podSpec string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: %d, selector: {matchLabels: {app: web}}, template: {metadata: `+
		`{labels: {app: web}}, spec: {containers: [{name: main, image: x, resources: {requests: {cpu: 10m}, limits: {%s}}}], %s}}}}`, replicas, resource, podSpec)
}

func zonesOf(instances []*sim.Instance) (zones []string) {
	for _, i := range instances {
		zones = append(zones, i.Offering.Zone)
	}
	slices.Sort(zones)
	return zones
}

func (r *run) lastRefusalReason() *pb.Reason {
	r.t.Helper()
	reasons := first(r.t, "refusals", decided[*pb.Decision_Refuse](r)).Reasons
	return reasons[len(reasons)-1]
}

const shiftable = slotsCatalog + "settings: {enable-zonal-shift: true}\nduration: 20m\n"

func TestPodsLaunchElsewhereWhileTheCheapestZoneIsShifted(t *testing.T) {
	head := shiftable + "world: {cloud: {reservations: [" + slotsOf("cr-1", "s2", 1) + `]}}
timeline: [{at: 1s, zonalShift: {zone: a}}, {at: 2m, scale: {object: deployment/web, replicas: 1}}]`
	r := play(t, withSlots(t, head, reservedOrOnDemand.String(), webWith(0, "1", "")))
	equal(t, "launches", append(paidAs(r.Launches), zonesOf(r.Launches)...), "[s2/on-demand b]")
	created := only(t, "claims", decided[*pb.Decision_CreateClaim](r))
	equal(t, "the claim's zones", required(created.GetCreateClaim().Claim, model.LabelZone), "[b c]")
	mentions(t, "its reasons", describe.Reasons(created.Reasons), "shifted away from zone a")
}

func TestPodsTiedToAShiftedZoneWaitForItsEnd(t *testing.T) {
	near := "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: web}}}]}}"
	for name, c := range map[string]struct {
		podSpec       string
		before, after int
	}{
		"by selector": {"nodeSelector: {topology.kubernetes.io/zone: a}", 1, 2},
		"by affinity": {near, 1, 2},
		"by spread":   {spreadOver(model.LabelZone), 3, 6},
	} {
		t.Run(name, func(t *testing.T) {
			head := shiftable + fmt.Sprintf("timeline: [{at: 3m, zonalShift: {zone: a, for: 10m}}, {at: 5m, scale: {object: deployment/web, replicas: %d}}]", c.after)
			pool := plainPool
			pool.requirements = ofTypes("s2")
			r := play(t, compose(t, head, pool.String(), webWith(c.before, "2", c.podSpec)))
			reason := r.lastRefusalReason()
			equal(t, "the refusal", []any{reason.Code, reason.Subject, time.UnixMilli(reason.UntilMs).Sub(r.given.Start)}, "[CODE_ZONE_SHIFTED a 13m0s]")
			last := r.Launches[len(r.Launches)-1]
			equal(t, "launches, the last one's zone, and pods pending", []any{len(r.Launches), last.Offering.Zone, len(r.Pending)}, fmt.Sprint([]any{c.after, "a", 0}))
			within(t, "the last launch", last.Launched, 13*time.Minute, 14*time.Minute)
		})
	}
}

func TestAClaimThatIsStartingInAZoneThatShiftsIsNotCountedOn(t *testing.T) {
	head := shiftable + "world: {nodes: [{zone: a, neverJoins: true}]}\ntimeline: [{at: 20s, zonalShift: {zone: a}}]"
	r := play(t, compose(t, head, plainPool.String(), webWith(1, "1", "")))
	equal(t, "zones", zonesOf(r.Launches), "[a b]")
	within(t, "the pod's wait", only(t, "waits", r.Waits).Bound, 0, 3*time.Minute)
}

func TestClaimsAreTiedToAPartitionOnlyWhenPodsNeedIt(t *testing.T) {
	among := func(operator, values string) string {
		return "{key: " + model.LabelPartition + ", operator: " + operator + ", values: [" + values + "]}"
	}
	requiring := func(requirement string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [" + requirement + "]}]}}}"
	}
	for name, c := range map[string]struct{ podSpec, ofPool, want string }{
		"no rule":                {"", "", "[[] [] []]"},
		"a hard spread":          {spreadOver(model.LabelPartition), "", "[[1] [2] [3]]"},
		"a selector":             {"nodeSelector: {" + model.LabelPartition + ": '2'}", "", "[[2] [2] [2]]"},
		"two that would do":      {requiring(among("In", "'2', '3'")), "", "[[2] [2] [3]]"},
		"any, if it is labelled": {requiring(among("Exists", "")), "", "[[1] [2] [3]]"},
		"the pool's requirement": {"", ", " + among("NotIn", "'1'"), "[[2] [2] [3]]"},
	} {
		t.Run(name, func(t *testing.T) {
			pool := plainPool
			pool.requirements = ofTypes("s2") + c.ofPool
			given := compose(t, slotsCatalog+"duration: 6m\nworld: {cloud: {placementGroups: [{name: hpc, strategy: partition, partitions: 3}]}}", pool.String(), webWith(3, "2", c.podSpec))
			objectOf[*api.EC2NodeClass](t, given).Spec.PlacementGroupSelector = &api.PlacementGroupSelector{Name: "hpc"}
			r := play(t, given)
			var tied [][]string
			for _, d := range decided[*pb.Decision_CreateClaim](r) {
				claim := d.GetCreateClaim().Claim
				values := required(claim, model.LabelPartition)
				if tied = append(tied, values); len(values) > 0 {
					launch := only(t, "launches", where(r.Launches, func(i *sim.Instance) bool { return i.Claim == claim.Name }))
					equal(t, "the node's partition", r.Cluster.Nodes.Named(launch.Node).Labels[model.LabelPartition], values[0])
				}
			}
			slices.SortFunc(tied, slices.Compare)
			equal(t, "partitions required, and pods pending", []any{tied, len(r.Pending)}, "["+c.want+" 0]")
		})
	}
}

func TestOnlyAClaimWhosePodsNeedAnEFARequestsOne(t *testing.T) {
	pool := plainPool
	pool.requirements = ofTypes("c5n.18xlarge, m5.large")
	head := "duration: 5m\ntimeline: [{at: 20s, scale: {object: deployment/web, replicas: 1}}]"
	r := play(t, compose(t, head, pool.String(), app("big", 1, "8").String(), requesting(0, model.ResourceEFA+": 1", "")))
	var requested []int64
	for _, d := range decided[*pb.Decision_CreateClaim](r) {
		requested = append(requested, model.ResourcesOf(d.GetCreateClaim().Claim.Requests).Get(model.ResourceEFA))
	}
	// The first node has room for the second pod, and no EFA.
	equal(t, "launches, EFAs requested, and pods pending", []any{r.launched(), requested, len(r.Pending)}, "[[c5n.18xlarge c5n.18xlarge] [0 1] 0]")
}

func TestPlansForAWindowsClass(t *testing.T) {
	agent := `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: {app: agent}}, template: {metadata: {labels: {app: agent}}, ` +
		`spec: {nodeSelector: {kubernetes.io/os: linux}, containers: [{name: main, image: x, resources: {requests: {cpu: 1}}}]}}}}`
	for name, c := range map[string]struct {
		manifests []string
		want      string
	}{
		"ten addresses take two nodes": {[]string{requesting(10, "vpc.amazonaws.com/PrivateIPv4Address: 1", "")}, "[[m5.large m5.large] 0]"},
		"the class's build":            {[]string{webWith(1, "1", "nodeSelector: {node.kubernetes.io/windows-build: 10.0.20348}")}, "[[m5.large] 0]"},
		"another build":                {[]string{webWith(1, "1", "nodeSelector: {node.kubernetes.io/windows-build: 10.0.17763}")}, "[[] 1]"},
		"a Linux DaemonSet":            {[]string{agent, webWith(1, "1500m", "")}, "[[m5.large] 0]"},
	} {
		t.Run(name, func(t *testing.T) {
			pool := plainPool
			pool.requirements = ofTypes("m5.large")
			given := compose(t, "duration: 5m", append(c.manifests, pool.String())...)
			objectOf[*api.EC2NodeClass](t, given).Spec.AMISelectorTerms[0].Alias = "windows2022@latest"
			r := play(t, given)
			equal(t, "launches, and pods pending", []any{r.launched(), len(r.Pending)}, c.want)
		})
	}
}

func overlayOf(name, requirement, spec string) string {
	return "{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: " + name + "}, spec: {requirements: [" + requirement + "], " + spec + "}}"
}

const overlaysOn = slotsCatalog + "settings: {NodeOverlay: true}\nduration: 5m\n"

func TestOnDemandThatAnOverlayPutsBelowSpotIsPlannedAndLaunched(t *testing.T) {
	pool := poolText{name: "default", capacityTypes: "on-demand, spot"}
	discount := overlayOf("savings", "{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}", "priceAdjustment: '-90%'")
	r := play(t, compose(t, overlaysOn, pool.String(), discount, webWith(1, "1", "")))
	equal(t, "launches", paidAs(r.Launches), "[s2/on-demand]")
	created := only(t, "claims", decided[*pb.Decision_CreateClaim](r))
	claim, reason := created.GetCreateClaim().Claim, created.reason(pb.Reason_CODE_OVERLAY_PRICE)
	equal(t, "the claim's marks", []bool{claim.PriceOverlaid, claim.CapacityOverlaid}, "[true false]")
	equal(t, "its reason", []any{reason.GetSubject(), reason.GetAmount(), reason.GetLimit()}, "[savings 10000 100000]")
}

func TestAClaimIsMarkedIfAnOverlayAffectsAnyTypeThatItLists(t *testing.T) {
	for types, want := range map[string]string{"s2, s8": "[true 0]", "s2, s4": "[false 0]"} {
		pool := plainPool
		pool.requirements = ofTypes(types)
		r := play(t, compose(t, overlaysOn, pool.String(), overlayOf("dearer", ofTypes("s8"), "priceAdjustment: '+1'"), webWith(1, "1", "")))
		claims := decided[*pb.Decision_CreateClaim](r)
		equal(t, "the mark with "+types+", and reasons that name the overlay",
			[]any{only(t, "claims", claims).GetCreateClaim().Claim.PriceOverlaid, len(because(claims, pb.Reason_CODE_OVERLAY_PRICE))}, want)
	}
}

func TestHugePagesAreRefusedByNameUntilAnOverlayDeclaresThem(t *testing.T) {
	head := overlaysOn + "world: {nodes: [{allocatable: {hugepages-2Mi: 2Gi}}]}"
	db, pages := requesting(1, "hugepages-2Mi: 1Gi", ""), overlayOf("pages", ofTypes("s4"), "capacity: {hugepages-2Mi: 2Gi}")

	r := play(t, compose(t, head, plainPool.String(), db))
	equal(t, "launches without an overlay", r.launched(), "[]")
	mentions(t, "the Event", r.said("FailedScheduling"), "hugepages-2Mi", "declare it in a NodeOverlay")
	play(t, compose(t, head, plainPool.String(), requesting(1, "example.com/dongle: 1", ""))).redactsAlike()

	r = play(t, compose(t, head, plainPool.String(), db, pages))
	created := only(t, "claims", decided[*pb.Decision_CreateClaim](r))
	equal(t, "launches, pods running, the claim's mark and its reason",
		[]any{r.launched(), r.running(), created.GetCreateClaim().Claim.CapacityOverlaid, created.reason(pb.Reason_CODE_OVERLAY_CAPACITY).GetDetail()}, "[[s4] 1 true hugepages-2Mi]")

	r = play(t, compose(t, head, plainPool.String(), requesting(1, "hugepages-2Mi: 3Gi", ""), pages))
	equal(t, "the refusal of more than is declared", r.lastRefusalReason().Code, "CODE_TOO_SMALL")
	r = play(t, compose(t, "catalog: TESTDATA/catalog-no-gpu.yaml\nduration: 1m", plainPool.String(), requesting(1, "nvidia.com/gpu: 1", "")))
	equal(t, "the refusal of a GPU", r.lastRefusalReason().Code, "CODE_TOO_SMALL")
}

func TestASpreadGroupInOneZoneTakesSevenOfEightPods(t *testing.T) {
	pool := plainPool
	pool.requirements = ofTypes("s2") + ", {key: topology.kubernetes.io/zone, operator: In, values: [a]}"
	given := compose(t, slotsCatalog+"duration: 10m\nworld: {cloud: {placementGroups: [{name: apart, strategy: spread}]}}", pool.String(), webWith(8, "2", ""))
	objectOf[*api.EC2NodeClass](t, given).Spec.PlacementGroupSelector = &api.PlacementGroupSelector{Name: "apart"}
	r := play(t, given)
	equal(t, "launches, and pods pending", []int{len(r.Launches), len(r.Pending)}, "[7 1]")
	within(t, "refused launches", len(r.shortages), 1, 4)
}
