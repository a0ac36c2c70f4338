package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/buffers"
	"github.com/karp-sh/karp/internal/controller/observer"
	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/scheduler"
)

const (
	// mostPods keeps the command small enough to share a pod's memory with a running karp.
	mostPods = 20_000
	// firstMomentsMs lets each stage have its first pass.
	firstMomentsMs = 30 * model.Second
	mostSteps      = 100
)

func (in *inspection) state() *state.State { return state.Open(in.engine.State()) }

func (in *inspection) take(inputs ...intake.Input) error {
	result, err := in.engine.Step(in.nowMs, inputs)
	for _, event := range result.Events {
		if decision := event.GetDecision(); decision != nil {
			in.decisions = append(in.decisions, decision)
		}
	}
	return err
}

// survey gives the engine what a new leader's would get, and reports whether that is all there.
func (in *inspection) survey(ctx context.Context) (whole bool, err error) {
	whole = true
	for i := range projection.Kinds {
		kind := &projection.Kinds[i]
		if !slices.Contains(in.engine.Kinds(), kind.ID) {
			continue
		}
		switch err := in.list(ctx, kind); {
		case err == nil:
		case !apierrors.IsForbidden(err):
			return false, err
		case kind.Listing == kinds.Optional:
			if err := in.take(intake.ListEnd{Kind: kind.ID}); err != nil {
				return false, err
			}
		default:
			whole = false
			in.add(Error, KubernetesRights, kind.Name, "karp cannot list these, and decides nothing until it can")
		}
	}
	if !whole {
		return false, nil
	}
	if err := errors.Join(in.take(buffers.ReadAll(ctx, in.reader.Workloads(), in.state())...), in.readShifts(ctx)); err != nil {
		return false, err
	}
	// These come last, and the classes before them, so that nothing is decided on half a picture.
	var fromCloud []intake.Input
	for _, poll := range observer.NewCloud(in.provider).Polls() {
		inputs, _ := poll(ctx)
		fromCloud = append(fromCloud, inputs...)
	}
	if !in.checkCloudListings(fromCloud) {
		return false, ctx.Err()
	}
	return true, errors.Join(in.take(in.resolveClasses(ctx)...), in.take(fromCloud...))
}

func (in *inspection) list(ctx context.Context, kind *projection.Kind) error {
	seen := func(object projection.Object) {
		switch object := object.(type) {
		case *api.NodePool:
			in.pools = append(in.pools, object)
		case *api.EC2NodeClass:
			in.classes = append(in.classes, object)
		}
	}
	err := observer.List(ctx, in.reader, kind, seen, func(_ context.Context, inputs ...intake.Input) error {
		return in.take(slices.DeleteFunc(inputs, in.leavesOut)...)
	})
	if err != nil {
		return fmt.Errorf("listing %s: %w", kind.Resource.GroupResource(), err)
	}
	return nil
}

// leavesOut is true, in a large cluster, of a pod that only consolidation would look at.
func (in *inspection) leavesOut(input intake.Input) bool {
	seen, _ := input.(intake.Observation)
	h := in.state().HostOfNode(seen.Object.GetPod().GetNode())
	if in.state().Pods.Len() < mostPods || h == nil || !h.Initialized() || len(seen.Template.GetUnsupported()) > 0 {
		return false
	}
	in.podsLeftOut++
	return true
}

// decide runs the passes of a leader's first moments.
func (in *inspection) decide() error {
	if !in.state().Synced() {
		return errors.New("the listings did not add up to a whole cluster, which is a bug in karp")
	}
	startMs := in.nowMs
	defer func() { in.nowMs = startMs }()
	for range mostSteps {
		dueMs := scheduler.NextDue(in.engine.State())
		if dueMs == 0 || dueMs > startMs+firstMomentsMs {
			break
		}
		in.nowMs = max(in.nowMs, dueMs)
		if err := in.take(); err != nil {
			return err
		}
	}
	return nil
}
