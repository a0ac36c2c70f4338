package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/cli/why"
	"github.com/karp-sh/karp/internal/logio/archive"
	"github.com/karp-sh/karp/internal/logio/live"
	"github.com/karp-sh/karp/replay"
)

// sourceOf names the logs for a command, which says on standard error if another version wrote them.
func sourceOf(cmd *cobra.Command, logs []string, progress func(done, total int64)) replay.Source {
	source := replay.Source{Paths: logs, Progress: progress, OtherBuild: func(text string) {
		note(cmd, text+"; what was recorded stands, and the rest is worked out by this build's rules")
	}}
	if log := liveLog(cmd); log != nil {
		source.Names = log.Names()
	} else {
		// A running karp's last state holds until now, however long ago it last had something to log.
		source.PastEnd = func(text string) { note(cmd, text) }
	}
	return source
}

func note(cmd *cobra.Command, text string) { fmt.Fprintf(cmd.ErrOrStderr(), "note: %s\n", text) }

// request is a command line, whose logs may have yet to be fetched.
type request struct {
	cmd     *cobra.Command
	need    need
	options *live.Options
	logs    []string
	// subject is set if the command tells a story.
	subject why.Subject
	// borrowed holds the flags that the command has only for a cluster's sake.
	borrowed []string
}

// fromAnySource lets a command that reads local logs take an s3:// address, or no log for the running
// cluster's. It gets a copy that lasts while it runs.
func fromAnySource(command *cobra.Command, options *live.Options) *cobra.Command {
	run, check, need := command.RunE, command.Args, needs[command.Name()]
	borrowed := need.addFlags(command)
	command.Use = strings.NewReplacer(" LOG...", " [LOG...]", " LOG", " [LOG]").Replace(command.Use)
	command.Args = func(cmd *cobra.Command, args []string) error {
		if check == nil || len(args) == 0 {
			return nil
		}
		return check(cmd, args)
	}
	command.RunE = func(cmd *cobra.Command, args []string) error {
		r := &request{cmd: cmd, need: need, options: options, logs: args, borrowed: borrowed}
		if err := r.read(); err != nil {
			return err
		}
		if len(r.logs) > 0 && !slices.ContainsFunc(r.logs, archive.IsURL) {
			return run(cmd, r.args())
		}
		return withCopies(func(dir string) error {
			if err := r.fetch(cmd.Context(), dir); err != nil {
				return err
			}
			// An archive of two replicas has become two arguments.
			if err := cmd.ValidateArgs(r.args()); err != nil {
				return err
			}
			return run(cmd, r.args())
		})
	}
	return command
}

// read parts the subject from the logs, and refuses flags that would have no effect on those.
func (r *request) read() (err error) {
	if r.need == story {
		if r.logs, r.subject, err = why.Split(r.logs); err != nil {
			return err
		}
		if r.subject, err = r.subject.In(r.options.Namespace, true); err != nil {
			return err
		}
	}
	for _, name := range slices.Concat(onlyForClusters, r.borrowed) {
		if len(r.logs) > 0 && r.cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s is for asking a running cluster: leave out either it or the log %q", name, r.logs[0])
		}
	}
	return nil
}

func (r *request) args() []string {
	if r.need != story {
		return r.logs
	}
	return slices.Concat(r.logs, []string{string(r.subject.Kind), r.subject.Name})
}

func (r *request) fetch(ctx context.Context, dir string) error {
	if len(r.logs) == 0 {
		return r.fetchFromCluster(ctx, dir)
	}
	progress := cli.NewProgress(r.cmd.ErrOrStderr(), "fetching")
	defer progress.Done()
	var local []string
	for _, log := range r.logs {
		if !archive.IsURL(log) {
			local = append(local, log)
			continue
		}
		folders, err := archive.Fetch(ctx, log, dir, progress.Set)
		if err != nil {
			return err
		}
		local = append(local, folders...)
	}
	r.logs = local
	return nil
}

func withCopies(use func(dir string) error) error {
	dir, err := os.MkdirTemp("", "karp-copies-")
	if err != nil {
		return err
	}
	// A reader that has had enough, such as head, would otherwise end the process before the copies are removed.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	defer signal.Stop(brokenPipe)
	err = use(dir)
	if failed, ok := errors.AsType[*os.PathError](err); ok && errors.Is(failed, syscall.EPIPE) {
		err = errors.New("") // It fails in silence, as it would have by the signal.
	}
	return errors.Join(err, os.RemoveAll(dir))
}
