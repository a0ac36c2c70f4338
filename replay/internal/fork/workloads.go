package fork

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

const (
	// workloadLabel keeps apart the workloads that only their images did, and lets rules select them.
	workloadLabel = "simulated.karp.sh/workload"
	// A pod that comes this soon after another went is its replacement, and no change in demand.
	replacementMs = 10 * model.Second
	// A Job waits for the first of these after a failure, and then for twice as long each time.
	firstRetryMs, lastRetryMs = 10 * model.Second, 10 * model.Minute
)

func workloadLabels(t *pb.PodTemplate) map[string]string {
	return map[string]string{workloadLabel: fmt.Sprintf("w%x", t.Workload)}
}

func (g *group) podTemplate() corev1.PodTemplateSpec {
	template := projection.KubePodTemplate(g.template)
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
		if b.replacedByChange(g, target) {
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

// replacedByChange is true of the pods of a workload that the change gives anew.
func (b *builder) replacedByChange(g *group, target scenario.Target) bool {
	t := g.template
	owners := []scenario.Target{target, {Kind: t.GetOwner().GetKind(), Namespace: t.Namespace, Name: t.GetOwner().GetName()}}
	if dash := strings.LastIndexByte(g.name, '-'); dash > 0 && g.shape != single {
		// Deployments and CronJobs name what they make after themselves.
		owners = append(owners, scenario.Target{Kind: [...]string{replicas: "Deployment", tasks: "CronJob"}[g.shape], Namespace: t.Namespace, Name: g.name[:dash]})
	}
	i := slices.IndexFunc(owners, func(owner scenario.Target) bool { return b.given[owner] })
	if i >= 0 {
		b.note("%s starts afresh as given, in place of its recorded pods", refOf(owners[i]))
	}
	return i >= 0
}

// addPods adds a group's pods as they were at the start.
func (b *builder) addPods(g *group, ownerKind, ownerName string) {
	for _, l := range g.pods {
		if l.aliveAt(b.Span.StartMs) && (g.shape != residents || b.hasNode(l)) {
			pod := b.podOf(l)
			version := map[string]string{"Job": "batch/v1", "Node": "v1"}[ownerKind]
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: cmp.Or(version, "apps/v1"), Kind: ownerKind, Name: ownerName, Controller: new(true)}}
			b.add(0, pod)
		}
	}
}

// hasNode reports whether a pod is, at the start, on a node that the scenario has.
func (b *builder) hasNode(l *life) bool {
	return l.boundMs != 0 && l.boundMs <= b.Span.StartMs && b.nodes[l.node]
}

func (b *builder) podOf(l *life) *corev1.Pod {
	template := l.group.podTemplate()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name, pod.CreationTimestamp = l.group.template.Namespace, l.name, projection.KubeTime(l.createdMs)
	if b.hasNode(l) {
		pod.Spec.NodeName, pod.Status.Phase = l.node, corev1.PodRunning
	}
	return pod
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
	b.add(wanted[0].ms, &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: target.Namespace, Name: target.Name},
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(wanted[0].pods), Selector: &metav1.LabelSelector{MatchLabels: workloadLabels(g.template)}, Template: g.podTemplate()},
	})
	b.addPods(g, target.Kind, target.Name)
	for _, w := range wanted[1:] {
		b.step(w.ms, scenario.Step{Scale: &scenario.Scale{Object: refOf(target), Replicas: new(w.pods)}})
	}
}

// course is how a Job went, by its pods.
type course struct {
	// firstMs is when it first has a pod in the span.
	firstMs int64
	// last is the pod that ended last.
	last *life
	// failedBefore counts the failures before the span, and streak those since the last success.
	failedBefore, failures, streak, successes, running, peak int32
}

func (b *builder) courseOf(g *group) course {
	c := course{firstMs: math.MaxInt64}
	var changes []tally
	for _, l := range slices.SortedStableFunc(slices.Values(g.pods), func(x, y *life) int { return cmp.Compare(x.endedMs, y.endedMs) }) {
		before := l.endedMs != 0 && l.endedMs <= b.Span.StartMs
		if changes = append(changes, tally{l.createdMs, 1}); !before {
			c.firstMs = min(c.firstMs, l.createdMs)
		}
		switch {
		case l.ending == notEnded:
			c.running++
			continue
		case l.ending == succeeded && before:
			c.streak, c.failedBefore = 0, 0
		case l.ending == succeeded:
			c.streak, c.successes = 0, c.successes+1
		case before:
			c.failedBefore++
			fallthrough
		default:
			c.streak, c.failures = c.streak+1, c.failures+1
		}
		c.last, changes = l, append(changes, tally{l.endedMs, -1})
	}
	slices.SortFunc(changes, func(x, y tally) int { return cmp.Or(cmp.Compare(x.ms, y.ms), cmp.Compare(x.pods, y.pods)) })
	var active int32
	for _, change := range changes {
		active += change.pods
		c.peak = max(c.peak, active, 1)
	}
	return c
}

// gaveUp is true of a Job that did not succeed, and has let the time for its next try go by.
func (c course) gaveUp(nowMs int64) bool {
	return c.running == 0 && c.streak > 0 && nowMs > c.last.endedMs+model.Doubling(firstRetryMs, c.streak-1, lastRetryMs)+replacementMs
}

// addJob leaves the retries to the simulated Job controller, so that a loop can end in the fork.
func (b *builder) addJob(g *group, target scenario.Target) {
	c := b.courseOf(g)
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: target.Namespace, Name: target.Name},
		Spec:       batchv1.JobSpec{Parallelism: new(c.peak), Completions: new(max(c.successes+c.running, c.peak)), BackoffLimit: new(int32(math.MaxInt32)), Template: g.podTemplate()},
		Status:     batchv1.JobStatus{Failed: c.failedBefore},
	}
	if c.firstMs > b.Span.EndMs {
		return
	}
	b.add(c.firstMs, job)
	b.addPods(g, target.Kind, target.Name)
	switch {
	case !c.gaveUp(b.lastMs):
	case c.last.ending == failed:
		job.Spec.BackoffLimit = new(c.failures - 1)
	default:
		b.step(c.last.endedMs, scenario.Step{Delete: refOf(target)})
	}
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
