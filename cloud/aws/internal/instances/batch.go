package instances

import (
	"context"
	"slices"
	"sync"
)

// maxBatch is the most values that one of EC2's filters takes.
const maxBatch = 200

type result[T any] struct {
	value T
	err   error
}

// batcher turns concurrent calls about one instance each into calls about many. It needs no timer:
// whoever asks while a call is under way goes into the next one.
type batcher[T any] struct {
	// call gives a result for each ID, in order.
	call func(ctx context.Context, ids []string) []result[T]
	turn chan struct{}

	mutex   sync.Mutex
	waiting []*ticket[T]
}

type ticket[T any] struct {
	id     string
	answer chan result[T]
}

func newBatcher[T any](call func(context.Context, []string) []result[T]) *batcher[T] {
	return &batcher[T]{call: call, turn: make(chan struct{}, 1)}
}

func (b *batcher[T]) do(ctx context.Context, id string) (T, error) {
	mine := &ticket[T]{id, make(chan result[T], 1)}
	b.mutex.Lock()
	b.waiting = append(b.waiting, mine)
	b.mutex.Unlock()
	for {
		select {
		case answer := <-mine.answer:
			return answer.value, answer.err
		case <-ctx.Done():
			// A caller that has lost its right to act must not have its request sent by another.
			b.mutex.Lock()
			b.waiting = slices.DeleteFunc(b.waiting, func(t *ticket[T]) bool { return t == mine })
			b.mutex.Unlock()
			var none T
			return none, ctx.Err()
		case b.turn <- struct{}{}:
			if len(mine.answer) == 0 && ctx.Err() == nil {
				b.serve(ctx)
			}
			<-b.turn
		}
	}
}

func (b *batcher[T]) serve(ctx context.Context) {
	b.mutex.Lock()
	batch := slices.Clone(b.waiting[:min(len(b.waiting), maxBatch)])
	b.waiting = b.waiting[len(batch):]
	b.mutex.Unlock()

	var ids []string
	for _, t := range batch {
		if !slices.Contains(ids, t.id) {
			ids = append(ids, t.id)
		}
	}
	results := b.call(ctx, ids)
	for _, t := range batch {
		t.answer <- results[slices.Index(ids, t.id)]
	}
}
