package state

import (
	"math"
	"testing"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

func TestOnlyAPriceForNamedTypesMakesAnUnpricedOneKnown(t *testing.T) {
	named, outright := model.In(model.LabelInstanceType, "new"), &pb.Overlay_PriceMicros{PriceMicros: 7}
	for name, c := range map[string]struct {
		overlay *pb.Overlay
		known   bool
	}{
		"a price for the type":   {&pb.Overlay{Requirements: []*pb.Requirement{named}, Price: outright}, true},
		"a change for the type":  {&pb.Overlay{Requirements: []*pb.Requirement{named}, Price: &pb.Overlay_ChangeMicros{ChangeMicros: 7}}, false},
		"a price for everything": {&pb.Overlay{Price: outright}, false},
		"an invalid overlay":     {&pb.Overlay{Requirements: []*pb.Requirement{named}, Price: outright, Flaws: []*pb.Flaw{{Kind: pb.Flaw_KIND_INVALID}}}, false},
	} {
		s := New()
		s.Overlays.Put("x", c.overlay)
		s.ReviewOverlays()
		if got := s.Quote(nil, "class", &pb.Offering{InstanceType: "new", CapacityType: pb.CapacityType_CAPACITY_TYPE_ON_DEMAND}); got.Known != c.known {
			t.Errorf("%s gives %+v", name, got)
		}
	}
}

func TestAnOverlaidPriceStaysWithinBounds(t *testing.T) {
	for want, overlay := range map[int64]*pb.Overlay{
		0:             {Price: &pb.Overlay_ChangeMillionths{ChangeMillionths: -2_000_000}},
		dearestMicros: {Price: &pb.Overlay_ChangeMillionths{ChangeMillionths: math.MaxInt64}},
		99_999_900:    {Price: &pb.Overlay_ChangeMillionths{ChangeMillionths: -1}},
	} {
		if got := overlaidPrice(overlay, 100_000_000); got != want {
			t.Errorf("%v gives %d, want %d", overlay, got, want)
		}
	}
}
