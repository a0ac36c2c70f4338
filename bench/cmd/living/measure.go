package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/karp-sh/karp/bench/internal/living"
	"github.com/karp-sh/karp/bench/internal/workload"
)

type bench struct {
	karp    string
	catalog []workload.Type
	seed    uint64
	// length is zero for each workload's own.
	length   time.Duration
	settings map[string]string
	// keep is a folder, or empty to keep nothing.
	keep string
}

type score struct {
	meanPods, overFloor, evictionsPerPodDay float64
	launches, waited, pending               int
	longestWait, cpu                        time.Duration
}

// outcome is the JSON of `karp simulate`.
type outcome struct {
	Launches, Evictions, PodsWaited, PendingPods int
	Cost, LongestWaitSeconds                     float64
}

func (b *bench) measure(w living.Workload) (score, error) {
	length := cmp.Or(b.length, w.Length)
	day := w.Generate(b.seed, length)
	demand, err := day.Demand(b.catalog)
	if err != nil {
		return score{}, err
	}
	if demand.PodDays == 0 {
		return score{}, errors.New("no pod is asked for in so short a run")
	}
	run, cpu, err := b.simulate(fmt.Sprint(w.Name, "-", b.seed), day)
	return score{
		meanPods: demand.PodDays * 24 / length.Hours(), overFloor: run.Cost / demand.FloorUSD, evictionsPerPodDay: float64(run.Evictions) / demand.PodDays,
		launches: run.Launches, waited: run.PodsWaited, pending: run.PendingPods,
		longestWait: time.Duration(run.LongestWaitSeconds * float64(time.Second)), cpu: cpu,
	}, err
}

// simulate fails also if the log does not replay exactly.
func (b *bench) simulate(name string, day *living.Day) (run outcome, cpu time.Duration, err error) {
	dir := b.keep
	if dir == "" {
		if dir, err = os.MkdirTemp("", "karp-living-"); err != nil {
			return run, 0, err
		}
		defer func() { _ = os.RemoveAll(dir) }() // What is left in a temporary folder does no harm.
	}
	scenario, err := day.Scenario(b.settings)
	if err != nil {
		return run, 0, err
	}
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(path+".json", scenario, 0o644)); err != nil {
		return run, 0, err
	}
	cmd := exec.Command(b.karp, "simulate", path+".json", "-o", "json", "--log", path+"-log")
	data, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return run, 0, fmt.Errorf("karp simulate: %w\n%s", err, exit.Stderr)
	}
	if err != nil {
		return run, 0, err
	}
	err = json.Unmarshal(data, &run)
	return run, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), err
}
