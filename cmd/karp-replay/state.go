package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/describe"
	"github.com/karp-sh/karp/internal/model"
	"github.com/karp-sh/karp/internal/money"
	"github.com/karp-sh/karp/replay"
)

func newStateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "state LOG...",
		Short: "Show the cluster as karp knew it at any moment",
		Long: `State lists the nodes with their usage and prices, the pools, the pending pods and karp's settings
at one moment. With --manifests it writes that cluster as input for karp plan.`,
		Example: `  karp-replay state karp-log --at 03:12
  karp-replay state karp-log --at -10m --manifests | karp plan -f -`,
		Args: cobra.MinimumNArgs(1),
	}
	at := cmd.Flags().String("at", "", atUsage)
	manifests := cmd.Flags().Bool("manifests", false, "write Kubernetes manifests that karp plan reads")
	format := cli.OutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, logs []string) error {
		source, out := replay.Source{Paths: logs}, cmd.OutOrStdout()
		if *manifests && format.JSON() {
			return errors.New("--manifests writes YAML: leave out -o json")
		}
		if *manifests {
			return replay.WriteManifests(cmd.Context(), out, source, *at)
		}
		state, err := replay.StateAt(cmd.Context(), source, *at)
		switch {
		case err != nil:
			return err
		case format.JSON():
			return cli.WriteJSON(out, state)
		}
		return writeState(out, state)
	}
	return cmd
}

func hourly(dollars float64) string { return describe.Price(money.Micros(dollars)) }

func writeState(out io.Writer, s *replay.State) error {
	pending := 0
	for _, like := range s.Pending {
		pending += len(like.Pods)
	}
	headline := fmt.Sprintf("At %s (#%d, as %s): %s at %s, and %s of which %d pending.\n", describe.Time(s.At.UnixMilli()), s.Seq, s.Role,
		describe.Count(len(s.Nodes), "node"), hourly(s.PricePerHour), describe.Count(s.Pods, "pod"), pending)
	if !s.Synced {
		headline += "karp was listing the cluster, so this may be incomplete.\n"
	}
	_, err := io.WriteString(out, headline)
	return cmp.Or(err,
		writeRows(out, s.Nodes, nodeRow, "NODE", "CLAIM", "POOL", "TYPE", "CAPACITY", "ZONE", "PRICE", "STATUS", "CPU", "MEMORY", "PODS", "KEPT OR HELD BECAUSE"),
		writeRows(out, s.Pools, poolRow, "POOL", "NODES", "PRICE", "CPU", "MEMORY", "LIMITS"),
		writeRows(out, s.Pending, func(p replay.PendingPods) []string {
			return []string{fmt.Sprint(len(p.Pods)), p.Owner, p.Pods[0], p.Reason}
		}, "PENDING", "OWNER", "OLDEST", "REASON"),
		writeRows(out, slices.Sorted(maps.Keys(s.Settings)), func(name string) []string { return []string{name, s.Settings[name]} }, "SETTING", "VALUE"),
	)
}

func writeRows[T any](out io.Writer, items []T, row func(T) []string, headers ...string) error {
	if len(items) == 0 {
		return nil
	}
	_, err := fmt.Fprintln(out)
	table := cli.NewTable(out, headers...)
	for _, item := range items {
		cells := row(item)
		for i := range cells {
			cells[i] = cmp.Or(cells[i], "-")
		}
		table.Row(cells...)
	}
	return cmp.Or(err, table.Flush())
}

func nodeRow(n replay.NodeState) []string {
	use := func(resource string) string {
		return describe.Quantity(resource, n.Requested[resource]) + "/" + describe.Quantity(resource, n.Allocatable[resource])
	}
	return []string{
		n.Node, n.Claim, n.Pool, n.InstanceType, n.CapacityType, n.Zone, hourly(n.PricePerHour), n.Status,
		use(model.ResourceCPU), use(model.ResourceMemory), use(model.ResourcePods), n.Reasons,
	}
}

func poolRow(p replay.PoolState) []string {
	var limits []string
	for _, name := range slices.Sorted(maps.Keys(p.Limits)) {
		limits = append(limits, name+" "+describe.Quantity(name, p.Limits[name]))
	}
	use := func(resource string) string { return describe.Quantity(resource, p.Usage[resource]) }
	return []string{p.Name, fmt.Sprint(p.Nodes), hourly(p.PricePerHour), use(model.ResourceCPU), use(model.ResourceMemory), strings.Join(limits, ", ")}
}
