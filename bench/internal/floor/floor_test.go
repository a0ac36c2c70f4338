package floor

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/karp-sh/karp/bench/internal/workload"
)

func TestFloorMixesTheAllowedTypes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "w.json")
	if err := os.WriteFile(path, []byte(`{"items": [
		{"kind": "NodePool", "spec": {"template": {"spec": {"requirements": [
			{"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]}]}}}},
		{"kind": "DaemonSet", "spec": {"template": {"spec": {"containers": [{"resources": {"requests": {"cpu": "1"}}}]}}}},
		{"kind": "Deployment", "metadata": {"name": "a"}, "spec": {"replicas": 6, "template": {"spec": {
			"containers": [{"resources": {"requests": {"cpu": "1", "memory": "1"}}}]}}}}]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	w, err := workload.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	amd, arm := map[string]string{"kubernetes.io/arch": "amd64"}, map[string]string{"kubernetes.io/arch": "arm64"}
	catalog := []workload.Type{
		{OnDemandUSD: 1, Labels: amd, Allocatable: workload.Amounts{"cpu": 5000, "memory": 1, "pods": 100}},
		{OnDemandUSD: 2, Labels: amd, Allocatable: workload.Amounts{"cpu": 2000, "memory": 4, "pods": 100}},
		{OnDemandUSD: 0.1, Labels: arm, Allocatable: workload.Amounts{"cpu": 9000, "memory": 9, "pods": 100}},
	}
	// Five pods are placed, and exactly fill one node of each allowed type.
	got, err := Of(w, &workload.Plan{Unschedulable: []workload.Unplaced{{Pod: "default/a-5"}}}, catalog)
	if err != nil || math.Abs(got-3) > 1e-9 {
		t.Errorf("floor = %v, %v; want 3", got, err)
	}
}
