package fleet

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"golang.org/x/sync/errgroup"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
)

const (
	// templateIdleLife is well over the five minutes in which a launch may be repeated.
	templateIdleLife = 15 * time.Minute

	codeTemplateMissing   = "InvalidLaunchTemplateName.NotFoundException"
	codeTemplateIDMissing = "InvalidLaunchTemplateId.NotFound"
	codeTemplateExists    = "InvalidLaunchTemplateName.AlreadyExistsException"
)

// templates makes launch templates when they are needed and deletes them when they are not.
type templates struct {
	account *account.Account

	mutex sync.Mutex
	known map[string]*template
}

type template struct {
	// input is nil for one that an earlier process made.
	input    *ec2.CreateLaunchTemplateInput
	exists   bool
	lastUsed time.Time
}

// use notes that a template is wanted, and returns what is known of it. The caller holds the mutex.
func (t *templates) use(name string) *template {
	if t.known[name] == nil {
		t.known[name] = &template{}
	}
	t.known[name].lastUsed = t.account.Now()
	return t.known[name]
}

// ensure makes those of the templates that are not known to exist.
func (t *templates) ensure(ctx context.Context, inputs ...*ec2.CreateLaunchTemplateInput) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(5)
	for _, input := range inputs {
		t.mutex.Lock()
		known := t.use(*input.LaunchTemplateName)
		known.input = input
		exists := known.exists
		t.mutex.Unlock()
		if exists {
			continue
		}
		group.Go(func() error {
			// A copy, since the SDK writes a token into what it is given.
			if _, err := t.account.EC2.CreateLaunchTemplate(ctx, new(*input)); err != nil && !account.HasCode(err, codeTemplateExists) {
				return account.Brief(err)
			}
			t.mutex.Lock()
			defer t.mutex.Unlock()
			known.exists = true
			return nil
		})
	}
	return group.Wait()
}

func (t *templates) touch(r *request) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, c := range r.Templates {
		t.use(c.Name)
	}
}

// doubt is for when EC2 says that one of a request's templates is missing. It returns those that this
// process can make again.
func (t *templates) doubt(r *request) (inputs []*ec2.CreateLaunchTemplateInput) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, c := range r.Templates {
		known := t.use(c.Name)
		if known.exists = false; known.input != nil {
			inputs = append(inputs, known.input)
		}
	}
	return inputs
}

// sweep deletes a class's templates: all of them, or karp's own that have been idle. One that this
// process has not seen before starts its idle time now, since a launch from before may yet be repeated.
func (t *templates) sweep(ctx context.Context, class string, all bool) error {
	pager := ec2.NewDescribeLaunchTemplatesPaginator(t.account.EC2, &ec2.DescribeLaunchTemplatesInput{
		Filters: []types.Filter{t.account.OwnerFilter(), account.Filter("tag:"+account.TagClass, class)}, MaxResults: new(int32(200)),
	})
	listed, err := account.All(ctx, pager, func(page *ec2.DescribeLaunchTemplatesOutput) []types.LaunchTemplate { return page.LaunchTemplates })
	errs := []error{err}
	for _, candidate := range listed {
		name, tags := aws.ToString(candidate.LaunchTemplateName), account.TagsOf(candidate.Tags)
		if t.account.Owns(tags) && tags[account.TagClass] == class && (all || strings.HasPrefix(name, templatePrefix) && t.isIdle(name)) {
			errs = append(errs, t.delete(ctx, name))
		}
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	// What is left for a day was deleted by someone else.
	maps.DeleteFunc(t.known, func(_ string, known *template) bool { return t.account.Now().Sub(known.lastUsed) > 24*time.Hour })
	return errors.Join(errs...)
}

func (t *templates) isIdle(name string) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.known[name] == nil {
		t.use(name)
	}
	return t.account.Now().Sub(t.known[name].lastUsed) > templateIdleLife
}

func (t *templates) delete(ctx context.Context, name string) error {
	t.mutex.Lock()
	delete(t.known, name)
	t.mutex.Unlock()
	_, err := t.account.EC2.DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateName: &name})
	if IsTemplateMissing(err) {
		return nil
	}
	return account.Brief(err)
}
