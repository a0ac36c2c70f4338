package tell

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// GroupLimit is a rule of a placement group. The cloud reports a breach of one as a lack of capacity.
type GroupLimit uint8

// The rules.
const (
	NoGroupLimit GroupLimit = iota
	// ZoneIsFull is a spread group's.
	ZoneIsFull
	// OtherZone is a cluster group's, whose first instance fixed its zone.
	OtherZone
)

// GroupLimitBehind returns the rule that accounts for one of an outcome's shortages. The outcome must not be applied yet.
func GroupLimitBehind(s *state.State, outcome *pb.Outcome, short *pb.Shortage) GroupLimit {
	class := s.NodeClassSizes.Get(s.Intents.Get(outcome.Intent).GetDecision().GetLaunch().GetNodeClass())
	if short.PlacementGroup == "" || short.Zone == "" || class == nil || class.Partitions > 0 {
		return NoGroupLimit
	}
	var here, elsewhere int32
	for _, instance := range slices.Concat(s.Instances.Values(), outcome.Instances) {
		switch {
		case instance.PlacementGroup != short.PlacementGroup:
		case instance.Offering.GetZone() == short.Zone:
			here++
		default:
			elsewhere++
		}
	}
	switch spread := class.MostPerZone > 0; {
	case spread && (here >= class.MostPerZone || short.InstanceType == ""): // Instances of others can fill it too.
		return ZoneIsFull
	case !spread && here == 0 && elsewhere > 0:
		return OtherZone
	default:
		return NoGroupLimit
	}
}
