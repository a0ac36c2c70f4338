package poolcheck

import (
	"slices"
	"strings"
	"testing"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

func TestRequirementsAreHeldAgainstWhatTheClassDecides(t *testing.T) {
	windows, err := catalog.Builtin().Sizes(&api.EC2NodeClass{Spec: api.EC2NodeClassSpec{AMIFamily: api.FamilyWindows2022}})
	if err != nil {
		t.Fatal(err)
	}
	plain := defaultSizes(t)
	reserving := &pb.ClassSizes{Sizes: plain.Sizes, Reservations: []*pb.Reservation{
		{Id: "cr-1", InstanceType: "m5.large", Zone: "us-east-1a", Kind: pb.Reservation_KIND_ORDINARY},
	}}
	partitioned := &pb.ClassSizes{Sizes: plain.Sizes, Partitions: 3, Labels: []*pb.Label{{Key: model.LabelPlacementGroup, Value: "pg-1"}}}
	selecting := FromFile(&api.EC2NodeClassSpec{
		CapacityReservationSelectorTerms: []api.CapacityReservationSelectorTerm{{ID: "cr-1"}}, PlacementGroupSelector: &api.PlacementGroupSelector{Name: "g"},
	}, plain)
	onlyReserved, onWindows := in(capacity, "reserved"), in(model.LabelOS, "windows")
	for name, c := range map[string]struct {
		class Class
		spec  string
		// want is part of the one problem, if there is one.
		want string
	}{
		"reserved if any":     {resolved(plain), requiring(in(capacity, "reserved, on-demand")), ""},
		"none reserved":       {resolved(plain), requiring(onlyReserved), "selects no capacity reservation"},
		"all else ruled out":  {resolved(plain), requiring("{key: " + capacity + ", operator: NotIn, values: [spot, on-demand]}"), "selects no capacity reservation"},
		"reserved":            {resolved(reserving), requiring(onlyReserved, in(model.LabelReservation, "cr-1"), in(model.LabelReservationType, "default")), ""},
		"another type":        {resolved(reserving), requiring(onlyReserved, in(family, "c5")), "selects cr-1 (m5.large in us-east-1a)"},
		"another reservation": {resolved(reserving), requiring(in(model.LabelReservation, "cr-2")), "selects cr-1"},
		"windows":             {resolved(windows), requiring(onWindows, in(model.LabelWindowsBuild, "10.0.20348")), ""},
		"linux class":         {resolved(plain), requiring(onWindows), "is for linux"},
		"another build":       {resolved(windows), requiring(in(model.LabelWindowsBuild, "10.0.17763")), "build 10.0.20348"},
		"windows on arm":      {resolved(windows), requiring(in(arch, "arm64")), "leaves only the types"},
		"partition":           {resolved(partitioned), requiring(in(model.LabelPartition, "'3'"), in(model.LabelPlacementGroup, "pg-1")), ""},
		"past the partitions": {resolved(partitioned), requiring(in(model.LabelPartition, "'4'")), "has 3 partitions"},
		"no group":            {resolved(plain), requiring(in(model.LabelPartition, "'1'")), "selects no placement group"},
		"not resolved yet":    {resolved(&pb.ClassSizes{}), requiring(onlyReserved, onWindows, in(model.LabelPartition, "'1'")), ""},
		"in a file":           {selecting, requiring(onlyReserved, in(model.LabelReservation, "cr-9"), in(model.LabelPartition, "'7'")), ""},
		"misspelt label":      {selecting, requiring(in("node.kubernetes.io/windows-biuld", "a")), `did you mean "` + model.LabelWindowsBuild},
		"misspelt value":      {selecting, requiring(in(capacity, "on-demand, reservd")), `did you mean "reserved"`},
	} {
		got := c.class.Check(observePool(t, c.spec).Object.GetPool(), catalog.Builtin().Proto())
		if len(got) != min(len(c.want), 1) || slices.ContainsFunc(got, func(p Problem) bool { return !strings.Contains(p.Message, c.want) }) {
			t.Errorf("%s: got %v, want %q", name, got, c.want)
		}
	}
}
