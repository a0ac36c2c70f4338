package living

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/karp-sh/karp/bench/internal/workload"
)

type scenario struct {
	Duration  duration          `json:"duration"`
	Seed      uint64            `json:"seed"`
	Settings  map[string]string `json:"settings,omitempty"`
	World     world             `json:"world"`
	Manifests []runtime.Object  `json:"manifests"`
	Timeline  []step            `json:"timeline,omitempty"`
}

type world struct {
	Pods []podRule `json:"pods,omitempty"`
}

type podRule struct {
	Name       string   `json:"name"`
	ReadyAfter duration `json:"readyAfter,omitempty"`
	RunFor     duration `json:"runFor,omitempty"`
	StopsIn    duration `json:"stopsIn,omitempty"`
}

type step struct {
	At      duration       `json:"at"`
	Apply   []*batchv1.Job `json:"apply,omitempty"`
	Scale   *scale         `json:"scale,omitempty"`
	Rollout string         `json:"rollout,omitempty"`
}

type scale struct {
	Object   string `json:"object"`
	Replicas int    `json:"replicas"`
}

type duration time.Duration

func (d duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// Scenario returns a file for `karp simulate`, with these of karp's settings changed.
func (d *Day) Scenario(settings map[string]string) ([]byte, error) {
	manifests := []runtime.Object{&runtime.Unknown{Raw: []byte(workload.NodeClass)}, &runtime.Unknown{Raw: d.pool.manifest()}}
	for _, set := range workload.Agents() {
		manifests = append(manifests, set)
	}
	return json.Marshal(scenario{
		Duration: duration(d.length), Seed: d.seed, Settings: settings, World: world{d.rules}, Manifests: append(manifests, d.objects...),
		Timeline: slices.SortedStableFunc(slices.Values(d.timeline), func(a, b step) int { return cmp.Compare(a.At, b.At) }),
	})
}
