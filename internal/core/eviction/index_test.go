package eviction

import (
	"slices"
	"testing"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

func TestTheIndexFindsEverySelectingBudgetInOrder(t *testing.T) {
	s := state.New()
	add := func(name string, requirements ...*pb.Requirement) {
		s.PodBudgets.Put(name, &pb.PodBudget{Name: name, Selector: &pb.Selector{Requirements: requirements}})
	}
	add("a/by-tier", model.In("tier", "front"))
	add("a/everything")
	add("a/by-app", model.In("app", "web"))
	add("a/either-app", model.In("app", "api", "web"))
	add("a/other-app", model.In("app", "api"))
	add("a/other-tier", model.In("app", "web"), model.In("tier", "back"))
	add("b/other-namespace", model.In("app", "web"))
	s.PodBudgets.Put("a/nothing", &pb.PodBudget{Name: "a/nothing"})

	var got []string
	web := &pb.PodTemplate{Namespace: "a", Labels: []*pb.Label{{Key: "app", Value: "web"}, {Key: "tier", Value: "front"}}}
	for _, budget := range indexBudgets(s).selecting(web) {
		got = append(got, budget.Name)
	}
	if want := []string{"a/by-tier", "a/everything", "a/by-app", "a/either-app"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
