// Command karp-replay checks and explains a log that karp recorded. Named kubectl-karp, it is a kubectl plugin.
package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/cli"
)

const (
	program = "karp-replay"
	plugin  = "kubectl-karp"
)

func main() {
	cli.Main(newRoot(strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")), nil)
}

// newRoot words its help for the name that the program was started by.
func newRoot(name string) *cobra.Command {
	root := &cobra.Command{
		Use:   program,
		Short: "Ask a running karp, or replay and explain a log that it recorded",
		Long: `karp-replay reads a log that karp recorded, and never changes it. LOG is a log folder, one
segment, a capture or an archive (s3://BUCKET/PREFIX, optionally with ?since=6h&until=1h).
With no LOG, it reads the karp that runs in your kubeconfig's cluster: up to a day, unless --since says more.

Exit status: 0 done, 1 a check found something, 2 unusable input or usage.`,
		Example: `  karp-replay why pod web-0 -n shop
  karp-replay top
  karp-replay diagnose --since 6h
  karp-replay verify karp-log`,
	}
	cluster := clusterFlags(root)
	for _, command := range commands() {
		root.AddCommand(fromAnySource(command, cluster))
	}
	if name == plugin {
		root.Use, root.Annotations = plugin, map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl karp"}
		for _, command := range append(root.Commands(), root) {
			for _, help := range []*string{&command.Long, &command.Example} {
				*help = strings.ReplaceAll(*help, program, root.DisplayName())
			}
		}
	}
	return root
}

func commands() []*cobra.Command {
	return []*cobra.Command{
		// One command a line.
		newWhyCommand(),
		newTopCommand(),
		newSummaryCommand(),
		newEventsCommand(),
		newStateCommand(),
		newDiagnoseCommand(),
		newExplainCommand(),
		newCostCommand(),
		newVerifyCommand(),
		newPreviewCommand(),
		newDiffCommand(),
		newWhatIfCommand(),
		newAdviseCommand(),
		newReportCommand(),
		newRedactCommand(),
	}
}
