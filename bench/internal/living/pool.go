package living

import (
	"encoding/json"
	"fmt"

	"github.com/karp-sh/karp/bench/internal/floor"
)

type pool int

const (
	generalPool pool = iota
	spotPool
	gpuPool
)

// manifest leaves the disruption budget at its default.
func (p pool) manifest() json.RawMessage {
	capacityType := "on-demand"
	types := `{"key": "karpenter.k8s.aws/instance-category", "operator": "In", "values": ["c", "m", "r"]},
		{"key": "karpenter.k8s.aws/instance-generation", "operator": "Gt", "values": ["4"]}`
	switch p {
	case spotPool:
		capacityType = "spot"
	case gpuPool:
		types = `{"key": "karpenter.k8s.aws/instance-family", "operator": "In", "values": ["g4dn", "g5", "g6"]}`
	}
	return fmt.Appendf(nil, `{"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "default"}, "spec": {
		"disruption": {"consolidationPolicy": "WhenEmptyOrUnderutilized", "consolidateAfter": "1m"},
		"template": {"spec": {
			"nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"},
			"requirements": [%s,
				{"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]},
				{"key": "karpenter.sh/capacity-type", "operator": "In", "values": [%q]}]}}}}`, types, capacityType)
}

func (p pool) tariff() floor.Tariff {
	if p == spotPool {
		return floor.Spot
	}
	return floor.OnDemand
}
