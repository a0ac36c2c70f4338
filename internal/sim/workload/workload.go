// Package workload stands in for the controllers of kube-controller-manager that make and count pods.
package workload

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/clock"
)

// The kinds that own pods, or those that do.
const (
	kindDeployment  = "Deployment"
	kindReplicaSet  = "ReplicaSet"
	kindStatefulSet = "StatefulSet"
	kindDaemonSet   = "DaemonSet"
	kindJob         = "Job"
	kindCronJob     = "CronJob"
)

type headcount struct{ active, ready int }

// controllers holds what they all share.
type controllers struct {
	*apiserver.Server
	counts map[apiserver.ObjectID]headcount
	moulds map[apiserver.ObjectID]*mould
}

// Start makes all the controllers watch a server that has no objects yet.
func Start(server *apiserver.Server) {
	c := &controllers{Server: server, counts: map[apiserver.ObjectID]headcount{}, moulds: map[apiserver.ObjectID]*mould{}}
	server.Pods.Watch(c.count)
	c.startReplicaSets()
	c.startDeployments()
	c.startStatefulSets()
	c.startDaemonSets()
	c.startJobs()
	c.startCronJobs()
	c.startBudgets()
	c.startVolumes()
}

func (c *controllers) count(before, after *apiserver.Pod) {
	if changesCount(before, after) {
		c.countPod(before, -1)
		c.countPod(after, 1)
	}
}

func changesCount(before, after *apiserver.Pod) bool {
	return before == nil || after == nil || before.Active() != after.Active() || before.Ready() != after.Ready() ||
		len(before.OwnerReferences) != len(after.OwnerReferences)
}

func (c *controllers) countPod(pod *apiserver.Pod, times int) {
	if !pod.Active() {
		return
	}
	owner := apiserver.ControllerOf(pod)
	c.counts[owner] = headcount{c.counts[owner].active + times, c.counts[owner].ready + times*oneIf(pod.Ready())}
	if c.counts[owner].active == 0 {
		delete(c.counts, owner)
	}
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// control runs sync for each object of a kind that changes, or one of whose pods does.
func control[T any, P apiserver.Object[T]](c *controllers, kind string, table *apiserver.Table[T, P], sync func(P)) *clock.Queue[apiserver.Key] {
	queue := clock.NewQueue(c.Clock, apiserver.Latency, func(key apiserver.Key) {
		if object := table.Get(key); object != nil && object.GetDeletionTimestamp() == nil {
			sync(object)
		}
	})
	table.Watch(func(before, after P) {
		if after == nil {
			delete(c.moulds, idOf(kind, before))
		} else {
			queue.Add(apiserver.KeyOf(after))
		}
	})
	c.Pods.Watch(func(before, after *apiserver.Pod) {
		if !changesCount(before, after) {
			return
		}
		if owner := apiserver.ControllerOf(cmp.Or(before, after)); owner.Kind == kind {
			queue.Add(owner.Key)
		}
	})
	return queue
}

func idOf(kind string, object metav1.Object) apiserver.ObjectID {
	return apiserver.ObjectID{Kind: kind, Key: apiserver.KeyOf(object)}
}

// A mould is a pod template after admission. The pods cast from it share its spec.
type mould struct {
	generation int64
	pod        *apiserver.Pod
}

// mouldOf returns an owner's pod, not yet named, with extra labels.
func (c *controllers) mouldOf(kind string, owner metav1.Object, template *corev1.PodTemplateSpec, extra map[string]string) *apiserver.Pod {
	id := idOf(kind, owner)
	if m := c.moulds[id]; m != nil && m.generation == owner.GetGeneration() {
		return m.pod
	}
	pod := &corev1.Pod{Spec: *template.Spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
		Namespace: id.Namespace, GenerateName: id.Name + "-", Labels: merged(template.Labels, extra),
		Annotations: template.Annotations, OwnerReferences: ownedBy(kind, owner),
	}}
	c.moulds[id] = &mould{owner.GetGeneration(), c.Admit(pod)}
	return c.moulds[id].pod
}

func ownedBy(kind string, owner metav1.Object) []metav1.OwnerReference {
	if kind == kindJob || kind == kindCronJob {
		return apiserver.OwnedBy("batch/v1", kind, owner)
	}
	return apiserver.OwnedBy("apps/v1", kind, owner)
}

// cast creates a pod that is like another.
func (c *controllers) cast(like *apiserver.Pod) {
	pod := *like
	for i := range pod.Spec.Volumes {
		if pod.Spec.Volumes[i].Ephemeral != nil {
			pod.Family = &apiserver.Family{} // Its claims are named after it.
		}
	}
	_ = c.Pods.Create(&pod) // A generated name is never taken.
}

func merged(base, extra map[string]string) map[string]string {
	all := make(map[string]string, len(base)+len(extra))
	maps.Copy(all, base)
	maps.Copy(all, extra)
	return all
}

func valueOr(value *int32, otherwise int) int {
	if value == nil {
		return otherwise
	}
	return int(*value)
}

// scaled resolves a number or a percentage. One that does not parse counts as zero.
func scaled(value *intstr.IntOrString, otherwise intstr.IntOrString, total int, roundUp bool) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(value, &otherwise), total, roundUp)
	return n
}
