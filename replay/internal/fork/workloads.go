package fork

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

const (
	// workloadLabel keeps apart the workloads that only their images did, and lets rules select them.
	workloadLabel = "simulated.karp.sh/workload"
	// A pod that comes this soon after another went is its replacement, and no change in demand.
	replacementMs = 10 * model.Second
)

func workloadLabels(t *pb.PodTemplate) map[string]string {
	return map[string]string{workloadLabel: fmt.Sprintf("w%x", t.Workload)}
}

func (g *group) podTemplate() corev1.PodTemplateSpec { return g.rebuilt(g.template) }

// rebuilt takes the template of any of the group's pods.
func (g *group) rebuilt(recorded *pb.PodTemplate) corev1.PodTemplateSpec {
	template := projection.KubePodTemplate(recorded)
	metav1.SetMetaDataLabel(&template.ObjectMeta, workloadLabel, workloadLabels(g.template)[workloadLabel])
	if g.ownVolumes {
		template.Spec.Volumes = nil
	}
	if g.shape == tasks || g.shape == single {
		template.Spec.RestartPolicy = corev1.RestartPolicyNever
	}
	return template
}

// matters is true of a group that has a pod at some time in the span, or may yet get one.
func (b *builder) matters(g *group) bool {
	return g.pods[0].createdMs <= b.Span.EndMs && slices.ContainsFunc(g.pods, func(l *life) bool { return l.endedMs == 0 || l.endedMs > b.Span.StartMs })
}

func (b *builder) addDemand() {
	b.addGivenWorkloads()
	taken := maps.Clone(b.given)
	for _, g := range b.demand.groups.All() {
		if !b.matters(g) {
			continue
		}
		if g.shape == residents {
			b.addPods(g, g.template.Owner.Kind, g.name)
			continue
		}
		if g.ownVolumes {
			b.note("pods of one controller that each have a volume claim are simulated without it")
		}
		target := scenario.Target{Kind: [...]string{replicas: "ReplicaSet", tasks: "Job", single: "Pod"}[g.shape], Namespace: g.template.Namespace, Name: g.name}
		if b.given[target] || b.given[g.controller()] || b.ofGivenCronJob(g) {
			continue
		}
		for n := 2; taken[target]; n++ { // The name was used again.
			target.Name = fmt.Sprint(g.name, "-again-", n)
		}
		taken[target] = true
		switch g.shape {
		case replicas:
			b.addReplicas(g, target)
		case tasks:
			b.addJob(g, target)
		default:
			b.addSingle(g, target)
		}
	}
}

// controller names what a manifest would have for the group.
func (g *group) controller() scenario.Target {
	t := g.template
	if name := model.DeploymentOf(t); name != "" {
		return scenario.Target{Kind: model.KindDeployment, Namespace: t.Namespace, Name: name}
	}
	return scenario.Target{Kind: t.GetOwner().GetKind(), Namespace: t.Namespace, Name: t.GetOwner().GetName()}
}

// Workload names what a simulated pod belongs to in the real cluster, as `Kind namespace/name`. It returns "" for a bare pod.
func (f *Fork) Workload(t *pb.PodTemplate) string {
	if t.Owner == nil {
		return ""
	}
	g := f.demand.groups.Get(groupKey{kind: model.KindStatefulSet, namespace: t.Namespace, name: t.Owner.Name})
	if g == nil || t.Owner.Kind != model.KindReplicaSet {
		g = &group{template: t}
	}
	owner := g.controller()
	return owner.Kind + " " + owner.Namespace + "/" + owner.Name
}

// ofGivenCronJob goes by the name, since CronJobs name their Jobs after themselves.
func (b *builder) ofGivenCronJob(g *group) bool {
	dash := strings.LastIndexByte(g.name, '-')
	return g.shape == tasks && dash > 0 && b.given[scenario.Target{Kind: "CronJob", Namespace: g.template.Namespace, Name: g.name[:dash]}]
}

// addPods adds a group's pods as they were at the start.
func (b *builder) addPods(g *group, ownerKind, ownerName string) (added []*corev1.Pod) {
	for _, l := range g.pods {
		if l.aliveAt(b.Span.StartMs) && (g.shape != residents || b.hasNode(l)) {
			pod := b.podOf(l)
			version := map[string]string{"Job": "batch/v1", "Node": "v1"}[ownerKind]
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: cmp.Or(version, "apps/v1"), Kind: ownerKind, Name: ownerName, Controller: new(true)}}
			b.add(0, pod)
			added = append(added, pod)
		}
	}
	return added
}

// hasNode reports whether a pod is, at the start, on a node that the scenario has.
func (b *builder) hasNode(l *life) bool {
	return l.boundMs != 0 && l.boundMs <= b.Span.StartMs && b.nodes[l.node]
}

func (b *builder) podOf(l *life) *corev1.Pod {
	recorded, then := l.group.template, b.pods[l.uid]
	if then != nil {
		recorded = then.Class.Template
	}
	template := l.group.rebuilt(recorded)
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name, pod.CreationTimestamp = l.group.template.Namespace, l.name, projection.KubeTime(l.createdMs)
	if b.hasNode(l) {
		pod.Spec.NodeName, pod.Status.Phase = l.node, corev1.PodRunning
		if then != nil {
			b.carryStatus(&pod.Status, then)
		}
	}
	return pod
}

// carryStatus leaves a pod that is still starting without conditions, so that the simulated kubelet starts it.
func (b *builder) carryStatus(status *corev1.PodStatus, p *state.Pod) {
	if p.StartedMs != 0 {
		status.StartTime = new(projection.KubeTime(p.StartedMs))
	}
	switch {
	case p.Phase == pb.PodPhase_POD_PHASE_READY:
		status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	case b.ahead && (p.Exit.GetRestarts() >= state.CrashLoop || p.CreatedMs+hopelessMs < b.Span.StartMs):
		status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
	}
}

// tally is a number of pods from some time on.
type tally struct {
	ms   int64
	pods int32
}

// wantedOver gives the replicas that a group's controller wanted over time. The dips that evictions
// and lost nodes made are left out, since the fork will have its own.
func (b *builder) wantedOver(g *group) []tally {
	var changes []tally
	for _, l := range g.pods {
		changes = append(changes, tally{l.createdMs, 1})
		if l.endedMs != 0 {
			changes = append(changes, tally{l.endedMs, -1})
		}
	}
	slices.SortStableFunc(changes, func(x, y tally) int { return cmp.Or(cmp.Compare(x.ms, y.ms), cmp.Compare(x.pods, y.pods)) })
	var gone []*tally
	for i := range changes {
		c := &changes[i]
		for len(gone) > 0 && gone[0].ms+replacementMs < c.ms {
			gone = gone[1:]
		}
		if c.pods < 0 {
			gone = append(gone, c)
		} else if len(gone) > 0 {
			gone[0].pods, c.pods, gone = 0, 0, gone[1:]
		}
	}
	wanted := []tally{{ms: b.Span.StartMs}}
	for _, c := range changes {
		last := &wanted[len(wanted)-1]
		switch {
		case c.pods == 0 || c.ms > b.Span.EndMs:
		case c.ms <= b.Span.StartMs || len(wanted) > 1 && c.ms < last.ms+model.Second:
			last.pods += c.pods
		default:
			wanted = append(wanted, tally{c.ms, last.pods + c.pods})
		}
	}
	return wanted
}

func (b *builder) addReplicas(g *group, target scenario.Target) {
	wanted := b.wantedOver(g)
	if wanted[0].pods == 0 && len(wanted) > 1 {
		wanted = wanted[1:]
	}
	b.add(wanted[0].ms, g.replicaSet(target.Name, wanted[0].pods))
	b.addPods(g, target.Kind, target.Name)
	b.addDeploymentToAsk(g)
	for _, w := range wanted[1:] {
		b.step(w.ms, scenario.Step{Scale: &scenario.Scale{Object: refOf(target), Replicas: new(w.pods)}})
	}
}

func (g *group) replicaSet(name string, replicas int32) *appsv1.ReplicaSet {
	selected := workloadLabels(g.template)
	if revision, has := model.Labels(g.template.Labels).Get(model.LabelRevision); has {
		selected[model.LabelRevision] = revision // start-before-evict detaches a pod by it.
	}
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: g.template.Namespace, Name: name},
		Spec:       appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: selected}, Template: g.podTemplate()},
	}
}

// addDeploymentToAsk adds a Deployment without pods, since start-before-evict reads its strategy.
func (b *builder) addDeploymentToAsk(g *group) {
	owner := g.controller()
	if !b.startsBeforeEvicting || owner.Kind != model.KindDeployment || b.asked[owner] {
		return
	}
	b.asked[owner] = true
	b.add(0, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: owner.Namespace, Name: owner.Name},
		Spec:       appsv1.DeploymentSpec{Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: workloadLabels(g.template)}, Template: g.podTemplate()},
	})
	b.note("for start-before-evict, every Deployment is taken to allow a second pod")
}

func (b *builder) addSingle(g *group, target scenario.Target) {
	l := g.pods[0]
	pod := b.podOf(l)
	pod.Name = target.Name
	b.add(l.createdMs, pod)
	if l.ending == deleted {
		b.step(l.endedMs, scenario.Step{Delete: refOf(target)})
	}
	if kind := g.template.GetOwner().GetKind(); kind != "" {
		b.note("pods of a %s come and go as recorded, and are not made again if the fork evicts them", kind)
	}
}
