package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/cli/why"
	"github.com/karp-sh/karp/internal/logio/capture"
	"github.com/karp-sh/karp/internal/logio/live"
	"github.com/karp-sh/karp/internal/text/describe"
)

// usualReach is how much of a cluster's history a command gets without --since.
const usualReach = 24 * time.Hour

// onlyForClusters are the flags of clusterFlags, but for -n.
var onlyForClusters = []string{"kubeconfig", "context", "as", "as-group", "karp-namespace", "karp-selector", "replica", "replica-timeout"}

func clusterFlags(root *cobra.Command) *live.Options {
	var options live.Options
	flags := root.PersistentFlags()
	flags.StringVar(&options.Kubeconfig, "kubeconfig", "", "the kubeconfig `file`, as for kubectl")
	flags.StringVar(&options.Context, "context", "", "the kubeconfig's `context` to use")
	flags.StringVarP(&options.Namespace, "namespace", "n", "", "the `namespace` of the pod, workload or buffer that you ask about; the context's by default")
	flags.StringVar(&options.As, "as", "", "a `user` to impersonate")
	flags.StringArrayVar(&options.AsGroups, "as-group", nil, "a `group` to impersonate; may be repeated")
	flags.StringVar(&options.KarpNamespace, "karp-namespace", os.Getenv("KARP_NAMESPACE"), "the `namespace` that karp runs in; $KARP_NAMESPACE by default, or else it is looked for")
	flags.StringVar(&options.Selector, "karp-selector", live.DefaultSelector, "the `labels` of karp's pods")
	flags.StringVar(&options.Replica, "replica", "", "ask only this `pod` of karp's")
	flags.DurationVar(&options.Patience, "replica-timeout", 10*time.Second, "go on without a replica that sends nothing for this long")
	return &options
}

// need is how much of a running karp's log a command reads.
type need int

const (
	// history is what the leaders recorded between --since and --until. It is the default.
	history need = iota
	oneLog
	everyLog
	// moment is the state at --at.
	moment
	// story is the life of one thing, up to --at.
	story
	// lately is the last hour, up to now.
	lately
)

var needs = map[string]need{"redact": oneLog, "verify": everyLog, "state": moment, "top": moment, "explain": story, "why": story, "preview": lately}

// addFlags gives a command the ends of a span that it lacks, and returns their names.
func (n need) addFlags(command *cobra.Command) (added []string) {
	if n == lately {
		return nil
	}
	flags := command.Flags()
	if n != moment && flags.Lookup("since") == nil {
		flags.String("since", "", "with no LOG, how far back to read: a `time` such as 6h, 03:12 or start; up to a day by default")
		added = append(added, "since")
	}
	if endFlag(flags) == nil {
		flags.String("until", "", "with no LOG, the `time` to read up to; now by default")
		added = append(added, "until")
	}
	return added
}

func endFlag(flags *pflag.FlagSet) *pflag.Flag {
	return cmp.Or(flags.Lookup("until"), flags.Lookup("at"))
}

type liveLogKey struct{}

// liveLog is nil unless the command is reading a running cluster.
func liveLog(cmd *cobra.Command) *live.Log {
	log, _ := cmd.Context().Value(liveLogKey{}).(*live.Log)
	return log
}

func (r *request) fetchFromCluster(ctx context.Context, dir string) error {
	cluster, err := live.Connect(*r.options)
	if errors.Is(err, live.ErrNoCluster) {
		return fmt.Errorf("no log is named, and %w (usage: %s)", err, r.cmd.UseLine())
	}
	if err != nil {
		return err
	}
	if r.subject, err = r.subject.In(cluster.Namespace, false); err != nil {
		return err
	}
	log, err := cluster.Open(ctx, dir)
	if err != nil {
		return err
	}
	r.cmd.SetContext(context.WithValue(ctx, liveLogKey{}, log))
	progress := cli.NewProgress(r.cmd.ErrOrStderr(), "bytes fetched")
	log.Progress = func(bytes int64) { progress.Set(bytes, 0) }
	fetched, err := r.fetchNeed(ctx, log)
	progress.Done()
	for _, text := range log.Notes() {
		note(r.cmd, text)
	}
	if err != nil {
		return err
	}
	r.logs = fetched.Paths
	// A command that has its own --since begins exactly there.
	if r.need != moment && r.need != lately && fetched.More && (slices.Contains(r.borrowed, "since") || !r.cmd.Flags().Changed("since")) {
		note(r.cmd, fmt.Sprintf("this reads karp's log from %s on; --since goes further back, and --since start to its beginning", describe.Time(fetched.StartMs)))
	}
	return nil
}

// fetchNeed also rewrites the command's times, which it would otherwise count from the end of the copy.
func (r *request) fetchNeed(ctx context.Context, log *live.Log) (live.Copy, error) {
	if r.need == lately {
		return log.Fetch(ctx, capture.Span{FromMs: log.NowMs() - time.Hour.Milliseconds()}, live.Leaders)
	}
	since, end := r.cmd.Flags().Lookup("since"), endFlag(r.cmd.Flags())
	asked, reach := live.Range{Until: end.Value.String()}, usualReach
	if since != nil {
		asked.Since = since.Value.String()
	}
	now := asked.Until == ""
	switch r.need {
	case moment:
		asked.Until, reach = cmp.Or(asked.Until, log.Now()), 0
	case story:
		asked.Until, reach = cmp.Or(asked.Until, log.Now()), r.subject.Reach(log.Pods())
	}
	exact, span, err := log.Resolve(asked, reach)
	if askedMs := max(span.FromMs, span.ToMs); askedMs > log.NowMs() {
		note(r.cmd, fmt.Sprintf("%s has not come yet: the log ends now, at %s", describe.Time(askedMs), describe.Time(log.NowMs())))
	}
	if err == nil && exact.Since != "" {
		err = since.Value.Set(exact.Since)
	}
	if err == nil && exact.Until != "" {
		err = end.Value.Set(exact.Until)
	}
	switch {
	case err != nil:
		return live.Copy{}, err
	case r.need == moment && now:
		return log.Newest(), nil
	case r.need == story && (asked.Since == "" || r.subject.Kind == why.Decision):
		return why.Fetch(ctx, log, r.subject, span)
	case r.need == oneLog:
		return log.Fetch(ctx, span, live.One)
	case r.need == everyLog:
		return log.Fetch(ctx, span, live.All)
	}
	return log.Fetch(ctx, span, live.Leaders)
}
