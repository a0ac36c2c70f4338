// Package cloud defines what karp needs from a cloud. Only this module's providers implement it.
package cloud

import (
	"context"
	"errors"

	"github.com/karp-sh/karp/internal/api"
	pb "github.com/karp-sh/karp/proto"
)

// ErrUnknown is wrapped by an error that does not say whether the call took effect.
var ErrUnknown = errors.New("the result is unknown")

// ErrDenied is wrapped by the error of a call that karp can do without, if it lacks the right.
var ErrDenied = errors.New("the right is missing")

// Provider is a cloud. Its methods are safe for concurrent use, and all may be repeated.
type Provider interface {
	// Catalog returns the types, zones and prices. If it had to fall back on older or built-in
	// figures, it returns a catalog as well as the error.
	Catalog(ctx context.Context) (*pb.Catalog, error)
	// ResolveClass returns the status that a class should have and the types that it can launch.
	// What is wrong with the class is a condition in the status, not an error. With readOnly it
	// creates nothing. If only some calls failed, it returns a status and sizes as well as the
	// error, with what was known before in place of those answers.
	ResolveClass(ctx context.Context, class *api.EC2NodeClass, readOnly bool) (api.EC2NodeClassStatus, *pb.ClassSizes, error)
	// ReleaseClass removes what the provider made for a class that is being deleted.
	ReleaseClass(ctx context.Context, class *api.EC2NodeClass) error

	// Prepare resolves a launch into the exact request, without launching anything. The request is
	// kept in an annotation, so it is printable, at most 64 KiB, and holds no user data.
	Prepare(ctx context.Context, launch *pb.Launch, class *api.EC2NodeClass) (request string, err error)
	// Launch sends a prepared request. Sending it again launches nothing new, and gives the same
	// instances. A result with fewer instances than asked for is final.
	Launch(ctx context.Context, request string) (LaunchResult, error)
	// FindLaunch returns the instances tagged with a launch. New ones may be missing for a while.
	FindLaunch(ctx context.Context, stamp *pb.LaunchStamp) ([]*pb.Instance, error)
	// TagInstance names an instance after its claim and node.
	TagInstance(ctx context.Context, providerID, claim, node string) error
	// Terminate ends an instance, and reports whether it is gone or the cloud does not know it.
	Terminate(ctx context.Context, providerID string) (gone bool, err error)
	// Instances lists this cluster's instances. New ones may be missing for a while.
	Instances(ctx context.Context) ([]*pb.Instance, error)
	// InstanceStatus returns the status checks that fail now, each with the time since when, and the events that are
	// scheduled: at most one of each kind for an instance. Instances of other clusters may be among them.
	InstanceStatus(ctx context.Context) ([]*pb.Interruption, error)
	// ZoneShifts returns the zones that the cluster is shifted away from now, sorted by zone ID.
	ZoneShifts(ctx context.Context) ([]*pb.ZoneShift, error)

	// Notices returns the interruption notices that are due. It may wait some seconds for one.
	// A notice comes again until it is acknowledged.
	Notices(ctx context.Context) ([]Notice, error)
	// Acknowledge is called once the cluster records what came of a notice, or nothing needs to.
	Acknowledge(ctx context.Context, notice Notice) error
}

// LaunchResult is what a launch gave, and why it gave no more.
type LaunchResult struct {
	Instances []*pb.Instance
	Shortages []*pb.Shortage
}

// Notice is one message from the cloud. One that does not concern karp has no interruptions.
type Notice struct {
	Receipt       string
	Interruptions []*pb.Interruption
}
