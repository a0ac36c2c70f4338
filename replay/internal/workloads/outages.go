package workloads

import (
	"maps"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/replay/internal/tell"
)

const (
	// successorMs is how soon after a workload's last pod is gone a new one counts as its successor, as a StatefulSet's
	// is. After that the workload was scaled to zero.
	successorMs = 10 * model.Second
	// briefestMs leaves out the moments between a controller's deletions.
	briefestMs = model.Second
)

type readiness struct {
	tallies map[Workload]*tally
	// idle holds the tallies that came to have no pod, in order of time.
	idle []idleTally
}

type idleTally struct {
	*tally
	sinceMs int64
}

// tally counts a workload's pods. Those that are present have not finished, and may be stopping.
type tally struct {
	workload             Workload
	present, live, ready int
	idleMs               int64

	// from is set while the workload is without the ready pod that it had. It wanted one until wanted, if it has no live pod.
	from, wanted tell.Mark
	last         *pod
	unready      *End
}

func (l *Ledger) count(p *pod, was status) {
	t := l.tallies[p.Workload]
	if t == nil && (p.tally == nil || p.present()) {
		t = &tally{workload: p.Workload}
		l.tallies[p.Workload] = t
	}
	if p.tally != nil && was.present() == p.present() && was.live() == p.live() && was.ready() == p.ready() {
		return
	}
	p.tally = t
	t.present += difference(was.present(), p.present())
	t.live += difference(was.live(), p.live())
	t.ready += difference(was.ready(), p.ready())
	switch {
	case t.ready > 0:
		l.endOutage(t, l.now, Outage{Recovered: true})
	case was.ready() && !p.Daemon():
		t.from, t.wanted, t.last, t.unready = l.now, l.now, p, nil
		if p.live() {
			t.unready = &End{At: l.now, Pod: p.Pod, Cause: Unready, Exit: p.exit, WasReady: true}
			l.blame(p, t.unready)
		}
	case was.live():
		t.wanted = l.now
	}
	// A pod stops being ready just before it succeeds.
	if t.last == p && p.end != nil && (p.end.Cause == Finished || p.end.Cause == Unknown && t.live == 0) {
		t.from, t.last = tell.Mark{}, nil
	}
	if t.present == 0 {
		t.idleMs = l.now.TimeMs
		l.idle = append(l.idle, idleTally{t, t.idleMs})
	}
}

func (s status) present() bool { return !s.gone && !s.finished() }

func difference(before, after bool) int {
	switch {
	case before == after:
		return 0
	case after:
		return 1
	}
	return -1
}

func (l *Ledger) endOutage(t *tally, to tell.Mark, o Outage) {
	if !t.from.Set() {
		return
	}
	if o.From, o.To, o.Workload = t.from, to, t.workload; o.Ms() >= briefestMs && l.reports.Outage != nil {
		if t.unready != nil {
			o.Last = *t.unready
		} else {
			o.Last = *t.last.end
			if o.Ms() <= settleMs {
				l.blame(t.last, &o.Last)
			}
		}
		l.reports.Outage(o)
	}
	t.from, t.last, t.unready = tell.Mark{}, nil, nil
}

func (l *Ledger) forgetIdle() {
	for len(l.idle) > 0 && l.idle[0].sinceMs+successorMs < l.now.TimeMs {
		t := l.idle[0]
		if l.idle[0], l.idle = (idleTally{}), l.idle[1:]; t.present == 0 && t.idleMs == t.sinceMs && l.tallies[t.workload] == t.tally {
			l.endOutage(t.tally, t.wanted, Outage{})
			delete(l.tallies, t.workload)
		}
	}
}

func (l *Ledger) closeOutages() {
	for _, w := range slices.SortedFunc(maps.Keys(l.tallies), Compare) {
		t := l.tallies[w]
		// A StatefulSet makes no successor while the pod that was taken from it is still stopping.
		held := w.Kind == model.KindStatefulSet && t.present > 0 && t.last != nil && t.last.end != nil && t.last.end.Displaced()
		if t.live > 0 || held {
			l.endOutage(t, l.now, Outage{Span: Span{Open: true}})
		} else {
			l.endOutage(t, t.wanted, Outage{})
		}
	}
}
