// Command karp-replay checks and explains a log that karp recorded.
package main

import (
	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/cli"
)

func main() {
	root := &cobra.Command{
		Use:   "karp-replay",
		Short: "Replay and explain a log that karp recorded",
		Long: `karp-replay reads a log that karp recorded, and never changes it. LOG is a log folder, one
segment, a capture or an archive (s3://BUCKET/PREFIX, optionally with ?since=6h&until=1h).

Exit status: 0 done, 1 a check found something, 2 unusable input or usage.`,
		Example: `  karp-replay summary karp-log
  karp-replay diagnose karp-log
  karp-replay verify karp-log`,
	}
	cli.Main(root, readingArchives(commands()))
}

func commands() []*cobra.Command {
	return []*cobra.Command{
		// One command a line.
		newSummaryCommand(),
		newEventsCommand(),
		newStateCommand(),
		newDiagnoseCommand(),
		newExplainCommand(),
		newCostCommand(),
		newVerifyCommand(),
		newDiffCommand(),
		newWhatIfCommand(),
		newAdviseCommand(),
		newReportCommand(),
		newRedactCommand(),
	}
}
