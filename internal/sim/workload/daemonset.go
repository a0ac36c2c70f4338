package workload

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/karp-sh/karp/internal/manifest"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/clock"
)

// A post is one DaemonSet's place on one node.
type post struct {
	set  apiserver.Key
	node string
}

type daemonSet struct {
	generation      int64
	hash, firstHash string
	mould           *apiserver.Pod
	affinity        nodeaffinity.RequiredNodeAffinity
	// rolling means that some of its pods may be of an older template.
	rolling bool
}

type daemonSets struct {
	*controllers
	sets  map[apiserver.Key]*daemonSet
	held  map[post]apiserver.Key
	posts *clock.Queue[post]
}

func (c *controllers) startDaemonSets() {
	d := &daemonSets{controllers: c, sets: map[apiserver.Key]*daemonSet{}, held: map[post]apiserver.Key{}}
	d.posts = clock.NewQueue(c.Clock, apiserver.Latency, d.syncPost)
	control(c, kindDaemonSet, c.DaemonSets, d.syncSet)
	c.DaemonSets.Watch(func(before, after *appsv1.DaemonSet) {
		if after == nil {
			delete(d.sets, apiserver.KeyOf(before))
		}
	})
	c.Nodes.Watch(func(before, after *corev1.Node) {
		if before == nil || after == nil || !maps.Equal(before.Labels, after.Labels) || !slices.Equal(before.Spec.Taints, after.Spec.Taints) {
			for _, set := range c.DaemonSets.List() {
				d.posts.Add(post{apiserver.KeyOf(set), cmp.Or(after, before).Name})
			}
		}
	})
	c.Pods.Watch(d.podChanged)
}

func (d *daemonSets) podChanged(before, after *apiserver.Pod) {
	pod := cmp.Or(after, before)
	owner := apiserver.ControllerOf(pod)
	if owner.Kind != kindDaemonSet {
		return
	}
	at := post{owner.Key, cmp.Or(pod.Spec.NodeName, pod.PinnedNode())}
	switch {
	case before == nil:
		d.held[at] = apiserver.KeyOf(pod)
	case after == nil:
		delete(d.held, at)
		d.posts.Add(at)
	case after.Ended():
		d.posts.Add(at)
	}
}

func (d *daemonSets) syncSet(set *appsv1.DaemonSet) {
	key := apiserver.KeyOf(set)
	state := d.sets[key]
	if state == nil || state.generation != set.Generation {
		hash := manifest.TemplateHash(&set.Spec.Template)
		next := &daemonSet{generation: set.Generation, hash: hash, firstHash: hash, rolling: state != nil}
		if state != nil {
			next.firstHash = state.firstHash
		}
		template := set.Spec.Template
		template.Annotations = merged(template.Annotations, map[string]string{RevisionAnnotation: hash})
		template.Spec.Tolerations = slices.Concat(template.Spec.Tolerations, daemonTolerations(template.Spec.HostNetwork))
		next.mould = d.mouldOf(kindDaemonSet, set, &template, map[string]string{appsv1.ControllerRevisionHashLabelKey: hash})
		next.affinity = nodeaffinity.GetRequiredNodeAffinity(&next.mould.Pod)
		state, d.sets[key] = next, next
		for _, node := range d.Nodes.List() {
			d.posts.Add(post{key, node.Name})
		}
	}
	if state.rolling && set.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType {
		d.roll(set, state)
	}
}

// daemonTolerations are those that the DaemonSet controller gives every pod.
func daemonTolerations(hostNetwork bool) []corev1.Toleration {
	keys := []string{corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable}
	if hostNetwork {
		keys = append(keys, corev1.TaintNodeNetworkUnavailable)
	}
	tolerations := []corev1.Toleration{
		{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
		{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
	}
	for _, key := range keys {
		tolerations = append(tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	}
	return tolerations
}

func (d *daemonSets) roll(set *appsv1.DaemonSet, state *daemonSet) {
	pods := d.PodsOf(idOf(kindDaemonSet, set))
	limits := cmp.Or(set.Spec.UpdateStrategy.RollingUpdate, &appsv1.RollingUpdateDaemonSet{})
	mayGo := max(scaled(limits.MaxUnavailable, intstr.FromInt32(1), len(pods), true), 1)
	for _, node := range d.Nodes.List() {
		if mayStart, _ := state.belongsOn(node); mayStart && !d.Pods.Get(d.held[post{apiserver.KeyOf(set), node.Name}]).Ready() {
			mayGo--
		}
	}
	state.rolling = false
	for _, pod := range pods {
		if outdated(pod, state.hash, state.hash != state.firstHash) {
			state.rolling = true
			if !pod.Ready() || mayGo > 0 {
				mayGo -= oneIf(pod.Ready())
				d.DeletePod(apiserver.KeyOf(pod))
			}
		}
	}
}

func (s *daemonSet) belongsOn(node *corev1.Node) (mayStart, mayStay bool) {
	if node == nil {
		return false, false
	}
	selected, _ := s.affinity.Match(node) // A term that does not parse matches no node.
	taints, tolerations := node.Spec.Taints, s.mould.Spec.Tolerations
	mayStay = selected && apiserver.CountRepelling(taints, tolerations, corev1.TaintEffectNoExecute) == 0
	return mayStay && apiserver.CountRepelling(taints, tolerations, corev1.TaintEffectNoSchedule) == 0, mayStay
}

func (d *daemonSets) syncPost(at post) {
	state := d.sets[at.set]
	if state == nil {
		return
	}
	node, pod := d.Nodes.Named(at.node), d.Pods.Get(d.held[at])
	mayStart, mayStay := state.belongsOn(node)
	switch {
	case pod == nil && mayStart:
		d.cast(pinned(state.mould, at.node))
	case pod != nil && (pod.Ended() || !mayStay):
		d.DeletePod(apiserver.KeyOf(pod))
	}
}

// pinned replaces a pod's required node affinity by one node's name.
func pinned(like *apiserver.Pod, node string) *apiserver.Pod {
	pod := *like
	affinity := *cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	nodeAffinity := *cmp.Or(affinity.NodeAffinity, &corev1.NodeAffinity{})
	nodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
	}}}
	affinity.NodeAffinity = &nodeAffinity
	pod.Spec.Affinity = &affinity
	return &pod
}
