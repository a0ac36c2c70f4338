package main

import (
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/logio/archive"
)

// readingArchives lets commands take an s3:// address for a log. Each gets a copy that lasts while it runs.
func readingArchives(commands []*cobra.Command) []*cobra.Command {
	for _, command := range commands {
		readingArchives(command.Commands())
		run := command.RunE
		if run == nil {
			continue
		}
		command.RunE = func(cmd *cobra.Command, args []string) (err error) {
			if !slices.ContainsFunc(args, archive.IsURL) {
				return run(cmd, args)
			}
			dir, err := os.MkdirTemp("", "karp-archive-")
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
			if args, err = fetchArchives(cmd, args, dir); err != nil {
				return err
			}
			return run(cmd, args)
		}
	}
	return commands
}

func fetchArchives(cmd *cobra.Command, args []string, dir string) ([]string, error) {
	progress := cli.NewProgress(cmd.ErrOrStderr(), "fetching")
	defer progress.Done()
	var local []string
	for _, arg := range args {
		if !archive.IsURL(arg) {
			local = append(local, arg)
			continue
		}
		folders, err := archive.Fetch(cmd.Context(), arg, dir, progress.Set)
		if err != nil {
			return nil, err
		}
		local = append(local, folders...)
	}
	// An archive of two replicas has become two arguments.
	return local, cmd.ValidateArgs(local)
}
