package settings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// gateOptions is the table of Karpenter's feature gates.
func gateOptions(s *pb.Settings) []option {
	return []option{
		{"NodeRepair", boolean(&s.NodeRepair), "replace nodes that stay unhealthy"},
		{"SpotToSpotConsolidation", boolean(&s.SpotToSpot), "replace spot nodes with cheaper spot nodes"},
		{"ReservedCapacity", boolean(&s.ReservedCapacity), "launch into the capacity reservations that node classes select, and into no others; with false, EC2 uses up any open one that matches"},
		{"NodeOverlay", boolean(&s.NodeOverlay), "take prices and extra resources from NodeOverlays"},
		{"StaticCapacity", boolean(&s.StaticCapacity), "keep the number of nodes that a pool's replicas asks for"},
		{"CapacityBuffer", boolean(&s.CapacityBuffer), "keep the spare room that CapacityBuffers ask for"},
	}
}

// gatesOption reads FEATURE_GATES. Gates that it does not name stay as they are.
func gatesOption(s *pb.Settings) option {
	get := func() string {
		var pairs []string
		for _, gate := range gateOptions(s) {
			pairs = append(pairs, gate.name+"="+gate.value.get())
		}
		return strings.Join(pairs, ",")
	}
	set := func(text string) error {
		gates := gateOptions(s)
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
	return option{"feature-gates", value{typeName: "gates", get: get, set: set}, "Name=true or Name=false, separated by commas"}
}

// hintOrList ends an error with the nearest valid name or, if none is near, with all of them.
func hintOrList(name string, valid []string) string {
	if hint := phrase.DidYouMean(name, valid); hint != "" {
		return hint
	}
	return "; use one of " + strings.Join(valid, ", ")
}
