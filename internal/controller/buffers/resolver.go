// Package buffers reads what each CapacityBuffer refers to: a PodTemplate, or a workload. They are read one by one and
// not watched, because a cluster has many thousands of workloads and a handful of buffers.
package buffers

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

const (
	// period is how long a reading serves.
	period = 30 * time.Second
	// retryPeriod follows a passing error, and a first reading that finds nothing: a buffer is often applied just before its workload.
	retryPeriod = 5 * time.Second
	// readsPerPoll keeps a new buffer from waiting for a round over all the others.
	readsPerPoll = 20
	soon         = time.Millisecond
)

// Config is where a Resolver reads.
type Config struct {
	Cluster Cluster
	// Inspect reads the engine's state. If it fails, the function may still run.
	Inspect func(context.Context, func(reducer.State)) error
	Now     func() time.Time
}

// Resolver starts no goroutine and never sleeps, so the simulator runs it too. It serves one epoch, and one caller at a time.
type Resolver struct {
	config Config
	due    map[version]time.Time
}

// version changes with a buffer's spec, but not with the status that karp writes.
type version struct {
	name, uid  string
	generation int64
}

func versionOf(buffer *pb.Buffer) version { return version{buffer.Name, buffer.Uid, buffer.Generation} }

// NewResolver returns a resolver to which every buffer is new.
func NewResolver(config Config) *Resolver { return &Resolver{config: config} }

// Poll reads the references that are due, and withdraws the sources of buffers that are gone. It is to be called
// again after the pause that it gives, and as soon as the engine has taken a change to a buffer.
func (r *Resolver) Poll(ctx context.Context) (inputs []intake.Input, again time.Duration) {
	var known picture
	if r.config.Inspect(ctx, func(s reducer.State) { known = pictureOf(state.Open(s)) }) != nil {
		return nil, retryPeriod
	}
	for _, name := range known.orphans {
		inputs = append(inputs, projection.BufferSourceRemoved(name))
	}
	slices.SortStableFunc(known.buffers, func(a, b *pb.Buffer) int { return r.due[versionOf(a)].Compare(r.due[versionOf(b)]) })
	now, due, reads := r.config.Now(), make(map[version]time.Time, len(known.buffers)), 0
	again = period
	for _, buffer := range known.buffers {
		next := r.due[versionOf(buffer)]
		if !next.After(now) && reads < readsPerPoll {
			found, pause := r.resolve(ctx, buffer, known.sources[buffer.Name])
			inputs, next, reads = append(inputs, found...), now.Add(pause), reads+1
		}
		due[versionOf(buffer)], again = next, min(again, max(next.Sub(now), soon))
	}
	r.due = due
	return inputs, again
}

// ReadAll is for a command that looks once. It reads the reference of each buffer in a state.
func ReadAll(ctx context.Context, cluster Cluster, s *state.State) (inputs []intake.Input) {
	for _, buffer := range pictureOf(s).buffers {
		source, _ := read(ctx, cluster, buffer)
		inputs = append(inputs, source)
	}
	return inputs
}

// picture holds observed objects, which never change.
type picture struct {
	// buffers are those that refer to something.
	buffers []*pb.Buffer
	sources map[string]*pb.BufferSource
	orphans []string
}

func pictureOf(s *state.State) picture {
	p := picture{sources: map[string]*pb.BufferSource{}}
	for _, buffer := range s.Buffers.All() {
		if buffer.Source != nil {
			p.buffers = append(p.buffers, buffer)
		}
	}
	for name, source := range s.BufferSources.All() {
		if s.Buffers.Get(name).GetSource() == nil {
			p.orphans = append(p.orphans, name)
		} else {
			p.sources[name] = source
		}
	}
	return p
}

// resolve reports nothing after a passing error if there is a source to keep: a hiccup of the API server must not free a buffer's nodes.
func (r *Resolver) resolve(ctx context.Context, buffer *pb.Buffer, last *pb.BufferSource) (inputs []intake.Input, pause time.Duration) {
	source, passing := read(ctx, r.config.Cluster, buffer)
	readBefore := proto.Equal(last.GetSource(), buffer.Source)
	switch {
	case passing && readBefore:
		return nil, retryPeriod
	case !readBefore && source.Object.GetBufferSource().GetTemplate() == nil:
		return []intake.Input{source}, retryPeriod
	default:
		return []intake.Input{source}, period
	}
}
