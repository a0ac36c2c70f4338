// Command living runs `karp simulate` on generated days of changing demand, and prints for each the
// bill over the floor, the evictions, the launches and the waits.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/karp-sh/karp/bench/internal/living"
	"github.com/karp-sh/karp/bench/internal/workload"
)

// Columns have fixed widths, so that each row can be printed as soon as it is known.
const (
	headingFormat = "%-10s  %9s  %10s  %17s  %8s  %6s  %12s  %7s  %6s\n"
	rowFormat     = "%-10s  %9.0f  %10.3f  %17.2f  %8d  %6d  %12v  %7d  %6.1f\n"
)

func main() {
	b := bench{settings: map[string]string{}}
	flag.StringVar(&b.karp, "karp", "karp", "the karp program")
	names := flag.String("workload", strings.Join(workloadNames(), ","), "the workloads to run, with commas between")
	flag.Uint64Var(&b.seed, "seed", 1, "decides the demand, boot times and ties")
	hours := flag.Float64("hours", 0, "how long to simulate, 1 to 8760, in place of each workload's own length")
	flag.StringVar(&b.keep, "keep", "", "keep each scenario and its log in this folder")
	flag.Func("set", "change one of karp's settings, as `key=value`; may be repeated", func(text string) error {
		key, value, found := strings.Cut(text, "=")
		if !found {
			return errors.New("want key=value")
		}
		b.settings[key] = value
		return nil
	})
	flag.Parse()
	if usable := *hours == 0 || *hours >= 1 && *hours <= 8760; !usable || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	b.length = time.Duration(*hours * float64(time.Hour)).Round(time.Minute)
	if err := b.printTable(strings.Split(*names, ",")); err != nil {
		fmt.Fprintln(os.Stderr, "living:", err)
		os.Exit(2)
	}
}

func workloadNames() (names []string) {
	for _, w := range living.Workloads() {
		names = append(names, w.Name)
	}
	return names
}

func findWorkload(name string) (living.Workload, error) {
	i := slices.Index(workloadNames(), name)
	if i < 0 {
		return living.Workload{}, fmt.Errorf("there is no workload %q: use %s", name, strings.Join(workloadNames(), ", "))
	}
	return living.Workloads()[i], nil
}

func (b *bench) printTable(names []string) (err error) {
	chosen := make([]living.Workload, len(names))
	for i, name := range names {
		if chosen[i], err = findWorkload(name); err != nil {
			return err
		}
	}
	if b.catalog, err = workload.ReadCatalog(b.karp); err != nil {
		return err
	}
	fmt.Printf(headingFormat, "WORKLOAD", "MEAN PODS", "BILL/FLOOR", "EVICTIONS/POD/DAY", "LAUNCHES", "WAITED", "LONGEST WAIT", "PENDING", "CPU S")
	for _, w := range chosen {
		s, err := b.measure(w)
		if err != nil {
			return fmt.Errorf("%s: %w", w.Name, err)
		}
		fmt.Printf(rowFormat, w.Name, s.meanPods, s.overFloor, s.evictionsPerPodDay, s.launches, s.waited, s.longestWait.Round(time.Second), s.pending, s.cpu.Seconds())
	}
	return nil
}
