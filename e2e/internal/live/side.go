//go:build e2e

// Package live plays one demand to several autoscalers at once, each on its own control plane and AWS
// stand-in, and measures them from outside. docs/live.md has the method.
package live

import (
	"fmt"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/e2e/internal/demand"
	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/e2e/internal/site"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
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
	Karp      string
	Karpenter site.Karpenter
}

// side is one autoscaler with its cluster and its account.
type side struct {
	*site.Site
	autoscaler Autoscaler
	process    *harness.Process
	// files begins the path of each file that the side leaves.
	files string
	waits *waits
}

// newSide returns once the autoscaler has found its pool ready.
func newSide(t testing.TB, autoscaler Autoscaler, programs Programs, dir string) *side {
	t.Helper()
	s := &side{autoscaler: autoscaler, files: filepath.Join(dir, string(autoscaler))}
	// moto also lists types that the catalog gives no price.
	var types []string
	for _, listed := range catalog.Builtin().Proto().Types {
		types = append(types, listed.Name)
	}
	crds, policy := programs.Karpenter.CRDs(), api.WhenEmptyOrUnderutilized
	switch autoscaler {
	case Karp:
		crds = harness.RepoPath("deploy/crds")
	case KarpenterBalanced:
		policy = api.Balanced
	}
	s.Site = site.New(t, s.files+".audit", crds, types)
	s.Apply(demand.Cluster(policy, s.Account.Cluster, s.Account.NodeRole()))
	s.Boot(t, demand.PodStart, s.CatalogMachines(demand.Boot))
	s.waits = watchWaits(t, s.Client)
	s.start(programs)
	s.Eventually(string(autoscaler)+"'s pool is ready", func() error {
		if pool := harness.List[api.NodePool](s.Cluster, harness.Pools)[0]; !meta.IsStatusConditionTrue(pool.Status.Conditions, model.ConditionReady) {
			return fmt.Errorf("it has %+v", pool.Status.Conditions)
		}
		return nil
	})
	return s
}

func (s *side) start(programs Programs) {
	if s.autoscaler != Karp {
		s.process = s.StartKarpenter(programs.Karpenter, s.files+".out")
		return
	}
	karp := s.PrepareKarp(s.files)
	karp.Program = programs.Karp
	karp.Start()
	s.process = karp.Process
}

func (s *side) alive() error {
	if err := s.Alive(); err != nil {
		return fmt.Errorf("%w: see %s.out", err, s.files)
	}
	return nil
}
