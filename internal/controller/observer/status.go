package observer

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

const (
	statusPeriod = time.Minute
	// deniedPeriod lets a right that is granted later take effect without a restart.
	deniedPeriod = time.Hour
	// FailureTolerated is how long a status check may fail before that counts.
	FailureTolerated = 2 * time.Minute
)

// StatusConfig is what polling instances' status needs beside the cloud.
type StatusConfig struct {
	Now func() time.Time
	// Inspect reads the engine's state. If it fails, the function may still run.
	Inspect func(context.Context, func(reducer.State)) error
	Logger  *slog.Logger
}

type statusPoller struct {
	*Cloud
	StatusConfig
	denied bool
}

// StatusPoll returns a leader's poll for failed status checks and scheduled events. It reports each once for
// a claim, and nothing about the account's other instances.
func (c *Cloud) StatusPoll(config StatusConfig) Poll {
	return (&statusPoller{Cloud: c, StatusConfig: config}).poll
}

func (p *statusPoller) poll(ctx context.Context) ([]intake.Input, time.Duration) {
	const operation = "statuses"
	findings, err := p.provider.InstanceStatus(ctx)
	if errors.Is(err, cloud.ErrDenied) {
		// Roles from before this poll lack the right. That must not set off the alerts for a failing cloud.
		if !p.denied {
			p.Logger.WarnContext(ctx, "karp may not read instances' status, so it will not replace those that fail their checks: grant ec2:DescribeInstanceStatus", "error", err)
		}
		p.denied = true
		return p.health.Report(operation, nil), deniedPeriod
	}
	inputs := p.health.Report(operation, err)
	if err != nil {
		return inputs, statusPeriod
	}
	if p.denied {
		p.denied = false
		p.Logger.InfoContext(ctx, "karp may now read instances' status")
	}
	findings = slices.DeleteFunc(findings, func(f *pb.Interruption) bool {
		return state.IsFailedCheck(f.Kind) && p.Now().Sub(time.UnixMilli(f.SentMs)) < FailureTolerated
	})
	if len(findings) == 0 {
		return inputs, statusPeriod
	}
	var news []intake.Input
	synced := false
	if p.Inspect(ctx, func(s reducer.State) { news, synced = newsIn(state.Open(s), findings), state.Open(s).Synced() }) != nil || !synced {
		return inputs, RetryPeriod
	}
	return append(inputs, news...), statusPeriod
}

func newsIn(s *state.State, findings []*pb.Interruption) (news []intake.Input) {
	for _, finding := range findings {
		if h := s.ClaimOfInstance(finding.InstanceId); h != nil && !h.HasFinding(finding.Kind) {
			news = append(news, intake.Report{Event: &pb.Event{Kind: &pb.Event_Interruption{Interruption: finding}}})
		}
	}
	return news
}
