package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/replay"
)

func newEventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "events LOG...",
		Short: "List recorded events, as text or JSON lines",
		Long: `Events lists what karp observed and decided, one line each. An event must pass every flag, and any
one value of a flag that is repeated.

A time is 2026-03-01T03:12:00Z, 03:12 (UTC), +10m from the log's start, or -10m from its end.`,
		Example: `  karp-replay events karp-log --since -15m --kind decision
  karp-replay events karp-log --object default/web-0
  karp-replay events karp-log --pool general --kind create-claim,delete-claim -o json`,
		Args: cobra.MinimumNArgs(1),
	}
	var filter replay.Filter
	flags := cmd.Flags()
	flags.StringVar(&filter.Since, "since", "", "the earliest `time`")
	flags.StringVar(&filter.Until, "until", "", "the latest `time`")
	flags.Uint64Var(&filter.FirstSeq, "first-seq", 0, "the first sequence `number`")
	flags.Uint64Var(&filter.LastSeq, "last-seq", 0, "the last sequence `number`")
	flags.StringSliceVar(&filter.Kinds, "kind", nil, "a `kind` of event (pod, node, decision, outcome...) or of decision (create-claim, evict...)")
	flags.StringSliceVar(&filter.Objects, "object", nil, "the `name` of a pod, its owner, a node, a claim, an instance or another object")
	flags.StringSliceVar(&filter.Pools, "pool", nil, "the `name` of a NodePool")
	format := cli.OutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, logs []string) error {
		out, write, matches := bufio.NewWriter(cmd.OutOrStdout()), writeEventText, 0
		if format.JSON() {
			write = writeEventJSON
		}
		progress := cli.NewProgress(cmd.ErrOrStderr(), "searching")
		source := sourceOf(cmd, logs, func(done, total int64) {
			if matches == 0 { // From then on the output shows the progress.
				progress.Set(done, total)
			}
		})
		err := replay.Events(cmd.Context(), source, filter, func(event replay.Event) error {
			progress.Done()
			matches++
			return write(out, event)
		})
		progress.Done()
		if err == nil && matches == 0 {
			cmd.PrintErrln("No event matches.")
		}
		return cmp.Or(err, out.Flush())
	}
	return cmd
}

func writeEventText(out io.Writer, e replay.Event) error {
	kind := describe.EventKind(e.Event)
	if decision := e.GetDecision(); decision != nil {
		kind = describe.DecisionKind(decision)
	}
	_, err := fmt.Fprintf(out, "%s %8d  %-13s %s\n", time.UnixMilli(e.TimeMs).UTC().Format("2006-01-02T15:04:05.000Z"), e.Seq, kind, e.Text)
	return err
}

type eventLine struct {
	Log      string          `json:"log"`
	Seq      uint64          `json:"seq"`
	Time     time.Time       `json:"time"`
	Kind     string          `json:"kind"`
	Decision string          `json:"decision,omitempty"`
	Text     string          `json:"text"`
	Objects  []string        `json:"objects,omitempty"`
	Event    json.RawMessage `json:"event"`
}

func writeEventJSON(out io.Writer, e replay.Event) error {
	whole, err := protojson.Marshal(e.Event)
	if err != nil {
		return err
	}
	line := eventLine{Log: e.Log, Seq: e.Seq, Time: time.UnixMilli(e.TimeMs).UTC(), Kind: describe.EventKind(e.Event), Text: e.Text, Objects: e.Objects, Event: whole}
	if decision := cmp.Or(e.GetDecision(), e.GetProposal()); decision != nil {
		line.Decision = describe.DecisionKind(decision)
	}
	return json.NewEncoder(out).Encode(line)
}
