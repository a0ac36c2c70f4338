//go:build e2e

package feeder

import (
	"context"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	restwatch "k8s.io/client-go/rest/watch"
)

// Pods are a number of slots, each of which holds one pod after another.
type Pods struct {
	workloads workloads
	protobuf  runtime.SerializerInfo
	encoder   runtime.Encoder
	changes   chan watch.Event

	mutex   sync.Mutex
	slots   []slot
	version int
}

type slot struct{ generation, version int }

// NewPods fills nodes with PodsPerNode pods each.
func NewPods(nodes []string) (*Pods, error) {
	made, err := newWorkloads(nodes)
	protobuf, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)
	return &Pods{
		workloads: made, protobuf: protobuf, encoder: scheme.Codecs.WithoutConversion().EncoderForVersion(protobuf.Serializer, corev1.SchemeGroupVersion),
		changes: make(chan watch.Event, 256), slots: make([]slot, len(nodes)*PodsPerNode), version: 1,
	}, err
}

// Sample returns a pod like most.
func (p *Pods) Sample() *corev1.Pod { return p.workloads.pod(daemons, slot{}, ready) }

func (p *Pods) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Has("watch") {
		p.watch(w, r)
		return
	}
	from, to, next := page(r, len(p.slots))
	p.mutex.Lock()
	list := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(p.version), Continue: next}, Items: make([]corev1.Pod, 0, to-from)}
	for i := from; i < to; i++ {
		list.Items = append(list.Items, *p.workloads.pod(i, p.slots[i], ready))
	}
	p.mutex.Unlock()
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	_ = p.encoder.Encode(list, w) // karp may have been stopped.
}

// watch serves one watcher at a time, and flushes each change by itself.
func (p *Pods) watch(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf+";stream=watch")
	stream := p.protobuf.StreamSerializer
	events := restwatch.NewEncoder(streaming.NewEncoder(stream.NewFrameWriter(w), stream.Serializer), p.encoder)
	for http.NewResponseController(w).Flush() == nil {
		select {
		case change := <-p.changes:
			if events.Encode(&change) != nil {
				return
			}
		case <-r.Context().Done():
			return
		}
	}
}

// Churn replaces pods at random, with five changes for each, until so many changes are sent. It goes
// no faster than a rate, and no faster than the watcher reads.
func (p *Pods) Churn(ctx context.Context, changes, perSecond int) error {
	random, began := rand.New(rand.NewPCG(1, 1)), time.Now()
	for sent := 0; sent < changes; {
		at := random.IntN(len(p.slots)/PodsPerNode)*PodsPerNode + daemons + random.IntN(PodsPerNode-daemons)
		for _, step := range []struct {
			kind  watch.EventType
			stage stage
		}{{watch.Modified, leaving}, {watch.Deleted, leaving}, {watch.Added, created}, {watch.Modified, bound}, {watch.Modified, ready}} {
			select {
			case p.changes <- watch.Event{Type: step.kind, Object: p.advance(at, step.stage)}:
				sent++
			case <-ctx.Done():
				return ctx.Err()
			}
			time.Sleep(time.Until(began.Add(time.Duration(sent) * time.Second / time.Duration(perSecond))))
		}
	}
	return nil
}

func (p *Pods) advance(at int, to stage) *corev1.Pod {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.version++
	if p.slots[at].version = p.version; to == created {
		p.slots[at].generation++
	}
	return p.workloads.pod(at, p.slots[at], to)
}
