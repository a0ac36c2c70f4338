package plan

import (
	"strings"
	"testing"
)

func TestTheSlotsGivenAsFreeAreFreeBesideRunningClaims(t *testing.T) {
	const running = `- {apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: old, labels: {karpenter.sh/nodepool: default, karpenter.sh/capacity-type: reserved,
    node.kubernetes.io/instance-type: m5.large, topology.kubernetes.io/zone: us-east-1b, karpenter.k8s.aws/capacity-reservation-id: cr-1}},
  spec: {requirements: [], nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, taints: [{key: busy, effect: NoSchedule}]},
  status: {providerID: "aws:///us-east-1b/i-1", conditions: [{type: Launched, status: "True", reason: Launched, message: "", lastTransitionTime: "2026-06-01T00:00:00Z"}]}}
`
	selecting := onlyLarge(withClass("capacityReservationSelectorTerms: [{id: cr-1}]"), "reserved, on-demand")
	result, err := request{text: selecting + workload("Deployment", "name: web", "replicas: 3") + running, reservations: []string{"cr-1=1:m5.large:us-east-1b"}}.plan()
	if err != nil {
		t.Fatal(err)
	}
	var table strings.Builder
	if err := result.WriteTable(&table); err != nil || !strings.Contains(table.String(), "3 new nodes for 3 pods at $0.192/h") {
		t.Errorf("want one new node in the reservation, and got %v and:\n%s", err, &table)
	}
}
