package main

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/cli/top"
	"github.com/karp-sh/karp/replay"
)

func newTopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "top LOG...",
		Short: "Watch the nodes, their use, their price and what holds each",
		Long: `Top lists each node with its price, the share of it that pods request, and what keeps karp from
removing it. On a terminal it follows the running cluster until you press q. Otherwise it prints once.`,
		Example: `  karp-replay top
  karp-replay top --pool general --sort-by cpu
  karp-replay top --at 03:12 -o json`,
	}
	order := top.ByPrice
	flags := cmd.Flags()
	flags.Var(&order, "sort-by", "price (the dearest first), cpu or memory (the least used first), or name")
	pool := flags.String("pool", "", "show only this NodePool's nodes")
	at := flags.String("at", "", atUsage)
	interval := flags.Duration("interval", 5*time.Second, "the pause between refreshes; 0 prints once")
	format := cli.OutputFlag(cmd)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *interval != 0 && *interval < time.Second {
			return errors.New("--interval is 0, or at least 1s")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, logs []string) error {
		log, out := liveLog(cmd), cmd.OutOrStdout()
		view, err := top.Read(cmd.Context(), sourceOf(cmd, logs, nil), log, *at, *pool)
		if err != nil {
			return err
		}
		view.Sort(order)
		if format.JSON() {
			return cli.WriteJSON(out, view)
		}
		terminal, drawable := top.TerminalOf(cmd.InOrStdin(), out)
		if !drawable || log == nil || *interval == 0 || flags.Changed("at") {
			_, err := io.WriteString(out, view.Text())
			return err
		}
		return terminal.Watch(cmd.Context(), view, order, *interval, func(ctx context.Context) (*top.View, error) {
			if err := log.Refresh(ctx); err != nil {
				return nil, err
			}
			return top.Read(ctx, replay.Source{Paths: log.Newest().Paths, Names: log.Names()}, log, log.Now(), *pool)
		})
	}
	return cmd
}
