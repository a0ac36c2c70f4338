package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/cli/lint"
	"github.com/karp-sh/karp/internal/cli/plan"
	"github.com/karp-sh/karp/internal/manifest"
	"github.com/karp-sh/karp/internal/settings"
	"github.com/karp-sh/karp/internal/text/describe"
)

func newLintCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lint -f PATH",
		Short: "Find mistakes in manifests before they are applied",
		Long: `Find mistakes in pools, node classes, overlays, buffers and workloads. It needs no cluster.

Each finding has a file, a line, a field, its cause and a likely fix. The exit status is 1 if
there is an error or, with --strict, a warning. An object that karp will not use is an error.
Give it the controller's feature gates with --feature-gates or FEATURE_GATES.

A warning ends with its name. An object silences it with the annotation karp.sh/ignore-warnings.`,
		Example: `  karp lint -f manifests/
  helm template nodes ./chart | karp lint --strict -f -`,
	}
	paths, format := manifestFlag(cmd), cli.OutputFlag(cmd)
	catalogPath := cmd.Flags().String("catalog", "", "a catalog file in place of the built-in us-east-1 one")
	strict := cmd.Flags().Bool("strict", false, "exit with 1 for warnings too")
	gates := settings.BindGates(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		chosen, err := gates.Settings(settings.Default(), os.LookupEnv)
		if err != nil {
			return err
		}
		types, err := catalog.Load(*catalogPath)
		if err != nil {
			return err
		}
		progress, done := readingProgress(cmd)
		cluster, err := plan.Load(*paths, cmd.InOrStdin(), progress)
		done()
		if err != nil {
			return err
		}
		findings, err := lint.Check(cluster, types, chosen)
		if err != nil {
			return err
		}
		if err := writeFindings(cmd, findings, cluster.Set, format); err != nil {
			return err
		}
		if len(findings.Errors()) > 0 || *strict && len(findings) > 0 {
			return &cli.FoundError{}
		}
		return nil
	}
	return cmd
}

func writeFindings(cmd *cobra.Command, findings manifest.Findings, set *manifest.Set, format *cli.Format) error {
	if format.JSON() {
		return cli.WriteJSON(cmd.OutOrStdout(), struct {
			Findings manifest.Findings `json:"findings"`
			Objects  int               `json:"objects"`
			Skipped  map[string]int    `json:"passedOver"`
		}{findings, set.Count, set.Skipped})
	}
	var text strings.Builder
	for _, finding := range findings {
		text.WriteString(finding.String() + "\n")
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s%s and %s in %s.\n", text.String(),
		describe.Count(len(findings.Errors()), "error"), describe.Count(len(findings.Warnings()), "warning"), set.Summary())
	return err
}
