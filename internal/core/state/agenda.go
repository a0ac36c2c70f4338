package state

import (
	"container/heap"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// agenda knows which hosts the next lifecycle pass must look at, so that it need not look at all.
type agenda struct {
	dirty     model.Table[uint64, *Host] `history:"order"`
	reminders reminderHeap               `history:"order"`
}

// DueMs returns when a stage is due, or 0.
func (s *State) DueMs(stage pb.Pass_Stage) int64 {
	due := s.Memory.DueMs[stage]
	if stage == pb.Pass_STAGE_LIFECYCLE && len(s.reminders) > 0 {
		due = model.Earliest(due, s.reminders[0].Memory.ReminderMs)
	}
	return due
}

// Schedule makes a stage due after a delay, unless it is due sooner.
func (s *State) Schedule(stage pb.Pass_Stage, delayMs int64) {
	s.Memory.DueMs[stage] = model.Earliest(s.Memory.DueMs[stage], max(s.NowMs+delayMs, 1))
}

// MarkDirty has the next lifecycle pass look at a host.
func (s *State) MarkDirty(h *Host) {
	if !h.Memory.Dirty {
		h.Memory.Dirty = true
		s.dirty.Put(h.Memory.Order, h)
	}
}

// Remind sets when a host is looked at even if it is not dirty. Zero means never.
func (s *State) Remind(h *Host, atMs int64) {
	if h.Memory.ReminderMs != 0 {
		heap.Remove(&s.reminders, h.heapSlot)
	}
	if h.Memory.ReminderMs = atMs; atMs != 0 {
		heap.Push(&s.reminders, h)
	}
}

// DueHosts returns, by Order, the hosts that are dirty or whose reminder has come.
func (s *State) DueHosts(nowMs int64) []*Host {
	hosts := s.dirty.Values()
	for queue := []int{0}; len(queue) > 0; queue = queue[1:] {
		if i := queue[0]; i < len(s.reminders) && s.reminders[i].Memory.ReminderMs <= nowMs {
			hosts = append(hosts, s.reminders[i])
			queue = append(queue, 2*i+1, 2*i+2)
		}
	}
	slices.SortFunc(hosts, HostsByOrder)
	return slices.Compact(hosts)
}

// ClearDueHosts records that a lifecycle pass has looked at DueHosts.
func (s *State) ClearDueHosts() {
	for _, h := range s.DueHosts(s.NowMs) {
		h.Memory.Dirty = false
		if h.Memory.ReminderMs <= s.NowMs {
			s.Remind(h, 0)
		}
	}
	s.dirty = model.Table[uint64, *Host]{}
}

type reminderHeap []*Host

func (r reminderHeap) Len() int           { return len(r) }
func (r reminderHeap) Less(i, j int) bool { return r[i].Memory.ReminderMs < r[j].Memory.ReminderMs }

func (r reminderHeap) Swap(i, j int) {
	r[i], r[j] = r[j], r[i]
	r[i].heapSlot, r[j].heapSlot = i, j
}

func (r *reminderHeap) Push(x any) {
	h, _ := x.(*Host)
	h.heapSlot = len(*r)
	*r = append(*r, h)
}

func (r *reminderHeap) Pop() any {
	last := (*r)[len(*r)-1]
	*r = slices.Delete(*r, len(*r)-1, len(*r))
	return last
}
