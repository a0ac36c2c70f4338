//go:build e2e

package e2e

import (
	"fmt"

	"github.com/karp-sh/karp/e2e/internal/harness"
)

const nodeClass = `
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: default}
spec:
  role: node
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: e2e}}]
  securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: e2e}}]
`

// oneTypePool makes the right number of nodes a matter of arithmetic: each holds podsPerNode pods
// of webDeployment.
const oneTypePool = `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 0s, budgets: [{nodes: 100%}]}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      startupTaints: [{key: example.com/network, effect: NoSchedule}]
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [m5.2xlarge]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
`

const (
	podsPerNode = 10
	webPods     = "app=web"
)

func webDeployment(replicas int) string { return deployment("web", replicas, "750m") }

// deployment labels its pods app=name.
func deployment(name string, replicas int, cpu string) string {
	return harness.Deployment(name, replicas, fmt.Sprintf("resources: {requests: {cpu: %q, memory: 256Mi}}", cpu))
}
