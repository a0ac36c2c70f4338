package tagging

import (
	"context"
	"sync"

	"k8s.io/client-go/util/workqueue"

	"github.com/karp-sh/karp/internal/api"
)

// workers is enough to use EC2's ten CreateTags a second.
const workers = 4

// Queue tags the instances of the claims that it is shown.
type Queue struct {
	tagger Tagger
	due    workqueue.TypedDelayingInterface[Job]

	mu sync.Mutex
	// failures holds every job that is not over, so that a change to a claim does not cut its back-off short.
	failures map[Job]int32
}

// NewQueue returns an empty queue, which must be run.
func NewQueue(tagger Tagger) *Queue {
	return &Queue{tagger: tagger, due: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[Job]{}), failures: map[Job]int32{}}
}

// Seen takes a claim from a listing or a watch. It does not wait for the workers.
func (q *Queue) Seen(claim *api.NodeClaim) {
	job, due := JobOf(claim)
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, known := q.failures[job]; due && !known {
		q.failures[job] = 0
		q.due.AddAfter(job, FirstDelay)
	}
}

// Run works until ctx ends, and returns once nothing is under way.
func (q *Queue) Run(ctx context.Context) {
	var working sync.WaitGroup
	for range workers {
		working.Go(func() {
			for job, closed := q.due.Get(); !closed && ctx.Err() == nil; job, closed = q.due.Get() {
				q.work(ctx, job)
			}
		})
	}
	<-ctx.Done()
	q.due.ShutDown()
	working.Wait()
}

func (q *Queue) work(ctx context.Context, job Job) {
	defer q.due.Done(job)
	q.mu.Lock()
	failures := q.failures[job]
	q.mu.Unlock()

	again := q.tagger.Try(ctx, job, failures)

	q.mu.Lock()
	defer q.mu.Unlock()
	if again == 0 {
		delete(q.failures, job)
		return
	}
	q.failures[job]++
	q.due.AddAfter(job, again)
}
