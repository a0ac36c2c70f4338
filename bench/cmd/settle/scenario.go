package main

import (
	"encoding/json"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

type object = map[string]any

type scenario struct {
	Duration  string            `json:"duration"`
	Settings  map[string]string `json:"settings,omitempty"`
	Manifests []string          `json:"manifests"`
	Timeline  []step            `json:"timeline,omitempty"`
}

type step struct {
	At    string   `json:"at"`
	Apply []string `json:"apply,omitempty"`
	Scale *scale   `json:"scale,omitempty"`
}

type scale struct {
	Object   string `json:"object"`
	Replicas int    `json:"replicas"`
}

func (s *subject) write(file string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.scenarios, s.name, file), data, 0o644)
}

func (s *subject) writeList(file string, items ...[]object) error {
	all := []object{}
	for _, some := range items {
		all = append(all, some...)
	}
	return s.write(file, object{"apiVersion": "v1", "kind": "List", "items": all})
}

// objects reads the workload afresh. Its pools get the given spec.disruption, and come apart from the rest.
func (s *subject) objects(disruption object) (pools, rest []object, err error) {
	data, err := os.ReadFile(s.path)
	if err != nil {
		return nil, nil, err
	}
	var list struct{ Items []object }
	if err := json.Unmarshal(data, &list); err != nil {
		return nil, nil, err
	}
	for _, item := range list.Items {
		if item["kind"] != "NodePool" {
			rest = append(rest, item)
			continue
		}
		if err := unstructured.SetNestedField(item, disruption, "spec", "disruption"); err != nil {
			return nil, nil, err
		}
		pools = append(pools, item)
	}
	return pools, rest, nil
}

func noConsolidation() object { return object{"consolidateAfter": "Never", "budgets": budget("0")} }

func budget(nodes string) []any { return []any{object{"nodes": nodes}} }
