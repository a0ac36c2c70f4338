package userdata

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/karp-sh/karp/internal/api"
)

func TestWindowsIsToldTheServiceCIDRAndTheFirstDNS(t *testing.T) {
	node := sample(api.FamilyWindows2022, "")
	node.Class.Kubelet.ClusterDNS = []string{"10.0.0.2", "10.0.0.3"}
	want := `<powershell>
& "$env:ProgramFiles\Amazon\EKS\Start-EKSBootstrap.ps1" -EKSClusterName 'prod' -APIServerEndpoint 'https://api.example.com' -Base64ClusterCA 'Y2E='` +
		` -ServiceCIDR '10.96.0.0/16' -DNSClusterIP '10.0.0.2' -KubeletExtraArgs '--node-labels="karpenter.sh/do-not-sync-taints=true,notkubernetes.io/x=y,team=web"` +
		` --register-with-taints="gpu=true:NoSchedule,karpenter.sh/unregistered:NoExecute" --max-pods=29 --eviction-hard="memory.available<5%" --image-gc-high-threshold=80'
</powershell>
`
	if diff := cmp.Diff(want, render(t, node)); diff != "" {
		t.Error(diff)
	}
	if _, warnings, _ := Render(node); len(warnings) != 1 || !strings.Contains(warnings[0], "instanceStorePolicy") {
		t.Errorf("warnings %q", warnings)
	}
}

func TestOwnPowerShellComesFirstAndUnchanged(t *testing.T) {
	const script = "Write-Host \"it's $env:COMPUTERNAME\" # 100% <b>\r\n$x = '$0'"
	for _, own := range []string{script, "\ufeff" + script, " <PowerShell>" + script + "</PowerShell>\r\n"} {
		if got := render(t, sample(api.FamilyWindows2019, own)); !strings.HasPrefix(got, "<powershell>\n"+script+"\n& ") {
			t.Errorf("%q became %q", own, got)
		}
	}
}

func TestTextStaysTextInPowerShell(t *testing.T) {
	node := sample(api.FamilyWindows2025, "")
	node.Cluster.Name = "a'; $(b) \u2019; c"
	if got := render(t, node); !strings.Contains(got, "-EKSClusterName 'a''; $(b) \u2019\u2019; c' ") {
		t.Error(got)
	}
	for want, change := range map[string]func(*Node){
		"userData has a <powershell> tag": func(n *Node) { n.Class.UserData = "secret\n</powershell><persist>true</persist>" },
		"name or endpoint":                func(n *Node) { n.Cluster.Endpoint = "</powershell>" },
		"not a valid setting":             func(n *Node) { n.Class.Kubelet.KubeReserved = map[string]string{"cpu": `1" --x="`} },
		"IPv6":                            func(n *Node) { n.Cluster.ServiceCIDR = "fd00::/108" },
	} {
		node := sample(api.FamilyWindows2022, "")
		change(&node)
		if _, _, err := Render(node); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
