package living

import (
	"bytes"
	"math"
	"testing"
	"time"

	"github.com/karp-sh/karp/bench/internal/workload"
)

func TestASeedGivesOneDay(t *testing.T) {
	for _, w := range Workloads() {
		file := func(seed uint64) []byte {
			data, err := w.Generate(seed, time.Hour).Scenario(nil)
			if err != nil {
				t.Fatal(err)
			}
			return data
		}
		if first := file(1); !bytes.Equal(first, file(1)) {
			t.Errorf("%s differs from itself", w.Name)
		}
	}
}

func TestTheFloorIsSummedOverTime(t *testing.T) {
	// The four agents take 300m, which leaves four CPUs.
	catalog := []workload.Type{{
		OnDemandUSD: 1, SpotUSD: map[string]float64{"a": 0.5, "b": 0.25},
		Allocatable: workload.Amounts{"cpu": 4300, "memory": 1 << 40, "pods": 100},
		Labels:      map[string]string{"kubernetes.io/arch": "amd64", "karpenter.k8s.aws/instance-category": "m", "karpenter.k8s.aws/instance-generation": "7"},
	}}
	for p, usdPerNode := range map[pool]float64{generalPool: 1, spotPool: 0.25} {
		d := &Day{length: 4 * time.Hour, pool: p}
		d.addService(workload.Template("web", 1000, 100, 0), []level{{0, 4}, {time.Hour, 2}, {2 * time.Hour, 0}})
		d.addJob(workload.Template("job", 2000, 100, 0), 3*time.Hour, day)
		got, err := d.Demand(catalog)
		const nodeHours, podHours = 1 + 0.5 + 0 + 0.5, 4 + 2 + 0 + 1
		if err != nil || math.Abs(got.FloorUSD-nodeHours*usdPerNode) > 1e-6 || math.Abs(got.PodDays*24-podHours) > 1e-6 {
			t.Errorf("at %v a node: got %+v, %v", usdPerNode, got, err)
		}
	}
}
