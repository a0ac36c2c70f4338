package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/settings"
)

// A request is a plan's input, with its flags. Its gate is turned from its default.
type request struct {
	text, gate           string
	reservations, groups []string
}

func (r request) plan() (*Result, error) {
	cluster, err := Load([]string{"-"}, strings.NewReader(r.text), nil)
	if err != nil {
		return nil, err
	}
	if cluster.Account, err = ParseAccount(r.reservations, r.groups); err != nil {
		return nil, err
	}
	chosen := settings.Default()
	if r.gate != "" {
		if chosen, err = settings.With(chosen, map[string]string{r.gate: fmt.Sprint(r.gate != "ReservedCapacity")}); err != nil {
			return nil, err
		}
	}
	return cluster.Plan(catalog.Builtin(), chosen)
}

func withClass(fields string) string {
	return strings.Replace(supply, "role: r", "role: r, "+fields, 1)
}

func onlyLarge(text, capacityTypes string) string {
	return strings.Replace(text, "{key: karpenter.k8s.aws/instance-family, operator: In, values: [m5]}",
		"{key: node.kubernetes.io/instance-type, operator: In, values: [m5.large]}, {key: karpenter.sh/capacity-type, operator: In, values: ["+capacityTypes+"]}", 1)
}

func TestPlansWithEachFeature(t *testing.T) {
	three := workload("Deployment", "name: web", "replicas: 3")
	plain := onlyLarge(supply, "on-demand")
	selecting := onlyLarge(withClass("capacityReservationSelectorTerms: [{tags: {a: b}}]"), "reserved, on-demand")
	listed := func(state string) string {
		return strings.Replace(selecting, "[{id: sg-1}]}", `[{id: sg-1}]}, status: {capacityReservations: [{id: cr-1, instanceType: m5.large, availabilityZone: us-east-1b,
   ownerID: "111122223333", instanceMatchCriteria: open, reservationType: capacity-block, state: `+state+`}]}`, 1)
	}
	overlay := "- {apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: deal}, spec: {priceAdjustment: '-50%', requirements: []}}\n"
	buffer := "- {apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: spare}, spec: {scalableRef: {kind: Deployment, name: web}, percentage: 50}}\n"
	static := strings.Replace(plain, "limits: {cpu: 1000000}", "replicas: 2", 1)
	spread := strings.Replace(three, "template: {spec: {", `template: {metadata: {labels: {a: b}}, spec: {topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule,
   topologyKey: karpenter.k8s.aws/placement-group-partition, labelSelector: {matchLabels: {a: b}}}], `, 1)
	for name, c := range map[string]struct {
		request
		want []string
	}{
		"reservation by flag":      {request{text: selecting + three, reservations: []string{"cr-1=2:m5.large:us-east-1b"}}, []string{"2 default m5.large us-east-1b reserved cr-1 $0", "3 new nodes for 3 pods at $0.096/h"}},
		"reservation in status":    {request{text: listed("active") + three, reservations: []string{"cr-1=1"}}, []string{"reserved cr-1", "at $0.192/h"}},
		"count not given":          {request{text: listed("active") + three}, []string{"pass --reservation cr-1=FREE", "at $0.288/h"}},
		"expiring block":           {request{text: listed("expiring") + three, reservations: []string{"cr-1=1"}}, []string{"at $0.288/h"}},
		"overlay":                  {request{text: plain + three + overlay, gate: "NodeOverlay"}, []string{"NodeOverlay deal prices it at $0.048/h", "at $0.144/h"}},
		"rival overlays":           {request{text: plain + three + overlay + strings.Replace(overlay, "deal", "other", 1), gate: "NodeOverlay"}, []string{"NodeOverlay deal is not applied"}},
		"overlay, gate off":        {request{text: plain + three + overlay}, []string{"add NodeOverlay=true to --feature-gates", "at $0.288/h"}},
		"buffer":                   {request{text: plain + three + buffer, gate: "CapacityBuffer"}, []string{"CapacityBuffer default/spare has room for 2 of its 2 pods.", "5 new nodes for 3 pods"}},
		"buffer at a limit":        {request{text: strings.Replace(plain, "cpu: 1000000", "cpu: 8", 1) + three + buffer, gate: "CapacityBuffer"}, []string{"room for 1 of its 2 pods", "4 new nodes for 3 pods"}},
		"buffer of nothing":        {request{text: plain + buffer, gate: "CapacityBuffer"}, []string{"Deployment web is not in the input"}},
		"buffer, gate off":         {request{text: plain + three + buffer}, []string{"leaves out 1 CapacityBuffer", "3 new nodes"}},
		"static pool":              {request{text: static + three, gate: "StaticCapacity"}, []string{"Static pool default has 2 of its 2 nodes.", "2 new nodes for 2 pods", "1 pod left without"}},
		"static pool at its limit": {request{text: strings.Replace(static, "replicas: 2", "replicas: 2, limits: {nodes: 1}", 1), gate: "StaticCapacity"}, []string{"has 1 of its 2 nodes", "limit on nodes"}},
		"reservation, gate off":    {request{text: selecting + three, reservations: []string{"cr-1=2:m5.large:us-east-1b"}, gate: "ReservedCapacity"}, []string{"ReservedCapacity is off", "at $0.288/h"}},
		"static pool, gate off":    {request{text: static + three}, []string{"leaves out 1 static NodePool", "No new nodes"}},
		"partitions":               {request{text: onlyLarge(withClass("placementGroupSelector: {name: g}"), "on-demand") + spread, groups: []string{"g=partition:3"}}, []string{"partition 1", "partition 2", "partition 3"}},
		"Windows":                  {request{text: strings.Replace(plain, "al2023@", "windows2022@", 1) + podText("name: p", "nodeSelector: {kubernetes.io/os: windows}, ", "Pending")}, []string{"for 1 pod at $0.188/h"}},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := c.plan()
			if err != nil {
				t.Fatal(err)
			}
			var table strings.Builder
			if err := result.WriteTable(&table); err != nil {
				t.Fatal(err)
			}
			said := strings.Join(slices.Concat(result.Assumptions, strings.Fields(table.String())), " ")
			if slices.ContainsFunc(c.want, func(part string) bool { return !strings.Contains(said, part) }) {
				t.Errorf("want %q in:\n%q\n%s", c.want, result.Assumptions, &table)
			}
		})
	}
}

func TestFlagsThatCannotWorkAreRefused(t *testing.T) {
	selecting := withClass("capacityReservationSelectorTerms: [{id: cr-1}]")
	for flag, want := range map[string]string{
		"cr-1": "give an ID and its free slots", "cr-1=-1": "give an ID", "cr-1=2:m5.large": "give an ID", "cr-1=2": "add its type and zone",
		"cr-2=2:m5.large:us-east-1a": `can select "cr-2"`, "cr-1=2:m5.larg:us-east-1a": "no instance type", "cr-1=2:m5.large:a": "no zone",
		"g=partition": "N from 1 to 7", "g=partition:8": "N from 1 to 7", "g=cluster": `placementGroupSelector for "g"`,
	} {
		r := request{text: selecting, reservations: []string{flag}}
		if strings.HasPrefix(flag, "g") {
			r.reservations, r.groups = nil, r.reservations
		}
		if _, err := r.plan(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", flag, err, want)
		}
	}
}

func TestAPoolOfReservedOrStaticNodesIsAHome(t *testing.T) {
	reserved := onlyLarge(withClass("capacityReservationSelectorTerms: [{id: cr-1}]"), "reserved")
	picky := podText("name: p", "nodeSelector: {karpenter.sh/capacity-type: reserved}, ", "Pending")
	for text, want := range map[string]int{
		reserved + picky + podText("name: q", "", "Pending"):                                                    0,
		strings.Replace(supply, "limits: {cpu: 1000000}", "replicas: 2", 1) + podText("name: q", "", "Pending"): 0,
		reserved + podText("name: q", "nodeSelector: {team: none}, ", "Pending"):                                1,
		supply + picky: 1,
	} {
		cluster, err := Load([]string{"-"}, strings.NewReader(text), nil)
		if err != nil {
			t.Fatal(err)
		}
		if homeless, err := cluster.FindHomeless(cluster.Supply(catalog.Builtin()), settings.Default()); err != nil || len(homeless) != want {
			t.Errorf("got %v and the error %v, want %d, for %s", homeless, err, want, text)
		}
	}
}
