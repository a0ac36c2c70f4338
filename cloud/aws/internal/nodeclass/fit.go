package nodeclass

import (
	"context"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/cloud/aws/internal/fleet"
	"github.com/karp-sh/karp/cloud/internal/machine"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// fit sizes the types for which the class's status has an image. What it gives for launches lacks only the cluster.
func (r *Resolver) fit(ctx context.Context, class *api.EC2NodeClass, reservations []*pb.Reservation) (*pb.ClassSizes, *fleet.Class, error) {
	latest, err := r.Inventory.Latest(ctx)
	if err != nil {
		return nil, nil, err
	}
	group, known := r.knownPlacement(class)
	if !known {
		// PlacementGroupReady says why.
		return &pb.ClassSizes{NodeClass: class.Name}, &fleet.Class{EC2NodeClass: class}, nil
	}
	inner := (*machine.Catalog)(latest)
	sizes, err := inner.Sizes(class, group.PlacementGroup)
	if err != nil {
		return &pb.ClassSizes{NodeClass: class.Name}, nil, mistake("InvalidConfiguration", err.Error())
	}
	sizes.Zones = slices.DeleteFunc(sizes.Zones, func(zone string) bool {
		return !slices.ContainsFunc(class.Status.Subnets, func(s api.Subnet) bool { return s.Zone == zone })
	})
	fitted := &fleet.Class{EC2NodeClass: class, Fits: map[string]fleet.Fit{}, Labels: sizes.Labels, Group: group.PlacementGroup, Reservations: reservations}
	labels := map[string]model.Labels{}
	for _, t := range latest.Proto().Types {
		labels[t.Name] = fitted.LabelsOf(t)
	}
	sizes.Sizes = slices.DeleteFunc(sizes.Sizes, func(size *pb.Size) bool {
		at := slices.IndexFunc(class.Status.AMIs, func(image api.AMI) bool { return serves(image, labels[size.InstanceType]) })
		if at < 0 || size.Capacity.Pods == 0 {
			return true
		}
		fit := fleet.Fit{Image: class.Status.AMIs[at].ID, ImageName: class.Status.AMIs[at].Name, MaxPods: int32(min(size.Capacity.Pods, math.MaxInt32))} //nolint:gosec // Bounded.
		spec := inner.Spec(size.InstanceType)
		if fit.Addresses = int64(fit.MaxPods); class.Spec.Family().IsWindows() {
			fit.Addresses = spec.AddressesPerENI // It has one interface.
		}
		if !sizes.FixedInterfaces {
			fit.EFAs = fleet.RequestedEFAs(&class.Spec, spec)
			size.Capacity = model.ResourcesOf(size.Capacity).With(model.ResourceEFA, int64(fit.EFAs.Count)).Proto()
			size.Allocatable = model.ResourcesOf(size.Allocatable).With(model.ResourceEFA, int64(fit.EFAs.Count)).Proto()
		}
		fitted.Fits[size.InstanceType] = fit
		return false
	})
	return sizes, fitted, nil
}

func serves(image api.AMI, labels model.Labels) bool {
	return !slices.ContainsFunc(image.Requirements, func(r corev1.NodeSelectorRequirement) bool {
		value, present := labels.Get(r.Key)
		switch r.Operator {
		case corev1.NodeSelectorOpIn:
			return !present || !slices.Contains(r.Values, value)
		case corev1.NodeSelectorOpExists:
			return !present
		case corev1.NodeSelectorOpDoesNotExist:
			return present
		default:
			return true
		}
	})
}
