package actuator

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
)

// Config is what an Actuator acts on.
type Config struct {
	Cluster Cluster
	Cloud   cloud.Provider
	Now     func() time.Time
}

// Actuator is safe for concurrent use. It starts no goroutine and never sleeps, so the simulator
// runs the same code as the controller.
type Actuator struct {
	config Config
	pools  poolCache
}

// New returns an actuator.
func New(config Config) *Actuator { return &Actuator{config: config} }

// Perform carries out one intent. It returns observations of what it wrote, read or found gone, and
// then exactly one Outcome.
func (a *Actuator) Perform(ctx context.Context, intent *pb.Intent) []intake.Input {
	t := &task{Config: a.config, pools: &a.pools, outcome: &pb.Outcome{Intent: intent.GetSeq()}}
	if err := t.perform(ctx, intent); err != nil {
		t.outcome.Error = err.Error()
		t.outcome.Unknown = isUnknown(err)
	}
	return append(t.seen, intake.Report{Event: &pb.Event{Kind: &pb.Event_Outcome{Outcome: t.outcome}}})
}

// task is one intent under way.
type task struct {
	Config
	pools   *poolCache
	seen    []intake.Input
	outcome *pb.Outcome
}

func (t *task) perform(ctx context.Context, intent *pb.Intent) error {
	switch action := intent.GetDecision().GetKind().(type) {
	case *pb.Decision_CreateClaim:
		return t.createClaim(ctx, action.CreateClaim.GetClaim(), intent.GetTimeMs())
	case *pb.Decision_Launch:
		return t.launch(ctx, action.Launch)
	case *pb.Decision_UpdateClaim:
		return t.updateClaim(ctx, action.UpdateClaim)
	case *pb.Decision_UpdateNode:
		return t.updateNode(ctx, action.UpdateNode)
	case *pb.Decision_DeleteClaim:
		return t.deleteClaim(ctx, action.DeleteClaim)
	case *pb.Decision_Evict:
		return t.evict(ctx, action.Evict)
	case *pb.Decision_Terminate:
		return t.terminate(ctx, action.Terminate)
	case *pb.Decision_Finalize:
		return t.finalize(ctx, action.Finalize)
	case *pb.Decision_UpdatePool:
		return t.updatePool(ctx, action.UpdatePool)
	case *pb.Decision_UpdateOverlay:
		return t.updateOverlay(ctx, action.UpdateOverlay)
	case *pb.Decision_UpdateBuffer:
		return t.updateBuffer(ctx, action.UpdateBuffer)
	case *pb.Decision_Admit:
		return t.admit(ctx, action.Admit)
	case *pb.Decision_Detach:
		return t.detach(ctx, action.Detach)
	default:
		return fmt.Errorf("a decision of type %T is not an action", action)
	}
}

// verdict overrules what an error's own type says about whether the action took effect.
type verdict struct {
	error
	unknown bool
}

func definite(err error) error { return verdict{err, false} }
func unknown(err error) error  { return verdict{err, true} }

func isUnknown(err error) bool {
	if v, ok := errors.AsType[verdict](err); ok {
		return v.unknown
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return true
	}
	return errors.Is(err, cloud.ErrUnknown) || errors.Is(err, context.Canceled) ||
		apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err)
}

// statusOf returns the HTTP status of the API server's answer, or zero if there was none.
func statusOf(err error) int32 {
	if status := apierrors.APIStatus(nil); errors.As(err, &status) {
		return status.Status().Code
	}
	return 0
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
