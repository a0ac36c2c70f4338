package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

const (
	// Of the entries that can repeat without end, a timeline keeps the first and the last.
	firstRoutine, lastRoutine = 10, 20
	// briefMs is the length of a hold-up that every node has on its way.
	briefMs = 30 * model.Second
	// totalsKept bounds the distinct reasons that are added up.
	totalsKept = 32
)

type timeline struct {
	entries          []*entry
	routine, omitted int
}

type entry struct {
	tell.Mark
	text    string
	routine bool
	// repeats counts the same thing happening again straight after, until endMs.
	repeats int
	// A spell's entry lasts, and is left out if it turns out no longer than briefMs.
	lasts          bool
	endMs, briefMs int64
}

// add notes a milestone, and returns it for use elsewhere.
func (t *timeline) add(at tell.Mark, format string, args ...any) tell.Line {
	t.entries = append(t.entries, &entry{Mark: at, text: fmt.Sprintf(format, args...)})
	return at.Say(format, args...)
}

func (t *timeline) addRoutine(at tell.Mark, format string, args ...any) *entry {
	text := fmt.Sprintf(format, args...)
	if n := len(t.entries); n > 0 && t.entries[n-1].text == text && !t.entries[n-1].lasts {
		last := t.entries[n-1]
		last.repeats, last.endMs = last.repeats+1, at.TimeMs
		return last
	}
	if t.routine++; t.routine > firstRoutine+lastRoutine {
		n := 0
		t.entries = slices.DeleteFunc(t.entries, func(e *entry) bool {
			if e.routine {
				n++
			}
			return e.routine && n == firstRoutine+1
		})
		t.routine, t.omitted = t.routine-1, t.omitted+1
	}
	e := &entry{Mark: at, text: text, routine: true}
	t.entries = append(t.entries, e)
	return e
}

// lines merges the timeline with others' lines.
func (t *timeline) lines(endMs int64, others ...[]tell.Line) []tell.Line {
	lines := slices.Concat(others...)
	for _, e := range t.entries {
		switch lastedMs := cmp.Or(e.endMs, endMs) - e.TimeMs; {
		case e.repeats > 0:
			lines = append(lines, e.Say("%s (%d times in %s)", e.text, e.repeats+1, describe.Duration(lastedMs)))
		case !e.lasts:
			lines = append(lines, e.Say("%s", e.text))
		case e.endMs == 0 || lastedMs > e.briefMs:
			lines = append(lines, e.Say("For %s%s %s", describe.Duration(lastedMs), phrase.When(e.endMs == 0, " so far"), e.text))
		}
	}
	slices.SortStableFunc(lines, tell.ByTime)
	if t.omitted > 0 {
		lines = append(lines, tell.Say("This leaves out %s in between, which karp-replay events --object lists", describe.Count(t.omitted, "routine event")))
	}
	return lines
}

// spells follows a list of reasons that changes over time, and adds up how long each held.
type spells struct {
	reasons []*pb.Reason
	since   tell.Mark
	entry   *entry
	totals  []*total
}

type total struct {
	reason       *pb.Reason
	first, last  tell.Mark
	ms           int64
	stillInForce bool
}

// begin ends the spell before. It takes the words that lead up to the reasons, and theirs.
func (s *spells) begin(t *timeline, at tell.Mark, reasons []*pb.Reason, text string, briefMs int64) {
	var same *entry
	if s.entry != nil && s.entry.text == text && len(reasons) > 0 {
		same = s.entry
	}
	s.end(at.TimeMs)
	if len(reasons) == 0 {
		return
	}
	if s.reasons, s.since, s.entry = reasons, at, same; same == nil {
		s.entry = t.addRoutine(at, "%s", text)
	}
	s.entry.lasts, s.entry.briefMs, s.entry.endMs = true, briefMs, 0
}

func (s *spells) end(nowMs int64) {
	s.totals = s.totalsAt(nowMs)
	if s.entry != nil {
		s.entry.endMs = nowMs
	}
	for _, t := range s.totals {
		t.stillInForce = false
	}
	s.reasons, s.entry = nil, nil
}

// totalsAt counts the present spell in, and changes nothing.
func (s *spells) totalsAt(nowMs int64) []*total {
	totals := slices.Clone(s.totals)
	var counted []int
	for _, reason := range s.reasons {
		i := slices.IndexFunc(totals, func(t *total) bool {
			return t.reason.Code == reason.Code && t.reason.Subject == reason.Subject && t.reason.Pool == reason.Pool
		})
		if i < 0 && len(totals) < totalsKept {
			i, totals = len(totals), append(totals, &total{first: s.since})
		}
		if i >= 0 && !slices.Contains(counted, i) {
			counted = append(counted, i)
			totals[i] = &total{reason, totals[i].first, s.since, totals[i].ms + nowMs - s.since.TimeMs, true}
		}
	}
	return totals
}

// digest gives a line for each reason that held for longer than leastMs or still does.
func (s *spells) digest(nowMs, leastMs int64) []tell.Line {
	var lines []tell.Line
	for _, t := range s.totalsAt(nowMs) {
		if t.ms <= leastMs && !t.stillInForce {
			continue
		}
		r := t.reason
		text := fmt.Sprintf("For %s%s%s: %s", describe.Duration(t.ms), phrase.When(t.first != t.last, " in all"), phrase.When(t.stillInForce, ", and still"), describe.Reason(r))
		switch {
		case r.Code == pb.Reason_CODE_POOL_BUDGET && r.Amount > 0 && t.last.Seq != 0:
			text += fmt.Sprintf(". Explain decision %d to see what used it up", t.last.Seq)
		case t.stillInForce:
			text += phrase.With(". ", tell.Remedy(r))
		}
		lines = append(lines, t.first.Say("%s", text))
	}
	return lines
}

func (e *entry) line() tell.Line { return e.Say("%s", e.text) }
