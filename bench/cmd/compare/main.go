// Command compare runs `karp plan` and karpenter-plan in turn on each workload, and prints their
// time, CPU, memory and cost side by side. It exits 1 if a plan is invalid.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/karp-sh/karp/bench/internal/check"
	"github.com/karp-sh/karp/bench/internal/floor"
	"github.com/karp-sh/karp/bench/internal/workload"
)

var errInvalid = errors.New("the plan is invalid")

type settings struct {
	karp, karpenter, plans string
	timeout                time.Duration
}

// result is one run of one program, as a whole process.
type result struct {
	program, planPath string
	wall, cpu         time.Duration
	peakBytes         int64
}

func main() {
	var s settings
	flag.StringVar(&s.karp, "karp", "karp", "the karp program")
	flag.StringVar(&s.karpenter, "karpenter", "karpenter-plan", "the karpenter-plan program; empty runs karp alone")
	flag.StringVar(&s.plans, "plans", "plans", "folder to keep the plans in")
	flag.DurationVar(&s.timeout, "timeout", 10*time.Minute, "stop Karpenter's solve after this much CPU time")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: compare [flags] WORKLOAD.json|FOLDER...")
		flag.PrintDefaults()
	}
	if flag.Parse(); flag.NArg() == 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := compare(flag.Args(), s); err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		if errors.Is(err, errInvalid) {
			os.Exit(1)
		}
		os.Exit(2)
	}
}

func compare(args []string, s settings) error {
	paths, err := expand(args)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.plans, 0o755); err != nil {
		return err
	}
	// Every run comes before any file is read: a child's peak memory starts at its parent's.
	results := make([][]result, len(paths))
	for i, path := range paths {
		commands := [][]string{{"karp", s.karp, "plan", "--timing", "-o", "json", "-f", path}}
		if s.karpenter != "" {
			commands = append(commands, []string{"karpenter", s.karpenter, "-timeout", s.timeout.String(), path})
		}
		for _, command := range commands {
			fmt.Fprintf(os.Stderr, "[%d/%d] %s on %s\n", i+1, len(paths), command[0], workload.Name(path))
			r := result{program: command[0], planPath: filepath.Join(s.plans, workload.Name(path)+"."+command[0]+".json")}
			if err := r.measure(command[1:]); err != nil {
				return fmt.Errorf("%s on %s: %w", r.program, path, err)
			}
			results[i] = append(results[i], r)
		}
	}
	catalog, err := workload.ReadCatalog(s.karp)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "WORKLOAD\tPROGRAM\tTIME S\tCPU S\t/ KARP'S\tSOLVE CPU S\t/ KARP'S\tPEAK MIB\tNODES\tUNPLACED\tUSD/H\tOVER FLOOR")
	for i, path := range paths {
		err = errors.Join(err, printRows(table, path, results[i], catalog))
	}
	return errors.Join(err, table.Flush())
}

func expand(args []string) ([]string, error) {
	var paths []string
	for _, arg := range args {
		info, err := os.Stat(arg)
		if err != nil {
			return nil, err
		}
		found := []string{arg}
		if info.IsDir() {
			if found, _ = filepath.Glob(filepath.Join(arg, "*.json")); len(found) == 0 {
				return nil, fmt.Errorf("%s has no .json files", arg)
			}
		}
		paths = append(paths, found...)
	}
	return paths, nil
}

func (r *result) measure(command []string) error {
	out, err := os.Create(r.planPath)
	if err != nil {
		return err
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = out, os.Stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		_ = out.Close() // The run's error is the one to report.
		return err
	}
	r.wall, r.cpu = time.Since(start), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
	if r.peakBytes = cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss; runtime.GOOS != "darwin" {
		r.peakBytes <<= 10
	}
	return out.Close()
}

func printRows(table io.Writer, path string, results []result, catalog []workload.Type) error {
	w, err := workload.Load(path)
	if err != nil {
		return err
	}
	var karpSolve float64
	for i, r := range results {
		plan, err := workload.LoadPlan(r.planPath)
		if err != nil {
			return err
		}
		if err := check.Plan(w, plan, catalog); err != nil {
			return fmt.Errorf("%s: %w: %w", r.planPath, errInvalid, err)
		}
		least, err := floor.Of(w, plan, catalog)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		over, atLeast := "-", ""
		if least > 0 {
			over = fmt.Sprintf("%.1f%%", 100*(plan.PricePerHour/least-1))
		}
		if slices.ContainsFunc(plan.Unschedulable, func(u workload.Unplaced) bool { return u.Reason == workload.NotReached }) {
			atLeast = ">"
		}
		if i == 0 {
			karpSolve = plan.Solve.CPUSeconds
		}
		fmt.Fprintf(table, "%s\t%s\t%.2f\t%.3f\t%s%.0f\t%.4f\t%s%.0f\t%d\t%d\t%d\t%.2f\t%s\n", workload.Name(path), r.program,
			r.wall.Seconds(), r.cpu.Seconds(), atLeast, r.cpu.Seconds()/results[0].cpu.Seconds(),
			plan.Solve.CPUSeconds, atLeast, plan.Solve.CPUSeconds/karpSolve, r.peakBytes>>20,
			len(plan.Nodes), len(plan.Unschedulable), plan.PricePerHour, over)
	}
	return nil
}
