package nodeclass

import (
	"context"
	"slices"

	"github.com/karp-sh/karp/cloud/aws/internal/userdata"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// UserData writes what a node of a pool would be given, if it were of the type that a dry run tries first.
func (r *Resolver) UserData(ctx context.Context, class *api.EC2NodeClass, pool *pb.Pool) (instanceType, text string, err error) {
	resolved, err := r.ForLaunch(ctx, class)
	if err != nil {
		return "", "", err
	}
	latest, err := r.Inventory.Latest(ctx)
	if err != nil {
		return "", "", err
	}
	trials := trialsOf(resolved, pool, latest.Proto())
	if len(trials) == 0 {
		return "", "", errNoType
	}
	t := trials[0]
	labels := model.Labels(pool.Labels).With(model.LabelPool, pool.Name)
	for _, own := range pool.Requirements {
		// Which of several values a node gets depends on its pods.
		if _, set := labels.Get(own.Key); !set && own.Operator == pb.Operator_OPERATOR_IN && len(own.Values) > 0 && !isOffered(latest.Proto(), model.StableKey(own.Key)) {
			labels = labels.With(own.Key, own.Values[0])
		}
	}
	fit := resolved.Fits[t.InstanceType]
	text, _, err = userdata.Render(userdata.Node{
		Cluster: resolved.Cluster, Class: &class.Spec, MaxPods: fit.MaxPods, ImageName: fit.ImageName, Taints: slices.Concat(pool.Taints, pool.StartupTaints),
		Labels: labels.With(model.LabelTenancy, t.Tenancy).With(model.LabelCapacityType, model.CapacityTypeLabel(t.CapacityType)),
	})
	return t.InstanceType, text, err
}

// UserDataBytes gives the size of a class's user data as it was last resolved, without a pool's labels and taints, or 0.
func (r *Resolver) UserDataBytes(class string) int64 {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if memory := r.memories[class]; memory != nil {
		return memory.userDataBytes.Load()
	}
	return 0
}
