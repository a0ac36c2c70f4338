package projection

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone database.

	"github.com/robfig/cron/v3"

	"github.com/karp-sh/karp/internal/api"
	pb "github.com/karp-sh/karp/proto"
)

const (
	defaultBudget = "10%"
	// The years whose offsets are logged. They are fixed, so that a pool's event does not depend on the clock.
	firstZoneYear, lastZoneYear = 2020, 2050
)

// budgets keeps an empty list empty, as an API server does: only a missing one gets the default.
func budgets(all []api.Budget, found *flaws) []*pb.Budget {
	if all == nil {
		all = []api.Budget{{}}
	}
	projected := make([]*pb.Budget, len(all))
	for i := range all {
		projected[i] = budget(&all[i], fmt.Sprintf("spec.disruption.budgets[%d]", i), found)
	}
	return projected
}

func budget(b *api.Budget, field string, found *flaws) *pb.Budget {
	projected := &pb.Budget{Schedule: b.Schedule}
	digits, percent := strings.CutSuffix(cmp.Or(b.Nodes, defaultBudget), "%")
	nodes, err := strconv.ParseUint(digits, 10, 63)
	if errors.Is(err, strconv.ErrSyntax) || (percent && nodes > 100) {
		found.invalid(field+".nodes", "%q is neither a whole number nor a percentage up to 100%%", b.Nodes)
	} else {
		projected.Nodes, projected.Percent = clampInt32(int64(nodes)), percent
	}
	for _, name := range b.Reasons {
		if reason := removalReason(name); reason != pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED {
			projected.Reasons = append(projected.Reasons, reason)
		} else {
			found.invalid(field+".reasons", "%q is not Empty, Underutilized or Drifted", name)
		}
	}
	if (b.Schedule == "") != (b.Duration == "") {
		found.invalid(field, "a budget needs both schedule and duration, or neither")
	} else if b.Schedule != "" {
		schedule(projected, b, field, found)
	}
	return projected
}

func schedule(projected *pb.Budget, b *api.Budget, field string, found *flaws) {
	duration, err := b.Duration.Parse()
	if err != nil {
		found.invalid(field+".duration", "%v", err)
		return
	}
	projected.DurationMs = duration.Milliseconds()
	if projected.Cron, err = parseCron(b.Schedule); err != nil {
		found.suspect("", field+".schedule", "the budget allows nothing, because %q is not a cron line: %v", b.Schedule, err)
	}
}

func removalReason(name api.DisruptionReason) pb.RemovalReason {
	switch name {
	case api.ReasonEmpty:
		return pb.RemovalReason_REMOVAL_REASON_EMPTY
	case api.ReasonUnderutilized:
		return pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED
	case api.ReasonDrifted:
		return pb.RemovalReason_REMOVAL_REASON_DRIFTED
	default:
		return pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED
	}
}

func parseCron(line string) (*pb.Cron, error) {
	if strings.Contains(line, "TZ=") {
		return nil, fmt.Errorf("the time zone belongs in the annotation %s", api.AnnotationBudgetTimeZone)
	}
	parsed, err := cron.ParseStandard(line)
	if err != nil {
		return nil, err
	}
	masks, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, errors.New("@every names no time of day")
	}
	// The library sets this bit in a field that was written as a star.
	const star = 1 << 63
	return &pb.Cron{
		Minutes:   masks.Minute &^ star,
		Hours:     masks.Hour &^ star,
		Days:      masks.Dom &^ star,
		Months:    masks.Month &^ star,
		Weekdays:  masks.Dow &^ star,
		EitherDay: (masks.Dom|masks.Dow)&star == 0,
	}, nil
}

// setTimeZone does not fall back on UTC for an unknown zone, which would disrupt at the wrong hours.
func setTimeZone(pool *pb.Pool, name string, found *flaws) {
	location, err := time.LoadLocation(name)
	if err == nil && name != "Local" {
		pool.TimeZone = &pb.TimeZone{Name: name, Offsets: zoneOffsets(location)}
		return
	}
	found.suspect("", annotationField(api.AnnotationBudgetTimeZone),
		"budgets with a schedule allow nothing, because %q is not a time zone such as Europe/Berlin", name)
	for _, b := range pool.Budgets {
		b.Cron = nil
	}
}

func zoneOffsets(location *time.Location) []*pb.ZoneOffset {
	var offsets []*pb.ZoneOffset
	for at := time.Date(firstZoneYear, time.January, 1, 0, 0, 0, 0, time.UTC).In(location); at.Year() <= lastZoneYear; {
		_, seconds := at.Zone()
		offsetMs := (time.Duration(seconds) * time.Second).Milliseconds()
		if len(offsets) == 0 || offsets[len(offsets)-1].OffsetMs != offsetMs {
			offsets = append(offsets, &pb.ZoneOffset{FromMs: at.UnixMilli(), OffsetMs: offsetMs})
		}
		switch _, end := at.ZoneBounds(); {
		case end.IsZero():
			return offsets
		case end.After(at):
			at = end
		default:
			// On the last day of a leap year, ZoneBounds can give an end that has already come.
			at = at.Add(24 * time.Hour)
		}
	}
	return offsets
}
