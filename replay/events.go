package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/walk"
)

// Filter picks events. An event must pass every field that is set, and any one item of a list.
type Filter struct {
	// Since and Until are inclusive, and written as on the command line: 2026-03-01T03:12:00Z,
	// 03:12, +10m from the log's start, or -10m from its end.
	Since, Until      string
	FirstSeq, LastSeq uint64
	// Kinds are those of events ("pod", "decision") or of decisions ("create-claim").
	Kinds []string
	// Objects are names, with or without their namespace.
	Objects []string
	Pools   []string
}

// Event is a recorded event, with its numbers resolved to names.
type Event struct {
	*pb.Event
	// Log is the path that it is from.
	Log string
	// Text says what happened, in one line.
	Text string
	// Objects names the pods, owners, nodes, claims, instances and other objects that it concerns.
	Objects []string
}

// Events passes each event that the filter picks to visit. Where a segment is damaged it goes on
// with the next, and returns the damage as its error at the end.
func Events(ctx context.Context, source Source, filter Filter, visit func(Event) error) error {
	for _, kind := range filter.Kinds {
		if !slices.Contains(describe.Kinds(), kind) {
			return fmt.Errorf("there is no kind %q: use one of %s", kind, strings.Join(describe.Kinds(), ", "))
		}
	}
	log, err := source.open()
	if err != nil {
		return err
	}
	defer log.Close()
	sinceMs, untilMs, err := filter.span(log)
	if err != nil {
		return err
	}
	names, lastSeq := log.Names(), cmp.Or(filter.LastSeq, math.MaxUint64)
	var damage error
	err = log.Walk(ctx, walk.From{TimeMs: sinceMs, Seq: filter.FirstSeq}, walk.Visitor{
		Progress: source.Progress,
		Damage:   func(err error) error { damage = errors.Join(damage, err); return nil },
		Before: func(event *pb.Event) error {
			if event.TimeMs > untilMs || event.Seq > lastSeq {
				return walk.ErrStop
			}
			if event.TimeMs < sinceMs || event.Seq < filter.FirstSeq || !filter.picksKind(event) {
				return nil
			}
			about := walk.SubjectsOf(event, log.State())
			if !filter.picksSubjects(about) {
				return nil
			}
			return visit(Event{Event: event, Log: log.Path(), Text: describe.Event(event, names), Objects: about.Objects})
		},
	})
	return errors.Join(damage, err)
}

func (f Filter) span(log *walk.Log) (sinceMs, untilMs int64, err error) {
	untilMs = math.MaxInt64
	if f.Since != "" {
		if sinceMs, err = log.Time(f.Since); err != nil {
			return 0, 0, err
		}
	}
	if f.Until != "" {
		if untilMs, err = log.Time(f.Until); err != nil {
			return 0, 0, err
		}
	}
	if sinceMs > untilMs {
		return 0, 0, fmt.Errorf("the span begins at %s, after it ends at %s", describe.Time(sinceMs), describe.Time(untilMs))
	}
	return sinceMs, untilMs, nil
}

func (f Filter) picksKind(event *pb.Event) bool {
	if len(f.Kinds) == 0 || slices.Contains(f.Kinds, describe.EventKind(event)) {
		return true
	}
	decision := cmp.Or(event.GetDecision(), event.GetProposal())
	return decision != nil && slices.Contains(f.Kinds, describe.DecisionKind(decision))
}

func (f Filter) picksSubjects(about walk.Subjects) bool {
	pool := func(name string) bool { return slices.Contains(f.Pools, name) }
	object := func(name string) bool {
		return slices.Contains(f.Objects, name) || slices.Contains(f.Objects, state.InstanceID(name))
	}
	return (len(f.Pools) == 0 || slices.ContainsFunc(about.Pools, pool)) && (len(f.Objects) == 0 || slices.ContainsFunc(about.Objects, object))
}
