package settings

import (
	"fmt"
	"slices"
	"testing"
)

func TestDifferencesFromKarpenter(t *testing.T) {
	ours := defaultRun()
	ours.ClusterName, ours.InterruptionQueue = "prod", "notices"
	const chart = "ReservedCapacity=true,SpotToSpotConsolidation=false,NodeRepair=false,NodeOverlay=false,StaticCapacity=false,CapacityBuffer=false"
	for _, c := range []struct {
		theirs map[string]string
		want   []string
	}{
		{map[string]string{"CLUSTER_NAME": "prod", "INTERRUPTION_QUEUE": "notices", "FEATURE_GATES": chart, "VM_MEMORY_OVERHEAD_PERCENT": "0.0750", "LOG_LEVEL": "debug"}, nil},
		{map[string]string{"CLUSTER_NAME": "test", "FEATURE_GATES": "NodeRepair=true, Unheard=false"},
			[]string{"CLUSTER_NAME test prod false", "INTERRUPTION_QUEUE  notices false", "NodeRepair true false false"}},
		{map[string]string{"CLUSTER_NAME": "prod", "INTERRUPTION_QUEUE": "notices", "ENABLE_ZONAL_SHIFT": "true", "IGNORE_DRA_REQUESTS": "false", "FEATURE_GATES": "NodeOverlay=true,Unheard=true"},
			[]string{"ENABLE_ZONAL_SHIFT true false false", "IGNORE_DRA_REQUESTS false  true", "NodeOverlay true false false", "Unheard true  true"}},
	} {
		var got []string
		for _, d := range ours.Differences(c.theirs) {
			got = append(got, fmt.Sprintf("%s %s %s %t", d.Name, d.Theirs, d.Ours, d.Unsupported != nil))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%v:\n got %q\nwant %q", c.theirs, got, c.want)
		}
	}
}
