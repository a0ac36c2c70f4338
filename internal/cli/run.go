// Package cli holds what the commands of karp and karp-replay share: exit statuses, errors,
// output formats and the progress bar.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/text/describe"
)

// Exit statuses.
const (
	exitDone     = 0
	exitFound    = 1
	exitUnusable = 2
)

// FoundError says that a check ran and found something. It gives exit status 1, and any other error 2.
type FoundError struct {
	// Summary is printed like any error. Leave it empty if the output has said it all.
	Summary string
}

func (e *FoundError) Error() string { return e.Summary }

// Found returns a FoundError.
func Found(format string, args ...any) error {
	return &FoundError{Summary: fmt.Sprintf(format, args...)}
}

// Main runs a program with the given commands and exits. The first SIGINT or SIGTERM cancels the
// command's context, and a second one ends the process.
func Main(root *cobra.Command, commands []*cobra.Command) {
	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restore)
	root.AddCommand(commands...)
	os.Exit(Run(ctx, root, os.Args[1:]))
}

// Run executes one command line, writes any error as one line, and returns the exit status.
func Run(ctx context.Context, root *cobra.Command, args []string) int {
	root.AddCommand(newVersionCommand(root.Name()))
	root.Version = Version()
	root.SetVersionTemplate("{{.Name}} {{.Version}}\n")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(usageError)
	explainArgErrors(root)
	// Given nil, cobra would read the process's own arguments.
	root.SetArgs(append([]string{}, args...))

	err := root.ExecuteContext(ctx)
	if err == nil {
		return exitDone
	}
	message := oneLine(err.Error())
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		message = "interrupted"
	}
	if message != "" {
		root.PrintErrf("%s: %s\n", root.Name(), message)
	}
	if _, found := errors.AsType[*FoundError](err); found {
		return exitFound
	}
	return exitUnusable
}

// explainArgErrors makes a wrong number of arguments show the command's usage line.
func explainArgErrors(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		explainArgErrors(cmd)
		check := cmd.Args
		if check == nil {
			continue
		}
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if err := check(cmd, args); err != nil {
				return fmt.Errorf("%w (usage: %s)", err, cmd.UseLine())
			}
			return nil
		}
	}
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
}

func oneLine(text string) string {
	var parts []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			parts = append(parts, line)
		}
	}
	return describe.Clean(strings.Join(parts, " "))
}
