//go:build e2e

// Package live plays one demand to several autoscalers at once, each on its own control plane and AWS
// stand-in, and measures them from outside. docs/live.md has the method.
package live

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/e2e/internal/demand"
	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/test/awstest"
)

// Autoscaler is one of those that are compared.
type Autoscaler string

// The autoscalers, by their names in the result.
const (
	Karp              Autoscaler = "karp"
	Karpenter         Autoscaler = "karpenter"
	KarpenterBalanced Autoscaler = "karpenterBalanced"
)

func autoscalers() []Autoscaler { return []Autoscaler{Karp, Karpenter, KarpenterBalanced} }

// Programs holds absolute paths.
type Programs struct {
	Karp, Karpenter string
	// ProviderModule is the source of Karpenter's AWS provider, which has its CRDs and its chart.
	ProviderModule string
}

// side is one autoscaler with its cluster and its account.
type side struct {
	*harness.Cluster
	autoscaler Autoscaler
	account    *awstest.Account
	process    *harness.Process
	// files begins the path of each file that the side leaves.
	files string
	waits *waits
}

func (s *side) auditLog() string { return s.files + ".audit" }

// newSide returns once the autoscaler has found its pool ready.
func newSide(t testing.TB, autoscaler Autoscaler, programs Programs, dir string) *side {
	t.Helper()
	s := &side{autoscaler: autoscaler, account: awstest.NewAccount(t), files: filepath.Join(dir, string(autoscaler))}
	// moto also lists types that the catalog gives no price.
	s.account.Change(func(w *awstest.World) {
		for _, listed := range catalog.Builtin().Proto().Types {
			w.Types = append(w.Types, listed.Name)
		}
	})
	crds, policy, start := filepath.Join(programs.ProviderModule, "pkg/apis/crds"), api.WhenEmptyOrUnderutilized, s.startKarpenter
	switch autoscaler {
	case Karp:
		crds, start = harness.RepoPath("deploy/crds"), s.startKarp
	case KarpenterBalanced:
		policy = api.Balanced
	}
	s.Cluster = harness.Audited(t, s.auditLog(), crds)
	s.Apply("{apiVersion: v1, kind: Service, metadata: {name: kube-dns, namespace: kube-system}, spec: {clusterIP: 10.96.0.10, ports: [{port: 53}]}}")
	s.Apply(demand.Cluster(policy, s.account.Cluster, s.account.NodeRole()))
	s.bootInstances(t)
	s.waits = watchWaits(t, s.Client)
	start(programs)
	s.Eventually(string(autoscaler)+"'s pool is ready", func() error {
		s.Must(s.alive())
		if pool := harness.List[api.NodePool](s.Cluster, harness.Pools)[0]; !meta.IsStatusConditionTrue(pool.Status.Conditions, model.ConditionReady) {
			return fmt.Errorf("it has %+v", pool.Status.Conditions)
		}
		return nil
	})
	return s
}

// flags are the same for karp and Karpenter, and only say where things are.
func (s *side) flags() []string {
	return []string{"--cluster-name", s.account.Cluster, "--cluster-endpoint", s.Config.Host, "--interruption-queue", s.account.Cluster}
}

func (s *side) startKarp(programs Programs) {
	karp := s.NewKarp("karp", append([]string{"--cloud", "aws"}, s.flags()...)...)
	karp.Program, karp.LogDir, karp.Env = programs.Karp, s.files, s.account.Env(awstest.ControllerKey)
	karp.Start()
	s.process = karp.Process
}

// startKarpenter takes only the rights from the chart, since no container can run here.
func (s *side) startKarpenter(programs Programs) {
	const release, namespace = "karpenter", "kube-system"
	installed := s.Helm("install", release, filepath.Join(programs.ProviderModule, "charts/karpenter"), "--namespace", namespace,
		"--skip-crds", "--set", "replicas=0", "--set", "settings.clusterName="+s.account.Cluster)
	if installed.Code != 0 {
		s.Must(errors.New("installing Karpenter's chart: " + installed.Stderr))
	}
	env := append(s.account.Env(awstest.ControllerKey), "KUBECONFIG="+s.AccountKubeconfig(namespace, release))
	s.process = s.StartProgram(s.files+".out", env, programs.Karpenter, append(s.flags(), "--leader-election-namespace", namespace)...)
}

func (s *side) alive() error {
	if code, exited := s.process.ExitCode(); exited {
		return fmt.Errorf("%s exited with status %d: see %s.out", s.autoscaler, code, s.files)
	}
	return s.Alive()
}
