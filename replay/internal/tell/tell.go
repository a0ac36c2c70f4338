// Package tell holds the wording that explanations and findings share.
package tell

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// Mark is a place in a history. The zero Mark stands for something that has not happened.
type Mark struct {
	Seq    uint64
	TimeMs int64
	// Log is set where the history has several logs, each with its own sequence numbers.
	Log string
}

// Set reports whether the marked thing has happened.
func (m Mark) Set() bool { return m.TimeMs != 0 }

// Line is a sentence or two, safe for a terminal, with the event that bears it out if there is one.
// It is public as replay.Line.
type Line struct {
	Time time.Time `json:"time,omitzero"`
	Seq  uint64    `json:"seq,omitempty"`
	Log  string    `json:"log,omitempty"`
	Text string    `json:"text"`
}

// Say makes a line about the marked event.
func (m Mark) Say(format string, args ...any) Line {
	line := Line{Seq: m.Seq, Log: m.Log, Text: Sentence(format, args...)}
	if m.Set() {
		line.Time = Time(m.TimeMs)
	}
	return line
}

// Say makes a line that is about no one event.
func Say(format string, args ...any) Line { return Mark{}.Say(format, args...) }

// ByTime orders lines as they happened.
func ByTime(a, b Line) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Seq, b.Seq)) }

// Sentence formats anyone's text, and ends it with a full stop.
func Sentence(format string, args ...any) string {
	text := describe.Clean(fmt.Sprintf(format, args...))
	return text + phrase.When(!strings.HasSuffix(text, ".") && !strings.HasSuffix(text, "?"), ".")
}

// Time converts from the log's form.
func Time(ms int64) time.Time { return time.UnixMilli(ms).UTC() }

// Cost returns the micro-dollars that a price comes to over a time.
func Cost(priceMicros, ms int64) int64 {
	return int64(float64(priceMicros) * float64(max(ms, 0)) / float64(model.Hour))
}

// Exit words how a container ended, as "exit code 137 (OOMKilled) in container main".
func Exit(exit *pb.ContainerExit) string {
	if exit.GetContainer() == "" && exit.GetCode() == 0 {
		return cmp.Or(phrase.With("reason ", exit.GetReason()), "no recorded reason")
	}
	return fmt.Sprintf("exit code %d", exit.Code) + phrase.When(exit.Reason != "", " ("+exit.Reason+")") + phrase.With(" in container ", exit.Container)
}

// Names keeps the first few distinct names of a stream, so that a long log does not fill memory.
type Names struct {
	first []string
	more  bool
}

const namesKept = 3

// Add notes a name. An empty one is passed over.
func (n *Names) Add(names ...string) {
	for _, name := range names {
		switch {
		case name == "" || slices.Contains(n.first, name):
		case len(n.first) < namesKept:
			n.first = append(n.first, name)
		default:
			n.more = true
		}
	}
}

// Merge notes the names of another stream.
func (n *Names) Merge(other Names) {
	n.Add(other.first...)
	n.more = n.more || other.more
}

// First returns the first name, or "".
func (n *Names) First() string {
	if len(n.first) == 0 {
		return ""
	}
	return n.first[0]
}

// Only returns the name if there was exactly one.
func (n *Names) Only() string {
	if len(n.first) == 1 {
		return n.first[0]
	}
	return ""
}

// String gives "a", "a and b" or "a, b, c and others".
func (n Names) String() string {
	switch last := len(n.first) - 1; {
	case n.more:
		return strings.Join(n.first, ", ") + " and others"
	case last > 0:
		return strings.Join(n.first[:last], ", ") + " and " + n.first[last]
	}
	return strings.Join(n.first, "")
}
