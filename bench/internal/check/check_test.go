package check

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/bench/internal/workload"
)

func TestEachFaultIsFound(t *testing.T) {
	const own = `"labelSelector": {"matchLabels": {"app": "web"}}`
	spread := func(key string) string {
		return `{"topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "` + key + `", ` + own + `}]}`
	}
	catalog := []workload.Type{{
		Name: "small", OnDemandUSD: 1, Zones: []string{"a", "b"},
		Allocatable: workload.Amounts{"cpu": 1000, "pods": 10}, Capacity: workload.Amounts{"cpu": 1000},
	}}
	for _, c := range []struct{ pool, pod, plan, fault string }{
		{pod: `{"containers": [{"resources": {"requests": {"cpu": "500m"}}}]}`, pool: `{"limits": {"cpu": 1}}`},
		{pod: `{"containers": [{"resources": {"requests": {"cpu": "501m"}}}]}`, fault: "with room for"},
		{pod: `{"nodeSelector": {"topology.kubernetes.io/zone": "b"}}`, fault: "node selector"},
		{pod: spread(corev1.LabelTopologyZone), fault: "skewed"},
		{pod: spread(corev1.LabelHostname), fault: "spread over nodes"},
		{pod: spread("rack"), fault: "does not know"},
		{pod: `{"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution":
			[{"topologyKey": "kubernetes.io/hostname", ` + own + `}]}}}`, fault: "anti-affinity"},
		{pool: `{"limits": {"cpu": "900m"}}`, fault: "over its limit"},
		{pool: `{"template": {"spec": {"taints": [{"key": "gpu"}]}}}`, fault: "tolerate"},
		{pool: `{"template": {"spec": {"requirements": [{"key": "gpu", "operator": "Exists"}]}}}`, fault: "requirements"},
		{plan: `{"nodes": [{"zone": "c"}]}`, fault: "not offered"},
		{plan: `{"nodes": [{"pods": ["n/one"]}]}`, fault: "neither"},
		{plan: `{"unschedulable": [{"pod": "n/one"}]}`, fault: "twice"},
		{plan: `{"pricePerHour": 0.9}`, fault: "price"},
	} {
		template := &corev1.PodTemplateSpec{}
		template.Labels = map[string]string{"app": "web"}
		plan := &workload.Plan{PricePerHour: 1, Nodes: []workload.Node{
			{NodePool: "p", InstanceType: "small", Zone: "a", CapacityType: "on-demand", Pods: []string{"n/one", "n/two"}},
		}}
		var poolSpec json.RawMessage = []byte("{}")
		overlay(t, c.pod, &template.Spec)
		overlay(t, c.plan, plan)
		overlay(t, c.pool, &poolSpec)
		w := &workload.Workload{
			Pools: []json.RawMessage{[]byte(`{"metadata": {"name": "p"}, "spec": ` + string(poolSpec) + `}`)},
			Pods:  []workload.Pod{{Namespace: "n", Name: "one", Template: template}, {Namespace: "n", Name: "two", Template: template}},
		}
		err := Plan(w, plan, catalog)
		if (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func overlay(t *testing.T, text string, onto any) {
	t.Helper()
	if text == "" {
		return
	}
	if err := json.Unmarshal([]byte(text), onto); err != nil {
		t.Fatal(err)
	}
}
