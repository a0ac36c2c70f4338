package state

import (
	"cmp"
	"slices"

	pb "github.com/karp-sh/karp/proto"
)

// RoomOwner is whom a pod needs a place for, and whom nominated room is held for. One owner's pods
// never count on the room that another still needs.
type RoomOwner struct {
	// Move is the voluntary disruption that is to evict the pods.
	Move uint64
	// Buffer is a CapacityBuffer, whose room is kept apart from the nominations: see buffer.go.
	Buffer string
}

// Pending owns the pods that are unschedulable, or whose node is being deleted.
var Pending = RoomOwner{}

// OwnerOf reads a count of nominated room.
func OwnerOf(count *pb.PodCount) RoomOwner {
	return RoomOwner{Move: count.Owner.GetMove(), Buffer: count.Owner.GetBuffer()}
}

// ForBuffers reports whether a Reserve's or a Release's counts are of buffers' room. None has both kinds.
func ForBuffers(counts []*pb.PodCount) bool {
	return len(counts) > 0 && counts[0].Owner.GetBuffer() != ""
}

// Count gives some of the owner's room in the log's form.
func (o RoomOwner) Count(template uint64, n int) *pb.PodCount {
	count := &pb.PodCount{Template: template, Count: int32(n)}
	if o.Buffer != "" {
		count.Owner = &pb.RoomOwner{Kind: &pb.RoomOwner_Buffer{Buffer: o.Buffer}}
	} else if o != Pending {
		count.Owner = &pb.RoomOwner{Kind: &pb.RoomOwner_Move{Move: o.Move}}
	}
	return count
}

// shares counts by owner, which is never a buffer. It is sorted, and holds no zeros.
type shares []share

type share struct {
	move  uint64
	count int
}

func (s share) owner() RoomOwner { return RoomOwner{Move: s.move} }

func (s shares) find(owner RoomOwner) (int, bool) {
	return slices.BinarySearchFunc(s, owner, func(s share, o RoomOwner) int { return cmp.Compare(s.move, o.Move) })
}

func (s shares) of(owner RoomOwner) int {
	if i, found := s.find(owner); found {
		return s[i].count
	}
	return 0
}

func (s *shares) add(owner RoomOwner, n int) {
	i, found := s.find(owner)
	if !found {
		*s = slices.Insert(*s, i, share{owner.Move, n})
	} else if (*s)[i].count += n; (*s)[i].count == 0 {
		*s = slices.Delete(*s, i, i+1)
	}
}

// Nomination is the room held for one class.
type Nomination struct {
	// Count is over all owners.
	Count int
	// Hosts is by Order.
	Hosts []*Host

	byOwner shares
}

// For returns the part of Count that is one owner's.
func (n Nomination) For(owner RoomOwner) int { return n.byOwner.of(owner) }

// Nomination returns the room held for a class.
func (s *State) Nomination(template uint64) Nomination {
	if n := s.nominations[template]; n != nil {
		return *n
	}
	return Nomination{}
}

// Nominated returns how many pods of a class have room held on the host, whoever owns it.
func (h *Host) Nominated(template uint64) int {
	n := 0
	for _, held := range h.Memory.Reserved {
		if held.Template == template {
			n += int(held.Count)
		}
	}
	return n
}

// NominatedFor returns the part of Nominated that is one owner's.
func (h *Host) NominatedFor(template uint64, owner RoomOwner) int {
	if i := h.nominationOf(template, owner); i >= 0 {
		return int(h.Memory.Reserved[i].Count)
	}
	return 0
}

func (h *Host) nominationOf(template uint64, owner RoomOwner) int {
	return slices.IndexFunc(h.Memory.Reserved, func(c *pb.PodCount) bool { return c.Template == template && OwnerOf(c) == owner })
}

// Demand returns how many of the class's pods need a place for one owner.
func (c *PodClass) Demand(owner RoomOwner) int { return c.demand.of(owner) }

// Lacking returns how many of an owner's pods of a class have no room held for them. It is negative
// if there is room to spare.
func (s *State) Lacking(class *PodClass, owner RoomOwner) int {
	return class.Demand(owner) - s.Nomination(class.Template.Id).For(owner)
}

// PendingRoom returns the room that a class's pending pods can count on: their own, and what other
// owners no longer need. So an evicted pod's successor finds the room that its move was given.
func (s *State) PendingRoom(class *PodClass) int {
	room := 0
	for _, held := range s.Nomination(class.Template.Id).byOwner {
		if held.owner() == Pending {
			room += held.count
		} else {
			room += max(0, held.count-class.Demand(held.owner()))
		}
	}
	return room
}

// Uncovered returns how many of a class's pending pods have no room to count on.
func (s *State) Uncovered(class *PodClass) int {
	return max(0, class.Demand(Pending)-s.PendingRoom(class))
}

// Nominate changes an owner's room on a host for a class by n pods, to no less than none.
func (s *State) Nominate(h *Host, template uint64, owner RoomOwner, n int) {
	if owner.Buffer != "" {
		s.holdBuffer(h, owner.Buffer, n)
		return
	}
	m := h.Memory
	i := h.nominationOf(template, owner)
	switch {
	case i < 0 && n <= 0:
		return
	case i < 0:
		m.Reserved = append(m.Reserved, owner.Count(template, n))
	case int(m.Reserved[i].Count)+n > 0:
		m.Reserved[i].Count += int32(n)
	default:
		n = -int(m.Reserved[i].Count)
		m.Reserved = slices.Delete(m.Reserved, i, i+1)
	}
	s.indexNomination(h, template, owner, n)
}

func (s *State) indexNomination(h *Host, template uint64, owner RoomOwner, n int) {
	all := s.nominations[template]
	if all == nil {
		all = &Nomination{}
		s.nominations[template] = all
	}
	all.Count += n
	all.byOwner.add(owner, n)
	switch place, listed := slices.BinarySearchFunc(all.Hosts, h, HostsByOrder); {
	case !listed:
		all.Hosts = slices.Insert(all.Hosts, place, h)
	case h.Nominated(template) == 0:
		all.Hosts = slices.Delete(all.Hosts, place, place+1)
	}
	if len(all.Hosts) == 0 {
		delete(s.nominations, template)
	}
	if len(h.Memory.Reserved) == 0 {
		s.Nominating.Delete(h.Memory.Order)
	} else {
		s.Nominating.Put(h.Memory.Order, h)
	}
}

// UseRoom takes the room that a pod has bound to off a host. Room that another owner still needs goes last.
func (s *State) UseRoom(h *Host, class *PodClass) {
	var used *pb.PodCount
	for _, held := range h.Memory.Reserved {
		if held.Template == class.Template.Id && (used == nil || s.claimOn(class, OwnerOf(held)) < s.claimOn(class, OwnerOf(used))) {
			used = held
		}
	}
	if used != nil {
		s.Nominate(h, used.Template, OwnerOf(used), -1)
	}
}

// claimOn ranks how much an owner would miss one pod's room.
func (s *State) claimOn(class *PodClass, owner RoomOwner) int {
	switch {
	case owner == Pending:
		return 0
	case s.Lacking(class, owner) < 0:
		return 1
	default:
		return 2
	}
}

// HandOver gives what is left of an owner's room to the pending pods.
func (s *State) HandOver(from RoomOwner) {
	for _, h := range s.Nominating.Values() {
		for _, held := range slices.Clone(h.Memory.Reserved) {
			if n := int(held.Count); OwnerOf(held) == from {
				s.Nominate(h, held.Template, from, -n)
				s.Nominate(h, held.Template, Pending, n)
			}
		}
	}
}

// ReleaseAll gives up all the room held on a host.
func (s *State) ReleaseAll(h *Host) {
	for _, held := range slices.Concat(h.Memory.Reserved, h.Memory.Buffered) {
		s.Nominate(h, held.Template, OwnerOf(held), -int(held.Count))
	}
}
