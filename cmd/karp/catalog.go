package main

import (
	"cmp"
	"io"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/cloud/aws"
	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/cli/typelist"
	"github.com/karp-sh/karp/internal/logio/newfile"
)

func newCatalogCommand() *cobra.Command {
	var query typelist.Query
	var file string
	var classPaths []string
	cmd := &cobra.Command{
		Use:   "catalog [PATTERN...]",
		Short: "List instance types as karp sees them",
		Long: `List instance types with their labels, allocatable resources and prices.

With no --catalog these are the built-in EC2 types of us-east-1a to c, with list prices and
modelled spot prices. With no -f the sizes are those of a default AL2023 node.`,
		Example: `  karp catalog 'm7*.large'
  karp catalog -l 'arch=arm64,category in (c,m),generation>6' --fits cpu=4,memory=12Gi --sort price
  karp catalog -f nodeclass.yaml m5.large -o json`,
		Args: cobra.ArbitraryArgs,
	}
	format := cli.OutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, patterns []string) error {
		types, err := catalog.Load(file)
		if err != nil {
			return err
		}
		class, err := typelist.ReadClass(classPaths, cmd.InOrStdin())
		if err != nil {
			return listFindings(cmd, err)
		}
		query.Patterns = patterns
		list, err := typelist.Select(types, class, query)
		if err != nil {
			return err
		}
		if format.JSON() {
			return list.WriteJSON(cmd.OutOrStdout())
		}
		return list.WriteTable(cmd.OutOrStdout())
	}
	cmd.Flags().StringVar(&file, "catalog", "", "a catalog file, in place of the built-in catalog")
	cmd.Flags().StringArrayVarP(&classPaths, "filename", "f", nil, "manifests with the EC2NodeClass to size the types for: a file, a folder or -")
	cmd.Flags().StringVarP(&query.Selector, "selector", "l", "", "a label selector; cpu stands for karpenter.k8s.aws/instance-cpu, and so on")
	cmd.Flags().StringVar(&query.Fits, "fits", "", "only types with room for these requests, such as cpu=4,nvidia.com/gpu=1")
	cmd.Flags().StringVar(&query.Zone, "zone", "", "only types that this zone offers")
	cmd.Flags().StringVar(&query.Sort, "sort", "name", "the order: name, price, spot, cpu, memory or pods")
	cmd.AddCommand(newCatalogExportCommand())
	return cmd
}

func newCatalogExportCommand() *cobra.Command {
	var region, out string
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Save an AWS account's types, zones and prices for offline use",
		Long: `Save an AWS account's instance types, zones and prices as a file for --catalog.

It only reads, with the credentials that the AWS command line would use. If prices cannot be read,
it saves stand-ins that are marked as such, says so, and exits with status 1.`,
		Example: `  karp catalog export --region eu-west-1 --out eu-west-1.json
  karp plan -f manifests/ --catalog eu-west-1.json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var partial error
			export := func(w io.Writer) error {
				progress := cli.NewProgress(cmd.ErrOrStderr(), "calls to AWS")
				types, err := aws.ReadCatalog(cmd.Context(), region, func(calls int64) { progress.Set(calls, 0) })
				progress.Done()
				if partial = err; types == nil || cmd.Context().Err() != nil {
					return cmp.Or(cmd.Context().Err(), err)
				}
				return types.Export(w)
			}
			var err error
			if out == "-" {
				err = export(cmd.OutOrStdout())
			} else {
				err = newfile.Write(out, export)
			}
			if err == nil && partial != nil {
				return cli.Found("the catalog is saved, but not all of it is the account's: %v", partial)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&region, "region", "", "the region, if not that of AWS_REGION or the profile")
	cmd.Flags().StringVar(&out, "out", "-", "a file that does not exist yet, or - for standard output")
	return cmd
}
