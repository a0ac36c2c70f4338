// Package nodeclass resolves an EC2NodeClass against an account: its subnets, security groups, images,
// instance profile, placement group and reservations, and whether EC2 would launch from it.
package nodeclass

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/cloud/aws/internal/cluster"
	"github.com/karp-sh/karp/cloud/aws/internal/fleet"
	"github.com/karp-sh/karp/cloud/aws/internal/instances"
	"github.com/karp-sh/karp/cloud/aws/internal/inventory"
	"github.com/karp-sh/karp/cloud/aws/internal/reservations"
	"github.com/karp-sh/karp/cloud/aws/internal/userdata"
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
	// NoReservations has every class select none.
	NoReservations bool
	// ImageLife and SubnetLife are how long what a class's terms selected is used before AWS is asked again.
	ImageLife, SubnetLife time.Duration

	mutex    sync.Mutex
	memories map[string]*memory
}

// memory is what is kept of one class. Losing it costs only time.
type memory struct {
	// busy is held for the whole of a resolution or a release.
	busy    sync.Mutex
	images  selection[api.AMI]
	subnets selection[api.Subnet]
	// reservations is nil until they are first read.
	reservations *[]reservations.Reservation
	answers      map[string]answer
	tidiedAt     time.Time
	// tidiedFor is the instance profile that the class then had.
	tidiedFor       string
	retiredProfiles map[string]time.Time
	// userDataBytes may be read without busy. It is 0 if the last resolution could write none.
	userDataBytes atomic.Int64
	// placement may be read without busy, too.
	placement atomic.Pointer[placement]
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

	if _, err := r.Inventory.For(ctx, class.Spec.Family()); err != nil {
		return class.Status, nil, err
	}
	v.record(conditionImages, memory.images.refresh(v, r.ImageLife, &status.AMIs, func() error { return r.resolveImages(ctx, class, status) }))
	v.record(conditionSubnets, memory.subnets.refresh(v, r.SubnetLife, &status.Subnets, func() error { return r.resolveSubnets(ctx, class, status) }))
	v.record(conditionGroups, r.resolveGroups(ctx, class, status))
	v.record(conditionProfile, r.resolveProfile(ctx, class, status, readOnly))
	v.record(api.ConditionPlacementGroupReady, r.resolvePlacement(ctx, class))
	if _, known := r.knownPlacement(class); !known && v.holds(api.ConditionPlacementGroupReady) {
		// It is Ready from before a restart, and sizes without its group would be wrong.
		return class.Status, nil, errors.Join(v.failures...)
	}
	found := r.resolveReservations(ctx, resolved, v)
	authority, err := r.Cluster.RereadCA(ctx, class.Spec.Family())
	if err != nil {
		v.failures = append(v.failures, err)
	}
	sizes, fitted, err := r.fit(ctx, resolved, found.usable)
	if sizes != nil {
		sizes.Hashes, sizes.Reservations, sizes.Counts = projection.ClusterHashes(authority), found.usable, found.counts
	}
	if _, waiting := v.worst(); waiting && err == nil {
		v.set(model.ConditionValidation, metav1.ConditionUnknown, "DependenciesNotReady", "it is checked once the other conditions are true")
	} else if err != nil {
		v.record(model.ConditionValidation, err)
	} else {
		v.record(model.ConditionValidation, r.validate(ctx, fitted, v, readOnly))
	}
	if _, unready := v.worst(); !unready && !readOnly && !r.NoDryRuns && found.counts != nil {
		found.err = r.rehearseReserved(ctx, fitted, &found)
	}
	if !r.NoReservations {
		v.record(api.ConditionReservationsReady, found.err)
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
	// A new spec with the old status would make a node that nothing marks as drifted.
	if ready := (&verdict{class: class}).previous(model.ConditionReady); ready.Status != metav1.ConditionTrue || ready.ObservedGeneration != class.Generation {
		return nil, fmt.Errorf("node class %s is not Ready in its present form", class.Name)
	}
	if _, known := r.knownPlacement(class); !known {
		if err := r.resolvePlacement(ctx, class); err != nil {
			return nil, fmt.Errorf("node class %s: %w", class.Name, err)
		}
	}
	var listed []*pb.Reservation
	for _, reservation := range reservations.FromStatus(class.Status.CapacityReservations) {
		listed = append(listed, reservation.Proto())
	}
	_, fitted, err := r.fit(ctx, class, listed)
	if err != nil {
		return nil, err
	}
	fitted.Cluster, err = r.Cluster.For(ctx, class.Spec.Family())
	return fitted, err
}

// validate writes the class's user data and, unless it may not, has EC2 try launches dry.
func (r *Resolver) validate(ctx context.Context, class *fleet.Class, v *verdict, readOnly bool) (err error) {
	if class.Cluster, err = r.Cluster.For(ctx, class.Spec.Family()); err != nil {
		return err
	}
	if problem := projection.ClassProblem(class.EC2NodeClass); problem != "" {
		return mistake("InvalidConfiguration", problem)
	}
	if len(class.Fits) == 0 {
		return mistake("InvalidConfiguration", "no instance type suits the class's images, options, interfaces and placement group")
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
