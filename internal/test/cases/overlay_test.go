package cases

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

const overlaid = `
duration: 10m
settings: {NodeOverlay: true}
catalog:
  - {name: a, onDemandUSD: 0.10, spotUSD: 0.06, zones: [z], allocatable: {cpu: 4, memory: 16Gi}}
  - {name: b, onDemandUSD: 0.12, spotUSD: 0.07, zones: [z], allocatable: {cpu: 4, memory: 16Gi}}
`

func overlayText(name, requirements, spec string) string {
	return fmt.Sprintf("{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: %s}, spec: {requirements: [%s], %s}}", name, requirements, spec)
}

func withOverlays(t *testing.T, head string, overlays ...string) *scenario.Scenario {
	t.Helper()
	pool := poolText{name: "default", capacityTypes: "on-demand", labels: "team: shop", requirements: "{key: tier, operator: In, values: [gold]}"}
	return compose(t, head, append(overlays, pool.String(), app("web", 1, "3").String())...)
}

func (r *run) firstPlanned() string {
	return describe.Offering(first(r.t, "claims", decided[*pb.Decision_CreateClaim](r)).GetCreateClaim().Claim.Planned)
}

func (r *run) overlayVerdict(name string) string {
	conditions := r.Cluster.Overlays.Named(name).Status.Conditions
	return fmt.Sprint(meta.FindStatusCondition(conditions, model.ConditionValidation).Reason, " ", meta.FindStatusCondition(conditions, model.ConditionReady).Status)
}

func TestOverlaysSetPrices(t *testing.T) {
	onlyA := ofTypes("a")
	for name, c := range map[string]struct {
		overlays []string
		want     string
	}{
		"a discount turns the choice": {[]string{overlayText("x", ofTypes("b"), `priceAdjustment: "-25%"`)}, "b on-demand in z at $0.09/h"},
		"the heaviest wins and nothing stacks": {
			[]string{overlayText("x", onlyA, `weight: 10, priceAdjustment: "-50%"`), overlayText("z", onlyA, `weight: 5, priceAdjustment: "+0.02"`)}, "a on-demand in z at $0.05/h",
		},
		"a price outright":            {[]string{overlayText("x", ofTypes("b"), `price: "0.01"`)}, "b on-demand in z at $0.01/h"},
		"a surcharge":                 {[]string{overlayText("x", onlyA, `priceAdjustment: "+0.5"`)}, "b on-demand in z at $0.12/h"},
		"by the pool's label":         {[]string{overlayText("x", "{key: team, operator: In, values: [shop]}", `priceAdjustment: "-10%"`)}, "a on-demand in z at $0.09/h"},
		"not by a pool's requirement": {[]string{overlayText("x", "{key: tier, operator: In, values: [gold]}", `priceAdjustment: "-10%"`)}, "a on-demand in z at $0.10/h"},
		"offering by offering": {
			[]string{overlayText("x", ofTypes("b")+", {key: karpenter.sh/capacity-type, operator: In, values: [spot]}", `price: "0.01"`)}, "a on-demand in z at $0.10/h",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := play(t, withOverlays(t, overlaid, c.overlays...))
			equal(t, "planned", r.firstPlanned(), c.want)
			equal(t, "launched", r.launched(), "["+c.want[:1]+"]")
			equal(t, "status", r.overlayVerdict("x"), "ValidationSucceeded True")
		})
	}
}

func TestAPriceOfNothingIsStillAPrice(t *testing.T) {
	for _, spec := range []string{`price: "0"`, `priceAdjustment: "-100%"`, `priceAdjustment: "-5"`} {
		t.Run(spec, func(t *testing.T) {
			given := withOverlays(t, overlaid, overlayText("free", ofTypes("b"), spec))
			given.Timeline = []scenario.Step{{At: 5 * time.Minute, Scale: &scenario.Scale{Object: "deployment/web", Replicas: new(int32(0))}}}
			given.Duration = time.Hour
			r := play(t, given)
			equal(t, "launched", r.launched(), "[b]")
			equal(t, "left", r.left(), "[]")
		})
	}
}

func TestOfTwoOverlaysOfOneWeightTheLaterIsDroppedEverywhere(t *testing.T) {
	given := withOverlays(t, overlaid, overlayText("a", ofTypes("a, b"), `price: "0.01"`), overlayText("b", ofTypes("a"), `price: "0.11"`))
	given.Timeline = []scenario.Step{{At: 5 * time.Minute, Delete: "nodeoverlay/b"}}
	r := begin(t, given)
	r.sim.RunUntil(4 * time.Minute)
	dropped := meta.FindStatusCondition(r.sim.Cluster.Overlays.Named("a").Status.Conditions, model.ConditionValidation)
	if dropped.Reason != "Conflict" || !strings.Contains(dropped.Message, "NodeOverlay b has the same weight and also sets the price of a") {
		t.Errorf("the dropped overlay says %+v", dropped)
	}
	r.finish()
	equal(t, "planned", r.firstPlanned(), "a on-demand in z at $0.11/h")
	equal(t, "status once its rival is gone", r.overlayVerdict("a"), "ValidationSucceeded True")
	equal(t, "writes of a status", len(decided[*pb.Decision_UpdateOverlay](r)), "3")
}

func TestTheSamePriceIsAConflictToo(t *testing.T) {
	r := play(t, withOverlays(t, overlaid, overlayText("a", ofTypes("a"), `price: "0.01"`), overlayText("b", ofTypes("a"), `price: "0.01"`)))
	equal(t, "the two", []string{r.overlayVerdict("a"), r.overlayVerdict("b")}, "[Conflict False ValidationSucceeded True]")
}

func TestCapacityMergesByResourceAndConflictsOnOne(t *testing.T) {
	r := play(t, withOverlays(t, overlaid+"world: {nodes: [{allocatable: {example.com/x: 2, example.com/y: 3}}]}",
		overlayText("heavy", ofTypes("a"), "weight: 9, capacity: {example.com/x: 2}"),
		overlayText("light-2", ofTypes("a"), "weight: 1, capacity: {example.com/x: 7, example.com/y: 3}"),
		overlayText("light-1", ofTypes("a"), "weight: 1, capacity: {example.com/y: 3}")))
	claim := first(t, "claims", r.Cluster.Claims.List())
	x, y := claim.Status.Capacity["example.com/x"], claim.Status.Capacity["example.com/y"]
	equal(t, "capacity", fmt.Sprint(x.Value(), y.Value()), "2 3")
	equal(t, "annotations", []string{claim.Annotations["karpenter.sh/capacity-overlay-applied"], claim.Annotations["karpenter.sh/price-overlay-applied"]}, "[true ]")
	equal(t, "the same value is a conflict too", r.overlayVerdict("light-1"), "Conflict False")
}

func TestANewDiscountMovesRunningNodesAndDriftsNone(t *testing.T) {
	given := withOverlays(t, overlaid)
	discount := objectOf[*api.NodeOverlay](t, withOverlays(t, overlaid, overlayText("x", ofTypes("b"), `priceAdjustment: "-75%"`)))
	given.Duration, given.Timeline = 3*time.Hour, []scenario.Step{applyAt(5*time.Minute, discount)}
	r := play(t, given)
	equal(t, "launched", r.launched(), "[a b]")
	equal(t, "consolidated", len(r.removals(pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED)), "1")
	equal(t, "left", r.left(), "[b]")
}

func TestOnDemandThatIsDiscountedBelowSpotIsLaunched(t *testing.T) {
	r := play(t, compose(t, overlaid, poolText{name: "default", capacityTypes: "spot, on-demand"}.String(), app("web", 1, "3").String(),
		overlayText("plan", "{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}", `priceAdjustment: "-60%"`)))
	equal(t, "launched", r.launched(), "[a]")
	equal(t, "capacity type", r.Launches[0].Offering.CapacityType, "CAPACITY_TYPE_ON_DEMAND")
	equal(t, "running", r.running(), "1")
}

func TestOverlaysDoNothingWithTheGateOff(t *testing.T) {
	r := play(t, withOverlays(t, strings.Replace(overlaid, "NodeOverlay: true", "", 1), overlayText("x", ofTypes("b"), `price: "0.01"`)))
	equal(t, "launched", r.launched(), "[a]")
}

func TestHugePagesAreDeclaredByAnOverlay(t *testing.T) {
	r := play(t, load(t, "overlays/hugepages"))
	equal(t, "launched", r.launched(), "[s4]")
	equal(t, "running", r.running(), "1")
	equal(t, "planned memory", first(t, "claims", r.Cluster.Claims.List()).Status.Allocatable.Memory(), "14Gi")
	equal(t, "sizes learned", len(decided[*pb.Decision_LearnSize](r)), "0")
}

func TestHugePagesThatNobodyDeclaredAreNamed(t *testing.T) {
	given := load(t, "overlays/hugepages")
	given.Manifests = scenario.Objects(slices.DeleteFunc(given.Manifests.List(), func(o metav1.Object) bool { return o.GetName() == "hugepages" })...)
	r := play(t, given)
	equal(t, "launched", r.launched(), "[]")
	if said := r.said("FailedScheduling"); !strings.Contains(said, "hugepages-2Mi") || !strings.Contains(said, "declare it in a NodeOverlay") {
		t.Errorf("the refusal says %q", said)
	}
}

func TestANodeWaitsForAResourceThatOnlyTheOverlayHas(t *testing.T) {
	given := load(t, "overlays/hugepages")
	given.Duration, given.World.Nodes = 10*time.Minute, nil
	r := play(t, given)
	equal(t, "launched", r.launched(), "[s4]")
	if why := r.whyItWaits(pb.Reason_CODE_RESOURCE_MISSING); !strings.Contains(why, "hugepages-2Mi") {
		t.Errorf("it waits because %q", why)
	}
}
