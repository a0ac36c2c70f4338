package projection

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/karp-sh/karp/internal/api"
	pb "github.com/karp-sh/karp/proto"
)

// poolOf makes a pool from fields of its template's spec, and of its own.
func poolOf(t *testing.T, nodeSpec, spec string) *api.NodePool {
	t.Helper()
	pool := parse[api.NodePool](t, fmt.Sprintf(`{metadata: {name: web, annotations: {}}, spec: {template: {spec: {%s}}, %s}}`, nodeSpec, spec))
	pool.Spec.Template.Spec.NodeClassRef.Name = "default"
	return pool
}

func flawText(flaws []*pb.Flaw) string {
	return strings.Join(each(flaws, func(f **pb.Flaw) string { return strings.TrimPrefix((*f).Kind.String(), "KIND_") + " " + (*f).Field }), "; ")
}

func TestPoolFields(t *testing.T) {
	const always = `name: "web" node_class: "default" labels {key: "karpenter.k8s.aws/ec2nodeclass" value: "default"} `
	bare := Pool(poolOf(t, "", "")).Object.GetPool()
	bare.Hashes = nil
	expect(t, bare, always+`expire_after_ms: 2592000000 consolidation_policy: CONSOLIDATION_POLICY_WHEN_EMPTY_OR_UNDERUTILIZED
		consolidate_after_ms: 0 budgets {nodes: 10 percent: true}`)

	pool := poolOf(t, "expireAfter: Never, terminationGracePeriod: 1m",
		"weight: 5, limits: {nodes: 0, cpu: 10}, disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: Never, budgets: []}")
	pool.Annotations = map[string]string{api.AnnotationGracefulExpiry: "true", api.AnnotationClearGuard: "2"}
	SetGuard(pool, []*pb.Measure{{Kind: pb.Measure_KIND_BAR_TYPE, Workload: 9, InstanceType: "t3a.large"}}, "1")
	full := Pool(pool).Object.GetPool()
	full.Hashes = nil
	expect(t, full, always+`grace_period_ms: 60000 consolidation_policy: CONSOLIDATION_POLICY_WHEN_EMPTY weight: 5
		limits {name: "cpu" value: 10000} limits {name: "nodes"} graceful_expiry: true clear_guard: "2" guard_cleared: "1"
		measures {kind: KIND_BAR_TYPE workload: 9 instance_type: "t3a.large"}`)
}

func TestBudgetSchedules(t *testing.T) {
	pool := poolOf(t, "", `disruption: {budgets: [
		{nodes: "0", reasons: [Drifted], schedule: "30 9 * jan mon-tue", duration: 1h}, {nodes: "3", schedule: "0 0 1 1 0", duration: 1m}]}`)
	budgets := Pool(pool).Object.GetPool().Budgets
	expect(t, budgets[0], `reasons: REMOVAL_REASON_DRIFTED schedule: "30 9 * jan mon-tue" duration_ms: 3600000
		cron {minutes: 0x40000000 hours: 0x200 days: 0xfffffffe months: 2 weekdays: 6}`)
	expect(t, budgets[1].Cron, `minutes: 1 hours: 1 days: 2 months: 2 weekdays: 1 either_day: true`)

	pool.Annotations[api.AnnotationBudgetTimeZone] = "Europe/Berlim"
	if got := Pool(pool).Object.GetPool(); got.Budgets[0].Cron != nil || flawText(got.Flaws) != "SUSPECT metadata.annotations[karp.sh/budget-time-zone]" {
		t.Errorf("an unknown zone gives %v", got)
	}
}

func TestTimeZonesAgreeWithGo(t *testing.T) {
	for _, name := range []string{"UTC", "Europe/Berlin", "Asia/Kathmandu", "Australia/Lord_Howe", "Africa/Casablanca", "America/Santiago"} {
		pool := poolOf(t, "", "")
		pool.Annotations[api.AnnotationBudgetTimeZone] = name
		offsets := Pool(pool).Object.GetPool().TimeZone.Offsets
		location, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		for at := time.UnixMilli(offsets[0].FromMs); at.Year() < lastZoneYear; at = at.Add(7 * time.Hour) {
			for len(offsets) > 1 && offsets[1].FromMs <= at.UnixMilli() {
				offsets = offsets[1:]
			}
			if _, seconds := at.In(location).Zone(); offsets[0].OffsetMs != int64(seconds)*1000 {
				t.Fatalf("%s at %v: offset %d ms, want %d s", name, at, offsets[0].OffsetMs, seconds)
			}
		}
	}
}

func TestPoolFlaws(t *testing.T) {
	const node, budget = "spec.template.spec.", "spec.disruption.budgets[0]"
	for _, c := range []struct{ nodeSpec, spec, want string }{
		{"", "replicas: 0, limits: {nodes: 1}", ""},
		{"", "replicas: -1", "INVALID spec.replicas"},
		{"", "replicas: 1, weight: 1, limits: {cpu: 1}", "INVALID spec.weight; INVALID spec.limits"},
		{"nodeClassRef: {kind: AKSNodeClass}", "", "UNSUPPORTED " + node + "nodeClassRef"},
		{"expireAfter: 30d", "", "INVALID " + node + "expireAfter"},
		{"terminationGracePeriod: 9999999999h", "", "INVALID " + node + "terminationGracePeriod"},
		{"requirements: [{key: a, operator: in, values: [b]}]", "", "INVALID " + node + "requirements[0].operator"},
		{"requirements: [{key: a, operator: In}]", "", "INVALID " + node + "requirements[0].values"},
		{"requirements: [{key: a, operator: In, values: [b], minValues: 2}]", "", "INVALID " + node + "requirements[0].minValues"},
		{"requirements: [{key: a, operator: Gt, values: [b]}]", "", "INVALID " + node + "requirements[0].values"},
		{"requirements: [{key: a, operator: In, values: ['$(x)']}]", "", "INVALID " + node + "requirements[0]"},
		{"requirements: [{key: kubernetes.io/hostname, operator: Exists}]", "", "INVALID " + node + "requirements[0]"},
		{"taints: [{key: a, effect: Noschedule}]", "", "INVALID " + node + "taints[0].effect"},
		{"startupTaints: [{key: a, effect: NoSchedule}, {key: a, effect: NoSchedule}]", "", "INVALID " + node + "startupTaints[1]"},
		{"", "disruption: {consolidationPolicy: WhenUnderutilized}", "INVALID spec.disruption.consolidationPolicy"},
		{"", "disruption: {budgets: [{nodes: 101%}]}", "INVALID " + budget + ".nodes"},
		{"", "disruption: {budgets: [{nodes: '99999999999999999999'}]}", ""},
		{"", "disruption: {budgets: [{reasons: [Expired]}]}", "INVALID " + budget + ".reasons"},
		{"", "disruption: {budgets: [{schedule: '@daily'}]}", "INVALID " + budget},
		{"", "disruption: {budgets: [{schedule: '0 25 * * *', duration: 1h}]}", "SUSPECT " + budget + ".schedule"},
		{"", "disruption: {budgets: [{schedule: 'TZ=UTC', duration: 1h}]}", "SUSPECT " + budget + ".schedule"},
		{"", "disruption: {budgets: [{schedule: '@every 1h', duration: 1h}]}", "SUSPECT " + budget + ".schedule"},
	} {
		if got := flawText(Pool(poolOf(t, c.nodeSpec, c.spec)).Object.GetPool().Flaws); got != c.want {
			t.Errorf("%s%s: flaws %q, want %q", c.nodeSpec, c.spec, got, c.want)
		}
	}
}

func TestClassFlaws(t *testing.T) {
	const withEFA = "networkInterfaces: [{interfaceType: interface}, {deviceIndex: 1, interfaceType: efa-only}]"
	for spec, want := range map[string]string{
		"networkInterfaces: [{interfaceType: interface}], associatePublicIPAddress: true":   "",
		withEFA + ", associatePublicIPAddress: false":                                       "",
		withEFA + ", associatePublicIPAddress: true":                                        "INVALID spec.associatePublicIPAddress",
		"capacityReservationSelectorTerms: [{id: cr-1}], placementGroupSelector: {name: g}": "",
		"amiSelectorTerms: [{alias: windows2022@latest}]":                                   "",
	} {
		if got := flawText(NodeClass(parse[api.EC2NodeClass](t, "spec: {"+spec+"}")).Object.GetNodeClass().Flaws); got != want {
			t.Errorf("%s: flaws %q, want %q", spec, got, want)
		}
	}
}

func TestReplicasMakeTheRoundTripAndDriftNothing(t *testing.T) {
	static, dynamic := Pool(poolOf(t, "", "replicas: 0")).Object.GetPool(), Pool(poolOf(t, "", "")).Object.GetPool()
	if rebuilt := KubePool(static).Spec.Replicas; rebuilt == nil || *rebuilt != 0 || KubePool(dynamic).Spec.Replicas != nil {
		t.Errorf("replicas are rebuilt as %v", rebuilt)
	}
	if encodeHashes(static.Hashes) != encodeHashes(dynamic.Hashes) {
		t.Error("replicas are hashed")
	}
}

// A node drifts from its reservation only by the class's status, as under Karpenter.
func TestWhichSelectorsAreHashed(t *testing.T) {
	hashed := func(spec string) string {
		return encodeHashes(classHashes(parse[api.EC2NodeClassSpec](t, "{"+spec+"}")))
	}
	for spec, want := range map[string]bool{
		"capacityReservationSelectorTerms: [{id: cr-1}]": false, "placementGroupSelector: {name: g}": true, "networkInterfaces: [{interfaceType: interface}]": true,
	} {
		if got := hashed(spec) != hashed(""); got != want {
			t.Errorf("%s: hashed is %t", spec, got)
		}
	}
}

func TestDroppedKeys(t *testing.T) {
	for applied, want := range map[string]string{
		`"spec": {"template": {"spec": {"taints:": [{"key": "a"}]}}}`:                  "DROPPED_KEY spec.template.spec.taints:",
		`"spec": {"disruption": {"spotToSpotConsolidation": false}}`:                   "DROPPED_KEY spec.disruption.spotToSpotConsolidation",
		`"spec": {"template": {"spec": {"requirements": [{"key": "a", "value": 1}]}}}`: "DROPPED_KEY spec.template.spec.requirements[0].value",
		`"limits": {}, "spec": {"weight": 5}`:                                          "DROPPED_KEY limits; DROPPED_KEY spec.weight",
		`"kind": "NodePool", "metadata": {"x": 1}, "spec": {"weight": null, "limits": {}, "template": {"metadata": {"labels": {}}, "spec": {"taints": []}}}`: "",
		`"apiVersion": "karpenter.sh/v1beta1", "spec": {"disruption": {"expireAfter": "1h"}}`:                                                                "",
		`not JSON`: "",
	} {
		pool := poolOf(t, "requirements: [{key: a, operator: Exists}]", "")
		pool.Annotations[lastAppliedAnnotation] = `{"apiVersion": "karpenter.sh/v1", ` + applied + `}`
		if got := flawText(Pool(pool).Object.GetPool().Flaws); got != want {
			t.Errorf("%s: flaws %q, want %q", applied, got, want)
		}
	}
}

func changedFields(before, after []*pb.FieldHash) string {
	var fields []string
	for i := range before {
		if before[i].Hash != after[i].Hash {
			fields = append(fields, before[i].Field)
		}
	}
	return strings.Join(fields, " ")
}

func TestOnlyTheChangedFieldDrifts(t *testing.T) {
	const a, b = "{key: a, effect: NoSchedule}", "{key: b, effect: NoExecute}"
	pool := Pool(poolOf(t, "taints: ["+a+", "+b+"]", "")).Object.GetPool()
	for _, c := range []struct{ nodeSpec, spec, want string }{
		{"taints: [" + b + ", " + a + "], startupTaints: [], expireAfter: 43200m, requirements: [{key: a, operator: Exists}]",
			"weight: 3, limits: {cpu: 1}, disruption: {consolidateAfter: 1h}", ""},
		{"taints: [" + a + "]", "", "spec.template.spec.taints"},
		{"taints: [" + a + ", " + b + "], terminationGracePeriod: 0s", "", "spec.template.spec.terminationGracePeriod"},
	} {
		if got := changedFields(pool.Hashes, Pool(poolOf(t, c.nodeSpec, c.spec)).Object.GetPool().Hashes); got != c.want {
			t.Errorf("%s: drifts %q, want %q", c.nodeSpec, got, c.want)
		}
	}

	hashes := func(spec string) []*pb.FieldHash {
		return NodeClass(parse[api.EC2NodeClass](t, "spec: {"+spec+"}")).Object.GetNodeClass().Hashes
	}
	for spec, want := range map[string]string{
		"amiSelectorTerms: [{alias: al2023@v1}], subnetSelectorTerms: [{id: s}], ipPrefixCount: 1":           "",
		"amiFamily: AL2023, kubelet: {}, detailedMonitoring: false, metadataOptions: {httpTokens: required}": "",
		"amiFamily: AL2023, userData: x, kubelet: {maxPods: 0}":                                              "spec.kubelet spec.userData",
		"amiSelectorTerms: [{alias: bottlerocket@latest}], associatePublicIPAddress: false":                  "spec.amiFamily spec.associatePublicIPAddress",
	} {
		if got := changedFields(hashes("amiSelectorTerms: [{alias: al2023@latest}]"), hashes(spec)); got != want {
			t.Errorf("%s: drifts %q, want %q", spec, got, want)
		}
	}
}

// Running clusters hold these hashes. If this fails, an upgrade would replace every node: restore
// the old hashes, or change api.HashVersion along with them.
func TestHashesAreStable(t *testing.T) {
	pool := poolOf(t, "taints: [{key: a, value: b, effect: NoSchedule}], startupTaints: [{key: c, effect: NoExecute}], terminationGracePeriod: 1h", "")
	pool.Spec.Template.Metadata = api.TemplateMetadata{Labels: api.Labels{"a": "b"}, Annotations: map[string]string{"c": "d"}}
	SetPoolDriftHashes(pool, Pool(pool).Object.GetPool().Hashes)
	class := parse[api.EC2NodeClass](t, `spec: {amiFamily: AL2, role: r, userData: u, tags: {a: b}, instanceStorePolicy: RAID0,
		kubelet: {maxPods: 9, clusterDNS: [a], kubeReserved: {cpu: "1"}, evictionHard: {memory.available: 5%}},
		blockDeviceMappings: [{deviceName: d, rootVolume: true, ebs: {volumeSize: 20Gi, volumeType: gp3, encrypted: true, iops: 3000}}],
		connectionTracking: {udpTimeout: 30}, cpuOptions: {nestedVirtualization: enabled}}`)
	SetNodeClassDriftHashes(class)
	got := []string{api.HashVersion, pool.Annotations[api.AnnotationPoolHash], class.Annotations[api.AnnotationClassHash]}
	if want := []string{"karp-1", "16569052868285903442", "12858999199641450947"}; !slices.Equal(got, want) {
		t.Error(cmp.Diff(want, got))
	}
}
