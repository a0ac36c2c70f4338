package kinds

import (
	"maps"
	"slices"
	"testing"

	pb "github.com/karp-sh/karp/proto"
)

func TestAnEpochNeedsAnOptionalKindOnlyWithItsResourceAndItsGate(t *testing.T) {
	table := Table{{ID: 1}, {ID: 2, Listing: Optional, Gate: (*pb.Settings).GetNodeRepair}, {ID: 3, Listing: NeverListed}}
	for _, c := range []struct {
		gate         bool
		absent, want []pb.ObjectKind
	}{
		{gate: true, want: []pb.ObjectKind{1, 2}},
		{gate: false, want: []pb.ObjectKind{1}},
		{gate: true, absent: []pb.ObjectKind{1, 2}, want: []pb.ObjectKind{1}},
	} {
		if got := table.Needed(&pb.Settings{NodeRepair: c.gate}, c.absent); !slices.Equal(got, c.want) {
			t.Errorf("gate %v, absent %v: got %v", c.gate, c.absent, got)
		}
	}
}

func TestEachKindOfTheSchemaHasARowInOrder(t *testing.T) {
	var rows []pb.ObjectKind
	for _, k := range All {
		rows = append(rows, k.ID)
	}
	var want []pb.ObjectKind
	for _, number := range slices.Sorted(maps.Keys(pb.ObjectKind_name))[1:] {
		want = append(want, pb.ObjectKind(number))
	}
	if !slices.Equal(rows, want) {
		t.Errorf("the table has %v, and the schema %v", rows, want)
	}
}
