package demand

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/manifest"
	"github.com/karp-sh/karp/internal/sim/scenario"
)

const (
	// Boot is the time from a launch until the node is Ready.
	Boot = 30 * time.Second
	// PodStart is the time from a pod's binding until it runs.
	PodStart = 2 * time.Second
)

const poolAndClass = `
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: default}
spec:
  role: %[3]s
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: %[2]s}}]
  securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: %[2]s}}]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  disruption: {consolidationPolicy: %[1]s, consolidateAfter: 30s}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
        - {key: kubernetes.io/os, operator: In, values: [linux]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
        - {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["4"]}
`

const daemonSet = `---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: example.com/daemon, resources: {requests: {cpu: %[2]s, memory: %[3]s}}}]
`

// Cluster gives the manifests that are there before any demand: a class, a pool and three DaemonSets.
func Cluster(policy api.ConsolidationPolicy, name, nodeRole string) string {
	return fmt.Sprintf(poolAndClass, policy, name, nodeRole) +
		fmt.Sprintf(daemonSet, "cni", "50m", "64Mi") + fmt.Sprintf(daemonSet, "logs", "100m", "200Mi") + fmt.Sprintf(daemonSet, "metrics", "100m", "128Mi")
}

// Scenario gives the demand as the simulator takes it.
func (d Demand) Scenario() (*scenario.Scenario, error) {
	var reader manifest.Reader
	if err := reader.ReadPaths([]string{"-"}, strings.NewReader(Cluster(api.WhenEmptyOrUnderutilized, "simulated", "node"))); err != nil {
		return nil, err
	}
	set, s := reader.Finish(), scenario.New()
	s.Duration, s.Seed, s.Timeline = d.Duration, d.Seed, d.Steps
	s.Manifests = scenario.Objects(manifest.All[metav1.Object](set)...)
	s.World.Boot, s.World.BootJitter, s.World.PodStart = Boot, 0, PodStart
	// The AWS stand-in's instances end as soon as they are told to.
	s.World.Cloud.TerminationTime = 0
	return s, set.Findings.Err()
}
