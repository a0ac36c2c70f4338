package sim_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/sim"
)

func TestTheBillLeavesOutAnInstanceUntilItsReservationEnds(t *testing.T) {
	for name, ending := range map[string]string{"by itself": ", ends: 1h}]}}\n", "cancelled": "}]}}\ntimeline: [{at: 1h, cancelReservation: cr-1}]\n"} {
		r := run(t, `duration: 2h
catalog: [{name: s2, onDemandUSD: 0.1, zones: [a], allocatable: {cpu: "2", memory: 8Gi}}]
manifests:
  - {apiVersion: v1, kind: Node, metadata: {name: one, labels: {karpenter.sh/nodepool: gone, node.kubernetes.io/instance-type: s2, topology.kubernetes.io/zone: a,
      karpenter.sh/capacity-type: reserved, karpenter.k8s.aws/capacity-reservation-id: cr-1}}, spec: {providerID: "aws:///a/i-1"}, status: {allocatable: {cpu: 2}}}
shadow: true
world: {cloud: {reservations: [{id: cr-1, instanceType: s2, zone: a, count: 2`+ending)
		use := r.Reservations["cr-1"]
		equal(t, name+": spent, peak and time in it", []any{r.SpentMicros(), use.Peak, use.Used}, "[100000 1 1h0m0s]")
	}
}

func TestAShiftCordonsItsZoneUntilItEnds(t *testing.T) {
	s := start(t, withNodes+`timeline:
  - {at: 1m, zonalShift: {zone: a, for: 2m}}
  - {at: 2m, zonalShift: {zone: a, for: 3m}}
  - {at: 6m, zonalShift: {zone: b}}
  - {at: 6m, zonalShift: {zone: a, cordon: false}}
  - {at: 8m, endZonalShift: b}
`, sim.Hooks{})
	for _, step := range []struct {
		at   time.Duration
		want string
	}{{90 * time.Second, "[true false 1]"}, {4 * time.Minute, "[true false 1]"}, {330 * time.Second, "[false false 0]"}, {7 * time.Minute, "[false true 2]"}, {9 * time.Minute, "[false false 1]"}} {
		s.RunUntil(step.at)
		nodes := s.Cluster.Nodes
		equal(t, "cordons and shifts at "+step.at.String(),
			[]any{nodes.Named("one").Spec.Unschedulable, nodes.Named("two").Spec.Unschedulable, len(must(s.Cloud.ZoneShifts(t.Context()))(t))}, step.want)
	}
}

func TestHugePagesComeOutOfMemory(t *testing.T) {
	r := run(t, "duration: 5m\nworld: {nodes: [{allocatable: {hugepages-2Mi: 2Gi}}]}\n"+withPool+app("Deployment", "web", "replicas: 1"))
	status := r.Cluster.Nodes.List()[0].Status
	pages := status.Allocatable[corev1.ResourceHugePagesPrefix+"2Mi"]
	equal(t, "huge pages, and allocatable and total memory", []string{pages.String(), status.Allocatable.Memory().String(), status.Capacity.Memory().String()}, "[2Gi 6Gi 8Gi]")
}

func TestOnlyAStaticPoolCanBeScaled(t *testing.T) {
	steps := "duration: 10m\nsettings: {StaticCapacity: true}\ntimeline: [{at: 3m, scale: {object: nodepool/pool, by: 2}}]\n"
	equal(t, "nodes of a static pool", run(t, steps+strings.Replace(withPool, "spec: {template", "spec: {replicas: 1, template", 1)).Cluster.Nodes.Len(), "3")
	equal(t, "warnings for another", len(run(t, steps+withPool).Warnings), "1")
}
