package fork

import (
	"cmp"
	"math"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/scenario"
)

// A Job waits for the first of these after a failure, and then for twice as long each time.
const firstRetryMs, lastRetryMs = 10 * model.Second, 10 * model.Minute

// course is how a Job went, by its pods.
type course struct {
	// firstMs is when it first has a pod in the span.
	firstMs int64
	// last is the pod that ended last.
	last *life
	// failedBefore counts the failures before the span, and streak those since the last success.
	failedBefore, failures, streak, successes, running, peak int32
}

func (f *Fork) courseOf(g *group) course {
	c := course{firstMs: math.MaxInt64}
	var changes []tally
	for _, l := range slices.SortedStableFunc(slices.Values(g.pods), func(x, y *life) int { return cmp.Compare(x.endedMs, y.endedMs) }) {
		before := l.endedMs != 0 && l.endedMs <= f.Span.StartMs
		if changes = append(changes, tally{l.createdMs, 1}); !before {
			c.firstMs = min(c.firstMs, l.createdMs)
		}
		switch {
		case l.ending == notEnded:
			c.running++
			continue
		case l.ending == succeeded && before:
			c.streak, c.failedBefore = 0, 0
		case l.ending == succeeded:
			c.streak, c.successes = 0, c.successes+1
		case before:
			c.failedBefore++
			fallthrough
		default:
			c.streak, c.failures = c.streak+1, c.failures+1
		}
		c.last, changes = l, append(changes, tally{l.endedMs, -1})
	}
	slices.SortFunc(changes, func(x, y tally) int { return cmp.Or(cmp.Compare(x.ms, y.ms), cmp.Compare(x.pods, y.pods)) })
	var active int32
	for _, change := range changes {
		active += change.pods
		c.peak = max(c.peak, active, 1)
	}
	return c
}

// gaveUp is true of a Job that did not succeed, and has let the time for its next try go by.
func (c course) gaveUp(nowMs int64) bool {
	return c.running == 0 && c.streak > 0 && nowMs > c.last.endedMs+model.Doubling(firstRetryMs, c.streak-1, lastRetryMs)+replacementMs
}

// addJob leaves the retries to the simulated Job controller, so that a loop can end in the fork.
func (b *builder) addJob(g *group, target scenario.Target) {
	c := b.courseOf(g)
	if b.ahead {
		c = course{running: c.running, peak: c.running}
	}
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: target.Namespace, Name: target.Name},
		Spec:       batchv1.JobSpec{Parallelism: new(c.peak), Completions: new(max(c.successes+c.running, c.peak)), BackoffLimit: new(int32(math.MaxInt32)), Template: g.podTemplate()},
		Status:     batchv1.JobStatus{Failed: c.failedBefore},
	}
	if c.firstMs > b.Span.EndMs {
		return
	}
	b.add(c.firstMs, job)
	b.addPods(g, target.Kind, target.Name)
	switch {
	case !c.gaveUp(b.lastMs):
	case c.last.ending == failed:
		job.Spec.BackoffLimit = new(c.failures - 1)
	default:
		b.step(c.last.endedMs, scenario.Step{Delete: refOf(target)})
	}
}
