package main

import (
	"cmp"
	"io"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/cli/why"
	"github.com/karp-sh/karp/replay"
)

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain LOG... KIND NAME",
		Short: "Tell the story of a pod, workload, node, pool, decision or other object",
		Long: `Explain answers the usual questions about one thing, with the time and sequence number (#) of each
event: why a pod was pending, who evicted a workload's pods and when it had none ready, why a node
was launched, kept or removed, what it waits for, what held its drain, what used up a pool's budget,
and whether a consolidation saved anything.

KIND is pod, deployment, statefulset, job, cronjob, daemonset, replicaset, namespace, node, claim,
pool, overlay, buffer, reservation or decision.

A node also goes by its claim's name or its instance ID, and a decision by its sequence number.`,
		Example: `  karp-replay explain karp-log node ip-10-0-1-23.ec2.internal
  karp-replay explain karp-log pod default/web-0 --at 03:12
  karp-replay explain karp-log deployment shop/web
  karp-replay explain karp-log pool general
  karp-replay explain karp-log decision 4711`,
	}
	at := cmd.Flags().String("at", "", atUsage)
	format := cli.OutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		logs, subject, err := why.Split(args)
		if err != nil {
			return err
		}
		progress := cli.NewProgress(cmd.ErrOrStderr(), "reading")
		explanation, err := replay.Explain(cmd.Context(), sourceOf(cmd, logs, progress.Set), string(subject.Kind), subject.Name, *at)
		progress.Done()
		switch {
		case explanation == nil:
			return err
		case format.JSON():
			return cmp.Or(err, cli.WriteJSON(cmd.OutOrStdout(), explanation))
		}
		return cmp.Or(err, writeExplanation(cmd.OutOrStdout(), explanation))
	}
	return cmd
}

const atUsage = "a `time`: 2026-03-01T03:12:00Z, 03:12 (UTC), +10m from the log's start or -10m from its end; its end by default"

func writeExplanation(out io.Writer, e *replay.Explanation) error {
	var page prose
	page.paragraph("", e.Summary)
	for _, section := range e.Sections {
		page.gap()
		page.paragraph("", section.Question)
		page.lines("  ", section.Lines)
	}
	_, err := io.WriteString(out, page.String())
	return err
}
