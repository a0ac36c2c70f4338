// Package explain tells the story of one pod, workload, node, pool, decision or source of capacity in plain sentences.
//
// A story can span a whole log, so it is not told from the reducer's state: it is read from the
// few events that bear on it (see reading). Only what holds at the story's end is taken from the state.
package explain

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/walk"
)

// Explanation is what a log says of one thing, up to its Time. It is public as replay.Explanation.
type Explanation struct {
	// Kind is pod, node, claim, pool, overlay, buffer, reservation, decision, namespace or a workload's kind in lower case. A claim that has had a node is a node.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Claim and Node are set for those two kinds, where they are known.
	Claim    string    `json:"claim,omitempty"`
	Node     string    `json:"node,omitempty"`
	Time     time.Time `json:"time"`
	Summary  string    `json:"summary"`
	Sections []Section `json:"sections"`
}

// Section answers one question. It is public as replay.Section.
type Section struct {
	Question string      `json:"question"`
	Lines    []tell.Line `json:"lines"`
}

// answer adds a section, unless there is nothing to say.
func (e *Explanation) answer(question string, lines ...tell.Line) {
	if len(lines) > 0 {
		e.Sections = append(e.Sections, Section{question, lines})
	}
}

// inquiry is one use of a log. Damage does not end it.
type inquiry struct {
	log      *walk.Log
	atMs     int64
	progress func(done, total int64)
	damage   error
}

func (q *inquiry) damaged(err error) error {
	q.damage = cmp.Or(q.damage, err)
	return nil
}

// About explains one thing as of a time. After damage it goes on, and returns the explanation with the error.
func About(ctx context.Context, log *walk.Log, kind, name string, atMs int64, progress func(done, total int64)) (*Explanation, error) {
	q := &inquiry{log: log, atMs: atMs, progress: progress}
	ask := q.asker(kind)
	if ask == nil {
		return nil, fmt.Errorf("cannot explain a %q: use pod, deployment, statefulset, job, cronjob, daemonset, replicaset, namespace, node, claim, pool, overlay, buffer, reservation or decision", kind)
	}
	if name == "" {
		return nil, fmt.Errorf("the %s has no name", kind)
	}
	e, err := ask(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case e == nil:
		return nil, cmp.Or(q.damage, fmt.Errorf("the log has no %s %q up to %s; karp-replay state lists what there is", kind, name, describe.Time(atMs)))
	}
	e.Time = tell.Time(atMs)
	return e, q.damage
}

// asker returns nil for a word that is no kind.
func (q *inquiry) asker(word string) func(context.Context, string) (*Explanation, error) {
	switch strings.ToLower(word) {
	case "pod":
		return q.pod
	case "node", "claim", "nodeclaim":
		return q.host
	case "pool", "nodepool":
		return q.pool
	case "overlay", "nodeoverlay":
		return q.overlay
	case "buffer", "capacitybuffer":
		return q.buffer
	case "reservation":
		return q.reservation
	case "decision":
		return q.decision
	}
	if kind := workloadKind(word); kind != "" {
		return func(ctx context.Context, name string) (*Explanation, error) { return q.workload(ctx, kind, name) }
	}
	return nil
}

// Nodes explains every claim and node of a log in one reading, in order of appearance.
func Nodes(ctx context.Context, log *walk.Log, progress func(done, total int64)) ([]*Explanation, error) {
	q := &inquiry{log: log, atMs: log.Span().EndMs, progress: progress}
	r := q.newReading()
	hosts := newHosts(r, nil)
	if err := r.read(ctx, walk.From{}, hosts); err != nil {
		return nil, err
	}
	if err := q.restore(ctx); err != nil {
		return nil, err
	}
	var all []*Explanation
	for _, story := range hosts.stories {
		if !story.merged {
			all = append(all, story.explain(r, log.State()))
		}
	}
	return all, q.damage
}

// restore brings the log's state to the inquiry's moment.
func (q *inquiry) restore(ctx context.Context) error {
	return q.log.Walk(ctx, walk.From{TimeMs: q.atMs + 1}, walk.Visitor{Damage: q.damaged, Before: func(event *pb.Event) error {
		if event.TimeMs > q.atMs {
			return walk.ErrStop
		}
		return nil
	}})
}
