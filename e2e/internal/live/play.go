//go:build e2e

package live

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karp-sh/karp/e2e/internal/demand"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/text/units"
)

// play takes each step at its time, and measures from start to the demand's end.
func (s *side) play(ctx context.Context, d demand.Demand, start time.Time) (f Figures, _ error) {
	before, err := s.process.Usage()
	if err != nil {
		return f, errors.Join(s.alive(), err)
	}
	loadBefore, err := readLoad()
	if err != nil {
		return f, err
	}
	for _, step := range d.Steps {
		due := start.Add(step.At)
		if err := s.waitUntil(ctx, due); err != nil {
			return f, err
		}
		if err := s.take(ctx, step); err != nil {
			return f, fmt.Errorf("%s's step at %v: %w", s.autoscaler, step.At, err)
		}
		f.LateSeconds = max(f.LateSeconds, time.Since(due).Seconds())
	}
	end := start.Add(d.Duration)
	if err := s.waitUntil(ctx, end); err != nil {
		return f, err
	}
	s.waits.addTo(&f)
	s.bill(end, &f)
	after, err := s.process.Usage()
	f.CPUSeconds, f.PeakMiB = (after.CPU - before.CPU).Seconds(), float64(after.PeakResidentBytes)/(1<<20)
	loadAfter, loadErr := readLoad()
	f.MachineBusy = loadAfter.busySince(loadBefore)
	return f, errors.Join(err, loadErr, s.countRequests(start, end, &f))
}

// waitUntil fails if a program has died meanwhile, since the figures would then flatter it.
func (s *side) waitUntil(ctx context.Context, due time.Time) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Until(due)):
		return s.alive()
	}
}

func (s *side) take(ctx context.Context, step scenario.Step) error {
	switch {
	case step.Apply != nil:
		for _, object := range step.Apply.Objects {
			if err := s.create(ctx, object); err != nil {
				return err
			}
		}
		return nil
	case step.Scale != nil:
		return s.patch(ctx, step.Scale.Object, fmt.Sprintf(`{"spec":{"replicas":%d}}`, *step.Scale.Replicas))
	case step.Rollout != "":
		return s.patch(ctx, step.Rollout, fmt.Sprintf(`{"spec":{"template":{"metadata":{"annotations":{"example.com/restarted":%q}}}}}`, step.At))
	default:
		return errors.New("only the simulator can take it")
	}
}

// create sends a copy, because the client writes to its argument and the sides share the steps.
func (s *side) create(ctx context.Context, object metav1.Object) (err error) {
	switch object := object.(type) {
	case *appsv1.Deployment:
		_, err = s.Client.AppsV1().Deployments(object.Namespace).Create(ctx, object.DeepCopy(), metav1.CreateOptions{})
	case *policyv1.PodDisruptionBudget:
		_, err = s.Client.PolicyV1().PodDisruptionBudgets(object.Namespace).Create(ctx, object.DeepCopy(), metav1.CreateOptions{})
	default:
		err = fmt.Errorf("only the simulator can make a %s", scenario.KindOf(object))
	}
	return err
}

func (s *side) patch(ctx context.Context, deployment scenario.Ref, patch string) error {
	target, err := deployment.Parse()
	if err == nil {
		_, err = s.Client.AppsV1().Deployments(target.Namespace).Patch(ctx, target.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	}
	return err
}

// bill charges for each instance from its launch until it is told to end.
func (s *side) bill(end time.Time, f *Figures) {
	for _, instance := range s.Account.EverLaunched() {
		if instance.Launched.After(end) {
			continue
		}
		price, until := units.Dollars(instance.PriceMicros), instance.Terminated
		if until.IsZero() || until.After(end) {
			until = end
			f.Nodes++
			f.PricePerHour += price
		}
		f.Launches++
		f.Cost += price * until.Sub(instance.Launched).Hours()
	}
}
