// Package nodeclass resolves an EC2NodeClass against an account: its subnets, security groups, images
// and instance profile, and whether EC2 would launch from it.
package nodeclass

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/cloud/aws/internal/cluster"
	"github.com/karp-sh/karp/cloud/aws/internal/fleet"
	"github.com/karp-sh/karp/cloud/aws/internal/instances"
	"github.com/karp-sh/karp/cloud/aws/internal/inventory"
	"github.com/karp-sh/karp/cloud/aws/internal/userdata"
	"github.com/karp-sh/karp/cloud/internal/machine"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// tidyPeriod spares IAM and EC2 a search for leftovers at each resolution.
const tidyPeriod = 5 * time.Minute

// Resolver is safe for concurrent use.
type Resolver struct {
	Account   *account.Account
	Cluster   *cluster.Finder
	Inventory *inventory.Inventory
	Instances *instances.Service
	Launcher  *fleet.Launcher
	NoDryRuns bool
	// ImageLife and SubnetLife are how long what a class's terms selected is used before AWS is asked again.
	ImageLife, SubnetLife time.Duration

	mutex    sync.Mutex
	memories map[string]*memory
}

// memory is what is kept of one class. Losing it costs only time.
type memory struct {
	// busy is held for the whole of a resolution or a release.
	busy     sync.Mutex
	images   selection[api.AMI]
	subnets  selection[api.Subnet]
	answers  map[string]answer
	tidiedAt time.Time
	// tidiedFor is the instance profile that the class then had.
	tidiedFor       string
	retiredProfiles map[string]time.Time
	// userDataBytes may be read without busy. It is 0 if the last resolution could write none.
	userDataBytes atomic.Int64
}

func (r *Resolver) recall(class *api.EC2NodeClass) *memory {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.memories == nil {
		r.memories = map[string]*memory{}
	}
	if r.memories[class.Name] == nil {
		r.memories[class.Name] = &memory{answers: map[string]answer{}}
	}
	return r.memories[class.Name]
}

// Resolve returns a class's status and sizes. Where some calls fail it returns these as well as the
// error, with what was known before in place of the answers. Sizes are nil if it has nothing to give.
func (r *Resolver) Resolve(ctx context.Context, class *api.EC2NodeClass, readOnly bool) (api.EC2NodeClassStatus, *pb.ClassSizes, error) {
	memory := r.recall(class)
	memory.busy.Lock()
	defer memory.busy.Unlock()
	resolved := class.DeepCopy()
	status, v := &resolved.Status, &verdict{class: class, now: r.Account.Now()}

	if err := checkSupported(class); err != nil {
		// The lists stay as they are, so that nodes from before do not drift.
		v.record(model.ConditionValidation, err)
		status.Conditions = v.conclude()
		return *status, &pb.ClassSizes{NodeClass: class.Name}, nil
	}
	if _, err := r.Inventory.For(ctx, class.Spec.Family()); err != nil {
		return class.Status, nil, err
	}
	v.record(conditionImages, memory.images.refresh(v, r.ImageLife, &status.AMIs, func() error { return r.resolveImages(ctx, class, status) }))
	v.record(conditionSubnets, memory.subnets.refresh(v, r.SubnetLife, &status.Subnets, func() error { return r.resolveSubnets(ctx, class, status) }))
	v.record(conditionGroups, r.resolveGroups(ctx, class, status))
	v.record(conditionProfile, r.resolveProfile(ctx, class, status, readOnly))
	authority, err := r.Cluster.RereadCA(ctx, class.Spec.Family())
	if err != nil {
		v.failures = append(v.failures, err)
	}
	sizes, fits, err := r.fit(ctx, resolved)
	if sizes != nil {
		sizes.Hashes = projection.ClusterHashes(authority)
	}
	if _, waiting := v.worst(); waiting && err == nil {
		v.set(model.ConditionValidation, metav1.ConditionUnknown, "DependenciesNotReady", "it is checked once the other conditions are true")
	} else if err != nil {
		v.record(model.ConditionValidation, err)
	} else {
		v.record(model.ConditionValidation, r.validate(ctx, &fleet.Class{EC2NodeClass: resolved, Fits: fits}, v, readOnly))
	}
	if !readOnly && (v.now.Sub(memory.tidiedAt) >= tidyPeriod || memory.tidiedFor != status.InstanceProfile) {
		if err := r.tidy(ctx, resolved); err != nil {
			v.failures = append(v.failures, fmt.Errorf("tidying up: %w", err))
		} else {
			memory.tidiedAt, memory.tidiedFor = v.now, status.InstanceProfile
		}
	}
	if ctx.Err() != nil {
		return class.Status, nil, ctx.Err()
	}
	status.Conditions = v.conclude()
	return *status, sizes, errors.Join(v.failures...)
}

func checkSupported(class *api.EC2NodeClass) error {
	if problem := projection.Unsupported(class); problem != "" {
		return mistake("UnsupportedConfiguration", problem)
	}
	return nil
}

func (r *Resolver) tidy(ctx context.Context, class *api.EC2NodeClass) error {
	err := r.Launcher.DeleteIdleTemplates(ctx, class.Name)
	if class.Spec.Role == "" {
		return err
	}
	return errors.Join(err, r.deleteRetiredProfiles(ctx, class, class.Status.InstanceProfile))
}

// Release deletes a class's launch templates and instance profiles.
func (r *Resolver) Release(ctx context.Context, class *api.EC2NodeClass) error {
	memory := r.recall(class)
	memory.busy.Lock()
	defer memory.busy.Unlock()
	err := r.Launcher.DeleteTemplates(ctx, class.Name)
	if class.Spec.Role != "" {
		err = errors.Join(err, r.deleteProfiles(ctx, class))
	}
	if err == nil {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		delete(r.memories, class.Name)
	}
	return err
}

// ForLaunch gathers what a launch from a class needs. It goes by the class's status.
func (r *Resolver) ForLaunch(ctx context.Context, class *api.EC2NodeClass) (*fleet.Class, error) {
	if err := checkSupported(class); err != nil {
		return nil, fmt.Errorf("node class %s: %w", class.Name, err)
	}
	// A new spec with the old status would make a node that nothing marks as drifted.
	if ready := (&verdict{class: class}).previous(model.ConditionReady); ready.Status != metav1.ConditionTrue || ready.ObservedGeneration != class.Generation {
		return nil, fmt.Errorf("node class %s is not Ready in its present form", class.Name)
	}
	_, fits, err := r.fit(ctx, class)
	if err != nil {
		return nil, err
	}
	facts, err := r.Cluster.For(ctx, class.Spec.Family())
	return &fleet.Class{EC2NodeClass: class, Cluster: facts, Fits: fits}, err
}

// fit sizes the types for which the class's status has an image.
func (r *Resolver) fit(ctx context.Context, class *api.EC2NodeClass) (*pb.ClassSizes, map[string]fleet.Fit, error) {
	latest, err := r.Inventory.Latest(ctx)
	if err != nil {
		return nil, nil, err
	}
	sizes, err := latest.Sizes(class)
	if err != nil {
		return &pb.ClassSizes{NodeClass: class.Name}, nil, mistake("InvalidConfiguration", err.Error())
	}
	sizes.Zones = slices.DeleteFunc(sizes.Zones, func(zone string) bool {
		return !slices.ContainsFunc(class.Status.Subnets, func(s api.Subnet) bool { return s.Zone == zone })
	})
	labels, fits := map[string]model.Labels{}, map[string]fleet.Fit{}
	for _, t := range latest.Proto().Types {
		labels[t.Name] = t.Labels
	}
	sizes.Sizes = slices.DeleteFunc(sizes.Sizes, func(size *pb.Size) bool {
		at := slices.IndexFunc(class.Status.AMIs, func(image api.AMI) bool { return serves(image, labels[size.InstanceType]) })
		if at < 0 || size.Capacity.Pods == 0 {
			return true
		}
		fits[size.InstanceType] = fleet.Fit{Image: class.Status.AMIs[at].ID, ImageName: class.Status.AMIs[at].Name, MaxPods: int32(min(size.Capacity.Pods, math.MaxInt32))} //nolint:gosec // Bounded.
		// karp attaches no EFA interface, so a node launched for a pod that wants one would never serve it.
		size.Capacity = model.ResourcesOf(size.Capacity).With(machine.ResourceEFA, 0).Proto()
		size.Allocatable = model.ResourcesOf(size.Allocatable).With(machine.ResourceEFA, 0).Proto()
		return false
	})
	return sizes, fits, nil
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

// validate writes the class's user data and, unless it may not, has EC2 try launches dry.
func (r *Resolver) validate(ctx context.Context, class *fleet.Class, v *verdict, readOnly bool) (err error) {
	if class.Cluster, err = r.Cluster.For(ctx, class.Spec.Family()); err != nil {
		return err
	}
	if len(class.Fits) == 0 {
		return mistake("InvalidConfiguration", "no instance type suits the class's images and options")
	}
	fit := class.Fits[slices.Min(slices.Collect(maps.Keys(class.Fits)))]
	text, warnings, err := userdata.Render(userdata.Node{Cluster: class.Cluster, Class: &class.Spec, MaxPods: fit.MaxPods, ImageName: fit.ImageName})
	r.recall(class.EC2NodeClass).userDataBytes.Store(int64(len(text)))
	if err != nil {
		return mistake("InvalidConfiguration", err.Error())
	}
	if ignored, _ := projection.IgnoredWarnings(class.Annotations[api.AnnotationIgnoreWarnings]); !model.WarningUserData.SilencedBy(ignored) {
		v.warn("UserDataIgnored", phrase.Each(warnings, model.WarningUserData.Tag)...)
	}
	if readOnly || r.NoDryRuns {
		return nil
	}
	return r.rehearse(ctx, class, v)
}
