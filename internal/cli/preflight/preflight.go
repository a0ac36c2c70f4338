// Package preflight tells whether karp could lead a cluster as it stands. It reads the cluster and the account as a
// leader would, lets the real scheduler decide on that in memory, and carries nothing out.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/cloud/aws"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/kube"
	"github.com/karp-sh/karp/internal/engine"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/settings"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

const requestTimeout = 2 * time.Minute

// Config is what `karp run` would be given.
type Config struct {
	*settings.Run
	Kubeconfig, Build string
}

// inspection is one run of the command.
type inspection struct {
	Config
	*Report
	server kube.Server
	// reader can write nothing.
	reader   *kube.Client
	provider cloud.Provider
	examiner aws.Examiner
	// absent holds the optional kinds that the cluster does not serve.
	absent []pb.ObjectKind
	// engine has no log, and nothing carries its intents out.
	engine *engine.Engine
	nowMs  int64

	pools []*api.NodePool
	// classes have the status that karp would give them.
	classes []*api.EC2NodeClass
	// podsLeftOut counts those that were listed and not kept.
	podsLeftOut int
	decisions   []*pb.Decision
}

func connect(ctx context.Context, config Config) (in *inspection, err error) {
	in = &inspection{Config: config, Report: newReport(), nowMs: time.Now().UnixMilli()}
	if in.server, err = kube.Locate(config.Kubeconfig); err != nil {
		return nil, err
	}
	if in.reader, err = in.client(func() error { return errors.New("preflight changes nothing") }); err != nil {
		return nil, err
	}
	if in.absent, err = in.reader.Check(ctx, projection.Kinds); err != nil {
		return nil, err
	}
	// The fence lets dry runs through, and their launch templates. No other call that writes is made.
	if in.provider, err = aws.New(ctx, config.Run, in.server.Config, func() error { return nil }); err != nil {
		return nil, err
	}
	if in.examiner, err = aws.NewExaminer(in.provider); err != nil {
		return nil, err
	}
	in.engine, err = engine.Open(engine.Config{Role: pb.Epoch_ROLE_LEADER, Settings: config.Settings, Absent: in.absent}, in.nowMs)
	return in, err
}

func (in *inspection) client(fence func() error) (*kube.Client, error) {
	return in.server.Connect(kube.Options{Agent: "karp-preflight/" + in.Build, QPS: in.KubeClientQPS, Burst: in.KubeClientBurst, Timeout: requestTimeout, Fence: fence})
}

// Run makes every check that it can. Its error means that it could not begin, or was interrupted.
func Run(ctx context.Context, config Config) (*Report, error) {
	in, err := connect(ctx, config)
	if err != nil {
		return nil, err
	}
	defer in.engine.Abandon()
	if err := in.checkKubernetesRights(ctx); err != nil {
		return nil, err
	}
	in.checkKarpenter(ctx)
	whole, err := in.survey(ctx)
	if err != nil {
		return nil, err
	}
	if whole {
		if err := in.decide(); err != nil {
			return nil, err
		}
		in.checkAWSRights(ctx)
		in.checkLaunches(ctx, in.checkPools())
		in.checkNodes()
		in.checkInstanceStatus(ctx)
		in.checkPods()
		in.checkOverlays()
		in.checkBuffers()
	}
	in.sort()
	return in.Report, ctx.Err()
}

// Rendering is the user data of one pool.
type Rendering struct {
	Pool         string `json:"nodePool"`
	InstanceType string `json:"instanceType"`
	Text         string `json:"userData"`
}

// Render writes the user data that a node of a pool would get. It only reads.
func Render(ctx context.Context, config Config, name string) (*Rendering, error) {
	in, err := connect(ctx, config)
	if err != nil {
		return nil, err
	}
	defer in.engine.Abandon()
	for _, kind := range []pb.ObjectKind{pb.ObjectKind_OBJECT_KIND_POOL, pb.ObjectKind_OBJECT_KIND_NODE_CLASS} {
		if err := in.list(ctx, projection.KindWithID(kind)); err != nil {
			return nil, err
		}
	}
	i := slices.IndexFunc(in.pools, func(pool *api.NodePool) bool { return pool.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("the cluster has no pool called %q%s", name, phrase.DidYouMean(name, phrase.Each(in.pools, (*api.NodePool).GetName)))
	}
	class := in.classOf(in.pools[i])
	if class == nil {
		return nil, fmt.Errorf("the pool's node class %q does not exist", in.pools[i].Spec.Template.Spec.NodeClassRef.Name)
	}
	if class.Status, _, err = in.provider.ResolveClass(ctx, class, true); err != nil {
		return nil, fmt.Errorf("resolving the node class %s: %w", class.Name, err)
	}
	if why := unready(class); len(why) > 0 {
		return nil, fmt.Errorf("the node class %s would not be Ready: %s", class.Name, why[0])
	}
	rendering := &Rendering{Pool: name}
	rendering.InstanceType, rendering.Text, err = in.examiner.UserData(ctx, class, projection.Pool(in.pools[i]).Object.GetPool())
	return rendering, err
}

func (in *inspection) classOf(pool *api.NodePool) *api.EC2NodeClass {
	for _, class := range in.classes {
		if class.Name == pool.Spec.Template.Spec.NodeClassRef.Name {
			return class
		}
	}
	return nil
}
