package nodeclass

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/cloud/aws/internal/ec2spec"
	"github.com/karp-sh/karp/internal/api"
)

// candidate is an image for one kind of instance.
type candidate struct {
	id, name, arch, created string
	variant                 variant
	deprecated              bool
}

func (r *Resolver) resolveImages(ctx context.Context, class *api.EC2NodeClass, status *api.EC2NodeClassStatus) error {
	var candidates []candidate
	var err error
	none := "amiSelectorTerms selects no available image"
	family, release := class.Spec.Alias()
	if family != "" {
		var kubernetes string
		if kubernetes, err = r.Cluster.Version(ctx); err != nil {
			return err
		}
		none = fmt.Sprintf("AWS publishes no %s image of release %.30q for Kubernetes %s", family, release, kubernetes)
		candidates, err = r.imagesOfAlias(ctx, aliasSources(family, release, kubernetes))
	} else {
		candidates, err = r.imagesOfTerms(ctx, class.Spec.AMISelectorTerms)
	}
	if err != nil {
		return err
	}
	if status.AMIs = best(candidates); len(status.AMIs) == 0 {
		return mistake("AMINotFound", none)
	}
	for i := range status.AMIs {
		status.AMIs[i].Requirements = append(status.AMIs[i].Requirements, systemRequirements(family)...)
	}
	return nil
}

// best keeps one image for each kind of instance: not deprecated if possible, then the newest.
func best(candidates []candidate) []api.AMI {
	rank := func(c candidate) int {
		if c.deprecated {
			return 1
		}
		return 0
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.arch, b.arch), cmp.Compare(a.variant, b.variant),
			rank(a)-rank(b), cmp.Compare(b.created, a.created), cmp.Compare(a.id, b.id))
	})
	var images []api.AMI
	for _, c := range slices.CompactFunc(candidates, func(a, b candidate) bool { return a.arch == b.arch && a.variant == b.variant }) {
		images = append(images, api.AMI{ID: c.id, Name: c.name, Deprecated: c.deprecated, Requirements: c.variant.requirements(c.arch)})
	}
	return images
}

func (r *Resolver) imagesOfAlias(ctx context.Context, sources []source) ([]candidate, error) {
	variants := map[string][]variant{}
	for _, s := range sources {
		id, err := r.readParameter(ctx, s.parameter)
		if err != nil {
			return nil, err
		}
		if id != "" {
			variants[id] = append(variants[id], s.variants...)
		}
	}
	if len(variants) == 0 {
		return nil, nil
	}
	found, err := r.describeImages(ctx, nil, []types.Filter{account.Filter("image-id", slices.Sorted(maps.Keys(variants))...)})
	var candidates []candidate
	for _, c := range found {
		for _, c.variant = range variants[c.id] {
			candidates = append(candidates, c)
		}
	}
	return candidates, err
}

func (r *Resolver) imagesOfTerms(ctx context.Context, terms []api.AMISelectorTerm) ([]candidate, error) {
	var candidates []candidate
	for _, term := range terms {
		if term.SSMParameter != "" {
			id, err := r.readParameter(ctx, term.SSMParameter)
			if err != nil {
				return nil, err
			} else if id == "" {
				continue
			}
			term = api.AMISelectorTerm{ID: id}
		}
		filters := termFilters(term.Tags, [2]string{"image-id", term.ID}, [2]string{"name", term.Name})
		if len(filters) == 0 {
			continue
		}
		var owners []string
		if term.Owner != "" {
			owners = []string{term.Owner}
		} else if term.Name != "" {
			// Anyone can publish an image under any name.
			owners = []string{"self", "amazon"}
		}
		found, err := r.describeImages(ctx, owners, filters)
		if err != nil {
			return nil, err
		}
		candidates = append(candidates, found...)
	}
	return candidates, nil
}

// readParameter returns the image that a parameter names, or "" if there is no such parameter.
func (r *Resolver) readParameter(ctx context.Context, name string) (string, error) {
	out, err := r.Account.SSM.GetParameter(ctx, &ssm.GetParameterInput{Name: &name})
	switch {
	case account.HasCode(err, "ParameterNotFound", "ParameterVersionNotFound"):
		return "", nil
	case err != nil:
		return "", account.Brief(err)
	case out.Parameter == nil || !isImageID(aws.ToString(out.Parameter.Value)):
		// The value is not shown: it may be anything.
		return "", mistake("AMINotFound", fmt.Sprintf("the SSM parameter %.200q does not hold an image ID", name))
	default:
		return *out.Parameter.Value, nil
	}
}

func isImageID(text string) bool {
	digits, found := strings.CutPrefix(text, "ami-")
	return found && digits != "" && strings.Trim(digits, "0123456789abcdef") == ""
}

func (r *Resolver) describeImages(ctx context.Context, owners []string, filters []types.Filter) ([]candidate, error) {
	pager := ec2.NewDescribeImagesPaginator(r.Account.EC2, &ec2.DescribeImagesInput{
		Owners: owners, Filters: append(filters, account.Filter("state", "available")), IncludeDeprecated: new(true), MaxResults: new(int32(1000)),
	})
	images, err := account.All(ctx, pager, func(page *ec2.DescribeImagesOutput) []types.Image { return page.Images })
	var candidates []candidate
	for i := range images {
		image := &images[i]
		c := candidate{id: aws.ToString(image.ImageId), name: aws.ToString(image.Name), arch: ec2spec.Arch(string(image.Architecture)), created: aws.ToString(image.CreationDate)}
		if end, err := time.Parse(time.RFC3339, aws.ToString(image.DeprecationTime)); err == nil {
			c.deprecated = !end.After(r.Account.Now())
		}
		if c.arch != "" {
			candidates = append(candidates, c)
		}
	}
	return candidates, err
}
