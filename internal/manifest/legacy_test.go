package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/karp-sh/karp/internal/api"
)

const provisioner = `apiVersion: karpenter.sh/v1alpha5
kind: Provisioner
metadata: {name: old}
spec:
  providerRef: {name: old}
  labels: {team: ops}
  taints: [{key: team, value: "", effect: NoSchedule}]
  kubeletConfiguration: {maxPods: 20, containerRuntime: containerd, kubeReserved: {cpu: 1}}
  limits: {resources: {cpu: 100}}
`

const nodeTemplate = `apiVersion: karpenter.k8s.aws/v1alpha1
kind: AWSNodeTemplate
metadata: {name: old}
spec:
  instanceProfile: node
  subnetSelector: {Name: "a, b", tier: private}
  securityGroupSelector: {aws-ids: "sg-1,sg-2"}
`

const betaPool = `apiVersion: karpenter.sh/v1beta1
kind: NodePool
metadata: {name: beta}
spec:
  disruption: {consolidationPolicy: WhenUnderutilized}
  template:
    spec:
      nodeClassRef: {name: old}
      requirements: []
`

func readOld(t *testing.T, documents ...string) ([]*api.NodePool, []*api.EC2NodeClass) {
	t.Helper()
	set := readText(t, strings.Join(documents, "---\n"))
	if len(set.Findings) > 0 {
		t.Fatal(set.Findings)
	}
	return All[*api.NodePool](set), All[*api.EC2NodeClass](set)
}

func TestOldAPIsKeepTheirOwnDefaults(t *testing.T) {
	const implied = "linux amd64 on-demand c,m,r 2"
	for name, c := range map[string]struct{ text, want string }{
		"v1alpha5":      {provisioner, "WhenEmpty Never Never " + implied},
		"TTLs":          {provisioner + "  ttlSecondsAfterEmpty: 30\n  ttlSecondsUntilExpired: 86400\n", "WhenEmpty 30s 24h " + implied},
		"consolidation": {provisioner + "  consolidation: {enabled: true}\n", "WhenEmptyOrUnderutilized 0s Never " + implied},
		"requirements": {provisioner + "  requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [t4g.large]}, {key: beta.kubernetes.io/arch, operator: In, values: [arm64]}]\n",
			"WhenEmpty Never Never t4g.large arm64 linux on-demand"},
		"v1beta1": {betaPool, "WhenEmptyOrUnderutilized 0s 720h"},
	} {
		pools, _ := readOld(t, c.text, nodeTemplate)
		spec := pools[0].Spec
		got := fmt.Sprint(spec.Disruption.ConsolidationPolicy, " ", spec.Disruption.ConsolidateAfter, " ", spec.Template.Spec.ExpireAfter)
		for _, r := range spec.Template.Spec.Requirements {
			got += " " + strings.Join(r.Values, ",")
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestATemplateBecomesAClass(t *testing.T) {
	_, classes := readOld(t, provisioner, nodeTemplate)
	spec := classes[0].Spec
	got := fmt.Sprintln(spec.AMISelectorTerms[0].Alias, spec.SubnetSelectorTerms, spec.SecurityGroupSelectorTerms[1].ID,
		*spec.MetadataOptions.HTTPPutResponseHopLimit, *spec.Kubelet.MaxPods, spec.Kubelet.KubeReserved)
	if want := "al2@latest [{map[Name:a tier:private] } {map[Name:b tier:private] }] sg-2 2 20 map[cpu:1]\n"; len(classes) != 1 || got != want {
		t.Errorf("got %swant %s", got, want)
	}
}

func TestPoolsWithDifferentKubeletsGetTheirOwnClasses(t *testing.T) {
	pools, classes := readOld(t, provisioner, betaPool, nodeTemplate)
	if len(classes) != 2 || classes[0].Spec.Kubelet != nil || *classes[1].Spec.Kubelet.MaxPods != 20 ||
		pools[0].Spec.Template.Spec.NodeClassRef.Name != classes[1].Name || pools[1].Spec.Template.Spec.NodeClassRef.Name != "old" {
		t.Errorf("pools %v, classes %v", pools, classes)
	}
	if found := readText(t, provisioner).Findings; len(found) != 1 || !strings.Contains(found[0].Message, "they are lost") {
		t.Errorf("without the class: %v", found)
	}
}

func TestAnInlineProviderBecomesAClass(t *testing.T) {
	_, classes := readOld(t, strings.Replace(provisioner, "providerRef: {name: old}",
		"provider: {amiFamily: Bottlerocket, subnetSelector: {a: b}, securityGroupSelector: {a: b}}", 1))
	if len(classes) != 1 || classes[0].Name != "old" || classes[0].Spec.Family() != api.FamilyBottlerocket || classes[0].Spec.Kubelet == nil {
		t.Errorf("classes %v", classes)
	}
}

func TestMistakesInOldAPIsNameTheOldFields(t *testing.T) {
	checkMistakes(t, provisioner+"---\n"+nodeTemplate, []mistake{
		{"NoSchedule", "Never", "7: spec.taints[0].effect: is not one of"},
		{"{cpu: 100}", "{cpus: 100}", `9: spec.limits.resources.cpus: did you mean "cpu"`},
		{"maxPods: 20", "maxPods: -1", "8: spec.kubeletConfiguration.maxPods: negative"},
		{"labels: {team: ops}", "ttlSecondsAfterEmpty: 30\n  consolidation: {enabled: true}", "6: spec.ttlSecondsAfterEmpty: keep one"},
		{"labels: {team: ops}", "ttlSecondsAfterEmpty: 30s", "6: spec.ttlSecondsAfterEmpty: wants a whole number"},
		{"instanceProfile: node", "launchTemplate: mine", "15: spec.launchTemplate: cannot use a launch template"},
		{"instanceProfile: node", "amiFamily: Custom", "14: spec.amiSelector: is required"},
	})
	checkMistakes(t, betaPool, []mistake{
		{"Underutilized}", "Underutilized, consolidateAfter: 1m}", "5: consolidateAfter: allows no delay"},
		{"WhenUnderutilized", "WhenEmpty", "5: consolidateAfter: is required"},
		{"Underutilized}", "Underutilized, expireAfter: 1d}", "5: spec.disruption.expireAfter: write 24h"},
		{"requirements: []", "expireAfter: 1h", "9: spec.template.spec.expireAfter: belongs at spec.disruption.expireAfter"},
	})
}

func TestAKeyThatAnOldServerDroppedIsFound(t *testing.T) {
	annotated := strings.Replace(betaPool, "{name: beta}",
		`{name: beta, annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"spec": {"limit": {"cpu": 4}}}'}}`, 1)
	if found := readText(t, annotated).Findings; len(found) != 1 || found[0].Field != "spec.limit" || found[0].Severity != Warning {
		t.Errorf("found %v", found)
	}
}
