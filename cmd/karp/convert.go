package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/cli/convert"
	"github.com/karp-sh/karp/internal/text/describe"
)

func newConvertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "convert -f PATH",
		Short: "Rewrite Karpenter's older APIs as v1",
		Long: `Rewrite v1alpha5 Provisioners, AWSNodeTemplates, and v1beta1 NodePools and EC2NodeClasses as v1.

The old API's defaults are written out, and other objects are passed on. The result goes to standard
output, and a warning for each change of behaviour to standard error. Give a pool and its class
together: v1 keeps a pool's kubelet settings in the class.`,
		Example: `  karp convert -f provisioner.yaml -f template.yaml > v1.yaml`,
	}
	paths := manifestFlag(cmd)
	format := cmd.Flags().StringP("output", "o", "yaml", "output format: yaml or json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *format != "yaml" && *format != "json" {
			return fmt.Errorf("-o %s: use yaml or json", *format)
		}
		progress, done := readingProgress(cmd)
		result, err := convert.Read(*paths, cmd.InOrStdin(), progress)
		done()
		if err != nil {
			return err
		}
		if err := refuseErrors(cmd, result.Findings); err != nil {
			return err
		}
		for _, change := range result.Changes {
			cmd.PrintErrln(change)
		}
		cmd.PrintErrf("Converted %s.\n", describe.Count(result.Converted, "object"))
		if *format == "json" {
			return result.WriteJSON(cmd.OutOrStdout())
		}
		return result.WriteYAML(cmd.OutOrStdout())
	}
	return cmd
}
