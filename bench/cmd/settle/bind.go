package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/karp-sh/karp/bench/internal/check"
	"github.com/karp-sh/karp/bench/internal/workload"
)

const bindHeading = "WORKLOAD\tWAY\tNODES\tUSD/H\tUNDER KARPENTER\tWAITED TWICE\tIN THE WORST RUN"

func (s *subject) bind(table io.Writer) error {
	plan, err := s.karpenterPlan()
	if err != nil {
		return err
	}
	if err := s.writeManifests(plan); err != nil {
		return err
	}
	atOnce, plain := map[string]string{"open-together-timeout": "0s"}, []string{"workload.json"}
	var karpenters float64
	for i, way := range []struct {
		name string
		scenario
	}{
		// Pool limits keep karp from launching until Karpenter's nodes are up and filled.
		{"karpenter", scenario{Settings: atOnce, Manifests: []string{"held-workload.json"}, Timeline: []step{
			{At: "10s", Apply: []string{"karpenter-nodes.json"}}, {At: "3m", Apply: []string{"unlimited-pools.json"}},
		}}},
		{"open-at-once", scenario{Settings: atOnce, Manifests: plain}},
		{"default", scenario{Manifests: plain}},
		{"reservation-taint", scenario{Settings: map[string]string{"reservation-taint": "true"}, Manifests: plain}},
	} {
		way.Duration = "15m"
		var nodes, price, twice, worst float64
		for seed := range s.seeds {
			result, err := s.simulate(way.name, way.scenario, seed+1)
			if err != nil {
				return err
			}
			runs, share := float64(s.seeds), 100*float64(result.PodsWaitedTwice)/float64(len(s.Pods))
			nodes, price = nodes+float64(result.Nodes)/runs, price+result.PricePerHour/runs
			twice, worst = twice+share/runs, max(worst, share)
		}
		if i == 0 {
			karpenters = price
		}
		fmt.Fprintf(table, "%s\t%s\t%.0f\t%.2f\t%.1f%%\t%.1f%%\t%.1f%%\n", s.name, way.name, nodes, price, 100*(1-price/karpenters), twice, worst)
	}
	return nil
}

// karpenterPlan makes a plan unless one has been kept, since that can take minutes.
func (s *subject) karpenterPlan() (*workload.Plan, error) {
	path := filepath.Join(s.plans, s.name+".karpenter.json")
	if plan, err := s.completePlan(path); err == nil {
		return plan, nil
	}
	fmt.Fprintf(os.Stderr, "%s: Karpenter plans\n", s.name)
	cmd := exec.Command(s.karpenter, s.path)
	cmd.Stderr = os.Stderr
	data, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("karpenter-plan: %w", err)
	}
	if err := errors.Join(os.MkdirAll(s.plans, 0o755), os.WriteFile(path, data, 0o644)); err != nil {
		return nil, err
	}
	return s.completePlan(path)
}

func (s *subject) completePlan(path string) (*workload.Plan, error) {
	plan, err := workload.LoadPlan(path)
	if err != nil {
		return nil, err
	}
	if len(plan.Unschedulable) > 0 {
		return nil, fmt.Errorf("%s leaves %d pods out", path, len(plan.Unschedulable))
	}
	return plan, check.Plan(s.Workload, plan, s.catalog)
}

// writeManifests writes what the scenarios name. BenchmarkBinding in e2e/ reads these files too.
func (s *subject) writeManifests(plan *workload.Plan) error {
	pools, rest, err := s.objects(noConsolidation())
	if err != nil {
		return err
	}
	parsed, err := s.ParsePools()
	if err != nil {
		return err
	}
	var claims []object
	planned := map[string]int{}
	for i, node := range plan.Nodes {
		claims = append(claims, claimFor(fmt.Sprint("planned-", i), node, parsed[node.NodePool]))
		planned[node.NodePool]++
	}
	held, err := limited(pools, nil)
	if err != nil {
		return err
	}
	full, err := limited(pools, planned)
	if err != nil {
		return err
	}
	return errors.Join(s.writeList("workload.json", pools, rest), s.writeList("held-workload.json", held, rest),
		s.writeList("karpenter-nodes.json", full, claims), s.writeList("unlimited-pools.json", pools))
}

// limited returns copies of the pools, each limited to its number of nodes.
func limited(pools []object, nodes map[string]int) ([]object, error) {
	var copies []object
	for _, pool := range pools {
		edited := unstructured.Unstructured{Object: runtime.DeepCopyJSON(pool)}
		if err := unstructured.SetNestedField(edited.Object, fmt.Sprint(nodes[edited.GetName()]), "spec", "limits", "nodes"); err != nil {
			return nil, err
		}
		copies = append(copies, edited.Object)
	}
	return copies, nil
}

func claimFor(name string, node workload.Node, pool *workload.Pool) object {
	pin := func(key, value string) corev1.NodeSelectorRequirement {
		return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
	}
	template, labels := pool.Spec.Template, map[string]string{"karpenter.sh/nodepool": node.NodePool}
	maps.Copy(labels, template.Metadata.Labels)
	return object{
		"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": object{"name": name, "labels": labels},
		"spec": object{
			"nodeClassRef": template.Spec.NodeClassRef, "taints": append([]corev1.Taint{}, template.Spec.Taints...),
			"requirements": []corev1.NodeSelectorRequirement{
				pin(corev1.LabelInstanceTypeStable, node.InstanceType), pin(corev1.LabelTopologyZone, node.Zone),
				pin("karpenter.sh/capacity-type", node.CapacityType),
			},
		},
	}
}
