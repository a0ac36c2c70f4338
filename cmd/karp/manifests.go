package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/manifest"
	"github.com/karp-sh/karp/internal/text/describe"
)

// manifestFlag gives a command that reads manifests its -f.
func manifestFlag(cmd *cobra.Command) *[]string {
	paths := cmd.Flags().StringArrayP("filename", "f", nil, "a file, a folder, or - for standard input; YAML or JSON; may be repeated")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("put -f before %q, and before each further path", args[0])
		}
		if len(*paths) == 0 {
			return errors.New("name the manifests with -f")
		}
		return nil
	}
	// These commands have nothing to finish, so the first signal may end them, even in a read.
	cmd.PreRun = func(*cobra.Command, []string) { signal.Reset(os.Interrupt, syscall.SIGTERM) }
	return paths
}

func readingProgress(cmd *cobra.Command) (set func(objects int), done func()) {
	progress := cli.NewProgress(cmd.ErrOrStderr(), "objects read")
	return func(objects int) { progress.Set(int64(objects), 0) }, progress.Done
}

// refuseErrors prints findings as karp lint does, and fails if any is an error.
func refuseErrors(cmd *cobra.Command, findings manifest.Findings) error {
	for _, finding := range findings {
		cmd.PrintErrln(finding)
	}
	if n := len(findings.Errors()); n > 0 {
		return fmt.Errorf("the input has %s, so its meaning is in doubt", describe.Count(n, "error"))
	}
	return nil
}

// listFindings gives each finding in an error a line of its own. Any other error stays as it is.
func listFindings(cmd *cobra.Command, err error) error {
	if refusal, ok := errors.AsType[*manifest.InputError](err); ok {
		return refuseErrors(cmd, refusal.Findings)
	}
	return err
}
