package settings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// supportedGates is the table of the feature gates that karp implements.
func supportedGates(s *pb.Settings) []option {
	return []option{
		{"NodeRepair", boolean(&s.NodeRepair), "replace nodes that stay unhealthy"},
		{"SpotToSpotConsolidation", boolean(&s.SpotToSpot), "replace spot nodes with cheaper spot nodes"},
	}
}

// gateOptions is the table of all of Karpenter's feature gates.
func gateOptions(s *pb.Settings, reservedCapacity *bool) []option {
	return append(supportedGates(s),
		option{"ReservedCapacity", boolean(reservedCapacity), "keep instances out of open capacity reservations; with false, EC2 uses up any that match. karp never targets one"},
		fixed("NodeOverlay", false, "karp does not read NodeOverlays"),
		fixed("StaticCapacity", false, "karp does not run pools with a fixed number of replicas"),
		fixed("CapacityBuffer", false, "karp does not read CapacityBuffers"),
	)
}

// gateList reads FEATURE_GATES. Gates that it does not name stay as they are.
func gateList(s *pb.Settings, reservedCapacity *bool) value {
	get := func() string {
		var pairs []string
		for _, gate := range supportedGates(s) {
			pairs = append(pairs, gate.name+"="+gate.value.get())
		}
		return strings.Join(pairs, ",")
	}
	set := func(text string) error {
		gates := gateOptions(s, reservedCapacity)
		return eachPair(text, func(name, on string) error {
			i := slices.IndexFunc(gates, func(gate option) bool { return gate.name == name })
			if i < 0 {
				return fmt.Errorf("unknown gate %q%s", name, hintOrList(name, names(gates)))
			}
			if err := gates[i].value.set(on); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		})
	}
	return value{typeName: "gates", get: get, set: set}
}

// hintOrList ends an error with the nearest valid name or, if none is near, with all of them.
func hintOrList(name string, valid []string) string {
	if hint := phrase.DidYouMean(name, valid); hint != "" {
		return hint
	}
	return "; use one of " + strings.Join(valid, ", ")
}
