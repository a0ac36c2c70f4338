package share

import (
	"slices"
	"testing"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

const gib = 1 << 30

func room(cpu, memoryGiB int64, extended ...*pb.Amount) *pb.Resources {
	return &pb.Resources{CpuMillis: 1000 * cpu, MemoryBytes: memoryGiB * gib, Pods: 1, Extended: extended}
}

func hostWith(allocatable *pb.Resources, requests ...*pb.Resources) *state.Host {
	s := state.New()
	h := s.AddHost(&pb.HostMemory{Order: 1})
	allocatable.Pods = 110
	s.EditHost(h, func() { h.Node = &pb.Node{Name: "n", Allocatable: allocatable} })
	for i, r := range requests {
		id := uint64(i + 1)
		s.PutPodClass(&pb.PodTemplate{Id: id, Requests: r})
		s.AddPod(&pb.Pod{Id: id, Node: "n", Phase: pb.PodPhase_POD_PHASE_READY}, s.PodClasses.Get(id))
	}
	return h
}

func TestAPriceIsSplitByRequests(t *testing.T) {
	gpus := func(n int64) *pb.Amount { return &pb.Amount{Name: "nvidia.com/gpu", Value: n} }
	enis := &pb.Amount{Name: "vpc.amazonaws.com/pod-eni", Value: 9}
	for name, c := range map[string]struct {
		host *state.Host
		pods []int64
		idle int64
		full bool
	}{
		"a quarter and a half":            {hostWith(room(4, 16), room(1, 4), room(2, 8)), []int64{250, 500}, 250, false},
		"all the CPU and no memory":       {hostWith(room(4, 16), room(4, 0)), []int64{661}, 339, true},
		"no requests":                     {hostWith(room(4, 16), room(0, 0)), []int64{0}, 1000, false},
		"more than there is":              {hostWith(room(4, 16), room(4, 16), room(4, 16)), []int64{500, 500}, 0, true},
		"a size that is not known":        {hostWith(room(0, 0), room(1, 1)), []int64{0}, 1000, true},
		"one GPU of four":                 {hostWith(room(4, 16, gpus(4)), room(0, 0, gpus(1))), []int64{187}, 813, false},
		"all but the GPU":                 {hostWith(room(4, 16, gpus(1)), room(4, 16)), []int64{250}, 750, false},
		"the GPU and little else":         {hostWith(room(4, 16, gpus(1)), room(1, 4, gpus(1))), []int64{812}, 188, true},
		"a resource that is not paid for": {hostWith(room(4, 16, enis), room(2, 8)), []int64{500}, 500, false},
	} {
		var pods []int64
		idle := Split(c.host, 1000, func(_ *state.Pod, micros int64) { pods = append(pods, micros) })
		if !slices.Equal(pods, c.pods) || idle != c.idle || Full(c.host) != c.full {
			t.Errorf("%s: pods %v, idle %d, full %v; want %v, %d, %v", name, pods, idle, Full(c.host), c.pods, c.idle, c.full)
		}
	}
}
