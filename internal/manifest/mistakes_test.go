package manifest

import (
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const pool = `apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  weight: 10
  limits: {cpu: 100}
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 1m
    budgets:
      - {nodes: "2", reasons: [Empty], schedule: "0 9 * * mon-fri", duration: 8h}
  template:
    metadata:
      labels: {team: ops}
    spec:
      expireAfter: Never
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      taints:
        - {key: team, value: ops, effect: NoSchedule}
      requirements:
        - {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["2"]}
        - {key: kubernetes.io/arch, operator: In, values: [amd64], minValues: 1}
`

const class = `apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: default}
spec:
  role: node
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{tags: {cluster: shop}}]
  securityGroupSelectorTerms: [{id: sg-0a1}]
  tags: {owner: ops}
  metadataOptions: {httpTokens: required}
  blockDeviceMappings:
    - {deviceName: /dev/xvda, rootVolume: true, ebs: {volumeSize: 50Gi, volumeType: gp3, encrypted: yes}}
  kubelet:
    kubeReserved: {cpu: 100m}
    evictionHard: {memory.available: 5%}
  userData: |
    echo "${HOME}" {{ not ours }}
    ---
`

// mistake is one edit to a valid manifest, and the one finding that it must give.
type mistake struct {
	from, to string
	// "line: field: part of the message"
	want string
}

func checkMistakes(t *testing.T, valid string, mistakes []mistake) {
	t.Helper()
	if found := readText(t, valid).Findings; len(found) > 0 {
		t.Fatalf("the valid manifest gave %v", found)
	}
	for _, m := range mistakes {
		found := readText(t, strings.Replace(valid, m.from, m.to, 1)).Findings
		want := strings.SplitN(m.want, ": ", 3)
		if len(found) != 1 || found[0].Severity != Error || fmt.Sprint(found[0].Line) != want[0] ||
			!strings.HasSuffix(found[0].Field, want[1]) || !strings.Contains(found[0].Message, want[2]) {
			t.Errorf("%q for %q:\n got %v\nwant %s", m.to, m.from, found, m.want)
		}
	}
}

func TestMistakesInAPool(t *testing.T) {
	checkMistakes(t, pool, []mistake{
		{"taints:", "taints::", "18: spec.template.spec.taints:: doubled colon"},
		{"requirements:", "requirement:", `20: spec.template.spec.requirement: did you mean "requirements"`},
		{"expireAfter", "ExpireAfter", "16: ExpireAfter: Case matters"},
		{"weight", "wieght", `5: spec.wieght: did you mean "weight"`},
		{"weight: 10", "colour: red", "5: spec.colour: the keys here are"},
		{"  limits: {cpu: 100}", "  weight: 5", "6: spec.weight: first given on line 5"},
		{"{team: ops}", "{team: a, team: b}", "14: labels.team: duplicate"},
		{"weight: 10", "taints: []", "5: spec.taints: belongs at spec.template.spec.taints"},
		{"consolidateAfter: 1m", "consolidateAfter: 1m\n    expireAfter: 1h", "10: spec.disruption.expireAfter: belongs at spec.template.spec.expireAfter"},
		{"expireAfter: Never", "kubelet: {}", "16: spec.kubelet: EC2NodeClass"},
		{"expireAfter: Never", "kubelet: {maxPods: 20, kubeReserved: {cpu: 1}}", "16: spec.kubelet: EC2NodeClass"},
		{"1m", "30", "9: consolidateAfter: add a unit: 30s"},
		{"weight: 10", "spotToSpot: true", "5: spotToSpot: FEATURE_GATES=SpotToSpotConsolidation=true"},
		{"{cpu: 100}", "{resources: {cpu: 100}}", "6: spec.limits.resources: directly under spec.limits"},
		{"{cpu: 100}", "{cpus: 100}", `6: spec.limits.cpus: did you mean "cpu"`},
		{"{cpu: 100}", "{memory: 100GB}", "6: spec.limits.memory: did you mean 100Gi"},
		{"{cpu: 100}", "{cpu: 1e999999999}", "6: spec.limits.cpu: past the limit"},
		{"weight: 10", `weight: "10"`, "5: weight: remove the quotes"},
		{"weight: 10", "weight: 0", "5: weight: between 1 and 100"},
		{"weight: 10", "weight: 99999999999", "5: weight: 32-bit"},
		{"{cpu: 100}", "{nodes: 3}\n  replicas: 3", "5: weight: may not have a weight"},
		{`["2"]`, "[2]", "21: requirements[0].values[0]: quote it"},
		{"{team: ops}", "{team: no}", "14: labels.team: a boolean"},
		{"[amd64]", "amd64", "22: values: wants a list"},
		{"[amd64]", `["amd64,arm64"]`, "22: values[0]: separate list items"},
		{"Never", "30d", "16: expireAfter: write 720h"},
		{"Never", "never", `16: expireAfter: "Never"`},
		{"1m", "1.5m", "9: consolidateAfter: not a duration"},
		{"    consolidateAfter: 1m\n", "", "7: consolidateAfter: is required"},
		{"WhenEmpty", "WhenUnderutilized", "8: consolidationPolicy: WhenEmptyOrUnderutilized"},
		{"[Empty]", "[empty]", `11: reasons[0]: did you mean "Empty"`},
		{`"2", r`, `"101%", r`, "11: nodes: up to 100%"},
		{"mon-fri", "1-7", "11: schedule: not a cron line"},
		{"0 9", "TZ=UTC 0 9", "11: schedule: budget-time-zone"},
		{", duration: 8h", "", "11: duration: is required with a schedule"},
		{"8h", "90s", "11: duration: hours and minutes"},
		{"NoSchedule", "NoShedule", `19: effect: did you mean "NoSchedule"`},
		{"value: ops", `value: ""`, "19: value: is empty"},
		{"expireAfter: Never", "startupTaints: [{key: team, effect: NoSchedule}]", "16: startupTaints[0]: taint on line 19"},
		{"Gt", "GreaterThan", "21: operator: is not one of"},
		{`["2"]`, `["2", "3"]`, "21: values: exactly one value"},
		{"minValues: 1", "minValues: 2", "22: minValues: only 1 values"},
		{"instance-generation", "instance-genration", "21: key: instance-generation"},
		{"kubernetes.io/arch", "kubernetes.io/hostname", "22: key: may not set or require"},
		{"{team: ops}", "{karpenter.sh/team: ops}", "14: labels[karpenter.sh/team]: reserved domain"},
		{"group: karpenter.k8s.aws, ", "", "17: nodeClassRef.group: is required"},
		{"name: default}\n      t", "name: '${CLASS}'}\n      t", "17: nodeClassRef.name: unrendered"},
		{"name: default}\n      t", "name: ${CLASS}}\n      t", "17: : ${CLASS} is an unrendered"},
		{"weight: 10", "weight: {{ .Values.weight }}", "5: weight: {{ .Values.weight }} is an unrendered"},
		{"  weight: 10", "  {{- if .Values.weighted }}", "5: : unrendered"},
		{"  weight: 10", "\tweight: 10", "5: : with a tab"},
		{"NodePool", "Nodepool", `2: kind: did you mean "NodePool"`},
		{"NodePool", "ＮｏｄｅＰｏｏｌ", "2: kind: plain ASCII"},
		{"NodePool", "Fleet", "2: kind: the group karpenter.sh has NodePool"},
		{"karpenter.sh/v1", "karpenter.k8s.aws/v1", "1: apiVersion: write karpenter.sh/v1"},
		{"kind: NodePool", "Kind: NodePool", `2: Kind: did you mean "kind"`},
		{"{name: default}\ns", "{name: My_Pool}\ns", "3: metadata.name: not a valid name"},
		{"minValues: 1}\n", "minValues: 1}\n---\n" + strings.Replace(pool, "10", "11", 1), "24: metadata.name: also defined at <stdin>:1"},
	})
}

func TestMistakesInAClass(t *testing.T) {
	checkMistakes(t, class, []mistake{
		{"role: node", "role: node\n  instanceProfile: p", "5: spec.role: exactly one of"},
		{"role: node", "role: Node-${CLUSTER_NAME}", "5: spec.role: envsubst"},
		{"al2023@latest", "al2023", "6: alias: family@version"},
		{"al2023@latest", "al2032@latest", `6: alias: did you mean "al2023"`},
		{"al2023@latest}", "al2023@latest}, {id: ami-1}", "6: alias: only term"},
		{"alias: al2023@latest", "id: ami-1", "4: amiFamily: is required unless"},
		{"role: node", "role: node\n  amiFamily: AL2", "6: amiFamily: does not go with"},
		{"[{tags: {cluster: shop}}]", "[]", "7: subnetSelectorTerms: at least one"},
		{"[{tags: {cluster: shop}}]", "[{}]", "7: subnetSelectorTerms[0]: selects nothing"},
		{"cluster: shop", `cluster: ""`, "7: tags.cluster: needs a key and a value"},
		{"sg-0a1", "sg-0a1, name: web", "8: securityGroupSelectorTerms[0]: cannot share"},
		{"sg-0a1", "web", "8: id: not an ID"},
		{"owner: ops", "kubernetes.io/cluster/shop: owned", "9: tags[kubernetes.io/cluster/shop]: sets this tag itself"},
		{"httpTokens: required", "httpPutResponseHopLimit: 65", "10: httpPutResponseHopLimit: between 1 and 64"},
		{"50Gi", "50", "12: volumeSize: whole number of Gi"},
		{"50Gi", "18Ti", "12: volumeSize: 18432Gi"},
		{"volumeSize: 50Gi, ", "", "12: volumeSize: unless there is a snapshotID"},
		{"encrypted: yes", "volumeInitializationRate: 200", "12: volumeInitializationRate: needs a snapshotID"},
		{"rootVolume: true", "volumeType: gp3", "12: blockDeviceMappings[0].volumeType: belongs at spec.blockDeviceMappings[0].ebs.volumeType"},
		{"cpu: 100m", "cpu: -100m", "14: kubeReserved.cpu: negative"},
		{"5%", "105%", "15: evictionHard[memory.available]: up to 100%"},
		{"evictionHard", "evictionSoft", "15: evictionSoft[memory.available]: evictionSoftGracePeriod"},
		{"tags: {owner: ops}", "maxPods: 20", "9: spec.maxPods: belongs at spec.kubelet.maxPods"},
		{"tags: {owner: ops}", "connectionTracking: {udpTimeout: 5}", "9: udpTimeout: between 30 and 60"},
		{"tags: {owner: ops}", "placementGroupSelector: {}", "9: placementGroupSelector: exactly one"},
		{"tags: {owner: ops}", "networkInterfaces: [{networkCardIndex: 1, deviceIndex: 0, interfaceType: interface}]", "9: networkInterfaces: primary"},
	})
}

func TestMistakesInAWorkload(t *testing.T) {
	const containers = "      containers:"
	inSpec := func(line, want string) mistake {
		return mistake{containers, "      " + line + "\n" + containers, "13: " + want}
	}
	checkMistakes(t, web, []mistake{
		{"replicas: 3", "replicas: -1", "6: replicas: negative"},
		{"replicas: 3", "replicas: 2000000000", "6: replicas: limit of 1000000 pods"},
		{"replicas: 3", "nodeSelector: {a: b}", "6: spec.nodeSelector: belongs at spec.template.spec.nodeSelector"},
		{"            requests", "          requests", "18: containers[0].requests: belongs at spec.template.spec.containers[0].resources.requests"},
		{"500m}", "500m}\n            limits: {cpu: 100m}", "18: requests.cpu: more than its limit"},
		{"cpu: 500m", "gpu: 1", "18: requests.gpu: nvidia.com/gpu"},
		{"name: web", "name: web\n  namespace: Shop", "5: metadata.namespace: not a valid namespace"},
		{"apps/v1", "extensions/v1beta1", "1: apiVersion: write apps/v1"},
		{"Deployment", "Deployement", `2: kind: did you mean "Deployment"`},
		{"apiVersion: apps/v1\n", "kind: Service\n", "2: kind: put --- before it"},
		inSpec("tolerations: [{key: a, operator: exists}]", `operator: did you mean "Exists"`),
		inSpec("topologySpreadConstraints: [{maxSkew: 1, topologyKey: a, labelSelector: {}}]", "whenUnsatisfiable: is not one of"),
		inSpec("affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{}]}}", "topologyKey: is required"),
	})
}

func TestEveryFindingIsReportedInOneRun(t *testing.T) {
	text := "a: [\n---\n" + strings.NewReplacer("weight", "wieght", "Never", "1d", "Gt", "gt").Replace(pool) + "---\n" + strings.Replace(web, ": 3", ": three", 1)
	if found := readText(t, text).Findings; len(found.Errors()) != 5 {
		t.Errorf("found %v", found)
	}
}

func TestADumpMayComeFromANewerCluster(t *testing.T) {
	stored := strings.Replace(web, "name: web\n", "name: web\n  uid: u\n  managedFields: [{fieldsV1: {'f:spec': {}}}]\n", 1) + "status: {novel: 1}\n"
	found := readText(t, strings.Replace(stored, "replicas: 3", "futureField: 3", 1)).Findings
	if len(found) != 1 || found[0].Severity != Warning {
		t.Errorf("a new field gave %v", found)
	}
	if found := readText(t, strings.Replace(stored, "replicas", "replcas", 1)).Findings; found.Err() == nil {
		t.Errorf("a misspelling gave %v", found)
	}
}

// A list of lists is right nowhere, so it must be an error wherever it stands, and never a panic.
func TestAValueOfTheWrongShapeIsAnErrorEverywhere(t *testing.T) {
	wrong := &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{{Kind: yaml.SequenceNode}}}
	for _, valid := range []string{web, pool, class, provisioner, nodeTemplate, betaPool} {
		var document yaml.Node
		if err := yaml.Unmarshal([]byte(valid), &document); err != nil {
			t.Fatal(err)
		}
		var spoil func(parent *yaml.Node)
		spoil = func(parent *yaml.Node) {
			for i, child := range parent.Content {
				parent.Content[i] = wrong
				text, err := yaml.Marshal(&document)
				if err != nil || readText(t, string(text)).Findings.Err() == nil {
					t.Errorf("no error (%v) for\n%s", err, text)
				}
				parent.Content[i] = child
				spoil(child)
			}
		}
		spoil(document.Content[0])
	}
}
