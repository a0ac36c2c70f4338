package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/karp-sh/karp/replay"
)

// sourceOf names the logs for a command, which says on standard error if another version wrote them.
func sourceOf(cmd *cobra.Command, logs []string, progress func(done, total int64)) replay.Source {
	return replay.Source{Paths: logs, Progress: progress, OtherBuild: func(note string) {
		fmt.Fprintf(cmd.ErrOrStderr(), "note: %s; what was recorded stands, and the rest is worked out by this build's rules\n", note)
	}}
}
