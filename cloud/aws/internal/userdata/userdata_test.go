package userdata

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pelletier/go-toml/v2"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

func sample(family api.AMIFamily, own string) Node {
	return Node{
		Cluster: Cluster{Name: "prod", Endpoint: "https://api.example.com", CA: "Y2E=", ServiceCIDR: "10.96.0.0/16", DNS: netip.MustParseAddr("10.96.0.10")},
		Class: &api.EC2NodeClassSpec{AMIFamily: family, UserData: own, InstanceStorePolicy: api.RAID0, Kubelet: &api.KubeletConfiguration{
			EvictionHard: map[string]string{"memory.available": "5%"}, ImageGCHighThresholdPercent: new(int32(80)),
		}},
		Labels:  model.Labels{}.With("team", "web").With("node-role.kubernetes.io/web", "").With("kubernetes.io/os", "linux").With("notkubernetes.io/x", "y"),
		Taints:  []*pb.Taint{{Key: "gpu", Value: "true", Effect: pb.TaintEffect_TAINT_EFFECT_NO_SCHEDULE}, {Key: model.TaintUnregistered, Effect: pb.TaintEffect_TAINT_EFFECT_NO_EXECUTE}},
		MaxPods: 29,
	}
}

func render(t *testing.T, node Node) string {
	t.Helper()
	text, _, err := Render(node)
	if again, _, _ := Render(node); err != nil || again != text {
		t.Fatalf("error %v, or two renderings differ", err)
	}
	return text
}

func partsOf(t *testing.T, node Node) (types, bodies []string) {
	t.Helper()
	parts, err := splitMIME(render(t, node))
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range parts {
		types, bodies = append(types, p.header.Get("Content-Type")+p.header.Get("Content-Transfer-Encoding")), append(bodies, p.body)
	}
	return types, bodies
}

func TestAL2023(t *testing.T) {
	_, bodies := partsOf(t, sample(api.FamilyAL2023, ""))
	want := `apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster:
    apiServerEndpoint: https://api.example.com
    certificateAuthority: Y2E=
    cidr: 10.96.0.0/16
    name: prod
  instance:
    localStorage:
      strategy: RAID0
  kubelet:
    config:
      clusterDNS:
      - 10.96.0.10
      evictionHard:
        memory.available: 5%
      imageGCHighThresholdPercent: 80
      maxPods: 29
      registerWithTaints:
      - effect: NoSchedule
        key: gpu
        value: "true"
      - effect: NoExecute
        key: karpenter.sh/unregistered
    flags:
    - --node-labels=karpenter.sh/do-not-sync-taints=true,notkubernetes.io/x=y,team=web
`
	if diff := cmp.Diff([]string{want}, bodies); diff != "" {
		t.Error(diff)
	}
}

func TestOwnPartsComeFirstAndUnchanged(t *testing.T) {
	const script, config = "#!/bin/sh\necho a: b\n--//--\n", "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n"
	for own, want := range map[string][2]string{
		"\n" + script:                            {typeShell, script},
		"echo a: b":                              {typeShell, "echo a: b"},
		config:                                   {typeNodeConfig, config},
		"#cloud-config\npackages: [jq]":          {typeCloudConfig, "#cloud-config\npackages: [jq]"},
		"Content-Type: text/x-include-url\n\nab": {"text/x-include-url", "ab"},
		"MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n--//\nContent-Type: a/b\nContent-Transfer-Encoding: base64\n\nYQ==\n--//--\n": {"a/bbase64", "YQ=="},
	} {
		types, bodies := partsOf(t, sample(api.FamilyAL2023, own))
		if len(types) != 2 || [2]string{types[0], bodies[0]} != want || types[1] != typeNodeConfig {
			t.Errorf("%q gave %q, %q", own, types, bodies)
		}
	}
	if got := render(t, sample(api.FamilyCustom, script)); got != script {
		t.Errorf("Custom gave %q", got)
	}
}

func TestWhatKarpenterAcceptsIsAccepted(t *testing.T) {
	const head = "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"B\"\n\n--B\nContent-Type: text/x-shellscript\n\n"
	const script = "#!/bin/bash\necho hello\n"
	for _, family := range []api.AMIFamily{api.FamilyAL2, api.FamilyAL2023} {
		for _, own := range []string{
			head + script + "\n--B", head + script + "\n--B\n", head + script + "\n--B--",
			strings.ReplaceAll(script, "\n", "\r\n"), strings.ReplaceAll(head+script+"\n--B--\n", "\n", "\r\n"),
		} {
			if _, bodies := partsOf(t, sample(family, own)); len(bodies) != 2 || bodies[0] != script {
				t.Errorf("%s: %q gave %q", family, own, bodies)
			}
		}
	}
	if got := render(t, sample(api.FamilyCustom, "a\r\n")); got != "a\r\n" {
		t.Errorf("Custom gave %q", got)
	}
}

func TestADocumentWithNoPartIsAWarning(t *testing.T) {
	_, warnings, err := Render(sample(api.FamilyAL2023, "Content-Type: multipart/mixed; boundary=A\n\n--B\n\necho lost\n--B--\n"))
	if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], "boundary") {
		t.Errorf("warnings %q, error %v", warnings, err)
	}
}

func TestAL2(t *testing.T) {
	node := sample(api.FamilyAL2, "")
	node.Cluster.Name, node.Cluster.DNS = "it's $(x)", netip.MustParseAddr("fd00::a")
	_, bodies := partsOf(t, node)
	want := `#!/bin/bash -xe
exec > >(tee /var/log/user-data.log|logger -t user-data -s 2>/dev/console) 2>&1
/etc/eks/bootstrap.sh 'it'\''s $(x)' \
  --apiserver-endpoint 'https://api.example.com' \
  --b64-cluster-ca 'Y2E=' \
  --ip-family 'ipv6' \
  --dns-cluster-ip 'fd00::a' \
  --use-max-pods 'false' \
  --kubelet-extra-args '--node-labels=karpenter.sh/do-not-sync-taints=true,notkubernetes.io/x=y,team=web` +
		` --register-with-taints=gpu=true:NoSchedule,karpenter.sh/unregistered:NoExecute --max-pods=29` +
		` --eviction-hard=memory.available<5% --image-gc-high-threshold=80' \
  --local-disks 'raid0'
`
	if diff := cmp.Diff([]string{want}, bodies); diff != "" {
		t.Error(diff)
	}
}

func TestAClassesOwnKubeletSettingsReachAL2(t *testing.T) {
	node := sample(api.FamilyAL2, "")
	node.Class.Kubelet = &api.KubeletConfiguration{ClusterDNS: []string{"fd00::b"}, MaxPods: new(int32(40)), PodsPerCore: new(int32(12))}
	_, bodies := partsOf(t, node)
	for _, want := range []string{"--ip-family 'ipv6'", "--max-pods=40 --pods-per-core=12"} {
		if !strings.Contains(bodies[0], want) {
			t.Errorf("%s is not in %s", want, bodies[0])
		}
	}
}

func TestBottlerocket(t *testing.T) {
	var got, want table
	text := render(t, sample(api.FamilyBottlerocket, `
settings.motd = "hello"
[settings.kubernetes]
max-pods = 1
kube-api-qps = 30
node-labels = {own = "kept", team = "lost"}
node-taints = {own = ["lost:NoSchedule"]}`))
	if err := toml.Unmarshal([]byte(text), &got); err != nil {
		t.Fatal(err)
	}
	if err := toml.Unmarshal([]byte(`
settings.motd = "hello"
[settings.kubernetes]
cluster-name = "prod"
api-server = "https://api.example.com"
cluster-certificate = "Y2E="
cluster-dns-ip = "10.96.0.10"
max-pods = 29
kube-api-qps = 30
image-gc-high-threshold-percent = "80"
eviction-hard = {"memory.available" = "5%"}
node-labels = {own = "kept", team = "web", "notkubernetes.io/x" = "y", "karpenter.sh/do-not-sync-taints" = "true"}
node-taints = {gpu = ["true:NoSchedule"], "karpenter.sh/unregistered" = [":NoExecute"]}
[settings.bootstrap-commands.000-mount-instance-storage]
mode = "always"
essential = true
commands = [["apiclient", "ephemeral-storage", "init"],
  ["apiclient", "ephemeral-storage", "bind", "--dirs", "/var/lib/containerd", "/var/lib/kubelet", "/var/log/pods"]]`), &want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestBottlerocketLosesUnknownKeys(t *testing.T) {
	text, warnings, err := Render(sample(api.FamilyBottlerocket, `
stray = "secret"
[settings.host-containers.admin]
anything = "kept-1"
[settings.kubernetes]
unknown-setting = "secret"
Cluster-Domain = "kept-2"
node-labels = {Own = "kept-3"}
static-pods.Mine = {manifest = "kept-4", enabeld = "secret"}
[settings.bootstrap-commands.mine]
commands = [["kept-5"]]
when = "secret"`))
	want := `: "settings.bootstrap-commands.mine.when", "settings.kubernetes.static-pods.Mine.enabeld", "settings.kubernetes.unknown-setting", "stray"`
	if err != nil || len(warnings) != 1 || !strings.HasSuffix(warnings[0], want) {
		t.Fatalf("warnings %q, error %v", warnings, err)
	}
	if strings.Contains(text+warnings[0], "secret") || strings.Count(text, "kept-") != 5 || !strings.Contains(text, "cluster-domain") || !strings.Contains(text, "Own") {
		t.Errorf("got:\n%s", text)
	}
}

func TestBottlerocketNamesFoldersOnlyWhereItMust(t *testing.T) {
	for _, c := range []struct {
		alias, image string
		named        bool
	}{
		{alias: "bottlerocket@latest"},
		{alias: "bottlerocket@v1.46.0"},
		{alias: "bottlerocket@2.0.0"},
		{alias: "bottlerocket@v1.45.9", named: true},
		{image: "bottlerocket-aws-k8s-1.33-x86_64-v1.46.0-431fe75a"},
		{image: "bottlerocket-aws-k8s-1.50-x86_64-v1.9.0-431fe75a", named: true},
		{image: "our-image-v3.0.0", named: true},
	} {
		node := sample(api.FamilyBottlerocket, "")
		node.Class.AMISelectorTerms, node.ImageName = []api.AMISelectorTerm{{Alias: c.alias}}, c.image
		if text := render(t, node); strings.Contains(text, "--dirs") != c.named || !strings.Contains(text, "'bind'") {
			t.Errorf("%+v gave:\n%s", c, text)
		}
	}
}

func TestNoValueBecomesACommand(t *testing.T) {
	for _, family := range []api.AMIFamily{api.FamilyAL2, api.FamilyAL2023, api.FamilyBottlerocket} {
		for _, text := range []string{"a'b", "$(id)", "`id`", "a b", "a\nb", "a,b=c", `a"b`, "a;b"} {
			for i, change := range []func(*Node){
				func(n *Node) { n.Labels = model.Labels{}.With("k", text) },
				func(n *Node) { n.Labels = model.Labels{}.With(text, "v") },
				func(n *Node) { n.Taints[0].Key = text },
				func(n *Node) { n.Taints[0].Value = text },
				func(n *Node) { n.Class.Kubelet.ClusterDNS = []string{"fe80::1%" + text} },
				func(n *Node) { n.Class.Kubelet.KubeReserved = map[string]string{"pid": text} },
				func(n *Node) {
					n.Class.Kubelet.EvictionSoftGracePeriod = map[string]api.Duration{"pid.available": api.Duration(text)}
				},
			} {
				node := sample(family, "")
				change(&node)
				if _, _, err := Render(node); err == nil {
					t.Errorf("%s took %q in place %d", family, text, i)
				}
			}
		}
	}
}

func TestErrorsDoNotQuoteUserData(t *testing.T) {
	for own, family := range map[string]api.AMIFamily{
		"MIME-Version: 1.0\nsecret\n": api.FamilyAL2,
		"Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: a/b\n\nsecret": api.FamilyAL2023,
		"token = secret":         api.FamilyBottlerocket,
		"secret = 1\nsecret = 2": api.FamilyBottlerocket,
		"settings = 'secret'":    api.FamilyBottlerocket,
	} {
		if _, _, err := Render(sample(family, own)); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave the error %v", own, err)
		}
	}
}
