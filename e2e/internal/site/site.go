//go:build e2e

// Package site is a control plane and an AWS stand-in on loopback, on which karp or the real Karpenter
// runs under the rights that its own chart gives.
package site

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/test/awstest"
)

const (
	// Namespace holds kube-dns, and Karpenter's release and lease.
	Namespace = "kube-system"
	// DNS is the address that kube-dns has at first.
	DNS = "10.96.0.10"
)

// Karpenter holds absolute paths.
type Karpenter struct {
	// Program is what bench/cmd/karpenter builds.
	Program string
	// ProviderModule is the source of the AWS provider, which has the CRDs and the chart.
	ProviderModule string
}

// CRDs returns the folder of Karpenter's own.
func (k Karpenter) CRDs() string { return filepath.Join(k.ProviderModule, "pkg/apis/crds") }

// Site is one cluster with its account.
type Site struct {
	*harness.Cluster
	Account *awstest.Account

	auditLog string
	// karpenter is the one that was started last, unless the test has ended it.
	karpenter *harness.Process
}

// New starts a site with the CRDs in a folder, and an account that sells the given instance types.
func New(t testing.TB, auditLog, crds string, types []string) *Site {
	t.Helper()
	s := &Site{Account: awstest.NewAccount(t), auditLog: auditLog}
	s.Account.Change(func(w *awstest.World) { w.Types = types })
	s.Cluster = harness.Audited(t, auditLog, crds)
	s.ServeDNS(DNS)
	return s
}

// ServeDNS creates the Service from which both autoscalers learn the address of DNS, and the IP family.
func (s *Site) ServeDNS(address string) {
	s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: kube-dns, namespace: %s},
  spec: {clusterIP: %q, ports: [{port: 53}]}}`, Namespace, address))
}

// flags are the same for karp and Karpenter, and only say where things are.
func (s *Site) flags() []string {
	return []string{"--cluster-name", s.Account.Cluster, "--cluster-endpoint", s.Config.Host, "--interruption-queue", s.Account.Cluster}
}

// PrepareKarp returns a karp for this site that is not yet started.
func (s *Site) PrepareKarp(logDir string, flags ...string) *harness.Karp {
	karp := s.NewKarp("karp", slices.Concat([]string{"--cloud", "aws"}, s.flags(), flags)...)
	karp.LogDir, karp.Env = logDir, s.Account.Env(awstest.ControllerKey)
	return karp
}

// StartKarpenter takes only the rights from the chart, since no container can run here.
func (s *Site) StartKarpenter(k Karpenter, output string, flags ...string) *harness.Process {
	const release = "karpenter"
	installed := s.Helm("upgrade", "--install", release, filepath.Join(k.ProviderModule, "charts/karpenter"), "--namespace", Namespace,
		"--skip-crds", "--set", "replicas=0", "--set", "settings.clusterName="+s.Account.Cluster)
	if installed.Code != 0 {
		s.Must(errors.New("installing Karpenter's chart: " + installed.Stderr))
	}
	env := append(s.Account.Env(awstest.ControllerKey), "KUBECONFIG="+s.AccountKubeconfig(Namespace, release))
	s.karpenter = s.StartProgram(output, env, k.Program, slices.Concat(s.flags(), []string{"--leader-election-namespace", Namespace}, flags)...)
	return s.karpenter
}

// KillKarpenter leaves its lease to run out.
func (s *Site) KillKarpenter() {
	s.karpenter.Kill()
	s.karpenter = nil
}

// Alive fails if Karpenter has ended, as well as for what Cluster.Alive does.
func (s *Site) Alive() error {
	if s.karpenter != nil {
		if code, exited := s.karpenter.ExitCode(); exited {
			return fmt.Errorf("the real Karpenter exited with status %d", code)
		}
	}
	return s.Cluster.Alive()
}

// Eventually gives up at once if Karpenter has ended.
func (s *Site) Eventually(what string, check func() error) {
	s.Cluster.Eventually(what, func() error {
		s.Must(s.Alive())
		return check()
	})
}
