package main

import (
	"errors"
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karp-sh/karp/bench/internal/floor"
	"github.com/karp-sh/karp/bench/internal/workload"
)

const (
	shrinkHeading = "WORKLOAD\tSEED\tPODS LEFT\tNODES\tUSD/H\tOVER FLOOR\tEVICTIONS\tLAST CHANGE AFTER\tTHEN QUIET FOR"

	shrinkAt = 15 * time.Minute
	watched  = 3 * time.Hour
)

func (s *subject) consolidate(table io.Writer) error {
	resting, _, err := s.objects(noConsolidation())
	if err != nil {
		return err
	}
	pools, rest, err := s.objects(object{"consolidationPolicy": "WhenEmptyOrUnderutilized", "consolidateAfter": "0s", "budgets": budget("10%")})
	if err != nil {
		return err
	}
	if err := errors.Join(s.writeList("workload.json", resting, rest), s.writeList("consolidating-pools.json", pools)); err != nil {
		return err
	}
	steps, gone := s.scaleDown(rest)
	if len(steps) == 0 {
		return errors.New("there is no Deployment to scale down")
	}
	least, err := floor.Of(s.Workload, &workload.Plan{Unschedulable: gone}, s.catalog)
	if err != nil {
		return err
	}
	// Consolidation begins with the scale-down, so that every eviction is due to it.
	played := scenario{
		Duration: (shrinkAt + watched).String(), Manifests: []string{"workload.json"},
		Timeline: append(steps, step{At: shrinkAt.String(), Apply: []string{"consolidating-pools.json"}}),
	}
	for seed := 1; seed <= s.seeds; seed++ {
		result, err := s.simulate("shrinking", played, seed)
		if err != nil {
			return err
		}
		took := max(0, time.Duration(result.LastChangeSeconds)*time.Second-shrinkAt)
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%.2f\t%.1f%%\t%d\t%v\t%v\n", s.name, seed, len(s.Pods)-len(gone), result.Nodes,
			result.PricePerHour, 100*(result.PricePerHour/least-1), result.Evictions, took, watched-took)
	}
	return nil
}

// scaleDown returns the steps that shrink every Deployment, and the pods that go.
func (s *subject) scaleDown(objects []object) (steps []step, gone []workload.Unplaced) {
	for _, item := range objects {
		deployment := unstructured.Unstructured{Object: item}
		replicas, found, err := unstructured.NestedFloat64(item, "spec", "replicas")
		if deployment.GetKind() != "Deployment" || !found || err != nil {
			continue
		}
		kept := (int(replicas)*s.shrink + 50) / 100
		steps = append(steps, step{At: shrinkAt.String(), Scale: &scale{"deployment/" + deployment.GetName(), kept}})
		for i := kept; i < int(replicas); i++ {
			gone = append(gone, workload.Unplaced{Pod: fmt.Sprintf("default/%s-%d", deployment.GetName(), i)})
		}
	}
	return steps, gone
}
