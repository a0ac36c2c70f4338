// Command karp is a Kubernetes node autoscaler whose decisions can be replayed from its log.
package main

import (
	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/cli"
)

func main() {
	root := &cobra.Command{
		Use:   "karp",
		Short: "A Kubernetes node autoscaler whose decisions can be replayed",
		Long: `karp launches nodes for pending pods and takes away the nodes that are not needed. It reads
Karpenter's NodePools and EC2NodeClasses, and keeps a log that karp-replay can replay exactly.

Exit status: 0 done, 1 a check found something, 2 unusable input or usage.`,
		Example: `  karp lint -f manifests/
  karp plan -f manifests/
  karp simulate examples/quickstart.yaml --log karp-log`,
	}
	cli.Main(root, commands())
}

func commands() []*cobra.Command {
	return []*cobra.Command{
		// One command a line.
		newRunCommand(),
		newPreflightCommand(),
		newSimulateCommand(),
		newCaptureCommand(),
		newConvertCommand(),
		newLintCommand(),
		newPlanCommand(),
		newCatalogCommand(),
	}
}
