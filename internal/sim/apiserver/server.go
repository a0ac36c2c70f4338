// Package apiserver is the simulator's Kubernetes API: typed objects with resourceVersions,
// finalizers, garbage collection, graceful deletion, evictions and field managers.
package apiserver

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/manifest"
	"github.com/karp-sh/karp/internal/sim/clock"
)

// Latency is how long one of Kubernetes' controllers takes to react to a change.
const Latency = 10 * time.Millisecond

// Server holds a cluster's objects.
type Server struct {
	Clock *clock.Clock

	Pods              *Table[Pod, *Pod]
	Nodes             *Table[corev1.Node, *corev1.Node]
	Claims            *Table[api.NodeClaim, *api.NodeClaim]
	Pools             *Table[api.NodePool, *api.NodePool]
	NodeClasses       *Table[api.EC2NodeClass, *api.EC2NodeClass]
	Overlays          *Table[api.NodeOverlay, *api.NodeOverlay]
	Buffers           *Table[api.CapacityBuffer, *api.CapacityBuffer]
	PodTemplates      *Table[corev1.PodTemplate, *corev1.PodTemplate]
	Deployments       *Table[appsv1.Deployment, *appsv1.Deployment]
	ReplicaSets       *Table[appsv1.ReplicaSet, *appsv1.ReplicaSet]
	StatefulSets      *Table[appsv1.StatefulSet, *appsv1.StatefulSet]
	DaemonSets        *Table[appsv1.DaemonSet, *appsv1.DaemonSet]
	Jobs              *Table[batchv1.Job, *batchv1.Job]
	CronJobs          *Table[batchv1.CronJob, *batchv1.CronJob]
	PodBudgets        *Table[policyv1.PodDisruptionBudget, *policyv1.PodDisruptionBudget]
	Namespaces        *Table[corev1.Namespace, *corev1.Namespace]
	VolumeClaims      *Table[corev1.PersistentVolumeClaim, *corev1.PersistentVolumeClaim]
	Volumes           *Table[corev1.PersistentVolume, *corev1.PersistentVolume]
	StorageClasses    *Table[storagev1.StorageClass, *storagev1.StorageClass]
	CSINodes          *Table[storagev1.CSINode, *storagev1.CSINode]
	VolumeAttachments *Table[storagev1.VolumeAttachment, *storagev1.VolumeAttachment]

	tables     map[string]Resource
	version    uint64
	random     *rand.Rand
	admission  manifest.Admission
	dependents map[ObjectID]map[ObjectID]func()
	podsByNode map[string]map[Key]*Pod
	// budgetsIn holds the PodDisruptionBudgets of each namespace, and budgetEpoch counts their changes.
	budgetsIn   map[string][]budgetSelector
	budgetEpoch int
}

// New returns a server with no objects. Names and UIDs come from random.
func New(c *clock.Clock, random *rand.Rand) *Server {
	s := &Server{
		Clock: c, random: random, tables: map[string]Resource{},
		dependents: map[ObjectID]map[ObjectID]func(){},
		podsByNode: map[string]map[Key]*Pod{},
		budgetsIn:  map[string][]budgetSelector{},
	}
	s.Pods = newTable[Pod](s, "Pod")
	s.Nodes = newTable[corev1.Node](s, "Node")
	s.Claims = newTable[api.NodeClaim](s, "NodeClaim")
	s.Pools = newTable[api.NodePool](s, "NodePool")
	s.NodeClasses = newTable[api.EC2NodeClass](s, "EC2NodeClass")
	s.Overlays = newTable[api.NodeOverlay](s, api.KindNodeOverlay)
	s.Buffers = newTable[api.CapacityBuffer](s, api.KindCapacityBuffer)
	s.PodTemplates = newTable[corev1.PodTemplate](s, "PodTemplate")
	s.Deployments = newTable[appsv1.Deployment](s, "Deployment")
	s.ReplicaSets = newTable[appsv1.ReplicaSet](s, "ReplicaSet")
	s.StatefulSets = newTable[appsv1.StatefulSet](s, "StatefulSet")
	s.DaemonSets = newTable[appsv1.DaemonSet](s, "DaemonSet")
	s.Jobs = newTable[batchv1.Job](s, "Job")
	s.CronJobs = newTable[batchv1.CronJob](s, "CronJob")
	s.PodBudgets = newTable[policyv1.PodDisruptionBudget](s, "PodDisruptionBudget")
	s.Namespaces = newTable[corev1.Namespace](s, "Namespace")
	s.VolumeClaims = newTable[corev1.PersistentVolumeClaim](s, "PersistentVolumeClaim")
	s.Volumes = newTable[corev1.PersistentVolume](s, "PersistentVolume")
	s.StorageClasses = newTable[storagev1.StorageClass](s, "StorageClass")
	s.CSINodes = newTable[storagev1.CSINode](s, "CSINode")
	s.VolumeAttachments = newTable[storagev1.VolumeAttachment](s, "VolumeAttachment")

	s.Pods.collect = s.DeletePod
	s.Pods.Watch(s.indexPod)
	s.PodBudgets.Watch(s.indexBudget)
	for _, kind := range projection.Kinds {
		if s.tables[kind.Name] == nil {
			s.tables[kind.Name] = newPlainTable(s, kind.Name)
		}
		if kind.Origin == projection.Declared {
			s.tables[kind.Name].Follow(s.forgetRemoved)
		}
	}
	return s
}

// Delete deletes an object as kubectl would, and reports whether there was one. A namespace takes its objects with it.
func (s *Server) Delete(id ObjectID) bool {
	if id.Kind == "Namespace" {
		for _, kind := range slices.Sorted(maps.Keys(s.tables)) {
			s.tables[kind].deleteIn(Key{Namespace: id.Name})
		}
	}
	return s.tables[id.Kind] != nil && s.tables[id.Kind].deleteIn(id.Key)
}

// Version returns the resourceVersion of the latest write.
func (s *Server) Version() uint64 { return s.version }

// Timestamp returns the time as Kubernetes stores it: in whole seconds.
func (s *Server) Timestamp() metav1.Time { return metav1.Unix(s.Clock.Now().Unix(), 0) }

func (s *Server) newUID() types.UID {
	high, low := s.random.Uint64(), s.random.Uint64()
	return types.UID(fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", high>>32, high>>16&0xffff, high&0xffff, low>>48, low&(1<<48-1)))
}

func (s *Server) generateName(prefix string) string {
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"
	name := []byte(prefix)
	for range 5 {
		name = append(name, alphabet[s.random.IntN(len(alphabet))])
	}
	return string(name)
}

func (s *Server) forgetRemoved(before, after metav1.Object) {
	if after == nil {
		s.admission.Forget(before)
	}
}
