// Command karpenter-plan runs Karpenter's own scheduler once over a workload and prints the same JSON
// as `karp plan --timing`. It talks to no cluster and no cloud.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/karp-sh/karp/bench/internal/workload"
)

func main() {
	var s settings
	flag.StringVar(&s.typesPath, "types", defaultTypesPath(), "karp's table of EC2 instance types")
	flag.IntVar(&s.workers, "workers", 1, "scheduler workers; more can finish sooner, but use more CPU")
	flag.DurationVar(&s.timeout, "timeout", 0, "stop the solve after this much CPU time and print what is placed (0: never)")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: karpenter-plan [flags] WORKLOAD.json\n\nPrints Karpenter's plan, with the time of the solve alone.")
		flag.PrintDefaults()
	}
	if flag.Parse(); flag.NArg() != 1 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(flag.Arg(0), s); err != nil {
		fmt.Fprintln(os.Stderr, "karpenter-plan:", err)
		os.Exit(2)
	}
}

// defaultTypesPath is in the checkout that this program was built from: a module cannot embed a file
// of another, and a copy could drift from what karp plans with.
func defaultTypesPath() string {
	_, source, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(source), "../../../cloud/internal/machine/us-east-1.csv")
}

func run(path string, s settings) error {
	w, err := workload.Load(path)
	if err != nil {
		return err
	}
	plan, err := solve(w, s)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(plan)
}
