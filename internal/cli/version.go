package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set for a release with -ldflags "-X github.com/karp-sh/karp/internal/cli.version=v1.2.3".
var version string

// Version names this build: the release, or else the module version that Go stamped on it.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func newVersionCommand(program string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  " + program + " version -o json",
		Args:    cobra.NoArgs,
	}
	format := OutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		build := struct {
			Version  string `json:"version"`
			Go       string `json:"go"`
			Platform string `json:"platform"`
		}{Version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		if format.JSON() {
			return WriteJSON(cmd.OutOrStdout(), build)
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s %s (%s, %s)\n", cmd.Root().Name(), build.Version, build.Go, build.Platform)
		return err
	}
	return cmd
}
