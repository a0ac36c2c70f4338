//go:build e2e && parity

package parity

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/e2e/internal/parity"
	"github.com/karp-sh/karp/e2e/internal/site"
	"github.com/karp-sh/karp/replay"
)

func TestShadowTellsWhatKarpenterDid(t *testing.T) {
	const pool, peak, trough = "web", 6, 3
	dir, karpenter := emptied(t, filepath.Join("logs", t.Name())), realKarpenter(t)
	h := &handover{t: t, Site: site.New(t, filepath.Join(dir, "audit"), karpenter.CRDs(), []string{"m5.large"})}
	h.Boot(t, 0, h.CatalogMachines(10*time.Second))
	h.StartKarpenter(karpenter, filepath.Join(dir, "karpenter.out"))
	shadow := h.PrepareKarp(filepath.Join(dir, "shadow"), "--shadow", "--eviction-price=0")
	shadow.Start()
	ask := func(args ...string) string { return h.Run("karp-replay", append(args, shadow.LogDir)...).Stdout }

	// Each node gets one pod that stays and one that goes, so that only evictions can free any.
	h.apply(parity.Row{Name: pool, Pool: json.RawMessage(`{"disruption":{"consolidateAfter":"30s"}}`)})
	h.Apply(workload(pool, 0))
	// The port keeps these one to a node.
	h.Apply(halfNodes("filler", pool, peak, "{containerPort: 80, hostPort: 80}"))
	h.Eventually("Karpenter has made a node for each filler", h.Running("", peak))
	h.Scale(pool, peak)
	h.Eventually("the nodes are full", h.atRest(peak))
	h.Scale("filler", 0)
	for nodes := peak - 1; nodes >= trough; nodes-- {
		h.Eventually("Karpenter has removed a node", func() error {
			if left := len(h.Claims()); left > nodes {
				return fmt.Errorf("%d are left", left)
			}
			return nil
		})
	}
	h.Eventually("the fleet is consolidated", h.atRest(trough))
	// Karpenter says so of one node at a time, once it has nothing left to do.
	h.Eventually("Karpenter says why a node stays", func() error {
		if len(h.Events("Unconsolidatable")) == 0 {
			return errors.New("it has not")
		}
		return nil
	})
	h.Consistently("it stays so", afterwards, h.atRest(trough))
	shadow.Stop()

	evicted := map[string]bool{}
	for _, request := range must(h.Requests())(t) {
		if request.Kind() == "create pods/eviction" && request.ResponseStatus.Code < http.StatusMultipleChoices {
			evicted[request.ObjectRef.Name] = true
		}
	}
	t.Log("\n" + ask("summary") + ask("events", "--kind", "proposal,karpenter-event"))
	s := harness.RunJSON[replay.Summary](h.Cluster, "karp-replay", "summary", shadow.LogDir)
	if len(evicted) < peak-trough || s.PodsDisplaced != len(evicted) || s.Evictions != len(evicted) {
		t.Errorf("the audit log has %d evictions; the summary has %d, and %d pods displaced", len(evicted), s.Evictions, s.PodsDisplaced)
	}
	if s.Removals < peak-trough || s.RemovalsByReason["underutilized"]+s.RemovalsByReason["empty"] != s.Removals {
		t.Errorf("the removals are %v", s.RemovalsByReason)
	}
	// A claim and room for each pod that waited, and each node's removal.
	if most := 2*(2*peak+len(evicted)) + s.Launches; s.Proposals == 0 || s.Proposals > most {
		t.Errorf("%d proposals, want at most %d", s.Proposals, most)
	}
	var stories string
	for _, instance := range h.Account.EverLaunched() {
		stories += h.Run("karp-replay", "explain", shadow.LogDir, "node", instance.ID).Stdout
	}
	for _, want := range []string{
		"Karpenter nominated it for default/filler-", "Disrupting NodeClaim: Underutilized", "Karpenter deleted the claim", "(Unconsolidatable)", "karp first proposed",
	} {
		if !strings.Contains(stories, want) {
			t.Errorf("no node's explanation has %q:\n%s", want, stories)
		}
	}
	checkNothingForbidden(t, h.Site)
	h.Verify(shadow.LogDir)
}
