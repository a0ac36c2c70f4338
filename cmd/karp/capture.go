package main

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/logio/capture"
	"github.com/karp-sh/karp/internal/logio/newfile"
)

func newCaptureCommand() *cobra.Command {
	var dir, out, since, until string
	cmd := &cobra.Command{
		Use:   "capture --log DIR --out FILE",
		Short: "Copy a running controller's log to one file",
		Long: `Copy a running controller's log to one file that karp-replay opens.

The copy is consistent, and the controller keeps working meanwhile. It is made of whole segments,
so it may begin before --since and end after --until.`,
		Example: `  karp capture --log /var/lib/karp --out incident.karp
  kubectl -n kube-system exec karp-0 -- karp capture --log /var/lib/karp --since 6h --out - > incident.karp`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			span, err := capture.ParseSpan(since, until, time.Now())
			if err != nil {
				return err
			}
			progress := cli.NewProgress(cmd.ErrOrStderr(), "bytes captured")
			defer progress.Done()
			fetch := func(w io.Writer) error {
				return capture.Fetch(cmd.Context(), dir, span, &countingWriter{Writer: w, progress: progress})
			}
			if out != "-" {
				return newfile.Write(out, fetch)
			}
			if file, ok := cmd.OutOrStdout().(*os.File); ok && term.IsTerminal(int(file.Fd())) {
				return errors.New("a capture is binary: redirect it to a file, and run kubectl exec without -t")
			}
			return fetch(cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&dir, "log", "", "the folder that karp run was given")
	cmd.Flags().StringVar(&out, "out", "", "a file that does not exist yet, or - for standard output")
	cmd.Flags().StringVar(&since, "since", "", "a `time`: 2026-03-01T03:12:00Z, 03:12 (UTC) or how long ago (6h); the log's start by default")
	cmd.Flags().StringVar(&until, "until", "", "a `time`, as for --since; now by default")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("log"), cmd.MarkFlagRequired("out")))
	return cmd
}

type countingWriter struct {
	io.Writer
	progress *cli.Progress
	bytes    int64
}

func (w *countingWriter) Write(data []byte) (int, error) {
	w.bytes += int64(len(data))
	w.progress.Set(w.bytes, 0)
	return w.Writer.Write(data)
}
