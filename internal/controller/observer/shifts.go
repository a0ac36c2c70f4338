package observer

import (
	"context"
	"slices"
	"time"

	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

const shiftPeriod = 30 * time.Second

// ShiftConfig is what following zonal shifts needs beside the cloud.
type ShiftConfig struct {
	Now func() time.Time
	// Inspect reads the engine's state. If it fails, the function may still run.
	Inspect func(context.Context, func(reducer.State)) error
}

// ShiftPoll returns the poll for zonal shifts, of which the intake keeps what is news. While
// the cloud fails the last reading stands, less the shifts that have run out.
func (c *Cloud) ShiftPoll(config ShiftConfig) Poll {
	return func(ctx context.Context) ([]intake.Input, time.Duration) {
		shifts, failure := c.provider.ZoneShifts(ctx)
		inputs := c.health.Report("zonal shifts", failure)
		if failure != nil && config.Inspect(ctx, func(s reducer.State) { shifts = slices.Clone(state.Open(s).Memory.ZoneShifts) }) != nil {
			return inputs, RetryPeriod
		}
		nowMs := config.Now().UnixMilli()
		lasting := slices.DeleteFunc(slices.Clone(shifts), func(s *pb.ZoneShift) bool { return s.UntilMs != 0 && s.UntilMs <= nowMs })
		return append(inputs, projection.ZoneShifts(lasting)), shiftPeriod
	}
}

// Shifted reports whether the cluster is shifted away from a zone, or the engine cannot tell yet.
func (c ShiftConfig) Shifted(ctx context.Context, zone string) bool {
	var shifted bool
	err := c.Inspect(ctx, func(current reducer.State) {
		s := state.Open(current)
		shifted = !s.Synced() || s.Shift(zone, c.Now().UnixMilli()) != nil
	})
	return err != nil || shifted
}
