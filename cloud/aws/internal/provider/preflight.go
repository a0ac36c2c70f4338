package provider

import (
	"context"
	"errors"
	"fmt"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/internal/api"
	pb "github.com/karp-sh/karp/proto"
)

// Examiner asks what a provider could do, and leaves the account as it was.
type Examiner struct{ provider *provider }

// NewExaminer takes what New made.
func NewExaminer(made cloud.Provider) (Examiner, error) {
	p, ours := made.(*provider)
	if !ours {
		return Examiner{}, errors.New("only the provider for AWS can be examined")
	}
	return Examiner{p}, nil
}

// UserData writes what a node of a pool would be given. The class has the status that the provider resolved.
func (e Examiner) UserData(ctx context.Context, class *api.EC2NodeClass, pool *pb.Pool) (instanceType, text string, err error) {
	return e.provider.classes.UserData(ctx, class, pool)
}

// UserDataBytes gives the size of a class's user data as it was last resolved, or 0. It does not block.
func (e Examiner) UserDataBytes(class string) int64 { return e.provider.classes.UserDataBytes(class) }

// DryRun asks EC2 whether a pool could launch from a class, with the pool's own types and tenancy. The class has the
// status that the provider resolved, and a nil pool allows everything. Its only write is a launch template, which it
// deletes. The error wraps cloud.ErrUnknown if EC2 did not say.
func (e Examiner) DryRun(ctx context.Context, class *api.EC2NodeClass, pool *api.NodePool) error {
	return e.provider.classes.DryRun(ctx, class, pool)
}

// Instance tries the rights to terminate and to tag an instance. An error wraps cloud.ErrUnknown if EC2 did not say.
func (e Examiner) Instance(ctx context.Context, providerID string) (terminating, tagging error) {
	terminating, tagging = e.provider.instances.Rehearse(ctx, providerID)
	return inDoubtUnlessDenied(terminating), inDoubtUnlessDenied(tagging)
}

func inDoubtUnlessDenied(err error) error {
	if err == nil || account.IsDenied(err) {
		return err
	}
	return fmt.Errorf("%w: %w", cloud.ErrUnknown, err)
}

// Queue looks the interruption queue up, if there is one. To receive a message would hide it from the leader.
func (e Examiner) Queue(ctx context.Context) error {
	if e.provider.queue == nil {
		return nil
	}
	return e.provider.queue.Find(ctx)
}
