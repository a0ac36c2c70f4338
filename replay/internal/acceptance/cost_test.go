package acceptance

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/share"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/units"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay"
	"github.com/karp-sh/karp/replay/internal/spend"
	"github.com/karp-sh/karp/replay/internal/walk"
)

func costBy(t *testing.T, source replay.Source, query replay.CostQuery) *replay.Costs {
	t.Helper()
	return must(replay.Cost(t.Context(), source, query))(t)
}

func rowOf(c *replay.Costs, name string) float64 {
	if i := slices.IndexFunc(c.Rows, func(r replay.CostRow) bool { return r.Name == name }); i >= 0 {
		return c.Rows[i].Cost
	}
	return 0
}

func goldenLogs(t *testing.T) (sources []replay.Source) {
	t.Helper()
	for _, counts := range must(filepath.Glob("../../testdata/golden/*/*.json"))(t) {
		sources = append(sources, replay.Source{Paths: []string{strings.TrimSuffix(counts, ".json")}})
	}
	if len(sources) < 10 {
		t.Fatalf("only %d golden logs", len(sources))
	}
	return sources
}

func TestCostAddsUpToTheSummarysBillHoweverItIsSplit(t *testing.T) {
	for _, source := range goldenLogs(t) {
		bill := units.Micros(must(replay.Summarize(t.Context(), source))(t).Cost)
		for _, by := range []string{"namespace", "workload", "pool", "type", "label:app"} {
			c := costBy(t, source, replay.CostQuery{By: by})
			var used, idleOfRows, idleOfCauses int64
			for _, r := range c.Rows {
				used, idleOfRows = used+units.Micros(r.Cost), idleOfRows+units.Micros(r.Idle)
			}
			for _, r := range c.IdleCauses {
				idleOfCauses += units.Micros(r.Cost)
			}
			idle := units.Micros(c.Idle)
			if bill == 0 || units.Micros(c.Total) != bill || max(used+idle-bill, bill-used-idle) > 1 || idleOfCauses != idle || (by == "pool" || by == "type") && idleOfRows != idle {
				t.Errorf("%s by %s: %d used and %d idle (%d by cause, %d by row), of %d", source.Paths, by, used, idle, idleOfCauses, idleOfRows, bill)
			}
		}
		before, after := costBy(t, source, replay.CostQuery{By: "pool", Until: "+90s"}), costBy(t, source, replay.CostQuery{By: "pool", Since: "+90s"})
		if math.Abs(before.Total+after.Total-units.Dollars(bill)) > 2e-6 || !before.End.Equal(after.Start) {
			t.Errorf("%s: %v until %v and %v from %v, of %d", source.Paths, before.Total, before.End, after.Total, after.Start, bill)
		}
	}
}

// The command splits again only the nodes that an event touched.
func TestCostIsWhatSplittingEveryNodeAtEveryEventGives(t *testing.T) {
	for _, source := range goldenLogs(t) {
		log := must(walk.Open(source.Paths...))(t)
		var want float64
		must(0, log.Walk(t.Context(), walk.From{}, walk.Visitor{Before: func(event *pb.Event) error {
			s := log.State()
			for _, h := range s.Hosts.All() {
				if h.Claim != nil && h.NonDaemonPods() > 0 {
					share.Split(h, s.Price(h), func(_ *state.Pod, micros int64) {
						want += units.Dollars(micros) * float64(event.TimeMs-s.NowMs) / float64(model.Hour)
					})
				}
			}
			return nil
		}}))(t)
		log.Close()
		if c := costBy(t, source, replay.CostQuery{By: "namespace"}); math.Abs(c.Total-c.Idle-want) > 2e-6 {
			t.Errorf("%s: pods used %v, want %v", source.Paths, c.Total-c.Idle, want)
		}
	}
}

const (
	fourCPUs = "\ncatalog: [{name: s4, onDemandUSD: 1, allocatable: {cpu: \"4\", memory: 1Gi}}]"
	// emptying leaves three nodes with nothing but their daemons, and the fourth a quarter full.
	emptying = "duration: 2h\ntimeline: [{at: 10m, scale: {object: deployment/big, replicas: 0}}]" + fourCPUs
	agent    = `
  - {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: {app: agent}}, template: {
      metadata: {labels: {app: agent}}, spec: {containers: [{name: main, image: app, resources: {requests: {cpu: 500m}}}]}}}}`
)

func TestTeamsPayForWhatTheyRequest(t *testing.T) {
	inShop := func(manifest string) string {
		return strings.Replace(manifest, "metadata: {", "metadata: {namespace: shop, ", 1)
	}
	r := simulate(t, parse(t, "duration: 2h"+fourCPUs, pool("", "s4"),
		"\n  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: sales}}}",
		inShop(deployment("cart", 1, "1")), deployment("web", 1, "1"),
		strings.Replace(inShop(deployment("search", 1, "1")), "{labels: {app: search", "{labels: {team: data, app: search", 1),
	), true)
	for by, want := range map[string]map[string]float64{
		"namespace":  {"shop": 0.5, "default": 0.25},
		"workload":   {"Deployment shop/cart": 0.25, "Deployment shop/search": 0.25, "Deployment default/web": 0.25},
		"label:team": {"sales": 0.25, "data": 0.25, spend.None: 0.25},
		"pool":       {"main": 0.75},
		"type":       {"s4": 0.75},

		"label:karpenter.sh/capacity-type": {"on-demand": 0.75},
	} {
		c := costBy(t, r.source, replay.CostQuery{By: by, Since: "+30m", Until: "+90m"})
		if len(c.Rows) != len(want) || c.Total != 1 || c.Idle != 0.25 {
			t.Errorf("by %s: %+v", by, c)
		}
		for name, dollars := range want {
			if rowOf(c, name) != dollars {
				t.Errorf("by %s, %s: %+v, want %v", by, name, c.Rows, dollars)
			}
		}
	}
}

func TestIdleRoomIsPutDownToWhatKeptIt(t *testing.T) {
	apart := deployment("big", 3, "3")
	small := deployment("db", 1, "1")
	for name, c := range map[string]struct {
		manifests []string
		want      []replay.IdleRow
	}{
		"a PodDisruptionBudget": {[]string{pool(eager, "s4"), small, apart, `
  - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: db}}}}`},
			[]replay.IdleRow{{Cause: spend.PodBudget, Subject: "default/db", Cost: 0.75}}},
		"do-not-disrupt": {[]string{pool(eager, "s4"), apart,
			strings.Replace(small, "metadata: {labels:", `metadata: {annotations: {karpenter.sh/do-not-disrupt: "true"}, labels:`, 1)},
			[]replay.IdleRow{{Cause: spend.DoNotDisrupt, Subject: "Deployment default/db", Cost: 0.75}}},
		"a budget, and daemons": {[]string{pool(`disruption: {consolidateAfter: 1m, budgets: [{nodes: "0"}]},`, "s4"), apart, agent},
			[]replay.IdleRow{{Cause: spend.PoolBudget, Subject: "main", Cost: 2.636628}, {Cause: spend.Daemons, Subject: "DaemonSet default/agent", Cost: 0.363372}}},
		"the policy": {[]string{pool("disruption: {consolidateAfter: Never},", "s4"), apart},
			[]replay.IdleRow{{Cause: spend.Policy, Subject: "main", Cost: 3}}},
		"nothing cheaper": {[]string{pool(eager, "s4"), small, apart},
			[]replay.IdleRow{{Cause: spend.NothingCheaper, Subject: "main", Cost: 0.75}}},
	} {
		t.Run(name, func(t *testing.T) {
			r := simulate(t, parse(t, emptying, c.manifests...), true)
			if got := costBy(t, r.source, replay.CostQuery{By: "namespace", Since: "+50m", Until: "+110m"}).IdleCauses; !slices.Equal(got, c.want) {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}

func TestAFullNodesCornerIsNotBlamedOnItsPods(t *testing.T) {
	protected := strings.Replace(deployment("db", 1, "3500m"), "metadata: {labels:", `metadata: {annotations: {karpenter.sh/do-not-disrupt: "true"}, labels:`, 1)
	r := simulate(t, parse(t, "duration: 30m"+fourCPUs, pool(eager, "s4"), protected), true)
	var causes []spend.Cause
	for _, row := range costBy(t, r.source, replay.CostQuery{By: "namespace"}).IdleCauses {
		causes = append(causes, row.Cause)
	}
	if !slices.Contains(causes, spend.Starting) || causes[0] != spend.Leftover || slices.Contains(causes, spend.DoNotDisrupt) {
		t.Errorf("got %v", causes)
	}
}
