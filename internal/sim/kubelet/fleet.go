// Package kubelet plays the machines of a simulated cluster: their kubelets, what Kubernetes does
// about nodes that fail, and the other controllers that a scenario lets loose on them.
package kubelet

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/clock"
	"github.com/karp-sh/karp/internal/sim/cloudworld"
	"github.com/karp-sh/karp/internal/sim/scenario"
)

const (
	// joinTime is the end of a boot, in which the node is registered but not Ready.
	joinTime = 10 * time.Second
	// silenceTolerated is kube-controller-manager's node-monitor-grace-period.
	silenceTolerated = 50 * time.Second
)

// Field managers.
const (
	managerKubelet    = "kubelet"
	managerLifecycle  = "kube-controller-manager"
	managerStartup    = "startup-agent"
	managerThirdParty = "other-controller"
)

// Fleet is all the machines.
type Fleet struct {
	*apiserver.Server
	world  *scenario.World
	random *rand.Rand

	// machines is by node name, and includes those that are still booting.
	machines map[string]*machine
	// ruleUses counts the nodes that each of the world's rules has matched.
	ruleUses []int
	// startupTaints is by provider ID.
	startupTaints map[string][]api.Taint
	nodes         *clock.Queue[string]
	ended         endedPods
}

type machine struct {
	name string
	// stopped is for good. outages counts the reasons why the kubelet is silent for now.
	stopped bool
	outages int
	// heard is when the kubelet last reported, while it is silent.
	heard time.Time
	// backlog is what the kubelet will report when it is heard again.
	backlog []func()
	// startupEnds is zero unless start-up taints are still to be lifted.
	startupEnds time.Time
}

func (m *machine) silent() bool { return m.stopped || m.outages > 0 }

// Start makes a fleet watch a server that has no objects yet.
func Start(server *apiserver.Server, world *scenario.World, random *rand.Rand) *Fleet {
	f := &Fleet{
		Server: server, world: world, random: random,
		machines: map[string]*machine{}, ruleUses: make([]int, len(world.Nodes)), startupTaints: map[string][]api.Taint{},
	}
	f.nodes = clock.NewQueue(server.Clock, apiserver.Latency, f.syncNode)
	server.Nodes.Watch(f.nodeChanged)
	server.Pods.Watch(f.podChanged)
	server.Claims.Watch(func(before, after *api.NodeClaim) {
		if after == nil {
			delete(f.startupTaints, before.Status.ProviderID)
		} else if id := after.Status.ProviderID; id != "" {
			f.startupTaints[id] = after.Spec.StartupTaints
		}
	})
	return f
}

// after has a machine's kubelet do something, as soon after the delay as it can be heard.
func (f *Fleet) after(m *machine, delay time.Duration, act func()) {
	f.Clock.After(delay, func() {
		if !m.silent() {
			act()
		} else if !m.stopped {
			m.backlog = append(m.backlog, act)
		}
	})
}

func (f *Fleet) rulesFor(node *corev1.Node) []*scenario.NodeRule {
	var rules []*scenario.NodeRule
	for i := range f.world.Nodes {
		if rule := &f.world.Nodes[i]; rule.Matches(node.Labels) && (rule.First == 0 || f.ruleUses[i] < rule.First) {
			f.ruleUses[i]++
			rules = append(rules, rule)
		}
	}
	return rules
}

// Boot starts a machine that has just been launched.
func (f *Fleet) Boot(launched cloudworld.Machine) {
	node, jitter := launched.Node, min(f.world.BootJitter, f.world.Boot)
	rules := f.rulesFor(node)
	boot := f.world.Boot - jitter + time.Duration(f.random.Int64N(2*int64(jitter)+1))
	for _, rule := range rules {
		if rule.NeverJoins {
			return
		}
		boot = cmp.Or(rule.Boot, boot)
	}
	m := &machine{name: node.Name}
	f.machines[m.name] = m
	joining := min(joinTime, boot/4)
	f.after(m, boot-joining, func() { f.register(m, node, rules) })
	f.after(m, boot, func() {
		if !slices.ContainsFunc(rules, func(rule *scenario.NodeRule) bool { return rule.KeepStartupTaints }) {
			m.startupEnds = f.Clock.Now().Add(f.world.StartupTaintsLast)
		}
		f.registerDrivers(launched)
		f.setReady(m.name, corev1.ConditionTrue, "KubeletReady")
		for _, rule := range rules {
			if rule.Cordon != nil {
				f.Clock.After(rule.Cordon.After, func() { f.cordon(m.name, rule.Cordon) })
			}
		}
	})
}

func (f *Fleet) register(m *machine, node *corev1.Node, rules []*scenario.NodeRule) {
	for _, rule := range rules {
		rule.Resize(&node.Status)
		if rule.Taint != nil {
			f.planTaint(node, rule.Taint)
		}
	}
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule})
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse, Reason: "KubeletNotReady", LastTransitionTime: f.Timestamp()}}
	if f.Nodes.Create(node) != nil {
		m.stopped = true // Another machine has the name.
	}
}

func (f *Fleet) registerDrivers(launched cloudworld.Machine) {
	node := f.Nodes.Named(launched.Node.Name)
	if node == nil || len(launched.VolumeLimits) == 0 {
		return
	}
	csiNode := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name, OwnerReferences: apiserver.OwnedBy("v1", "Node", node)}}
	for _, limit := range launched.VolumeLimits {
		csiNode.Spec.Drivers = append(csiNode.Spec.Drivers, storagev1.CSINodeDriver{
			Name: limit.Name, NodeID: node.Name, Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(limit.Value))},
		})
	}
	_ = f.CSINodes.Create(csiNode) // One that a manifest gave stays.
}

func (f *Fleet) setReady(name string, status corev1.ConditionStatus, reason string) {
	f.EditNode(managerKubelet, name, func(node *corev1.Node) {
		if apiserver.ReadyStatus(node) != status {
			node.Status.Conditions = append(
				slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady }),
				corev1.NodeCondition{Type: corev1.NodeReady, Status: status, Reason: reason, LastTransitionTime: f.Timestamp()})
		}
		if zone := node.Labels[model.LabelZone]; zone != "" && status == corev1.ConditionTrue {
			node.Labels[apiserver.EBSZoneLabel] = zone
		}
	})
}

// Adopt gives a kubelet to a node that a manifest describes, and fills in what the manifest may
// leave out. The node is Ready unless it says otherwise. Call it before the node is created.
func (f *Fleet) Adopt(node *corev1.Node) {
	if node.Labels[model.LabelHostname] == "" {
		metav1.SetMetaDataLabel(&node.ObjectMeta, model.LabelHostname, node.Name)
	}
	status := &node.Status
	if len(status.Allocatable) == 0 {
		status.Allocatable = status.Capacity.DeepCopy()
	} else if len(status.Capacity) == 0 {
		status.Capacity = status.Allocatable.DeepCopy()
	}
	if _, given := status.Allocatable[corev1.ResourcePods]; !given && len(status.Allocatable) > 0 {
		pods := status.Allocatable.Pods()
		pods.Set(110)
		status.Allocatable[corev1.ResourcePods], status.Capacity[corev1.ResourcePods] = *pods, *pods
	}
	if apiserver.ReadyStatus(node) == "" {
		status.Conditions = append(status.Conditions, corev1.NodeCondition{
			Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", LastTransitionTime: f.Timestamp(),
		})
	}
	m := &machine{name: node.Name, startupEnds: f.Clock.Now().Add(f.world.StartupTaintsLast)}
	f.machines[node.Name] = m
	switch {
	case apiserver.NodeReady(node):
	case node.Labels[model.LabelPool] != "" && node.Labels[model.LabelInitialized] == "":
		f.after(m, joinTime, func() { f.setReady(m.name, corev1.ConditionTrue, "KubeletReady") })
	default:
		m.outages++
	}
}

// Stop ends a node's machine for good.
func (f *Fleet) Stop(name string) {
	if m := f.machines[name]; m != nil {
		f.noticeSilence(m)
		m.stopped, m.backlog = true, nil
		f.nodes.Add(name)
	}
}

// Silence cuts a node's kubelet off for a time or, with zero, for ever.
func (f *Fleet) Silence(name string, length time.Duration) {
	m := f.machines[name]
	if m == nil {
		return
	}
	f.noticeSilence(m)
	m.outages++
	if length > 0 {
		f.Clock.After(length, func() { f.recover(m) })
	}
}

func (f *Fleet) noticeSilence(m *machine) {
	if m.silent() {
		return
	}
	heard := f.Clock.Now()
	m.heard = heard
	f.Clock.After(silenceTolerated, func() {
		if m.silent() && m.heard.Equal(heard) {
			f.setReady(m.name, corev1.ConditionUnknown, "NodeStatusUnknown")
			f.setPodsReady(m.name, false)
		}
	})
}

func (f *Fleet) recover(m *machine) {
	if m.outages--; m.silent() {
		return
	}
	if node := f.Nodes.Named(m.name); node != nil && apiserver.ReadyStatus(node) == corev1.ConditionUnknown {
		f.setReady(m.name, corev1.ConditionTrue, "KubeletReady")
		f.setPodsReady(m.name, true)
	}
	backlog := m.backlog
	m.backlog = nil
	for _, act := range backlog {
		act()
	}
}
