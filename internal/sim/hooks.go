package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/actuator"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

// Hooks let a test disturb a run and watch it. Each may be nil. A test that is to repeat must take
// its randomness from a seed.
type Hooks struct {
	// Call is asked before each of the leader's calls to the API server or the cloud.
	Call func(apiserver.Call) Fault
	// Delay gives extra time before an intent is performed, and before its report reaches the engine.
	Delay func(*pb.Intent) (start, reply time.Duration)
	// Watch gives extra time before a change reaches karp, which holds up the later ones of its kind,
	// and says whether it comes twice.
	Watch func(pb.ObjectKind) (lag time.Duration, twice bool)
	// Disk is asked before each write to a log. An error is that write's.
	Disk func() error
	// Event is given every event of the leader's log. It must not change it.
	Event func(*pb.Event)
	// Check is called after every step of the simulation. An error ends the run.
	Check func(*Simulation) error
}

// Fault is what goes wrong with one call.
type Fault int

// The faults. After a crash karp is down for a second, and keeps its log.
const (
	NoFault Fault = iota
	// Refuse gives a definite error, and the call has no effect.
	Refuse
	// LoseRequest and LoseReply give the same time-out; only with the second does the call take effect.
	LoseRequest
	LoseReply
	CrashBefore
	CrashAfter
	// ArriveLate gives a time-out, and the call takes effect some seconds later, even if karp has died by then.
	ArriveLate
	// Conflict is an edit that lost to another writer, however often it was tried.
	Conflict
)

const lateArrival = 15 * time.Second

var (
	errTimedOut = fmt.Errorf("the call timed out: %w", cloud.ErrUnknown)
	errDead     = errors.New("the process has been killed")
)

// State returns karp's state, and false while it is down.
func (s *Simulation) State() (state reducer.State, up bool) {
	if s.karp == nil {
		return state, false
	}
	return s.karp.engine.State(), true
}

// JumpClock moves karp's clock, in either direction. The cluster's and the cloud's stay right.
func (s *Simulation) JumpClock(by time.Duration) {
	s.clockError += by
	for _, p := range s.processes() {
		p.stepSoon.Within(0)
	}
}

// send is the way of every call. A process that has been killed runs on to the end of what it was
// doing, but nothing that it sends arrives.
func (p *process) send(call apiserver.Call, deliver func() error) error {
	if !p.alive() {
		return errDead
	}
	fault := NoFault
	if hook := p.options.Hooks.Call; hook != nil && p.leads() {
		fault = hook(call)
	}
	switch fault {
	case Refuse:
		return apierrors.NewForbidden(api.GroupVersion.WithResource("calls").GroupResource(), call.Method, errors.New("refused by the simulation"))
	case Conflict:
		return apierrors.NewConflict(api.GroupVersion.WithResource("calls").GroupResource(), call.Method, errors.New("the object has been modified"))
	case LoseRequest:
		return errTimedOut
	case ArriveLate:
		p.Clock.After(lateArrival, func() { _ = p.record.call(call, deliver) })
		return errTimedOut
	case CrashBefore:
		p.restart(scenario.Restart{})
		return errDead
	case NoFault, LoseReply, CrashAfter:
	}
	err := p.record.call(call, deliver)
	switch {
	case call.Method == "Launch" && p.ambush != nil:
		ambush := *p.ambush
		p.ambush = nil
		p.restart(ambush)
		return errDead
	case fault == CrashAfter:
		p.restart(scenario.Restart{})
		return errDead
	case fault == LoseReply:
		return errTimedOut
	default:
		return err
	}
}

// provider is the cloud as one process reaches it.
type provider struct{ *process }

func ask[T any](p provider, method, subject string, call func() (T, error)) (T, error) {
	var answer, none T
	err := p.send(apiserver.Call{Method: method, Ref: actuator.Ref{Name: subject}}, func() (err error) {
		answer, err = call()
		return err
	})
	if err != nil {
		return none, err
	}
	return answer, nil
}

func (p provider) Catalog(ctx context.Context) (*pb.Catalog, error) {
	return ask(p, "Catalog", "", func() (*pb.Catalog, error) { return p.Cloud.Catalog(ctx) })
}

func (p provider) ResolveClass(ctx context.Context, class *api.EC2NodeClass, readOnly bool) (status api.EC2NodeClassStatus, sizes *pb.ClassSizes, err error) {
	sizes, err = ask(p, "ResolveClass", class.Name, func() (sizes *pb.ClassSizes, err error) {
		status, sizes, err = p.Cloud.ResolveClass(ctx, class, readOnly)
		return sizes, err
	})
	if counts := sizes.GetCounts(); counts != nil {
		counts.AskedMs += p.clockError.Milliseconds() // A real provider reads karp's clock.
	}
	return status, sizes, err
}

func (p provider) ReleaseClass(ctx context.Context, class *api.EC2NodeClass) error {
	return p.send(apiserver.Call{Method: "ReleaseClass", Ref: actuator.Ref{Name: class.Name}}, func() error { return p.Cloud.ReleaseClass(ctx, class) })
}

func (p provider) Prepare(ctx context.Context, launch *pb.Launch, class *api.EC2NodeClass) (string, error) {
	return ask(p, "Prepare", launch.GetStamp().GetId(), func() (string, error) { return p.Cloud.Prepare(ctx, launch, class) })
}

func (p provider) Launch(ctx context.Context, request string) (cloud.LaunchResult, error) {
	return ask(p, "Launch", "", func() (cloud.LaunchResult, error) { return p.Cloud.Launch(ctx, request) })
}

func (p provider) FindLaunch(ctx context.Context, stamp *pb.LaunchStamp) ([]*pb.Instance, error) {
	return ask(p, "FindLaunch", stamp.GetId(), func() ([]*pb.Instance, error) { return p.Cloud.FindLaunch(ctx, stamp) })
}

func (p provider) TagInstance(ctx context.Context, providerID, claim, node string) error {
	return p.send(apiserver.Call{Method: "TagInstance", Ref: actuator.Ref{Name: providerID}}, func() error { return p.Cloud.TagInstance(ctx, providerID, claim, node) })
}

func (p provider) Terminate(ctx context.Context, providerID string) (bool, error) {
	return ask(p, "Terminate", providerID, func() (bool, error) { return p.Cloud.Terminate(ctx, providerID) })
}

func (p provider) Instances(ctx context.Context) ([]*pb.Instance, error) {
	return ask(p, "Instances", "", func() ([]*pb.Instance, error) { return p.Cloud.Instances(ctx) })
}

func (p provider) InstanceStatus(ctx context.Context) ([]*pb.Interruption, error) {
	return ask(p, "InstanceStatus", "", func() ([]*pb.Interruption, error) { return p.Cloud.InstanceStatus(ctx) })
}

func (p provider) Notices(ctx context.Context) ([]cloud.Notice, error) {
	return ask(p, "Notices", "", func() ([]cloud.Notice, error) { return p.Cloud.Notices(ctx) })
}

func (p provider) Acknowledge(ctx context.Context, notice cloud.Notice) error {
	return p.send(apiserver.Call{Method: "Acknowledge"}, func() error { return p.Cloud.Acknowledge(ctx, notice) })
}

func (p provider) ZoneShifts(ctx context.Context) ([]*pb.ZoneShift, error) {
	return ask(p, "ZoneShifts", "", func() ([]*pb.ZoneShift, error) { return p.Cloud.ZoneShifts(ctx) })
}
