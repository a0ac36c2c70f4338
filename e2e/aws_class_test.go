//go:build e2e

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/test/awstest"
)

func TestAWSUnderAPolicyOnTypesAndANewAuthority(t *testing.T) {
	a := newOnAWS(t, harness.Alongside(t))
	a.account.Change(func(w *awstest.World) {
		w.Forbids = func(instanceType, _, _ string) bool { return !strings.HasPrefix(instanceType, "m5.") }
	})
	// karp gets a file of its own, as a pod has.
	authority := filepath.Join(t.TempDir(), "ca.crt")
	old, err := os.ReadFile(a.Config.CAFile)
	a.Must(err)
	a.Must(os.WriteFile(authority, old, 0o600))
	kubeconfig, err := clientcmd.LoadFromFile(a.Kubeconfig)
	a.Must(err)
	kubeconfig.AuthInfos["e2e"].Token = a.ChartConfig(a.karp.Args...).BearerToken
	kubeconfig.Clusters["e2e"].CertificateAuthority = authority
	a.Must(clientcmd.WriteToFile(*kubeconfig, authority+".kubeconfig"))
	a.karp.Args = append(a.karp.Args, "--kubeconfig", authority+".kubeconfig")

	a.bootInstances(t)
	a.Apply(a.nodeClass() + "---" + oneTypePool + "---" + webDeployment(1))
	a.karp.Start()
	a.Eventually("the pod runs", a.Running(webPods, 1))
	a.Eventually("it has a node", a.fleetOf(1, nil))
	claim, node := a.Claims()[0], a.Nodes()[0]
	if claim.Annotations[api.AnnotationInstanceProfile] != a.account.Instances()[0].Profile || node.Labels[model.LabelTenancy] != model.TenancyDefault {
		t.Errorf("the claim's annotations: %v; the node's labels: %v", claim.Annotations, node.Labels)
	}
	if calls := a.account.Calls("ec2:RunInstances dry"); calls != 1 {
		t.Errorf("%d dry runs, want one of the pool's own type", calls)
	}

	successor, _, err := cert.GenerateSelfSignedCertKey("successor", nil, nil)
	a.Must(err)
	a.Must(os.WriteFile(authority+".new", slices.Concat(old, successor), 0o600))
	a.Must(os.Rename(authority+".new", authority))
	a.Eventually("a node that trusts the successor has taken its place", a.fleetOf(1, func(i *awstest.Instance) bool {
		config, err := i.Nodeadm()
		return err == nil && bytes.Contains(config.Spec.Cluster.CertificateAuthority, successor)
	}))
	a.Eventually("the pod runs on it", a.Running(webPods, 1))
	a.karp.Stop()
	if launched := len(a.account.EverLaunched()); launched != 2 {
		t.Errorf("%d instances were launched, want 2", launched)
	}
	a.Verify(a.karp.LogDir)
}
