package cases

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/cli/lint"
	"github.com/karp-sh/karp/internal/cli/plan"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/settings"
	pb "github.com/karp-sh/karp/proto"
)

// input is what `karp plan` is given. Files are named from testdata, without their ending.
type input struct {
	files    []string
	stdin    string
	catalog  string
	settings map[string]string
}

func files(names ...string) input { return input{files: names} }

func (in input) load(t testing.TB) (*plan.Cluster, *catalog.Catalog) {
	t.Helper()
	paths := []string{"testdata/class.yaml"}
	for _, name := range in.files {
		paths = append(paths, "testdata/"+name+".yaml")
	}
	if in.stdin != "" {
		paths = append(paths, "-")
	}
	return must(plan.Load(paths, strings.NewReader(in.stdin), nil))(t), must(catalog.Load("testdata/" + cmp.Or(in.catalog, "catalog") + ".yaml"))(t)
}

func (in input) plan(t testing.TB) *plan.Result {
	t.Helper()
	cluster, types := in.load(t)
	return must(cluster.Plan(types, must(settings.With(settings.Default(), in.settings))(t)))(t)
}

// planAll requires that every waiting pod goes to a new node.
func (in input) planAll(t *testing.T) *plan.Result {
	t.Helper()
	result := in.plan(t)
	if len(result.Unschedulable)+len(result.Existing) > 0 {
		t.Errorf("without a node: %v; on old nodes: %v", result.Unschedulable, result.Existing)
	}
	return result
}

func (in input) lint(t *testing.T) string {
	t.Helper()
	cluster, types := in.load(t)
	return fmt.Sprint(must(lint.Check(cluster, types, settings.Default()))(t))
}

func claimsOf(result *plan.Result) []*pb.Claim {
	var claims []*pb.Claim
	for _, decision := range result.Decisions {
		if create := decision.GetCreateClaim(); create != nil {
			claims = append(claims, create.Claim)
		}
	}
	return claims
}

func podsBy(result *plan.Result, key func(plan.Node) string) map[string]int {
	counts := map[string]int{}
	for _, node := range result.Nodes {
		counts[key(node)] += len(node.Pods)
	}
	return counts
}

func zoneOf(node plan.Node) string { return node.Zone }

func TestDaemonsGetTheRoomThatTheyNeed(t *testing.T) {
	for _, c := range []struct {
		input input
		want  string
	}{
		{files("pool", "static/exclusive-daemons"), "[default s2 1500m]"},
		{files("pool", "static/late-label-registered"), "[default s4 3000m]"},
		{files("pool", "static/late-label-initialized"), "[default s4 3000m]"},
		{files("pool", "static/limit-range"), "[default s32 16500m]"},
		{files("pool", "static/limit-range", "static/limit-range-live"), "[default s32 16500m]"},
		{files("static/pinned-daemon-pods"), "[blue s2 2000m]"},
	} {
		var got []string
		for _, claim := range claimsOf(c.input.planAll(t)) {
			got = append(got, fmt.Sprintf("%s %s %dm", claim.Pool, claim.Planned.InstanceType, claim.Requests.CpuMillis))
		}
		equal(t, fmt.Sprint("pool, type and requests for ", c.input.files), got, c.want)
	}
}

func TestAZoneThatNoPoolMayUseIsNoPartOfTheSkew(t *testing.T) {
	equal(t, "pods by zone", podsBy(files("static/unusable-zone").planAll(t), zoneOf), "map[b:2 c:2]")
}

func TestAPhantomZoneLeavesSoftSpreadAlone(t *testing.T) {
	in := files("pool", "static/phantom-zone")
	equal(t, "pods by zone", podsBy(in.planAll(t), zoneOf), "map[a:2 b:2 c:2]")
	mentions(t, "lint", in.lint(t), "phantom-zone.yaml", model.LabelZone, "[z]")
}

func TestSpreadCountsOnlyItsOwnRevision(t *testing.T) {
	equal(t, "pods by zone", podsBy(files("pool", "static/match-label-keys").planAll(t), zoneOf), "map[c:1]")
}

func TestVolumeSlotsLimitOldAndNewNodes(t *testing.T) {
	equal(t, "new nodes beside full ones", len(files("pool", "static/volume-slots-taken").planAll(t).Nodes), "1")
	for _, node := range files("pool", "static/volume-slots-new").planAll(t).Nodes {
		within(t, "volumes on a new node", len(node.Pods), 1, 27)
	}
}

func TestAVolumeNarrowsAClaimBelowMinValues(t *testing.T) {
	in := files("static/zone-min-values")
	strict := in.plan(t)
	equal(t, "claims under Strict", len(strict.Nodes), "0")
	mentions(t, "the reason", only(t, "refused pods", strict.Unschedulable).Reason, "minValues", model.LabelZone)

	in.settings = map[string]string{"min-values-policy": "BestEffort"}
	claim := only(t, "claims under BestEffort", claimsOf(in.planAll(t)))
	zone := only(t, "zone requirements", where(claim.Requirements, func(r *pb.Requirement) bool { return r.Key == model.LabelZone }))
	equal(t, "zones, minValues and relaxed", fmt.Sprint(zone.Values, zone.MinValues, claim.MinValuesRelaxed), "[b] 1 true")
}

func TestTwoSmallNodesBeatAHalfIdleOne(t *testing.T) {
	result := files("pool", "static/size-boundary").planAll(t)
	equal(t, "pods by type", podsBy(result, func(node plan.Node) string { return node.InstanceType }), "map[s2:1 s4:1]")
	equal(t, "price", result.PricePerHour, "0.3")
}

func TestPackingDoesNotSqueezeOutSpot(t *testing.T) {
	result := input{files: []string{"static/small-spot"}, catalog: "catalog-spot"}.planAll(t)
	equal(t, "pods by capacity type", podsBy(result, func(node plan.Node) string { return node.CapacityType }), "map[spot:16]")
	equal(t, "price", result.PricePerHour, "0.24")
}

func starvedPods() input {
	var text strings.Builder
	for i := range 20 {
		fmt.Fprintf(&text, `- {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: pool-%d}, spec: {template: {spec: {
    nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: []}}}}
`, i)
	}
	for i := range 1060 {
		fmt.Fprintf(&text, `- {apiVersion: v1, kind: Node, metadata: {name: full-%[1]d, labels: {karpenter.sh/nodepool: pool-%[2]d}},
    status: {allocatable: {cpu: 8, memory: 32Gi}}}
- {apiVersion: v1, kind: Pod, metadata: {name: filler-%[1]d}, status: {phase: Running},
    spec: {nodeName: full-%[1]d, containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 8}}}]}}
`, i, i%20)
	}
	return input{files: []string{"static/starved-pods"}, stdin: text.String(), catalog: "catalog-no-gpu"}
}

func TestUnplaceablePodsStarveNoOthers(t *testing.T) {
	result := starvedPods().plan(t)
	equal(t, "pods placed", podsBy(result, func(plan.Node) string { return "new" }), "map[new:10]")
	explained := slices.DeleteFunc(result.Unschedulable, func(pod plan.Unplaced) bool {
		return !strings.HasPrefix(pod.Pod, "default/train-") || !strings.Contains(pod.Reason, "nvidia.com/gpu")
	})
	equal(t, "GPU pods whose reason names the GPU", len(explained), "2170")
}

func BenchmarkStarvedPods(b *testing.B) {
	in := starvedPods()
	for b.Loop() {
		in.plan(b)
	}
}
