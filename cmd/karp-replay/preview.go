package main

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/replay/whatif"
)

func newPreviewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "preview LOG...",
		Short: "Estimate what an edit will do to the cluster as it is now",
		Long: `Preview starts the simulator from the end of the log, and runs it forward without the edit and with
it until both are at rest. It tells which nodes the edit replaces and why, which pods it evicts,
what stands in its way, how long it takes, and the monthly cost before and after.

The result is an estimate, in which demand stays as it is. The exit status is 1 if a limit is passed.`,
		Example: `  karp-replay preview -f pool.yaml
  karp-replay preview now.karp --new-image default
  karp-replay preview now.karp -f deploy/ --base main/deploy/ --max-nodes-replaced 10 --max-cost-increase 5% -o markdown`,
		Args: cobra.MinimumNArgs(1),
	}
	var edit whatif.Edit
	format, flags := cli.OutputFlag(cmd, cli.FormatMarkdown), cmd.Flags()
	readSettings := changeFlags(cmd, &edit.Manifests)
	flags.StringArrayVar(&edit.Base, "base", nil, "the manifests as they are applied now, which show edits of images; may be repeated")
	flags.StringArrayVar(&edit.NewImages, "new-image", nil, "an EC2NodeClass, by `name`, that will give another image; may be repeated")
	flags.DurationVar(&edit.Horizon, "horizon", 0, "the most time to simulate (default 24h, or 192h if a disruption budget has a schedule)")
	show := flags.Uint16("show", 20, "the most rows of each table; JSON has all")
	limitFlags(cmd, &edit.Limits)
	cmd.RunE = func(cmd *cobra.Command, logs []string) (err error) {
		if edit.Settings, err = readSettings(); err != nil {
			return err
		}
		edit.Stdin = cmd.InOrStdin()
		progress := cli.NewProgress(cmd.ErrOrStderr(), "simulating")
		forecast, err := whatif.Preview(cmd.Context(), sourceOf(cmd, logs, progress.Set), edit)
		progress.Done()
		if err != nil {
			return err
		}
		switch *format {
		case cli.FormatJSON:
			err = cli.WriteJSON(cmd.OutOrStdout(), forecast)
		case cli.FormatMarkdown:
			err = pageOf(forecast, int(*show)).writeMarkdown(cmd.OutOrStdout())
		default:
			err = pageOf(forecast, int(*show)).writeText(cmd.OutOrStdout())
		}
		if err == nil && len(forecast.Breaches) > 0 {
			return cli.Found("%s", strings.Join(forecast.Breaches, "; "))
		}
		return err
	}
	return cmd
}

func limitFlags(cmd *cobra.Command, limits *whatif.Limits) {
	count := func(name string, limit **int, what string) {
		cmd.Flags().Func(name, "exit with 1 if more than `N` "+what, func(text string) error {
			n, err := strconv.Atoi(text)
			if err != nil || n < 0 {
				return errors.New("give a whole number, 0 or more")
			}
			*limit = &n
			return nil
		})
	}
	count("max-nodes-replaced", &limits.NodesReplaced, "nodes have to go, the blocked ones included")
	count("max-nodes-blocked", &limits.NodesBlocked, "nodes have to go and cannot")
	count("max-evictions", &limits.Evictions, "pods are evicted")
	count("max-pods-pending", &limits.PodsPending, "pods are left without a node")
	cmd.Flags().Func("max-cost-increase", "exit with 1 if the monthly cost rises by more than this `amount`: dollars, or a share such as 5%", func(text string) error {
		digits, percent := strings.CutSuffix(text, "%")
		amount, err := strconv.ParseFloat(digits, 64)
		switch {
		case err != nil || amount < 0 || math.IsNaN(amount) || math.IsInf(amount, 0):
			return errors.New("give dollars a month, such as 250, or a share, such as 5%")
		case percent:
			limits.CostIncreasePercent = &amount
		default:
			limits.CostIncrease = &amount
		}
		return nil
	})
}
