// Package provider puts the parts of the AWS cloud together.
package provider

import (
	"context"
	"time"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/cloud/aws/internal/cluster"
	"github.com/karp-sh/karp/cloud/aws/internal/fleet"
	"github.com/karp-sh/karp/cloud/aws/internal/instances"
	"github.com/karp-sh/karp/cloud/aws/internal/inventory"
	"github.com/karp-sh/karp/cloud/aws/internal/nodeclass"
	"github.com/karp-sh/karp/cloud/aws/internal/queue"
	"github.com/karp-sh/karp/cloud/aws/internal/shifts"
	"github.com/karp-sh/karp/cloud/internal/machine"
	"github.com/karp-sh/karp/internal/api"
	pb "github.com/karp-sh/karp/proto"
)

// Config is everything but the account.
type Config struct {
	Cluster   cluster.Config
	Overheads machine.Overheads
	// Queue is empty if there is no interruption queue.
	Queue                  string
	IsolatedVPC, NoDryRuns bool
	// NoReservations has karp read and target none. Instances then use up any open one that matches them.
	NoReservations bool
	// ImageLife and SubnetLife are how long what a class selected is used before AWS is asked again.
	ImageLife, SubnetLife time.Duration
}

type provider struct {
	account   *account.Account
	inventory *inventory.Inventory
	instances *instances.Service
	launcher  *fleet.Launcher
	classes   *nodeclass.Resolver
	queue     *queue.Queue
}

// New makes the provider. It sends nothing.
func New(a *account.Account, config Config) cloud.Provider {
	p := &provider{account: a, inventory: inventory.New(a, config.Overheads, config.IsolatedVPC), instances: instances.New(a)}
	p.launcher = fleet.NewLauncher(a, p.instances)
	p.launcher.OpenReservations, p.instances.NoReservations = config.NoReservations, config.NoReservations
	p.classes = &nodeclass.Resolver{
		Account: a, Cluster: cluster.NewFinder(a, config.Cluster), NoDryRuns: config.NoDryRuns, NoReservations: config.NoReservations,
		Inventory: p.inventory, Instances: p.instances, Launcher: p.launcher,
		ImageLife: config.ImageLife, SubnetLife: config.SubnetLife,
	}
	if config.Queue != "" {
		p.queue = queue.New(a, config.Queue)
	}
	return p
}

func (p *provider) Catalog(ctx context.Context) (*pb.Catalog, error) {
	latest, err := p.inventory.Refresh(ctx)
	if latest == nil {
		return nil, err
	}
	return latest.Proto(), err
}

func (p *provider) ResolveClass(ctx context.Context, class *api.EC2NodeClass, readOnly bool) (api.EC2NodeClassStatus, *pb.ClassSizes, error) {
	return p.classes.Resolve(ctx, class, readOnly)
}

func (p *provider) ReleaseClass(ctx context.Context, class *api.EC2NodeClass) error {
	return p.classes.Release(ctx, class)
}

func (p *provider) Prepare(ctx context.Context, launch *pb.Launch, class *api.EC2NodeClass) (string, error) {
	resolved, err := p.classes.ForLaunch(ctx, class)
	if err != nil {
		return "", err
	}
	return p.launcher.Prepare(ctx, launch, resolved)
}

func (p *provider) Launch(ctx context.Context, request string) (cloud.LaunchResult, error) {
	return p.launcher.Launch(ctx, request)
}

func (p *provider) FindLaunch(ctx context.Context, stamp *pb.LaunchStamp) ([]*pb.Instance, error) {
	return p.instances.Find(ctx, stamp)
}

func (p *provider) TagInstance(ctx context.Context, providerID, claim, node string) error {
	return p.instances.Tag(ctx, providerID, claim, node)
}

func (p *provider) Terminate(ctx context.Context, providerID string) (bool, error) {
	return p.instances.Terminate(ctx, providerID)
}

func (p *provider) Instances(ctx context.Context) ([]*pb.Instance, error) {
	return p.instances.List(ctx)
}

func (p *provider) InstanceStatus(ctx context.Context) ([]*pb.Interruption, error) {
	return p.instances.Status(ctx)
}

func (p *provider) ZoneShifts(ctx context.Context) ([]*pb.ZoneShift, error) {
	return shifts.Read(ctx, p.account, p.classes.Cluster)
}

func (p *provider) Notices(ctx context.Context) ([]cloud.Notice, error) {
	if p.queue != nil {
		return p.queue.Receive(ctx)
	}
	// As if on an empty queue, so that a caller's loop does not spin.
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(20 * time.Second):
		return nil, nil
	}
}

func (p *provider) Acknowledge(ctx context.Context, notice cloud.Notice) error {
	if p.queue == nil {
		return nil
	}
	return p.queue.Delete(ctx, notice)
}
