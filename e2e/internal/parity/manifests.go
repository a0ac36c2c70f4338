package parity

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"
)

const defaultType = "m5.large"

// What a row is laid over. Its class, pool, claim and pod are all named after it. Nothing is ever disrupted.
const (
	defaultClass = `
role: $ROLE
amiSelectorTerms: [{alias: al2023@latest}]
subnetSelectorTerms: [{tags: {karpenter.sh/discovery: $CLUSTER}}]
securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: $CLUSTER}}]`
	defaultRequirements = `
node.kubernetes.io/instance-type: {values: %s}
topology.kubernetes.io/zone: {values: [us-east-1a]}
karpenter.sh/capacity-type: {values: [on-demand]}`
	defaultNodeSpec = `{nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: $ROW}, requirements: %s}`
	defaultPool     = `{disruption: {consolidateAfter: Never, budgets: [{nodes: "0"}]}, template: {spec: %s}}`
	defaultPod      = `
nodeSelector: {karpenter.sh/nodepool: $ROW}
containers: [{name: main, image: example.com/app, resources: {requests: {cpu: 100m, memory: 64Mi}}}]`
)

// Manifests returns what to apply first, and what asks for the node once the class is resolved.
// Placeholders other than $ROW are left in.
func (r *Row) Manifests() (first, demand string, err error) {
	requirements, err := r.requirements()
	if err != nil {
		return "", "", fmt.Errorf("row %s: requirements: %w", r.Name, err)
	}
	object := func(apiVersion, kind, base string, patch json.RawMessage) string {
		spec, mergeErr := merge(base, patch)
		err = errors.Join(err, mergeErr)
		return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: $ROW}, spec: %s}\n", apiVersion, kind, spec)
	}
	nodeSpec := fmt.Sprintf(defaultNodeSpec, requirements)
	first = object("karpenter.k8s.aws/v1", "EC2NodeClass", defaultClass, r.Class)
	if r.Claim != nil {
		// Karpenter would add the label itself, before or after it launches.
		demand = strings.Replace(object("karpenter.sh/v1", "NodeClaim", nodeSpec, r.Claim), "name: $ROW}", "name: $ROW, labels: {karpenter.k8s.aws/ec2nodeclass: $ROW}}", 1)
	} else {
		first += object("karpenter.sh/v1", "NodePool", fmt.Sprintf(defaultPool, nodeSpec), r.Pool)
	}
	if r.HasPod() {
		demand = object("v1", "Pod", defaultPod, r.Pod)
	}
	first, demand = first+documents(r.Objects), demand+documents(r.Demand)
	return strings.ReplaceAll(first, "$ROW", r.Name), strings.ReplaceAll(demand, "$ROW", r.Name), err
}

func documents(objects []json.RawMessage) string {
	var text strings.Builder
	for _, object := range objects {
		text.WriteString("---\n" + string(object) + "\n")
	}
	return text.String()
}

// requirements turns the row's, which are by key so that a patch can change one, into a list. The operator is In by default.
func (r *Row) requirements() ([]byte, error) {
	types := defaultType
	if len(r.Types) > 0 {
		types = strings.Join(r.Types, ", ")
	}
	text, err := merge(fmt.Sprintf(defaultRequirements, "["+types+"]"), r.Requirements)
	if err != nil {
		return nil, err
	}
	var byKey map[string]json.RawMessage
	if err := json.Unmarshal(text, &byKey); err != nil {
		return nil, err
	}
	list := []json.RawMessage{}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		requirement, err := merge(fmt.Sprintf("{key: %q, operator: In}", key), byKey[key])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		list = append(list, requirement)
	}
	return json.Marshal(list)
}

func merge(base string, patch json.RawMessage) ([]byte, error) {
	text, err := yaml.YAMLToJSON([]byte(base))
	if err != nil || patch == nil {
		return text, err
	}
	return jsonpatch.MergePatch(text, patch)
}
