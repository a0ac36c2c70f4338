package replay

import (
	"cmp"
	"context"
	"fmt"

	"github.com/karp-sh/karp/internal/logio/journal"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/replay/internal/diagnose"
	"github.com/karp-sh/karp/replay/internal/explain"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/walk"
)

type (
	// Finding is one incident, with its cause, its evidence, what it lost and a remedy.
	Finding = diagnose.Finding
	// FindingKind tells one cause from another, such as "stuck-drain". Later builds may add kinds.
	FindingKind = diagnose.Kind
	// WorkloadLoss is what a finding's incident did to one workload.
	WorkloadLoss = diagnose.WorkloadLoss
	// Explanation is what a log says of one thing: a summary, and sections that each answer a question.
	Explanation = explain.Explanation
	// Section is one of those.
	Section = explain.Section
	// Line is a sentence of a finding or a section, with the time and sequence number of the event that bears it out.
	Line = tell.Line
)

// Diagnose returns a log's incidents, worst first. It is nil only with an error: after damage, it
// holds what the rest of the log shows.
func Diagnose(ctx context.Context, source Source) ([]Finding, error) {
	log, err := source.open()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	return diagnose.Find(ctx, log, source.Progress)
}

// Explain tells the story of a pod, node, claim, pool, decision, namespace, deployment, statefulset, job, cronjob, daemonset or
// replicaset up to a time, which is written as for a Filter and is the log's end if it is empty.
// After damage, it returns both an explanation and an error.
func Explain(ctx context.Context, source Source, kind, name, at string) (*Explanation, error) {
	log, atMs, err := openAt(source, at)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	return explain.About(ctx, log, kind, name, atMs, source.Progress)
}

// openAt refuses a moment that the log knows nothing of.
func openAt(source Source, at string) (*walk.Log, int64, error) {
	log, err := source.open()
	if err != nil {
		return nil, 0, err
	}
	atMs, err := log.Time(cmp.Or(at, "end"))
	if span := log.Span(); err == nil && (atMs < span.StartMs-999 || atMs > span.EndMs+journal.QuietMs) {
		err = fmt.Errorf("%s is outside the log, which runs from %s to %s", describe.Time(atMs), describe.Time(span.StartMs), describe.Time(span.EndMs))
	}
	if err != nil {
		log.Close()
		return nil, 0, err
	}
	return log, max(atMs, log.Span().StartMs), nil
}
