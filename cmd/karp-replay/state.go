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
	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/units"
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
		source, out := sourceOf(cmd, logs, nil), cmd.OutOrStdout()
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

func hourly(dollars float64) string { return describe.Price(units.Micros(dollars)) }

func writeState(out io.Writer, s *replay.State) error {
	pending := 0
	for _, like := range s.Pending {
		pending += len(like.Pods)
	}
	headline := fmt.Sprintf("At %s (#%d, as %s): %s at %s, and %s of which %d pending.\n", describe.Time(s.Time.UnixMilli()), s.Seq, s.Role,
		describe.Count(len(s.Nodes), "node"), hourly(s.PricePerHour), describe.Count(s.Pods, "pod"), pending)
	if !s.Synced {
		headline += "karp was listing the cluster, so this may be incomplete.\n"
	}
	_, err := io.WriteString(out, headline)
	return cmp.Or(err,
		writeRows(out, s.Nodes, nodeRow, "NODE", "CLAIM", "POOL", "TYPE", "CAPACITY", "ZONE", "PRICE", "STATUS", "CPU", "MEMORY", "PODS", "KEPT OR HELD BECAUSE"),
		writeRows(out, s.NodePools, poolRow, "POOL", "NODES", "PRICE", "CPU", "MEMORY", "LIMITS"),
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
	use := func(name corev1.ResourceName) string {
		return amount(n.Requested, name) + "/" + amount(n.Allocatable, name)
	}
	return []string{
		n.Node, n.Claim, n.NodePool, n.InstanceType, n.CapacityType, n.Zone, hourly(n.PricePerHour), string(n.Status),
		use(corev1.ResourceCPU), use(corev1.ResourceMemory), use(corev1.ResourcePods), n.Reason,
	}
}

func poolRow(p replay.PoolState) []string {
	var limits []string
	for _, name := range slices.Sorted(maps.Keys(p.Limits)) {
		limits = append(limits, string(name)+" "+amount(p.Limits, name))
	}
	return []string{p.Name, fmt.Sprint(p.Nodes), hourly(p.PricePerHour), amount(p.Usage, corev1.ResourceCPU), amount(p.Usage, corev1.ResourceMemory), strings.Join(limits, ", ")}
}

// amount rounds for the eye, where a Quantity's own text is exact.
func amount(list corev1.ResourceList, name corev1.ResourceName) string {
	quantity := list[name]
	if name == corev1.ResourceCPU {
		return describe.Quantity(string(name), quantity.MilliValue())
	}
	return describe.Quantity(string(name), quantity.Value())
}
