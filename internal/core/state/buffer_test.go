package state

import (
	"math"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

func resolved(spec *pb.Buffer, read *pb.Owner, workloadReplicas int32) *Buffer {
	s := New()
	spec.Name, spec.Source = "default/spare", &pb.Owner{Kind: model.KindDeployment, Name: "web"}
	s.Buffers.Put(spec.Name, spec)
	s.BufferSources.Put(spec.Name, &pb.BufferSource{
		Buffer: spec.Name, Source: read, Replicas: workloadReplicas,
		Template: &pb.PodTemplate{Requests: &pb.Resources{CpuMillis: 1000, MemoryBytes: 1 << 30, Pods: 1}},
	})
	s.ReviewBuffers()
	return s.Buffer(spec.Name)
}

func TestABuffersCount(t *testing.T) {
	n := proto.Int32
	cpus := func(millis int64) []*pb.Amount { return []*pb.Amount{{Name: model.ResourceCPU, Value: millis}} }
	gpus := []*pb.Amount{{Name: "nvidia.com/gpu", Value: 1}}
	for _, c := range []struct {
		name          string
		spec          *pb.Buffer
		workload      int32
		asked, wanted int
	}{
		{"the percentage, rounded up, is larger", &pb.Buffer{Percentage: n(25), Replicas: n(2)}, 10, 3, 3},
		{"replicas is larger", &pb.Buffer{Percentage: n(25), Replicas: n(5)}, 10, 5, 5},
		{"limits cap it", &pb.Buffer{Percentage: n(25), Replicas: n(2), Limits: cpus(2000)}, 10, 2, 2},
		{"limits alone set it, rounded down", &pb.Buffer{Limits: cpus(7500)}, 0, 7, 7},
		{"the least limit counts", &pb.Buffer{Limits: append(cpus(7500), &pb.Amount{Name: model.ResourceMemory, Value: 3 << 30})}, 0, 3, 3},
		{"a limit on what is not requested caps nothing", &pb.Buffer{Replicas: n(4), Limits: gpus}, 0, 4, 4},
		{"nor does it set the count", &pb.Buffer{Limits: gpus}, 10, 0, 0},
		{"a percentage of nothing is not the whole limit", &pb.Buffer{Percentage: n(25), Limits: cpus(8000)}, 0, 0, 0},
		{"nor are no replicas", &pb.Buffer{Replicas: n(0), Limits: cpus(8000)}, 10, 0, 0},
		{"a huge percentage", &pb.Buffer{Percentage: n(math.MaxInt32)}, math.MaxInt32, math.MaxInt32, MaxBufferPods},
		{"a huge limit", &pb.Buffer{Limits: cpus(math.MaxInt64)}, 0, math.MaxInt32, MaxBufferPods},
	} {
		if b := resolved(c.spec, &pb.Owner{Kind: model.KindDeployment, Name: "web"}, c.workload); b.Asked != c.asked || b.Wanted != c.wanted {
			t.Errorf("%s: asks for %d and gets %d, want %d and %d", c.name, b.Asked, b.Wanted, c.asked, c.wanted)
		}
	}
}

func TestTheSourceOfAnEarlierReferenceIsNotUsed(t *testing.T) {
	b := resolved(&pb.Buffer{Replicas: proto.Int32(3)}, &pb.Owner{Kind: model.KindDeployment, Name: "earlier"}, 10)
	if b.Class != nil || b.Wanted != 0 || !b.Unread() {
		t.Errorf("the buffer wants %d pods of %v, and unread is %t", b.Wanted, b.Class, b.Unread())
	}
}
