package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/replay"
)

func newVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify LOG...",
		Short: "Decide every recorded pass again, and compare",
		Long: `Verify rebuilds the state from the log, decides every recorded pass again, and compares the
decisions, the state's hashes and each segment's snapshot with what was recorded.

Of a log that another version wrote, it checks that it is whole, and names the build that replays it.
It exits with 1 if anything differs, and with 2 if any part of the log cannot be read.`,
		Example: "  karp-replay verify karp-log\n  karp-replay verify incident.karp -o json",
		Args:    cobra.MinimumNArgs(1),
	}
	format := cli.OutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, logs []string) error {
		progress := cli.NewProgress(cmd.ErrOrStderr(), "verifying")
		result, err := replay.Verify(cmd.Context(), sourceOf(cmd, logs, progress.Set))
		progress.Done()
		if result == nil {
			return err
		}
		if format.JSON() {
			err = cmp.Or(err, cli.WriteJSON(cmd.OutOrStdout(), result))
		} else {
			err = cmp.Or(err, writeVerification(cmd.OutOrStdout(), result))
		}
		if err == nil && result.Divergences > 0 {
			return &cli.FoundError{}
		}
		return err
	}
	return cmd
}

func writeVerification(out io.Writer, v *replay.Verification) error {
	var text strings.Builder
	for _, difference := range v.VersionDifferences {
		fmt.Fprintf(&text, "Versions differ: %s.\n", difference)
	}
	if v.Uncompared > 0 {
		fmt.Fprintf(&text, "%s of another version were applied and not compared. karp-replay diff shows what this build would decide.\n",
			describe.Count(v.Uncompared, "decision"))
	}
	for _, gap := range v.Gaps {
		fmt.Fprintf(&text, "Gap: %s.\n", gapText(gap))
	}
	for _, d := range v.First {
		fmt.Fprintf(&text, "The %s at sequence %d of %s (%s) differs:\n  recorded: %s\n  replayed: %s\n",
			d.Kind, d.Seq, describe.Clean(d.Log), describe.Time(d.Time.UnixMilli()), d.Recorded, d.Replayed)
		for _, field := range d.Fields {
			fmt.Fprintf(&text, "    %s\n", field)
		}
		text.WriteString("\n")
	}
	fmt.Fprintf(&text, "Replayed %s; compared %s, %s and %s: %s", describe.Count(v.Events, "event"), describe.Count(v.Decisions-v.Uncompared, "decision"),
		describe.Count(v.Checkpoints, "checkpoint"), describe.Count(v.Snapshots, "snapshot"), describe.Count(v.Divergences, "divergence"))
	if v.Divergences > len(v.First) {
		fmt.Fprintf(&text, " (the first %d are shown)", len(v.First))
	}
	if v.Damaged {
		text.WriteString(" in the part that could be read")
	}
	_, err := fmt.Fprintf(out, "%s.\n", &text)
	return err
}
