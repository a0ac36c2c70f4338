package cases

import (
	"fmt"
	"testing"
	"time"
)

func TestPaidNodesMoveIntoFreeSlotsAndEmptyReservedOnesGo(t *testing.T) {
	for _, capacityType := range []string{"on-demand", "spot"} {
		pool := poolText{name: "default", capacityTypes: "reserved, " + capacityType, requirements: ofTypes("s4"), annotations: map[string]string{"on-demand": `karp.sh/min-on-demand-percent: "50"`}[capacityType]}
		r := begin(t, selectingReservation(t, compose(t, "duration: 2h\nworld: {cloud: {reservations: [{id: cr-1, instanceType: s4, zone: a, count: 2, usedByOthers: 2}]}}\ntimeline:"+
			"\n  - {at: 10m, resizeReservation: {id: cr-1, usedByOthers: 0}}"+scaleAt("100m", "web", 0)+spotCatalog, pool.String(), web(2, "3500m", ""))))
		r.finish()
		equal(t, capacityType+": the price once the slots are free, launches and nodes left", fmt.Sprint(r.priceAt(99*time.Minute), len(r.Launches), len(r.left())), "0 4 0")
	}
}

func TestReservedNodesAreTheLastToBeSurplus(t *testing.T) {
	pool := poolText{name: "default", capacityTypes: "reserved, on-demand", requirements: ofTypes("s4")}
	r := play(t, selectingReservation(t, compose(t, "duration: 2h\ncatalog: TESTDATA/catalog.yaml\nworld: {cloud: {reservations: [{id: cr-1, instanceType: s4, zone: a, count: 2}]}}\ntimeline:"+
		scaleAt("10m", "web", 6), pool.String(), web(16, "1", ""))))
	equal(t, "launches and nodes left", fmt.Sprint(len(r.Launches), r.leftBy(capacityTypeOf)), "4 map[RESERVED:2]")
}
