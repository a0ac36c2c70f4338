package workload

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelper "k8s.io/component-helpers/storage/volume"

	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/clock"
)

const detachTime = 10 * time.Second

// A use is one volume claim on one node.
type use struct {
	claim apiserver.Key
	node  string
}

// volumes provisions, attaches and detaches.
type volumes struct {
	*controllers
	claims *clock.Queue[apiserver.Key]
	// users counts the pods of each use, and nodesOf lists where each claim is in use.
	users    map[use]int
	nodesOf  map[apiserver.Key][]string
	attached map[use]string
}

func (c *controllers) startVolumes() {
	v := &volumes{controllers: c, users: map[use]int{}, nodesOf: map[apiserver.Key][]string{}, attached: map[use]string{}}
	v.claims = control(c, "PersistentVolumeClaim", c.VolumeClaims, v.sync)
	c.StorageClasses.Watch(func(_, _ *storagev1.StorageClass) {
		for _, claim := range c.VolumeClaims.List() {
			v.claims.Add(apiserver.KeyOf(claim))
		}
	})
	c.VolumeClaims.Watch(func(before, after *corev1.PersistentVolumeClaim) {
		if after == nil && before.Spec.VolumeName == volumeNameOf(before) {
			c.Clock.After(detachTime, func() { c.Volumes.Delete(apiserver.Key{Name: before.Spec.VolumeName}) })
		}
	})
	c.Pods.Watch(v.podChanged)
}

func volumeNameOf(claim *corev1.PersistentVolumeClaim) string { return "pvc-" + string(claim.UID) }

func (v *volumes) podChanged(before, after *apiserver.Pod) {
	pod := cmp.Or(after, before)
	if len(pod.Spec.Volumes) == 0 {
		return
	}
	if before == nil {
		v.Clock.After(apiserver.Latency, func() { v.createEphemeralClaims(pod) })
	}
	mounts := func(p *apiserver.Pod) int { return oneIf(p != nil && p.Spec.NodeName != "" && !p.Ended()) }
	change := mounts(after) - mounts(before)
	if change == 0 {
		return
	}
	for _, name := range pod.ClaimNames() {
		u := use{apiserver.Key{Namespace: pod.Namespace, Name: name}, pod.Spec.NodeName}
		v.users[u] += change
		v.nodesOf[u.claim] = slices.DeleteFunc(v.nodesOf[u.claim], func(node string) bool { return node == u.node })
		if v.users[u] > 0 {
			v.nodesOf[u.claim] = append(v.nodesOf[u.claim], u.node)
			v.claims.Add(u.claim)
			continue
		}
		delete(v.users, u)
		v.Clock.After(detachTime, func() { v.detach(u) })
	}
}

func (v *volumes) createEphemeralClaims(pod *apiserver.Pod) {
	if v.Pods.Get(apiserver.KeyOf(pod)) == nil {
		return
	}
	for i := range pod.Spec.Volumes {
		if source := pod.Spec.Volumes[i].Ephemeral; source != nil && source.VolumeClaimTemplate != nil {
			// One that exists came with the pod.
			_ = v.CreateVolumeClaim(&corev1.PersistentVolumeClaim{Spec: source.VolumeClaimTemplate.Spec, ObjectMeta: metav1.ObjectMeta{
				Namespace: pod.Namespace, Name: pod.Name + "-" + pod.Spec.Volumes[i].Name, OwnerReferences: apiserver.OwnedBy("v1", "Pod", pod),
			}})
		}
	}
}

func (v *volumes) sync(claim *corev1.PersistentVolumeClaim) {
	key := apiserver.KeyOf(claim)
	if claim.Spec.VolumeName == "" {
		v.provision(claim)
		return
	}
	driver := v.DriverOf(key)
	for _, node := range v.nodesOf[key] {
		if u := (use{key, node}); v.attached[u] == "" && driver != "" {
			v.attached[u] = "csi-" + claim.Spec.VolumeName + "-" + node
			// The name is this use's alone.
			_ = v.VolumeAttachments.Create(&storagev1.VolumeAttachment{
				ObjectMeta: metav1.ObjectMeta{Name: v.attached[u]},
				Spec:       storagev1.VolumeAttachmentSpec{Attacher: driver, NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &claim.Spec.VolumeName}},
				Status:     storagev1.VolumeAttachmentStatus{Attached: true},
			})
		}
	}
}

func (v *volumes) detach(u use) {
	if v.users[u] == 0 {
		v.VolumeAttachments.Delete(apiserver.Key{Name: v.attached[u]})
		delete(v.attached, u)
	}
	if len(v.nodesOf[u.claim]) == 0 {
		delete(v.nodesOf, u.claim)
	}
}

// provision makes a volume that can be used in one zone: that of the selected node, or else the
// first that the class allows. Without either it can be used anywhere.
func (v *volumes) provision(claim *corev1.PersistentVolumeClaim) {
	key, class := apiserver.KeyOf(claim), v.ClassOf(claim)
	node := v.Nodes.Named(claim.Annotations[volumehelper.AnnSelectedNode])
	if class == nil || node == nil && apiserver.WaitsForConsumer(class) {
		return
	}
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: volumeNameOf(claim)}}
	volume.Spec.StorageClassName, volume.Status.Phase = class.Name, corev1.VolumeBound
	volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: v.DriverOf(key), VolumeHandle: volume.Name}
	if zone := zoneFor(class, node); zone != "" {
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}},
		}}}}
	}
	_ = v.Volumes.Create(volume) // The name holds the claim's UID.
	v.VolumeClaims.Edit(key, func(c *corev1.PersistentVolumeClaim) {
		c.Spec.VolumeName, c.Status.Phase = volume.Name, corev1.ClaimBound
	})
}

func zoneFor(class *storagev1.StorageClass, node *corev1.Node) string {
	if node != nil {
		return node.Labels[corev1.LabelTopologyZone]
	}
	for _, allowed := range class.AllowedTopologies {
		for _, e := range allowed.MatchLabelExpressions {
			if (e.Key == corev1.LabelTopologyZone || e.Key == apiserver.EBSZoneLabel) && len(e.Values) > 0 {
				return e.Values[0]
			}
		}
	}
	return ""
}
