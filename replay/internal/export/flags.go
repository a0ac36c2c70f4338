package export

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
)

// planFlags gives, as a line or "", what karp plan must be told because no object holds it.
func planFlags(s *state.State) string {
	flags, gates := map[string]bool{}, []string{}
	if s.Overlays.Len() > 0 {
		gates = append(gates, "NodeOverlay=true")
	}
	if s.Buffers.Len() > 0 {
		gates = append(gates, "CapacityBuffer=true")
	}
	if s.Settings.GetStaticCapacity() && slices.ContainsFunc(s.Pools.Values(), model.Static) {
		gates = append(gates, "StaticCapacity=true")
	}
	if len(gates) > 0 {
		flags["--feature-gates "+strings.Join(gates, ",")] = true
	}
	for _, class := range s.NodeClassSizes.All() {
		for _, r := range class.Reservations {
			free := s.FreeSlots(r.Id)
			if state.BlockEnding(r, s.NowMs) != nil {
				free = 0
			}
			flags[fmt.Sprintf("--reservation %s=%d", r.Id, free)] = true
		}
		strategy := "cluster"
		if class.Partitions > 0 {
			strategy = fmt.Sprint("partition:", class.Partitions)
		} else if class.MostPerZone > 0 {
			strategy = "spread"
		}
		if group, placed := model.Labels(class.Labels).Get(model.LabelPlacementGroup); placed {
			flags["--placement-group "+group+"="+strategy] = true
		}
	}
	if len(flags) == 0 {
		return ""
	}
	return describe.Clean(strings.Join(slices.Sorted(maps.Keys(flags)), " ")) + "\n"
}
