// Package account holds the SDK's clients for one cluster in one AWS account, with the retries, the
// pacing and the tags that all calls share.
package account

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/arczonalshift"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/smithy-go/middleware"
	"golang.org/x/time/rate"
)

// Attempts is how many times a call is tried.
const Attempts = 5

// Clock is the time as the provider sees it. Tests shorten the waits and move the hands.
type Clock struct {
	Now func() time.Time
	// MaxBackoff is the longest wait between two tries of a call.
	MaxBackoff time.Duration
}

// RealClock is the clock of a running controller.
func RealClock() Clock { return Clock{Now: time.Now, MaxBackoff: 5 * time.Second} }

// Account reaches AWS on behalf of one cluster.
type Account struct {
	Clock
	Cluster, Region string

	EC2        *ec2.Client
	EKS        *eks.Client
	IAM        *iam.Client
	Pricing    *pricing.Client
	SQS        *sqs.Client
	SSM        *ssm.Client
	ZonalShift *arczonalshift.Client
	// Retryer is the policy of all clients, for the one call that retries by itself.
	Retryer aws.Retryer
}

// New makes the clients. It sends nothing. fence is asked before each try of a call that changes
// anything, and its error stops the call.
func New(config aws.Config, cluster string, clock Clock, fence func() error) *Account {
	retryer := retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.MaxBackoff = Attempts, clock.MaxBackoff
		o.Backoff = retry.NewExponentialJitterBackoff(clock.MaxBackoff)
		// With a shared quota, a failing poll would take the retries of launches.
		o.RateLimiter = ratelimit.None
		o.Retryables = append([]retry.IsErrorRetryable{retry.IsErrorRetryableFunc(retryExpired)}, o.Retryables...)
	})
	config = config.Copy()
	config.Retryer, config.RetryMaxAttempts = func() aws.Retryer { return retryer }, 0
	guard := &guard{credentials: config.Credentials, fence: fence, limiters: map[string]*rate.Limiter{}}
	config.APIOptions = append(config.APIOptions, func(stack *middleware.Stack) error {
		return stack.Finalize.Insert(guard.forAction(stack.ID()), "Retry", middleware.After)
	})
	return &Account{
		Clock: clock, Cluster: cluster, Region: config.Region, Retryer: retryer,
		EC2: ec2.NewFromConfig(config), EKS: eks.NewFromConfig(config), IAM: iam.NewFromConfig(config),
		SQS: sqs.NewFromConfig(config), SSM: ssm.NewFromConfig(config), ZonalShift: arczonalshift.NewFromConfig(config),
		Pricing: pricing.NewFromConfig(config, func(o *pricing.Options) { o.Region = pricingRegion(config.Region) }),
	}
}

// pricingRegion picks the nearest of the few regions that serve the price list.
func pricingRegion(region string) string {
	switch area, _, _ := strings.Cut(region, "-"); area {
	case "ap":
		return "ap-south-1"
	case "eu":
		return "eu-central-1"
	case "cn":
		return "cn-northwest-1"
	default:
		return "us-east-1"
	}
}

func isExpired(err error) bool {
	// RequestExpired is EC2's word for it.
	return HasCode(err, "ExpiredToken", "ExpiredTokenException", "RequestExpired")
}

func retryExpired(err error) aws.Ternary {
	if isExpired(err) {
		return aws.TrueTernary
	}
	return aws.UnknownTernary
}

// guard wraps each try of a call: it keeps to AWS's request rates, asks the fence, and drops
// credentials that AWS says have expired before their time.
type guard struct {
	credentials aws.CredentialsProvider
	fence       func() error
	mutex       sync.Mutex
	limiters    map[string]*rate.Limiter
}

func (g *guard) forAction(action string) middleware.FinalizeMiddleware {
	limiter := g.limiter(action)
	return middleware.FinalizeMiddlewareFunc("karp", func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (
		out middleware.FinalizeOutput, metadata middleware.Metadata, err error,
	) {
		if err := limiter.Wait(ctx); err != nil {
			return out, metadata, errors.Join(ErrNotSent, err)
		}
		if !onlyReads(action) {
			if err := g.fence(); err != nil {
				return out, metadata, errors.Join(ErrNotSent, err)
			}
		}
		out, metadata, err = next.HandleFinalize(ctx, in)
		if cache, cached := g.credentials.(*aws.CredentialsCache); cached && isExpired(err) {
			cache.Invalidate()
		}
		return out, metadata, err
	})
}

func onlyReads(action string) bool {
	return strings.HasPrefix(action, "Describe") || strings.HasPrefix(action, "Get") || strings.HasPrefix(action, "List")
}

// limiter follows EC2's documented token buckets, which are kept for each action.
func (g *guard) limiter(action string) *rate.Limiter {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.limiters[action] == nil {
		switch {
		case strings.HasSuffix(action, "Message"):
			g.limiters[action] = rate.NewLimiter(rate.Inf, 0)
		case onlyReads(action):
			g.limiters[action] = rate.NewLimiter(20, 100)
		case action == "CreateTags":
			g.limiters[action] = rate.NewLimiter(10, 100)
		case action == "TerminateInstances":
			g.limiters[action] = rate.NewLimiter(5, 100)
		default:
			g.limiters[action] = rate.NewLimiter(5, 50)
		}
	}
	return g.limiters[action]
}

// Pause waits before another try, for as long as the retry policy says.
func (a *Account) Pause(ctx context.Context, attempt int, cause error) error {
	delay, err := a.Retryer.RetryDelay(attempt, cause)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(delay):
		return nil
	}
}

// Pager is any of the SDK's paginators.
type Pager[Page, Option any] interface {
	HasMorePages() bool
	NextPage(ctx context.Context, options ...Option) (Page, error)
}

// All collects the items of every page. It never returns a part of them.
func All[Page, Option, Item any](ctx context.Context, pager Pager[Page, Option], itemsOf func(Page) []Item) ([]Item, error) {
	var items []Item
	for pager.HasMorePages() {
		page, err := pager.NextPage(ctx)
		if err != nil {
			return nil, Brief(err)
		}
		items = append(items, itemsOf(page)...)
	}
	return items, nil
}
