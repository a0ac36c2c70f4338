package acceptance

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/text/units"
	"github.com/karp-sh/karp/replay"
)

func everyKindOfCapacity(t *testing.T) run {
	t.Helper()
	return simulate(t, must(scenario.Load("../../testdata/private-capacity.yaml"))(t), true)
}

func TestEachKindOfCapacityIsExplained(t *testing.T) {
	r := everyKindOfCapacity(t)
	says(t, r.explain("overlay", "secret-main", "+15m"), "is applied: price -50%", "counts as $0.12/h and not $0.24/h", "Generation 1 says", "was made in NodePool secret-main as t4")
	says(t, r.explain("overlay", "a-secret", ""), "is not applied anywhere, because NodeOverlay secret-main has the same weight")
	says(t, r.explain("reservation", "cr-secret1", "+15m"), "has 0 of 2 slots free, and instances that are not karp's use 1", "NodePool secret-main can", "What holds its slots?", "was made")
	says(t, r.explain("reservation", "cr-secret2", ""), "No NodePool's node class selects")
	says(t, r.explain("buffer", "secret-ns/secret-spare", "+15m"), "wants room for 2 pods", "of which 2 on running nodes", "Where is its room?", "has 6 replicas")
	says(t, r.explain("pool", "secret-main", "+25m"), "shifted away from zone b", "Capacity reservation cr-secret1", "NodeOverlay secret-main")
	says(t, r.explain("pool", "secret-fixed", ""), "replicas: 1", "pg-secret, in 2 partitions", "replicas from (2) to (1)")
	static := slices.IndexFunc(r.Cluster.Claims.List(), func(c *api.NodeClaim) bool { return strings.HasPrefix(c.Name, "secret-fixed") })
	says(t, r.explain("claim", r.Cluster.Claims.List()[static].Name, ""), "for the replicas of its static pool")
	var manifests strings.Builder
	must(0, replay.WriteManifests(t.Context(), &manifests, r.source, "+15m"))(t)
	says(t, manifests.String(), "--feature-gates NodeOverlay=true,CapacityBuffer=true,StaticCapacity=true --placement-group pg-secret=partition:2 --reservation cr-secret1=0")
	if _, err := replay.Explain(t.Context(), r.source, "buffer", "secret-ns/other", ""); err == nil {
		t.Error("a buffer that never was is explained")
	}
}

func TestStandingCapacityIsNoIncident(t *testing.T) {
	r := everyKindOfCapacity(t)
	says(t, r.diagnose("overlay-conflict")[0].Remedy, "a-secret and secret-main different weights")
	r.watched().diagnose("overlay-conflict")
}

func TestTheBillHasOverlaysPricesAndShowsReservationsApart(t *testing.T) {
	r := everyKindOfCapacity(t)
	costs := must(replay.Cost(t.Context(), r.source, replay.CostQuery{By: "type", Since: "+4m", Until: "+10m"}))(t)
	// For a tenth of an hour: two static s4, two t4 at half price, and two s4 in reservations.
	if math.Abs(costs.Total-0.064) > 1e-5 || math.Abs(costs.Reserved-0.04) > 1e-5 {
		t.Errorf("the bill is %v, and %v in reservations", costs.Total, costs.Reserved)
	}
	if i := slices.IndexFunc(costs.Rows, func(row replay.CostRow) bool { return row.Name == "s4" }); costs.Rows[i].Reserved <= 0 || costs.Rows[i].Reserved > costs.Reserved {
		t.Errorf("the rows are %+v", costs.Rows)
	}
	idle := map[string]int64{}
	// At first kube-scheduler may leave the buffer a reserved node, which costs nothing.
	for _, cause := range must(replay.Cost(t.Context(), r.source, replay.CostQuery{By: "type", Since: "+14m", Until: "+20m"}))(t).IdleCauses {
		idle[string(cause.Cause)+" "+cause.Subject] = units.Micros(cause.Cost)
	}
	if idle["static-pool secret-fixed"] != 40_000 || idle["capacity-buffer secret-ns/secret-spare"] < 11_000 {
		t.Errorf("idle are %v", idle)
	}
	if after := must(replay.Cost(t.Context(), r.source, replay.CostQuery{By: "type", Since: "+44m", Until: "+50m"}))(t); math.Abs(after.Reserved-0.02) > 1e-5 {
		t.Errorf("with one reservation cancelled, %v is in reservations", after.Reserved)
	}
}

func TestCapacityThatFallsShortIsFound(t *testing.T) {
	const head = "duration: 80m\nsettings: {CapacityBuffer: true, StaticCapacity: true}\n"
	buffer := func(name string) string {
		return "\n  - {apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: spare}, spec: {replicas: 4, scalableRef: {kind: Deployment, name: " + name + "}}}"
	}
	t.Run("a buffer at a limit", func(t *testing.T) {
		found := simulate(t, parse(t, head, pool("limits: {cpu: 4},", "m5.large"), deployment("web", 1, "1500m"), buffer("web")), true).diagnose("buffer-short")[0]
		says(t, found.Summary+found.Cause+found.Remedy, "default/spare lacked room", "limit on cpu", "Raise spec.limits.cpu")
	})
	t.Run("a buffer of nothing", func(t *testing.T) {
		says(t, simulate(t, parse(t, head, pool("", "m5.large"), buffer("gone")), true).diagnose("buffer-short")[0].Remedy, "Create Deployment gone")
	})
	t.Run("a static pool at its limit", func(t *testing.T) {
		found := simulate(t, parse(t, head, pool("replicas: 3, limits: {nodes: 2},", "m5.large")), true).diagnose("static-pool-short")[0]
		says(t, found.Cause, "2 of 3 nodes", "limit on nodes")
	})
	t.Run("a reservation that the pool does not allow", func(t *testing.T) {
		s := parse(t, head+"catalog: [{name: s4, onDemandUSD: 0.2, zones: [a], allocatable: {cpu: 4, memory: 16Gi}}]\n"+
			"world: {cloud: {reservations: [{id: cr-1, instanceType: s4, zone: a, count: 1}]}}",
			"\n      capacityReservationSelectorTerms: [{id: cr-1}]", pool("", "s4"), deployment("web", 2, "3"))
		found := simulate(t, s, true).diagnose("reservation-unused")[0]
		says(t, found.Cause, "restricts karpenter.sh/capacity-type")
		if found.Cost < 0.24 || found.Cost > 0.27 {
			t.Errorf("one node of the two cost $0.26 that the reservation would have saved, and the finding says %v", found.Cost)
		}
	})
}
