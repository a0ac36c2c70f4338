package nodeclass

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
)

const (
	codeNoEntity = "NoSuchEntity"
	// retiredProfileLife lets launches that were prepared with a profile finish, and show up in EC2.
	retiredProfileLife = 15 * time.Minute
)

// profileName is the same for the same class and role, so a crash between making a profile and
// writing the status leaves nothing behind.
func (r *Resolver) profileName(class *api.EC2NodeClass) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s\n%s", r.Account.Region, class.Name, class.UID, class.Spec.Role))
	return fmt.Sprintf("%s_%x", r.Account.Cluster, sum[:10])
}

func (r *Resolver) profilePath(class *api.EC2NodeClass) string {
	return path.Join("/karpenter", r.Account.Region, r.Account.Cluster, string(class.UID)) + "/"
}

func (r *Resolver) resolveProfile(ctx context.Context, class *api.EC2NodeClass, status *api.EC2NodeClassStatus, readOnly bool) error {
	switch {
	case (class.Spec.Role == "") == (class.Spec.InstanceProfile == ""):
		return mistake("InstanceProfileNotFound", "set either role or instanceProfile")
	case class.Spec.Role == "":
		// IAM is not asked: this is the way for clusters that cannot reach it.
		status.InstanceProfile = class.Spec.InstanceProfile
		return nil
	}
	role, name := path.Base(class.Spec.Role), r.profileName(class)
	if current := status.InstanceProfile; current != "" && current != name {
		profile, err := r.getProfile(ctx, current)
		if err != nil {
			return err
		}
		if r.madeFor(class, profile) && hasRole(profile, role) {
			return nil // It was made by Karpenter, and nodes use it.
		}
	}
	if !readOnly {
		if err := r.ensureProfile(ctx, class, name, role); err != nil {
			return err
		}
	}
	status.InstanceProfile = name
	return nil
}

func (r *Resolver) ensureProfile(ctx context.Context, class *api.EC2NodeClass, name, role string) error {
	profile, err := r.getProfile(ctx, name)
	if err != nil || hasRole(profile, role) {
		return err
	}
	if profile == nil {
		tags := r.Account.ClassTags(class.Name, class.Spec.Tags)
		tags[model.LabelRegion] = r.Account.Region
		input := &iam.CreateInstanceProfileInput{InstanceProfileName: &name, Path: new(r.profilePath(class))}
		for _, key := range slices.Sorted(maps.Keys(tags)) {
			input.Tags = append(input.Tags, types.Tag{Key: new(key), Value: new(tags[key])})
		}
		if _, err := r.Account.IAM.CreateInstanceProfile(ctx, input); err != nil && !account.HasCode(err, "EntityAlreadyExists") {
			return orMistake("InstanceProfileCreationFailed", err)
		}
	} else if err := r.removeRoles(ctx, profile); err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		_, err := r.Account.IAM.AddRoleToInstanceProfile(ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: &name, RoleName: &role})
		switch {
		case account.HasCode(err, "LimitExceeded"):
			// A profile holds one role: an earlier try, whose reply was lost, may have added ours.
			if profile, _ := r.getProfile(ctx, name); hasRole(profile, role) {
				return nil
			}
		case account.HasCode(err, codeNoEntity):
			// Either the role is missing, or IAM does not yet see the new profile.
			if profile == nil && attempt < 3 && r.Account.Pause(ctx, attempt, err) == nil {
				continue
			}
			return orMistake("RoleNotFound", err)
		}
		return orMistake("InstanceProfileCreationFailed", err)
	}
}

// getProfile returns nil if there is none.
func (r *Resolver) getProfile(ctx context.Context, name string) (*types.InstanceProfile, error) {
	out, err := r.Account.IAM.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: &name})
	if err != nil {
		return nil, unlessMissing(err)
	}
	return out.InstanceProfile, nil
}

func unlessMissing(err error) error {
	if account.HasCode(err, codeNoEntity) {
		return nil
	}
	return account.Brief(err)
}

func hasRole(profile *types.InstanceProfile, role string) bool {
	return profile != nil && slices.ContainsFunc(profile.Roles, func(r types.Role) bool { return aws.ToString(r.RoleName) == role })
}

// madeFor goes by tags. IAM is global, so a cluster of the same name in another region shares it.
func (r *Resolver) madeFor(class *api.EC2NodeClass, profile *types.InstanceProfile) bool {
	if profile == nil {
		return false
	}
	tags := account.Tags{}
	for _, tag := range profile.Tags {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return r.Account.Owns(tags) && tags[account.TagClass] == class.Name && tags[model.LabelRegion] == r.Account.Region
}

func (r *Resolver) removeRoles(ctx context.Context, profile *types.InstanceProfile) error {
	for _, role := range profile.Roles {
		input := &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: profile.InstanceProfileName, RoleName: role.RoleName}
		if _, err := r.Account.IAM.RemoveRoleFromInstanceProfile(ctx, input); unlessMissing(err) != nil {
			return account.Brief(err)
		}
	}
	return nil
}

// listProfiles names the profiles on a class's path. Older versions of the standard policy do not
// allow this, and then it names none.
func (r *Resolver) listProfiles(ctx context.Context, class *api.EC2NodeClass) ([]string, error) {
	pager := iam.NewListInstanceProfilesPaginator(r.Account.IAM, &iam.ListInstanceProfilesInput{PathPrefix: new(r.profilePath(class))})
	profiles, err := account.All(ctx, pager, func(page *iam.ListInstanceProfilesOutput) []types.InstanceProfile { return page.InstanceProfiles })
	if account.IsDenied(err) {
		return nil, nil
	}
	var names []string
	for _, profile := range profiles {
		if aws.ToString(profile.Path) == r.profilePath(class) {
			names = append(names, aws.ToString(profile.InstanceProfileName))
		}
	}
	return names, err
}

// deleteProfile leaves alone a profile that was not made for the class, or that an instance has:
// that instance would lose its credentials.
func (r *Resolver) deleteProfile(ctx context.Context, class *api.EC2NodeClass, name string) error {
	profile, err := r.getProfile(ctx, name)
	if err != nil || !r.madeFor(class, profile) {
		return err
	}
	if used, err := r.Instances.UsesProfile(ctx, aws.ToString(profile.Arn)); err != nil {
		return err
	} else if used {
		return fmt.Errorf("%w: %s", errProfileInUse, name)
	}
	if err := r.removeRoles(ctx, profile); err != nil {
		return err
	}
	_, err = r.Account.IAM.DeleteInstanceProfile(ctx, &iam.DeleteInstanceProfileInput{InstanceProfileName: &name})
	return unlessMissing(err)
}

var errProfileInUse = errors.New("an instance still has the instance profile")

// deleteRetiredProfiles deletes the profiles of a class's earlier roles.
func (r *Resolver) deleteRetiredProfiles(ctx context.Context, class *api.EC2NodeClass, current string) error {
	names, err := r.listProfiles(ctx, class)
	if err != nil {
		return err
	}
	now, retired := r.Account.Now(), map[string]time.Time{}
	memory := r.recall(class)
	for _, name := range names {
		if name == current {
			continue
		}
		if retired[name] = memory.retiredProfiles[name]; retired[name].IsZero() {
			retired[name] = now
		}
		if now.Sub(retired[name]) > retiredProfileLife {
			if failure := r.deleteProfile(ctx, class, name); !errors.Is(failure, errProfileInUse) {
				err = errors.Join(err, failure)
			}
		}
	}
	memory.retiredProfiles = retired
	return err
}

func (r *Resolver) deleteProfiles(ctx context.Context, class *api.EC2NodeClass) error {
	names, err := r.listProfiles(ctx, class)
	names = append(names, r.profileName(class), class.Status.InstanceProfile)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if name != "" {
			err = errors.Join(err, r.deleteProfile(ctx, class, name))
		}
	}
	return err
}
