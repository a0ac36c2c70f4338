package nodeclass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/cloud/aws/internal/fleet"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

const (
	// passLife is how long a dry run that passed is trusted.
	passLife = time.Hour
	// denialLife spaces out the dry runs of a pool that is denied while its class is Ready.
	denialLife = 10 * time.Minute
)

var (
	errNoType  = errors.New("the pool allows no instance type that its node class can launch")
	errRefused = errors.New("EC2 refuses every type that was tried")
)

// answer is what EC2 said to a rehearsal.
type answer struct {
	action string
	err    error
	at     time.Time
}

// dryRun asks EC2 about the pools of one class, and never the same thing twice.
type dryRun struct {
	*Resolver
	class   *fleet.Class
	catalog *pb.Catalog
	stage   *fleet.Stage
	// answers is by the key of a rehearsal.
	answers map[string]answer
}

func (r *Resolver) newDryRun(ctx context.Context, class *fleet.Class, answers map[string]answer) (*dryRun, error) {
	latest, err := r.Inventory.Latest(ctx)
	if err != nil {
		return nil, err
	}
	return &dryRun{r, class, latest.Proto(), r.Launcher.NewStage(), answers}, nil
}

func (d *dryRun) ask(ctx context.Context, t trial) answer {
	rehearsal, err := d.Launcher.Rehearse(d.class, t.Trial)
	if err != nil {
		return answer{err: mistake("InvalidConfiguration", err.Error())}
	}
	got, known := d.answers[rehearsal.Key()]
	if !known {
		got.action, got.err = d.stage.Run(ctx, rehearsal)
		if got.at = d.Account.Now(); got.err == nil || account.IsMistake(got.err) {
			d.answers[rehearsal.Key()] = got
		}
	}
	return got
}

// try returns nil as soon as EC2 allows one of a pool's launches. If it allows none that were tried, the error is a
// mistakeError where rights or the template are the cause, and otherwise errRefused. Any other error but errNoType
// leaves the question open.
func (d *dryRun) try(ctx context.Context, pool *pb.Pool) error {
	trials := trialsOf(d.class, pool, d.catalog)
	if len(trials) == 0 {
		return errNoType
	}
	first, tried := d.ask(ctx, trials[0]), []string{trials[0].InstanceType}
	switch ofTemplate := first.action == "CreateLaunchTemplate"; {
	case ofTemplate && account.IsDenied(first.err):
		return mistake("CreateLaunchTemplateAuthCheckFailed", first.err.Error())
	case ofTemplate && account.IsMistake(first.err):
		return mistake("InvalidConfiguration", first.err.Error())
	case !d.rulesOut(first.err):
		return first.err
	}
	// Without the listing, the same types are only tried in a worse order.
	running, _ := d.Instances.List(ctx)
	failures := []error{first.err}
	for _, t := range fallbacks(trials, running) {
		next := d.ask(ctx, t)
		if !d.rulesOut(next.err) {
			return next.err
		}
		tried, failures = append(tried, t.InstanceType), append(failures, next.err)
	}
	extent := fmt.Sprintf("(tried in every subnet, with %s tenancy: %s)", trials[0].Tenancy, strings.Join(tried, ", "))
	for _, err := range failures {
		if account.IsMistake(err) && !account.IsDenied(err) {
			return fmt.Errorf("%w: %w %s", errRefused, err, extent)
		}
	}
	return mistake(first.action+"AuthCheckFailed", fmt.Sprintf("%v %s", first.err, extent))
}

// rulesOut reports whether a trial's error shows that a real launch of its type would fail too.
// That is not so if EC2 only misses the template or the profile, which karp makes itself.
func (d *dryRun) rulesOut(err error) bool {
	if _, unwritable := errors.AsType[*mistakeError](err); unwritable {
		return true
	}
	return account.IsMistake(err) && !fleet.IsTemplateMissing(err) && (d.class.Spec.Role == "" || !isProfileMissing(err))
}

// isProfileMissing goes by the message, since EC2 has no code of its own for this.
func isProfileMissing(err error) bool {
	return account.HasCode(err, "InvalidParameterValue") && strings.Contains(err.Error(), "Invalid IAM Instance Profile")
}

// rehearse has EC2 try a launch from each of a class's pools. Its error is a mistake that stops them all. What stops
// only some is a warning, and a dry run that cannot be made is no reason to keep real launches from trying.
func (r *Resolver) rehearse(ctx context.Context, class *fleet.Class, v *verdict) error {
	memory := r.recall(class.EC2NodeClass)
	memory.forgetAnswers(v.now)
	pools, err := r.Cluster.PoolsOf(ctx, class.Name)
	if err != nil {
		v.failures = append(v.failures, fmt.Errorf("dry run: %w", err))
		return nil
	}
	// Reservations are tried apart, since the class does without them.
	unreserved := *class
	unreserved.Reservations = nil
	d, err := r.newDryRun(ctx, &unreserved, memory.answers)
	if err != nil {
		return err
	}
	// If this fails, the sweep of idle templates gets them.
	defer func() { _ = d.stage.Clear(ctx) }()
	if len(pools) == 0 {
		pools = []*pb.Pool{{}}
	}
	var firstDenial error
	var denials []string
	mayLaunch := false
	for _, pool := range pools {
		err := d.try(ctx, pool)
		switch _, denied := errors.AsType[*mistakeError](err); {
		case errors.Is(err, errNoType): // The pool's own conditions say so.
		case denied:
			firstDenial, denials = cmp.Or(firstDenial, err), append(denials, fmt.Sprintf("pool %s: %v", pool.Name, err))
		case errors.Is(err, errRefused):
			// A type that was not tried may still launch.
			mayLaunch, denials = true, append(denials, fmt.Sprintf("pool %s: %v", pool.Name, err))
		case err == nil || account.IsMistake(err):
			// What is left to refuse is a template or a profile too new for EC2 to see.
			mayLaunch = true
		default:
			v.failures = append(v.failures, fmt.Errorf("dry run: %w", err))
			return nil
		}
	}
	if firstDenial != nil && !mayLaunch {
		// Nothing launches until this is mended, so the next resolution asks again.
		clear(memory.answers)
		return firstDenial
	}
	v.warn("DryRunDenied", denials...)
	return nil
}

func (m *memory) forgetAnswers(now time.Time) {
	maps.DeleteFunc(m.answers, func(_ string, a answer) bool {
		return now.Sub(a.at) >= passLife || a.err != nil && now.Sub(a.at) >= denialLife
	})
}

// DryRun asks EC2 afresh whether a pool could launch from a class that is Ready. A nil pool allows everything.
// The error wraps cloud.ErrUnknown if EC2 did not say.
func (r *Resolver) DryRun(ctx context.Context, class *api.EC2NodeClass, pool *api.NodePool) (err error) {
	resolved, err := r.ForLaunch(ctx, class)
	if err != nil {
		return err
	}
	d, err := r.newDryRun(ctx, resolved, map[string]answer{})
	if err != nil {
		return err
	}
	projected := &pb.Pool{}
	if pool != nil {
		projected = projection.Pool(pool).Object.GetPool()
	}
	err = d.try(ctx, projected)
	_, denied := errors.AsType[*mistakeError](err)
	stops := denied || errors.Is(err, errNoType) || errors.Is(err, errRefused)
	if left := d.stage.Clear(ctx); left != nil {
		err = errors.Join(err, fmt.Errorf("the dry run's launch template is left behind: %w", left))
	}
	if err == nil || stops {
		return err
	}
	return fmt.Errorf("%w: %w", cloud.ErrUnknown, err)
}
