// Command settle runs `karp simulate` on each workload, and prints what the nodes cost once all pods
// are bound: for each way that karp can open nodes, and for Karpenter's plan. With -shrink it
// measures consolidation after a scale-down instead.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"text/tabwriter"

	"github.com/karp-sh/karp/bench/internal/workload"
)

type settings struct {
	karp, karpenter, plans, scenarios string
	seeds, shrink                     int
}

// subject is a workload under measurement.
type subject struct {
	settings
	*workload.Workload
	path, name string
	catalog    []workload.Type
}

func main() {
	var s settings
	flag.StringVar(&s.karp, "karp", "karp", "the karp program")
	flag.StringVar(&s.karpenter, "karpenter", "karpenter-plan", "the karpenter-plan program")
	flag.StringVar(&s.plans, "plans", "plans", "folder of Karpenter's plans; a complete and valid one is used again")
	flag.StringVar(&s.scenarios, "scenarios", "scenarios", "folder to keep the scenarios and their manifests in")
	flag.IntVar(&s.seeds, "seeds", 1, "average over this many simulations, with other boot times and orders of binding")
	flag.IntVar(&s.shrink, "shrink", 0, "scale each Deployment down to this percentage, and measure consolidation")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: settle [flags] WORKLOAD.json...")
		flag.PrintDefaults()
	}
	if flag.Parse(); flag.NArg() == 0 || s.seeds < 1 || s.shrink < 0 || s.shrink > 99 {
		flag.Usage()
		os.Exit(2)
	}
	if err := settle(flag.Args(), s); err != nil {
		fmt.Fprintln(os.Stderr, "settle:", err)
		os.Exit(2)
	}
}

func settle(paths []string, s settings) error {
	catalog, err := workload.ReadCatalog(s.karp)
	if err != nil {
		return err
	}
	heading, measure := bindHeading, (*subject).bind
	if s.shrink > 0 {
		heading, measure = shrinkHeading, (*subject).consolidate
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, heading)
	for _, path := range paths {
		if err := measureFile(&subject{settings: s, path: path, name: workload.Name(path), catalog: catalog}, measure, table); err != nil {
			_ = table.Flush() // The rows so far took long; the error is the one to report.
			return fmt.Errorf("%s: %w", workload.Name(path), err)
		}
	}
	return table.Flush()
}

func measureFile(s *subject, measure func(*subject, io.Writer) error, table io.Writer) (err error) {
	if s.Workload, err = workload.Load(s.path); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(s.scenarios, s.name), 0o755); err != nil {
		return err
	}
	return measure(s, table)
}

// outcome is the JSON of `karp simulate`.
type outcome struct {
	Evictions, Nodes, PendingPods, PodsWaitedTwice int
	PricePerHour, LastChangeSeconds                float64
}

func (s *subject) simulate(name string, played scenario, seed int) (outcome, error) {
	fmt.Fprintf(os.Stderr, "%s: %s, seed %d\n", s.name, name, seed)
	var result outcome
	if err := s.write(name+".scenario.json", played); err != nil {
		return result, err
	}
	cmd := exec.Command(s.karp, "simulate", "-o", "json", "--seed", fmt.Sprint(seed), filepath.Join(s.scenarios, s.name, name+".scenario.json"))
	cmd.Stderr = os.Stderr
	data, err := cmd.Output()
	if err != nil {
		return result, fmt.Errorf("karp simulate: %w", err)
	}
	if err := json.Unmarshal(data, &result); err != nil {
		return result, err
	}
	if result.PendingPods > 0 {
		return result, fmt.Errorf("%s ends with %d pods pending, so its cost cannot be compared", name, result.PendingPods)
	}
	return result, nil
}
