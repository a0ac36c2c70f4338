// Command workloads writes the benchmark's workloads into a folder.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/karp-sh/karp/bench/internal/workload"
)

func main() {
	seed := flag.Uint64("seed", 0, "generate other workloads of the same kinds (0: those of the published figures)")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: workloads [-seed N] FOLDER\n\nWrites the benchmark's workloads into FOLDER.")
		flag.PrintDefaults()
	}
	if flag.Parse(); flag.NArg() != 1 {
		flag.Usage()
		os.Exit(2)
	}
	if err := write(flag.Arg(0), *seed); err != nil {
		fmt.Fprintln(os.Stderr, "workloads:", err)
		os.Exit(2)
	}
}

func write(folder string, seed uint64) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	for _, w := range []struct {
		style workload.Style
		pods  int
	}{
		{workload.Services, 30}, {workload.Services, 500}, {workload.Services, 1000}, {workload.Services, 10_000},
		{workload.Services, 40_000}, {workload.Services, 150_000}, {workload.Batch, 5000}, {workload.Distinct, 5000},
		{workload.GPU, 1000}, {workload.OneType, 33_000}, {workload.Limit, 33_000},
	} {
		name := fmt.Sprintf("%s-%d.json", w.style, w.pods)
		if w.pods%1000 == 0 {
			name = fmt.Sprintf("%s-%dk.json", w.style, w.pods/1000)
		}
		data, err := workload.Reference(name)
		if seed != 0 || errors.Is(err, fs.ErrNotExist) {
			data, err = workload.Generate(w.style, w.pods, max(seed, 1))
		}
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(folder, name), data, 0o644); err != nil {
			return err
		}
	}
	return nil
}
