package state

import (
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// MaxBufferPods is the most pods that karp keeps room for in one buffer.
const MaxBufferPods = 10_000

// firstBufferOrder puts buffers' classes after all real ones.
const firstBufferOrder = 1 << 62

// Buffer is a CapacityBuffer as demand. Its class is not among PodClasses, nor its room among the
// nominations: whatever does not ask for buffers sees neither, and so real pods come first.
type Buffer struct {
	Spec   *pb.Buffer
	Memory *pb.BufferMemory
	// Source is nil until what the buffer now refers to has been read.
	Source *pb.BufferSource
	// Class is nil unless the buffer is resolved.
	Class *PodClass
	// Asked is the count by the spec, and Wanted as much of it as karp keeps room for.
	Asked, Wanted int
	// Held counts the pods that have room, be that on hosts that are starting. Hosts is by Order.
	Held  int
	Hosts []*Host
}

type bufferIndex struct {
	buffers model.Table[string, *Buffer]
}

// Buffer returns a buffer by `namespace/name`, or nil.
func (s *State) Buffer(name string) *Buffer { return s.buffers.Get(name) }

// AllBuffers returns the buffers, oldest first.
func (s *State) AllBuffers() []*Buffer { return s.buffers.Values() }

// BufferHosts returns, by Order, the hosts that hold room for any buffer.
func (s *State) BufferHosts() (hosts []*Host) {
	for _, b := range s.buffers.All() {
		hosts = append(hosts, b.Hosts...)
	}
	slices.SortFunc(hosts, HostsByOrder)
	return slices.Compact(hosts)
}

// Owner is whom the buffer's room is held for.
func (b *Buffer) Owner() RoomOwner { return RoomOwner{Buffer: b.Spec.Name} }

// Lacking returns how many of the buffer's pods have no room. It is negative if there is room to spare.
func (b *Buffer) Lacking() int { return b.Wanted - b.Held }

// Ready counts the pods that have room on nodes that they could bind to now.
func (b *Buffer) Ready() (n int) {
	for _, h := range b.Hosts {
		if h.TakesPods() && model.Repels(h.Taints, b.Class.Template.Tolerations, false) == nil {
			n += b.On(h)
		}
	}
	return n
}

// On returns how many of the buffer's pods have room on a host.
func (b *Buffer) On(h *Host) int {
	if i := h.bufferedFor(b.Spec.Name); i >= 0 {
		return int(h.Memory.Buffered[i].Count)
	}
	return 0
}

// Flawed reports whether a mistake in its spec keeps the buffer from being used.
func (b *Buffer) Flawed() bool { return slices.ContainsFunc(b.Spec.Flaws, model.StopsUse) }

// Unread reports whether karp has yet to learn how much room the buffer needs.
func (b *Buffer) Unread() bool {
	return !b.Flawed() && (b.Source == nil || b.Source.Failure == pb.BufferSource_FAILURE_UNREADABLE)
}

func (h *Host) bufferedFor(buffer string) int {
	return slices.IndexFunc(h.Memory.Buffered, func(held *pb.PodCount) bool { return held.Owner.GetBuffer() == buffer })
}

// HoldsBuffer reports whether the host holds room for any buffer.
func (h *Host) HoldsBuffer() bool { return len(h.Memory.Buffered) > 0 }

// BufferOf returns the buffer that owns some room, or nil. That of an entry of HostMemory.buffered is always a resolved one.
func (s *State) BufferOf(held *pb.PodCount) *Buffer { return s.buffers.Get(held.Owner.GetBuffer()) }

// Buffered sums the requests of the buffers' pods that have room on a host.
func (s *State) Buffered(h *Host) (requests model.Resources) {
	for _, held := range h.Memory.Buffered {
		requests = requests.Plus(s.BufferOf(held).Class.Requests, int(held.Count))
	}
	return requests
}

// Overrun reports whether real pods have taken some of the room that a host holds for buffers.
func (s *State) Overrun(h *Host) bool { return h.HoldsBuffer() && !h.Free.Holds(s.Buffered(h)) }

// holdBuffer changes a buffer's room on a host by n pods. The room names no template, and so outlasts an edit of it.
func (s *State) holdBuffer(h *Host, name string, n int) {
	b, m := s.buffers.Get(name), h.Memory
	if b == nil || b.Class == nil {
		return
	}
	had := b.On(h)
	n = max(n, -had)
	b.Held += n
	place, _ := slices.BinarySearchFunc(b.Hosts, h, HostsByOrder)
	switch i := h.bufferedFor(name); {
	case n == 0:
	case had == 0:
		m.Buffered, b.Hosts = append(m.Buffered, b.Owner().Count(0, n)), slices.Insert(b.Hosts, place, h)
	case had+n == 0:
		m.Buffered, b.Hosts = slices.Delete(m.Buffered, i, i+1), slices.Delete(b.Hosts, place, place+1)
	default:
		m.Buffered[i].Count += int32(n)
	}
}

// ReviewBuffers follows a change to a buffer or a source. One that is gone or unresolved loses its room.
func (s *State) ReviewBuffers() {
	before, memories := s.buffers, map[string]*pb.BufferMemory{}
	for _, memory := range s.Memory.Buffers {
		memories[memory.Buffer] = memory
	}
	s.buffers, s.Memory.Buffers = model.Table[string, *Buffer]{}, nil
	for name, spec := range s.Buffers.All() {
		b := &Buffer{Spec: spec, Memory: memories[name]}
		if b.Memory == nil {
			b.Memory = &pb.BufferMemory{Buffer: name}
		}
		source, order := s.BufferSources.Get(name), firstBufferOrder+uint64(s.buffers.Len())
		// Each write of one buffer's status comes here, and must not cost a copy of every template.
		if old := before.Get(name); old != nil && old.Spec == spec && old.Source == source && old.Class != nil && old.Class.Order == order {
			b = old
		} else {
			b.resolve(source, order)
		}
		s.buffers.Put(name, b)
		s.Memory.Buffers = append(s.Memory.Buffers, b.Memory)
	}
	for name, old := range before.All() {
		if b := s.buffers.Get(name); b != nil && b.Class != nil {
			b.Held, b.Hosts = old.Held, old.Hosts
			continue
		}
		for _, h := range old.Hosts {
			i := h.bufferedFor(name)
			h.Memory.Buffered = slices.Delete(h.Memory.Buffered, i, i+1)
		}
	}
}

// RestoreBuffers indexes the buffers of a snapshot, and the room that its hosts hold for them.
func (s *State) RestoreBuffers() {
	s.ReviewBuffers()
	for _, h := range s.Hosts.All() {
		buffered := h.Memory.Buffered
		h.Memory.Buffered = nil
		for _, held := range buffered {
			s.holdBuffer(h, held.Owner.GetBuffer(), int(held.Count))
		}
	}
}

func (b *Buffer) resolve(source *pb.BufferSource, order uint64) {
	if source == nil || !proto.Equal(source.Source, b.Spec.Source) {
		return
	}
	if b.Source = source; source.Template == nil || b.Flawed() {
		return
	}
	t := proto.CloneOf(source.Template)
	t.Priority = math.MinInt32
	b.Class = &PodClass{Template: t, Order: order, Requests: model.ResourcesOf(t.Requests), Buffer: b.Spec.Name}
	b.Asked = int(min(bufferCount(b.Spec, int64(source.Replicas), b.Class.Requests), math.MaxInt32))
	b.Wanted = min(b.Asked, MaxBufferPods)
}

// bufferCount is the larger of replicas and percentage, within the limits. With neither, the limits set it.
func bufferCount(spec *pb.Buffer, workloadReplicas int64, requests model.Resources) int64 {
	within := int64(math.MaxInt64)
	for _, limit := range spec.Limits {
		if each := requests.Get(limit.Name); each > 0 {
			within = min(within, max(0, limit.Value)/each)
		}
	}
	hasShare := spec.Percentage != nil && spec.Source.GetKind() != model.KindPodTemplate
	if spec.Replicas == nil && !hasShare && within < math.MaxInt64 {
		return within
	}
	return min(within, max(0, int64(spec.GetReplicas()), (workloadReplicas*int64(spec.GetPercentage())+99)/100))
}
