package cases

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/apiserver"
)

func tenancy(rule string) string { return "{key: " + model.LabelTenancy + ", operator: " + rule + "}" }

func TestTenancyIsSharedUnlessItMayNotBe(t *testing.T) {
	selects := func(value string) string { return "nodeSelector: {" + model.LabelTenancy + ": " + value + "}" }
	daemon := appText{kind: "DaemonSet", name: "agent", cpu: "1500m", podSpec: selects("default")}
	for name, c := range map[string]struct{ labels, requirements, podSpec, more, want string }{
		"nothing is said":           {want: "[default]"},
		"the pool allows both":      {requirements: tenancy("In, values: [dedicated, default]"), want: "[default]"},
		"the pool wants any":        {requirements: tenancy("Exists"), want: "[default]"},
		"the pool bars shared":      {requirements: tenancy("NotIn, values: [default]"), want: "[dedicated]"},
		"the pool's label":          {labels: model.LabelTenancy + ": dedicated", want: "[dedicated]"},
		"the pod selects shared":    {podSpec: selects("default"), want: "[default]"},
		"the pod selects dedicated": {podSpec: selects("dedicated"), want: "[dedicated]"},
		"they disagree":             {requirements: tenancy("In, values: [default]"), podSpec: selects("dedicated"), want: "[]"},
		"there is no such tenancy":  {requirements: tenancy("In, values: [host]"), want: "[]"},
		"a daemon fills shared":     {requirements: ofTypes("s2"), more: "\n---\n" + strings.Replace(daemon.String(), "replicas: 0, ", "", 1), want: "[]"},
	} {
		pool := poolText{name: "default", capacityTypes: "on-demand", labels: c.labels, requirements: c.requirements}
		web := app("web", 1, "1")
		web.podSpec = c.podSpec
		var got []string
		for _, claim := range claimsOf(input{stdin: "---\n" + pool.String() + "\n---\n" + web.String() + c.more}.plan(t)) {
			got = append(got, model.Labels(claim.Labels).Value(model.LabelTenancy))
		}
		equal(t, name, got, c.want)
	}
	pool := poolText{name: "default", capacityTypes: "on-demand", requirements: tenancy("In, values: [host]")}
	mentions(t, "lint", input{stdin: "---\n" + pool.String()}.lint(t), "instance-tenancy In [host], so the pool launches nothing")
}

func TestANodeFromBeforeTheTenancyLabelDoesNotDrift(t *testing.T) {
	for rule, want := range map[string]int{"In, values: [default]": 1, "Exists": 1, "NotIn, values: [default]": 1, "In, values: [dedicated]": 2} {
		pool := poolText{name: "default", capacityTypes: "on-demand"}
		given := compose(t, "duration: 20m"+smallCatalog, pool.String(), app("web", 1, "1").String())
		pool.requirements = tenancy(rule)
		given.Timeline = append(given.Timeline, applyAt(6*time.Minute, objectOf[*api.NodePool](t, compose(t, "duration: 1m", pool.String()))))
		r := begin(t, given)
		r.sim.RunUntil(5 * time.Minute)
		claim, node := only(t, "claims", r.sim.Cluster.Claims.List()), only(t, "nodes", r.sim.Cluster.Nodes.List())
		equal(t, "the labels", claim.Labels[model.LabelTenancy]+" "+node.Labels[model.LabelTenancy], "default default")
		r.sim.Cluster.Claims.Edit(apiserver.Key{Name: claim.Name}, func(c *api.NodeClaim) { delete(c.Labels, model.LabelTenancy) })
		r.sim.Cluster.Nodes.Edit(apiserver.Key{Name: node.Name}, func(n *corev1.Node) { delete(n.Labels, model.LabelTenancy) })
		equal(t, "launches with "+rule, len(r.finish().Launches), fmt.Sprint(want))
	}
}

func TestAClaimThatKarpenterLeftUnlaunchedGetsItsTenancy(t *testing.T) {
	for rule, want := range map[string]string{"In, values: [dedicated]": "dedicated", "In, values: [dedicated, default]": "default"} {
		pool := poolText{name: "default", capacityTypes: "on-demand", spec: "disruption: {consolidateAfter: Never}"}
		r := play(t, compose(t, "duration: 5m"+smallCatalog, pool.String(), unlaunchedClaim(tenancy(rule), "cpu: 1")))
		equal(t, "the claim's label", only(t, "claims", r.Cluster.Claims.List()).Labels[model.LabelTenancy], want)
		launch := only(t, "launches", where(r.decisions, func(d decision) bool { return d.GetLaunch() != nil })).GetLaunch()
		equal(t, "the launch's label", model.Labels(launch.Labels).Value(model.LabelTenancy), want)
	}
}

func unlaunchedClaim(requirements, requests string) string {
	return `{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: theirs, labels: {karpenter.sh/nodepool: default}}, spec: {` +
		`nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [` + requirements + `], resources: {requests: {` + requests + `}}}}`
}
