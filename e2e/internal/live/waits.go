//go:build e2e

package live

import (
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// waits times pods from when kube-scheduler finds no node for them. It goes by the arrival of watch
// events, since the objects' own times are in whole seconds.
type waits struct {
	mutex sync.Mutex
	since map[types.UID]time.Time
	// bound and deleted sum the waits that ended so.
	bound, deleted time.Duration
}

func watchWaits(t testing.TB, client kubernetes.Interface) *waits {
	t.Helper()
	w := &waits{since: map[types.UID]time.Time{}}
	// Only daemon pods have this label.
	source := cache.NewFilteredListWatchFromClient(client.CoreV1().RESTClient(), "pods", metav1.NamespaceDefault,
		func(options *metav1.ListOptions) { options.LabelSelector = "!pod-template-generation" })
	informer := cache.NewSharedInformer(source, &corev1.Pod{}, 0)
	if _, err := informer.AddEventHandler(w); err != nil {
		t.Fatal(err)
	}
	go informer.RunWithContext(t.Context())
	return w
}

func (w *waits) OnAdd(object any, _ bool) { w.see(object.(*corev1.Pod), false) }

func (w *waits) OnUpdate(_, object any) { w.see(object.(*corev1.Pod), false) }

func (w *waits) OnDelete(object any) {
	if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	w.see(object.(*corev1.Pod), true)
}

func (w *waits) see(pod *corev1.Pod, gone bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	since, waiting := w.since[pod.UID]
	switch {
	case waiting && pod.Spec.NodeName != "":
		w.bound += time.Since(since)
		delete(w.since, pod.UID)
	case waiting && gone:
		w.deleted += time.Since(since)
		delete(w.since, pod.UID)
	case !waiting && !gone && slices.ContainsFunc(pod.Status.Conditions, isUnschedulable):
		w.since[pod.UID] = time.Now()
	}
}

func isUnschedulable(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable }

func (w *waits) addTo(f *Figures) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	all := w.bound + w.deleted
	for _, since := range w.since {
		all += time.Since(since)
	}
	f.WaitSeconds, f.BoundWaitSeconds, f.PendingPods = all.Seconds(), w.bound.Seconds(), len(w.since)
}
