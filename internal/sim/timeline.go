package sim

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/manifest"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/cloudworld"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/units"
)

// noticeLatency is how long an interruption notice takes to reach karp.
const noticeLatency = time.Second

func (s *Simulation) schedule(step *scenario.Step) {
	done, warned := 0, false
	var happen func()
	happen = func() {
		if !s.Do(step) && !warned {
			warned = true
			s.record.Warnings = append(s.record.Warnings, fmt.Sprintf("the step of line %d found nothing to act on at %v", step.Line, s.Clock.Elapsed()))
		}
		if done++; step.Every > 0 && done != step.Times && s.Clock.Elapsed()+step.Every < s.scenario.Duration {
			s.Clock.After(step.Every, happen)
		}
	}
	s.Clock.After(step.At, happen)
}

// Do carries out a step's action now, and reports whether it found anything to act on.
func (s *Simulation) Do(step *scenario.Step) bool {
	switch {
	case step.Apply != nil:
		s.narrate("> apply %s", describe.List(namesOf(step.Apply.Objects, true)))
		s.fail(s.apply(step.Apply.Objects, step.Every > 0))
	case step.Scale != nil:
		return s.scale(step.Scale)
	case step.Rollout != "":
		return s.rollOut(step.Rollout)
	case step.Delete != "":
		return s.delete(step.Delete)
	case step.DeleteClaims != nil:
		return actOn(s, "delete the NodeClaim of", s.Cluster.Claims, *step.DeleteClaims, s.Cluster.Claims.Delete)
	case step.DeleteNodes != nil:
		return actOn(s, "delete", s.Cluster.Nodes, *step.DeleteNodes, s.Cluster.Nodes.Delete)
	case step.NotReady != nil:
		return actOn(s, "silence the kubelet of", s.Cluster.Nodes, step.NotReady.Nodes, func(key apiserver.Key) { s.fleet.Silence(key.Name, step.NotReady.For) })
	case step.Interrupt != nil:
		return s.interrupt(step.Interrupt)
	case step.Restart != nil && step.Restart.AfterLaunch:
		s.ambush = step.Restart
	case step.Restart != nil:
		s.restart(*step.Restart)
	case step.NewImage:
		s.releaseImage()
	case step.RotateCA:
		s.narrate("> the cluster's certificate authority is rotated")
		s.CloudWorld.CARotations++
	case step.Price != nil:
		s.changePrice(step.Price)
	case step.Reserve != nil:
		s.reserve(step.Reserve)
	case step.ResizeReservation != nil:
		return s.resizeReservation(step.ResizeReservation)
	case step.CancelReservation != "":
		return s.cancelReservation(step.CancelReservation)
	case step.ReclaimReservation != nil:
		return s.reclaimReservation(step.ReclaimReservation)
	case step.ZonalShift != nil:
		s.shiftZone(step.ZonalShift)
	case step.EndZonalShift != "":
		return s.endShift(step.EndZonalShift)
	}
	return true
}

func namesOf[P metav1.Object](objects []P, withKind bool) []string {
	names := make([]string, len(objects))
	for i, object := range objects {
		if names[i] = object.GetName(); withKind {
			names[i] = scenario.KindOf(object) + " " + cmp.Or(object.GetGenerateName(), names[i])
		}
	}
	return names
}

// actOn acts on the nodes or claims that are selected, oldest first.
func actOn[T any, P apiserver.Object[T]](s *Simulation, verb string, table *apiserver.Table[T, P], which scenario.Nodes, act func(apiserver.Key)) bool {
	chosen := slices.DeleteFunc(table.List(), func(object P) bool { return !which.Matches(object.GetLabels()) })
	slices.SortStableFunc(chosen, func(a, b P) int { return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time) })
	if which.First > 0 {
		chosen = chosen[:min(which.First, len(chosen))]
	}
	if len(chosen) > 0 {
		s.narrate("> %s %s", verb, describe.List(namesOf(chosen, false)))
	}
	for _, object := range chosen {
		act(apiserver.KeyOf(object))
	}
	return len(chosen) > 0
}

func (s *Simulation) target(ref scenario.Ref) (kind string, key apiserver.Key) {
	target, err := ref.Parse()
	s.fail(err)
	return target.Kind, apiserver.Key{Namespace: target.Namespace, Name: target.Name}
}

func (s *Simulation) scale(how *scenario.Scale) bool {
	kind, key := s.target(how.Object)
	resize := func(replicas **int32) {
		wanted := min(max(*cmp.Or(how.Replicas, *replicas, new(int32(1)))+how.By, 0), manifest.MaxPods)
		*replicas = &wanted
		s.narrate("> scale %s %s to %d", kind, path.Join(key.Namespace, key.Name), wanted)
	}
	switch kind {
	case api.KindNodePool:
		// Only a static pool can be scaled.
		if pool := s.Cluster.Pools.Get(key); pool == nil || pool.Spec.Replicas == nil {
			return false
		}
		return s.Cluster.Pools.Edit(key, func(pool *api.NodePool) {
			replicas := new(int32(min(*pool.Spec.Replicas, manifest.MaxPods)))
			resize(&replicas)
			pool.Spec.Replicas, pool.Generation = new(int64(*replicas)), pool.Generation+1
		}) != nil
	case "Deployment":
		return s.Cluster.Deployments.Edit(key, func(d *appsv1.Deployment) { resize(&d.Spec.Replicas) }) != nil
	case "StatefulSet":
		return s.Cluster.StatefulSets.Edit(key, func(set *appsv1.StatefulSet) { resize(&set.Spec.Replicas) }) != nil
	default:
		return s.Cluster.ReplicaSets.Edit(key, func(set *appsv1.ReplicaSet) { resize(&set.Spec.Replicas) }) != nil
	}
}

func (s *Simulation) rollOut(ref scenario.Ref) bool {
	kind, key := s.target(ref)
	stamp := func(object *metav1.ObjectMeta, template *corev1.PodTemplateSpec) {
		object.Generation++
		template.Annotations = maps.Clone(template.Annotations)
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, "kubectl.kubernetes.io/restartedAt", s.Clock.Now().Format(time.RFC3339))
		s.narrate("> roll out %s %s", kind, key)
	}
	switch kind {
	case "Deployment":
		return s.Cluster.Deployments.Edit(key, func(d *appsv1.Deployment) { stamp(&d.ObjectMeta, &d.Spec.Template) }) != nil
	case "StatefulSet":
		return s.Cluster.StatefulSets.Edit(key, func(set *appsv1.StatefulSet) { stamp(&set.ObjectMeta, &set.Spec.Template) }) != nil
	default:
		return s.Cluster.DaemonSets.Edit(key, func(set *appsv1.DaemonSet) { stamp(&set.ObjectMeta, &set.Spec.Template) }) != nil
	}
}

func (s *Simulation) delete(ref scenario.Ref) bool {
	kind, key := s.target(ref)
	found := s.Cluster.Delete(apiserver.ObjectID{Kind: kind, Key: key})
	if found {
		s.narrate("> delete %s", ref)
	}
	return found
}

func (s *Simulation) interrupt(how *scenario.Interruption) bool {
	kind := how.Notice.Kind()
	verb := "send a " + string(cmp.Or(how.Notice, scenario.SpotWarning)) + " notice for"
	strike := func(providerID string) error { return s.Cloud.Interrupt(s.ctx, providerID, kind) }
	if state.IsFinding(kind) {
		verb = "report " + string(how.Notice) + " in the status of"
		strike = func(providerID string) error { return s.Cloud.Impair(s.ctx, providerID, kind, how.For) }
	}
	reached := false
	actOn(s, verb, s.Cluster.Nodes, how.Nodes, func(key apiserver.Key) {
		// The cloud does not know a node that is not karp's, or whose instance has gone.
		reached = strike(s.Cluster.Nodes.Get(key).Spec.ProviderID) == nil || reached
	})
	s.noticesAreDue()
	return reached
}

func (s *Simulation) noticesAreDue() {
	if s.karp != nil {
		s.karp.noticesSoon.Within(noticeLatency)
	}
}

func (s *Simulation) releaseImage() {
	s.narrate("> a new image is released")
	s.CloudWorld.ImageRelease++
	for name, status := range s.CloudWorld.Resolved {
		status.AMIs = nil
		s.CloudWorld.Resolved[name] = status
	}
}

func (s *Simulation) changePrice(how *scenario.Price) {
	price := cloudworld.Price{Offerings: how.InCloud(), Micros: units.Micros(how.USD)}
	s.narrate("> the price of %s becomes %s", cmp.Or(how.InstanceType, "every type"), describe.Price(price.Micros))
	s.CloudWorld.Prices = slices.DeleteFunc(s.CloudWorld.Prices, func(p cloudworld.Price) bool { return p.Offerings == price.Offerings })
	s.CloudWorld.Prices = append(s.CloudWorld.Prices, price)
	s.reprice()
}

func (s *Simulation) reprice() {
	machines, err := s.Cloud.Machines(s.ctx)
	s.fail(err)
	s.record.reprice(machines)
}
