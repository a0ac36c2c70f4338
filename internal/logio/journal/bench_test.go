package journal

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/eventlog"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

const podsPerNode = 30

// churn is a cluster of steady size in which random pods are replaced, at about 100 events a second.
type churn struct {
	random *rand.Rand
	start  reducer.State
	nodes  []string
	pods   []*pb.Pod // The latest event of the pod in each place, or nil.
	// busy lists the places where a replacement is under way.
	busy         []int
	seq, lastPod uint64
	nowMs        int64
}

func newChurn(t testing.TB, pods int) *churn {
	t.Helper()
	c := &churn{random: rand.New(rand.NewPCG(1, 1)), start: reducer.New(), pods: make([]*pb.Pod, pods), nowMs: 1_800_000_000_000}
	apply := func(event *pb.Event) { must(t, reducer.Apply(c.start, c.stamp(event))) }
	room := &pb.Resources{CpuMillis: 16_000, MemoryBytes: 64 << 30, Pods: 110}
	for i := range pods/podsPerNode + 1 {
		name := fmt.Sprintf("ip-10-%d-%d-%d.ec2.internal", i%200, i/200, c.random.IntN(256))
		c.nodes = append(c.nodes, name)
		apply(&pb.Event{Kind: &pb.Event_Node{Node: &pb.Node{Name: name, Uid: c.uid(), Capacity: room, Allocatable: room}}})
	}
	for place := range pods {
		if id := templateAt(place); place == 0 || id != templateAt(place-1) {
			requests := &pb.Resources{CpuMillis: 250, MemoryBytes: 1 << 30, Pods: 1}
			apply(&pb.Event{Kind: &pb.Event_Template{Template: &pb.PodTemplate{Id: id, Namespace: "shop", Requests: requests}}})
		}
		for c.pods[place].GetPhase() != pb.PodPhase_POD_PHASE_READY {
			apply(c.advance(place))
		}
	}
	for len(c.busy) < pods/200+1 {
		c.busy = append(c.busy, c.random.IntN(pods))
	}
	return c
}

func templateAt(place int) uint64 { return uint64(place/50+1) * 0x9e3779b97f4a7c15 }

func (c *churn) snapshot() *pb.Snapshot { return reducer.Snapshot(c.start) }

func (c *churn) uid() string {
	a, b := c.random.Uint64(), c.random.Uint64()
	return fmt.Sprintf("%08x-%04x-4%03x-%04x-%012x", a>>32, a>>16&0xffff, a&0xfff, b>>48, b<<16>>16)
}

func (c *churn) stamp(event *pb.Event) *pb.Event {
	c.seq++
	c.nowMs += c.random.Int64N(21)
	event.Seq, event.TimeMs = c.seq, c.nowMs
	return event
}

// advance takes a pod one step through its five events: created, bound, ready, stopping, gone.
func (c *churn) advance(place int) *pb.Event {
	old := c.pods[place]
	pod := &pb.Pod{Id: old.GetId(), Node: old.GetNode(), Phase: pb.PodPhase_POD_PHASE_READY}
	switch {
	case old == nil:
		c.lastPod++
		name := fmt.Sprintf("service-%d-%010x-%05x", place/50, templateAt(place)>>24, c.random.IntN(1<<20))
		pod = &pb.Pod{Id: c.lastPod, Uid: c.uid(), Name: name, CreatedMs: c.nowMs / 1000 * 1000, Template: templateAt(place)}
	case old.Node == "":
		pod.Phase, pod.Node = pb.PodPhase_POD_PHASE_STARTING, c.nodes[c.random.IntN(len(c.nodes))]
	case old.DeadlineMs != 0:
		c.pods[place] = nil
		return &pb.Event{Kind: &pb.Event_PodRemoved{PodRemoved: old.Id}}
	case old.Phase == pb.PodPhase_POD_PHASE_READY:
		pod.DeadlineMs = c.nowMs/1000*1000 + 30_000
	}
	c.pods[place] = pod
	return &pb.Event{Kind: &pb.Event_Pod{Pod: pod}}
}

func (c *churn) next(n int) []*pb.Event {
	events := make([]*pb.Event, n)
	for i := range events {
		which := c.random.IntN(len(c.busy))
		events[i] = c.stamp(c.advance(c.busy[which]))
		if pod := events[i].GetPod(); pod.GetPhase() == pb.PodPhase_POD_PHASE_READY && pod.DeadlineMs == 0 {
			c.busy[which] = c.random.IntN(len(c.pods))
		}
	}
	return events
}

// BenchmarkDurableAppend gives the same batches, in turn, to the log and to a plain file that is
// appended to and synced. Both encode the events. TMPDIR must be on the disk to be measured.
func BenchmarkDurableAppend(b *testing.B) {
	for _, size := range []int{1, 100, 5000} {
		b.Run(fmt.Sprint("batch=", size), func(b *testing.B) {
			c := newChurn(b, 5000)
			w := startLog(b, b.TempDir(), eventlog.Options{}, c.snapshot())
			defer w.Close()
			plain, err := os.Create(filepath.Join(b.TempDir(), "plain"))
			must(b, err)
			defer plain.Close()
			var buf []byte
			var inLog, inPlain time.Duration
			for b.Loop() {
				events, start := c.next(size), time.Now()
				must(b, w.Append(events))
				middle := time.Now()
				buf = buf[:0]
				for _, event := range events {
					at := len(buf)
					buf, err = proto.MarshalOptions{}.MarshalAppend(append(buf, 0, 0, 0, 0), event)
					binary.BigEndian.PutUint32(buf[at:], uint32(len(buf)-at))
				}
				must(b, err)
				_, err = plain.Write(buf)
				must(b, err)
				must(b, plain.Sync())
				inLog, inPlain = inLog+middle.Sub(start), inPlain+time.Since(middle)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.N*size)/inLog.Seconds(), "events/s")
			b.ReportMetric(float64(b.N*size)/inPlain.Seconds(), "plain-events/s")
			b.ReportMetric(inPlain.Seconds()/inLog.Seconds(), "of-plain")
		})
	}
}

// BenchmarkBytesPerEvent measures the files, snapshots included, with segments started when they are due.
func BenchmarkBytesPerEvent(b *testing.B) {
	for _, run := range []struct{ pods, batch, events int }{{500, 1, 20_000}, {40_000, 100, 1_000_000}, {150_000, 5000, 1_000_000}} {
		b.Run(fmt.Sprintf("pods=%d/batch=%d", run.pods, run.batch), func(b *testing.B) {
			for b.Loop() {
				dir, c := b.TempDir(), newChurn(b, run.pods)
				w := startLog(b, dir, eventlog.Options{}, c.snapshot())
				for range run.events / run.batch {
					events := c.next(run.batch)
					must(b, w.Append(events))
					applyAll(b, c.start, events)
					if w.SegmentDue() {
						must(b, w.StartSegment(c.snapshot()))
					}
				}
				must(b, w.Close())
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(folderBytes(b, dir))/float64(run.events), "B/event")
			}
		})
	}
}

func folderBytes(t testing.TB, dir string) (total int64) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		info, err := entry.Info()
		must(t, err)
		total += info.Size()
	}
	return total
}

func applyAll(t testing.TB, state reducer.State, events []*pb.Event) {
	t.Helper()
	for _, event := range events {
		if err := reducer.Apply(state, event); err != nil {
			t.Fatal(err)
		}
	}
}

func BenchmarkReducer(b *testing.B) {
	const batch = 1000
	for _, pods := range []int{1500, 40_000, 150_000} {
		b.Run(fmt.Sprint("pods=", pods), func(b *testing.B) {
			c := newChurn(b, pods)
			var total time.Duration
			for b.Loop() {
				events, start := c.next(batch), time.Now()
				applyAll(b, c.start, events)
				total += time.Since(start)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.N*batch)/total.Seconds(), "events/s")
		})
	}
}
