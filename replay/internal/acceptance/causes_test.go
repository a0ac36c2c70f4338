package acceptance

import (
	"slices"
	"strings"
	"testing"

	"github.com/karp-sh/karp/replay"
)

func TestARefusalThatCameBeforeThePodsIsTheCauseOfTheirWait(t *testing.T) {
	found := simulate(t, parse(t, "duration: 30m\ntimeline: [{at: 5m, delete: nodepool/main}]"+smallCatalog, pool(eager, "s4"), deployment("web", 6, "1")), true).findings()
	at := slices.IndexFunc(found, func(f replay.Finding) bool { return f.Kind == "long-pending" })
	if at < 0 {
		t.Fatalf("got %+v", found)
	}
	says(t, wordsOf(found[at]), "there is no NodePool", "Create a NodePool")
}

func TestPodsThatWaitedForKarpToStartAreFound(t *testing.T) {
	away := func(downFor, scaleAt string) run {
		return simulate(t, parse(t, "duration: 1h\ntimeline: [{at: 10m, restart: {downFor: "+downFor+"}}, {at: "+scaleAt+", scale: {object: deployment/web, replicas: 9}}]"+smallCatalog,
			pool(eager, "s4"), deployment("web", 1, "3")), true)
	}
	f := away("30m", "12m").diagnose("long-pending")[0]
	says(t, wordsOf(f), "8 pods", "28m for karp to start", "not running")
	away("30m", "39m").diagnose()
	away("2m", "10m30s").diagnose()
}

func TestTheRemedyForDeadNodesFitsTheWorkload(t *testing.T) {
	play := func(timeline, workload string) replay.Finding {
		return simulate(t, parse(t, "duration: 40m\ntimeline: ["+timeline+"]"+smallCatalog, pool(eager, "s2"), workload), true).diagnose("no-ready-pod")[0]
	}
	says(t, play("{at: 5m, notReady: {for: 4m}}", deployment("web", 3, "1500m")).Remedy, "on several nodes", "a zone")

	db := strings.Replace(deployment("db", 1, "1"), "Deployment", "StatefulSet", 1)
	stuck := play("{at: 5m, notReady: {}}", db)
	says(t, stuck.Remedy, "Delete the dead node's NodeClaim")
	if mended := play("{at: 5m, notReady: {}}, {at: 15m, deleteClaims: {}}", db); !stuck.Ongoing || mended.Ongoing {
		t.Errorf("before the remedy there is %+v, and after it %+v", stuck, mended)
	}
}
