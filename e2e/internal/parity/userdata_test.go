package parity

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// parts takes a content type, and any more headers, before each body.
func parts(boundary string, typesAndBodies ...string) string {
	text := "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"" + boundary + "\"\n\n"
	for part := range slices.Chunk(typesAndBodies, 2) {
		text += "--" + boundary + "\nContent-Type: " + part[0] + "\n\n" + part[1] + "\n"
	}
	return text + "--" + boundary + "--\n"
}

const shell, nodeConfig = "text/x-shellscript", "application/node.eks.aws"

func meaning(t *testing.T, text string) Facts {
	t.Helper()
	boot, err := ReadUserData(text)
	if err != nil {
		t.Fatal(err)
	}
	return boot.facts()
}

func TestUserDataIsReadAsANodeReadsIt(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want Facts
	}{
		"a later NodeConfig wins, but flags add up": {
			parts("b",
				nodeConfig, `spec: {kubelet: {config: {maxPods: 5, podsPerCore: 2, registerWithTaints: [{key: old, effect: NoSchedule}]}, flags: ["--node-labels=a=1,b=1", "--v=2"]}}`,
				nodeConfig, `spec: {kubelet: {config: {maxPods: 9, registerWithTaints: [{key: new, value: x, effect: NoExecute}]}, flags: ['--node-labels="b=2"']}}`),
			Facts{
				"parts.1.type": nodeConfig, "parts.2.type": nodeConfig, "nodeadm.spec.kubelet.config.maxPods": "9", "nodeadm.spec.kubelet.config.podsPerCore": "2",
				"labels.a": "1", "labels.b": "2", "kubelet.--v": "2", "taints.new:NoExecute": "x",
			},
		},
		"the call of bootstrap.sh": {
			parts("b", shell, "#!/bin/sh\n/etc/eks/bootstrap.sh 'it'\\''s' --ip-family ipv6 \\\n --kubelet-extra-args '--register-with-taints=\"a=b:NoSchedule,c:NoExecute\" --eviction-hard=pid.available<5%'\nreboot"),
			Facts{
				"parts.1.type": shell, "parts.1.text": "#!/bin/sh\n/etc/eks/bootstrap.sh\nreboot", "bootstrap.cluster": "it's", "bootstrap.--ip-family": "ipv6",
				"taints.a:NoSchedule": "b", "taints.c:NoExecute": "", "kubelet.--eviction-hard.pid.available": "<5%",
			},
		},
		"Bottlerocket": {
			"[settings.kubernetes]\nmax-pods = 9\nlog-level = '2'\nnode-labels = {a = 'b'}\nnode-taints = {c = ['d:NoSchedule', ':NoExecute']}",
			Facts{
				"toml.settings.kubernetes.max-pods": "9", "toml.settings.kubernetes.log-level": `"2"`,
				"labels.a": "b", "taints.c:NoSchedule": "d", "taints.c:NoExecute": "",
			},
		},
		"PowerShell": {
			"<powershell>\nown\n& \"$env:ProgramFiles\\Amazon\\EKS\\Start-EKSBootstrap.ps1\" -EKSClusterName 'it''s' -KubeletExtraArgs '--node-labels=\"a=b\"'\n</powershell>",
			Facts{"powershell.text": "own\nStart-EKSBootstrap.ps1", "powershell.-EKSClusterName": "it's", "labels.a": "b"},
		},
		"other text": {"#!/bin/sh\r\njoin\n", Facts{"text": "#!/bin/sh\r\njoin\n"}},
		"none":       {"", Facts{}},
	} {
		if diff := cmp.Diff(c.want, meaning(t, c.text)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestOnlyMeaningSetsUserDataApart(t *testing.T) {
	config := func(text string) string { return parts("b", nodeConfig, "spec: {kubelet: {config: "+text+"}}") }
	call := func(words string) string { return parts("b", shell, "/etc/eks/bootstrap.sh c "+words) }
	for name, c := range map[string]struct {
		a, b  string
		alike bool
	}{
		"boundaries":      {parts("b", shell, "ls"), parts("//", shell, "ls"), true},
		"encodings":       {parts("b", shell, "ls"), parts("b", shell+"\nContent-Transfer-Encoding: base64", base64.StdEncoding.EncodeToString([]byte("ls"))), true},
		"empty fields":    {config("{maxPods: 1}"), config("{maxPods: 1, kubeReserved: {}, clusterDNS: null}"), true},
		"durations":       {config("{evictionSoftGracePeriod: {a: 90s}}"), config("{evictionSoftGracePeriod: {a: 1m30s}}"), true},
		"order of flags":  {call(`--a 1 --kubelet-extra-args '--kube-reserved=a=1,b=2'`), call(`--kubelet-extra-args '--kube-reserved="b=2,a=1"' --a '1'`), true},
		"forms of tables": {"[settings.a]\nb = 1", "settings = {a = {b = 1}}", true},

		"order of parts":   {parts("b", shell, "a", shell, "b"), parts("b", shell, "b", shell, "a"), false},
		"types of parts":   {parts("b", shell, "a"), parts("b", "text/cloud-config", "a"), false},
		"headers of parts": {parts("b", shell, "a"), parts("b", shell+"\nMerge-Type: list(append)", "a"), false},
		"carriage returns": {parts("b", shell, "a\nb"), parts("b", shell, "a\r\nb"), false},
		"number and text":  {config("{maxPods: 1}"), config(`{maxPods: "1"}`), false},
		"order of a list":  {config("{clusterDNS: [a, b]}"), config("{clusterDNS: [b, a]}"), false},
		"a repeated taint": {call("--kubelet-extra-args --register-with-taints=a:NoSchedule"), call("--kubelet-extra-args --register-with-taints=a:NoSchedule,a:NoSchedule"), false},
		"signs":            {call("--kubelet-extra-args '--eviction-hard=a<1'"), call("--kubelet-extra-args '--eviction-hard=a=1'"), false},
	} {
		if found := differences(meaning(t, c.a), meaning(t, c.b)); (len(found) == 0) != c.alike {
			t.Errorf("%s: the differences are %v", name, found)
		}
	}
}

func TestUserDataThatNoNodeCouldReadIsAnError(t *testing.T) {
	for name, text := range map[string]string{
		"an open quote":        parts("b", shell, "/etc/eks/bootstrap.sh 'c"),
		"an option alone":      parts("b", shell, "/etc/eks/bootstrap.sh c --ip-family"),
		"no YAML":              parts("b", nodeConfig, "spec: ["),
		"no closing boundary":  strings.TrimSuffix(parts("b", shell, "ls"), "--b--\n"),
		"a label that is none": "[settings.kubernetes.node-labels]\na = 1",
	} {
		if _, err := ReadUserData(text); err == nil {
			t.Errorf("%s is taken", name)
		}
	}
}
