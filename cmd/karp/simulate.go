package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/cli/simulate"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
)

func newSimulateCommand() *cobra.Command {
	var options sim.Options
	var seed uint64
	var guard bool
	cmd := &cobra.Command{
		Use:   "simulate SCENARIO",
		Short: "Run karp on a virtual cluster in virtual time",
		Long: `Run karp on a virtual cluster in virtual time, say what it did and why, and verify its log.

A scenario is a YAML file with manifests, a timeline and the behaviour of the world around the
cluster; docs/simulator.md describes it. The same scenario and seed always give the same log.
The exit status is 1 if the log does not replay exactly.`,
		Example: `  karp simulate examples/quickstart.yaml
  karp simulate examples/incidents/t3a-churn.yaml --guard=false --log churn-log`,
		Args: cobra.ExactArgs(1),
	}
	format := cli.OutputFlag(cmd)
	cmd.Flags().StringVar(&options.LogDir, "log", "", "keep the log in this folder, which must be new or empty")
	cmd.Flags().Uint64Var(&seed, "seed", 0, "replace the scenario's seed")
	cmd.Flags().BoolVar(&guard, "guard", true, "turn the churn guard on or off, whatever the scenario says")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		collectSeldom()
		loaded, err := scenario.Load(args[0])
		if err != nil {
			return listFindings(cmd, err)
		}
		for _, warning := range loaded.Warnings {
			cmd.PrintErrln(warning)
		}
		if cmd.Flags().Changed("seed") {
			loaded.Seed = seed
		}
		if cmd.Flags().Changed("guard") {
			options.Override = scenario.Settings{"guard": strconv.FormatBool(guard)}
		}
		progress := cli.NewProgress(cmd.ErrOrStderr(), "seconds simulated")
		options.Build = cli.Version()
		options.Progress = func(elapsed time.Duration) {
			progress.Set(int64(elapsed/time.Second), int64(loaded.Duration/time.Second))
		}
		outcome, err := simulate.Simulate(cmd.Context(), loaded, options)
		progress.Done()
		if err != nil {
			return err
		}
		return writeSimulation(cmd, outcome, format)
	}
	return cmd
}

func writeSimulation(cmd *cobra.Command, outcome *simulate.Report, format *cli.Format) (err error) {
	for _, warning := range outcome.Warnings {
		cmd.PrintErrln(fmt.Sprint("warning: ", warning))
	}
	if format.JSON() {
		err = cli.WriteJSON(cmd.OutOrStdout(), outcome)
	} else {
		err = outcome.WriteText(cmd.OutOrStdout())
	}
	if err == nil && outcome.Divergences > 0 {
		return cli.Found("the log does not replay exactly: %s", outcome.FirstDivergence)
	}
	return err
}
