package whatif

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/karp-sh/karp/replay"
)

// team is a node class, a pool and a Deployment of one name. It has one pod, and more from the tenth minute.
type team struct {
	name, class, types, requests string
	later                        int
}

func (m team) manifests() string {
	const image = "amiSelectorTerms: [{alias: al2023@latest}],"
	if !strings.Contains(m.class, "amiSelectorTerms") {
		m.class += image
	}
	return fmt.Sprintf(`
  - {apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: %[1]s}, spec: {%[2]s
      role: node, subnetSelectorTerms: [{tags: {a: b}}], securityGroupSelectorTerms: [{tags: {a: b}}]}}
  - {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: %[1]s}, spec: {template: {spec: {
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: %[1]s}, requirements: [
        {key: node.kubernetes.io/instance-type, operator: In, values: [%[3]s]}, {key: karpenter.sh/capacity-type, operator: NotIn, values: [spot]}]}}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: 1, selector: {matchLabels: {app: %[1]s}}, template: {
      metadata: {labels: {app: %[1]s}}, spec: {nodeSelector: {karpenter.sh/nodepool: %[1]s}, containers: [{name: main, image: app, resources: {limits: {%[4]s}}}]}}}}`,
		m.name, m.class, m.types, m.requests)
}

// logOfTeams takes a scenario's other keys, further steps and further manifests.
func logOfTeams(t *testing.T, head, steps, manifests string, teams ...team) replay.Source {
	t.Helper()
	for _, m := range teams {
		steps += fmt.Sprintf("\n  - {at: 10m, scale: {object: deployment/%s, replicas: %d}}", m.name, m.later)
		manifests += m.manifests()
	}
	path := filepath.Join(t.TempDir(), "scenario.yaml")
	if err := os.WriteFile(path, []byte("duration: 40m\n"+head+"\ntimeline:"+steps+"\nmanifests:"+manifests+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return logOf(t, path)
}

const (
	overlaysOn = "settings: {NodeOverlay: true}\n"
	hugePages  = `
  - {apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: pages}, spec: {capacity: {hugepages-2Mi: 2Gi},
      requirements: [{key: karpenter.sh/nodepool, operator: In, values: [db]}]}}`
	discount = `{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: plan}, spec: {priceAdjustment: "-90%", requirements: [
      {key: node.kubernetes.io/instance-type, operator: In, values: [m5.large]}, {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]}}`
)

func TestAForkRepeatsEveryKindOfMachine(t *testing.T) {
	const efa, wholeNode = "vpc.amazonaws.com/efa: 1", "cpu: 1500m"
	db := team{"db", "", "m5.large", "hugepages-2Mi: 1Gi, cpu: 100m", 5}
	for name, c := range map[string]struct {
		head, steps, manifests string
		teams                  []team
		pending                int
	}{
		"Windows before Linux": {teams: []team{
			{"a", "amiSelectorTerms: [{alias: windows2022@latest}],", "m5.large", "vpc.amazonaws.com/PrivateIPv4Address: 1", 10}, {"b", "", "m5.large", "cpu: 10m", 40},
		}},
		"EFAs by class and by request": {teams: []team{
			{"a", "networkInterfaces: [{networkCardIndex: 0, deviceIndex: 0, interfaceType: interface}, {networkCardIndex: 0, deviceIndex: 1, interfaceType: efa-only}],", "p4d.24xlarge", efa, 2},
			{"b", "", "p4d.24xlarge", efa, 5},
		}},
		"huge pages in one pool of two": {
			head: overlaysOn + "world: {nodes: [{pool: db, allocatable: {hugepages-2Mi: 2Gi}}]}", manifests: hugePages, teams: []team{db, {"web", "", "m5.large", "memory: 3Gi", 4}},
		},
		"huge pages that never come": {head: overlaysOn, manifests: hugePages, teams: []team{db}, pending: 5},
		"a full spread group, and a cluster group": {
			head:  "world: {cloud: {placementGroups: [{name: apart, strategy: spread}, {name: close, strategy: cluster}]}}",
			teams: []team{{"a", "placementGroupSelector: {name: apart},", "m5.large", wholeNode, 22}, {"b", "placementGroupSelector: {name: close},", "m5.large", wholeNode, 3}}, pending: 1,
		},
		"a real shortage in a group": {
			head:  "world: {cloud: {placementGroups: [{name: racks, strategy: partition, partitions: 2}], shortages: [{instanceType: m5.large, from: 8m}]}}",
			teams: []team{{"a", "placementGroupSelector: {name: racks},", "m5.large", wholeNode, 3}}, pending: 2,
		},
		"a dedicated reservation beside a shared one": {
			head: `world: {cloud: {reservations: [{id: cr-1, instanceType: m5.large, zone: us-east-1a, count: 2, dedicated: true},
  {id: cr-2, instanceType: m5.large, zone: us-east-1a, count: 1}]}}`,
			teams: []team{{"a", "capacityReservationSelectorTerms: [{id: cr-1}, {id: cr-2}],", "m5.large", wholeNode, 3}},
		},
		"a block that ends, and a reservation that is taken back": {
			head: `world: {cloud: {reservations: [{id: cr-1, instanceType: m5.large, zone: us-east-1a, count: 2, kind: block, ends: 65m},
  {id: cr-2, instanceType: c5.large, zone: us-east-1a, count: 4, kind: interruptible}]}}`,
			steps: "\n  - {at: 20m, reclaimReservation: {id: cr-2, count: 3}}",
			teams: []team{{"a", "capacityReservationSelectorTerms: [{id: cr-1}],", "m5.large", wholeNode, 2}, {"b", "capacityReservationSelectorTerms: [{id: cr-2}],", "c5.large", wholeNode, 3}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := estimate(t, logOfTeams(t, c.head, c.steps, c.manifests, c.teams...), Question{Since: "+5m"}, "")
			got, want := e.Unchanged, e.Recorded
			if want.PendingPods != c.pending || got.PendingPods != c.pending || got.Launches != want.Launches || got.Evictions != want.Evictions || math.Abs(got.Cost/want.Cost-1) > 0.05 {
				t.Errorf("the fork gives %+v, and the log has %+v", got, want)
			}
		})
	}
}

func TestAnOverlayThatTheChangeAddsIsTakenAtItsWord(t *testing.T) {
	source := logOfTeams(t, "", "", "", team{"db", "", "m5.large", "hugepages-2Mi: 1Gi, cpu: 100m", 2})
	overlay := strings.NewReader(strings.TrimPrefix(hugePages, "\n  - "))
	e := estimate(t, source, Question{Manifests: []string{"-"}, Stdin: overlay, Settings: map[string]string{"NodeOverlay": "true"}}, "")
	if e.Unchanged.PendingPods != 2 || e.Changed.PendingPods != 0 || e.Changed.Launches != 1 || !strings.Contains(strings.Join(e.Assumptions, "\n"), "taken to get the hugepages-2Mi") {
		t.Errorf("got %+v", e)
	}
}

func TestDiffTakesOverlaysAndTheirGate(t *testing.T) {
	web := team{"web", "", "m5.large, m5a.large", "cpu: 1500m", 2}
	plain, discounted := logOfTeams(t, overlaysOn, "", "", web), logOfTeams(t, overlaysOn, "", "\n  - "+discount, web)
	diff := func(source replay.Source, question Question) *Differences {
		d, err := Diff(t.Context(), source, question, 0)
		if err != nil {
			t.Fatal(err)
		}
		return d
	}
	claims := func(d *Differences, instanceType string, recorded, replayed int) bool {
		return slices.Contains(d.Totals, Total{"create-claim", instanceType, recorded, replayed})
	}
	if d := diff(plain, Question{Manifests: []string{"-"}, Stdin: strings.NewReader(discount)}); !claims(d, "m5.large", 0, 2) {
		t.Errorf("with a discount: %+v", d)
	}
	if d := diff(plain, Question{Manifests: []string{"-"}, Stdin: strings.NewReader(strings.Replace(discount, "m5.large", "c5.large", 1))}); d.Differing != 0 {
		t.Errorf("with a discount on another type: %+v", d)
	}
	if d := diff(discounted, Question{Settings: map[string]string{"NodeOverlay": "false"}}); !claims(d, "m5a.large", 0, 2) {
		t.Errorf("with the gate off: %+v", d)
	}
	if d := diff(plain, Question{Settings: map[string]string{"ReservedCapacity": "false"}}); !strings.Contains(strings.Join(d.Notes, "\n"), "each pass keeps the reservations") {
		t.Errorf("the notes are %q", d.Notes)
	}
}

func TestSpotIsNotAdvisedOverADeeperDiscount(t *testing.T) {
	for manifests, want := range map[string]int{"": 1, "\n  - " + discount: 0} {
		source := logOfTeams(t, overlaysOn, "", manifests, team{"web", "", "m5.large", "cpu: 1500m", 2})
		a, err := Advise(t.Context(), source, AdviceOptions{Skip: []string{"requirements"}})
		if err != nil || len(a.Suggestions) != want || a.Doubtful {
			t.Errorf("with %q: %+v, %v", manifests, a, err)
		}
	}
}

func TestAShiftsCordonEndsWithItInAFork(t *testing.T) {
	const steps = "\n  - {at: 14m, zonalShift: {zone: us-east-1a, for: 5m}}\n  - {at: 25m, scale: {object: deployment/web, replicas: 3}}"
	source := logOfTeams(t, "settings: {enable-zonal-shift: true}", steps, "", team{"web", "", "m5.large", "cpu: 100m", 2})
	for _, since := range []string{"", "+16m"} {
		e := estimate(t, source, Question{Since: since}, "")
		if e.Unchanged.Launches != e.Recorded.Launches || e.Unchanged.WaitSeconds > e.Recorded.WaitSeconds+20 || len(e.Assumptions) > 0 {
			t.Errorf("from %q: %+v", since, e)
		}
	}
}

func TestAPreviewNamesOnlyTheGatesThatChange(t *testing.T) {
	edit := editOf(discount)
	edit.Settings = map[string]string{"NodeOverlay": "true"}
	f := preview(t, logOfTeams(t, "", "", "", team{"web", "", "m5.large", "cpu: 100m", 2}), edit)
	if got := f.Changes[len(f.Changes)-1].Fields; !slices.Equal(got, []string{`"NodeOverlay=false" to "NodeOverlay=true"`}) {
		t.Errorf("got %q", got)
	}
}
