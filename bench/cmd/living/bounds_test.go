package main

import (
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/karp-sh/karp/bench/internal/workload"
)

// The bounds are a little above what the policy gives. Lower them when it gets better.
var bounds = []struct {
	workload                      string
	length                        time.Duration
	overFloor, evictionsPerPodDay float64
	launches                      int
}{
	{"web-small", 6 * time.Hour, 1.22, 3, 32},
	{"builds", 3 * time.Hour, 1.9, 0, 36},
}

const longestWait = 3 * time.Minute

func TestALivingClusterStaysCheapAndCalm(t *testing.T) {
	karp := filepath.Join(t.TempDir(), "karp")
	if output, err := exec.Command("go", "build", "-C", "../../..", "-o", karp, "./cmd/karp").CombinedOutput(); err != nil {
		t.Fatalf("building karp: %v\n%s", err, output)
	}
	catalog, err := workload.ReadCatalog(karp)
	if err != nil {
		t.Fatal(err)
	}
	for _, most := range bounds {
		t.Run(most.workload, func(t *testing.T) {
			w, err := findWorkload(most.workload)
			if err != nil {
				t.Fatal(err)
			}
			got, err := (&bench{karp: karp, catalog: catalog, seed: 1, length: most.length}).measure(w)
			if err != nil {
				t.Fatal(err)
			}
			atMost(t, "bill over floor", got.overFloor, most.overFloor)
			atMost(t, "evictions a pod a day", got.evictionsPerPodDay, most.evictionsPerPodDay)
			atMost(t, "launches", got.launches, most.launches)
			atMost(t, "longest wait", got.longestWait, longestWait)
			atMost(t, "pods pending at the end", got.pending, 0)
		})
	}
}

func atMost[N int | float64 | time.Duration](t *testing.T, what string, got, bound N) {
	t.Helper()
	report := t.Logf
	if got > bound {
		report = t.Errorf
	}
	report("%s: %v, and the bound is %v", what, got, bound)
}
