package budget

import (
	"sort"
	"time"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// longestWindowMs bounds the search. Every cron line that fires at all does so within eight years.
const longestWindowMs = 8 * 366 * model.Day

// windowEndMs returns the end of the latest of a budget's windows that holds nowMs, or 0 if none does.
func windowEndMs(b *pb.Budget, zone *pb.TimeZone, nowMs int64) int64 {
	cron := b.Cron
	for at := nowMs - nowMs%model.Minute; at > 0 && at+min(b.DurationMs, longestWindowMs) > nowMs; {
		local := at + offsetMs(zone, at)
		hour, minute := local%model.Day/model.Hour, local%model.Hour/model.Minute
		switch {
		case !MatchesDay(cron, local/model.Day) || cron.Hours&(1<<hour) == 0:
			at -= (minute + 1) * model.Minute
		case cron.Minutes&(1<<minute) == 0:
			at -= model.Minute
		default:
			return at + b.DurationMs
		}
	}
	return 0
}

func offsetMs(zone *pb.TimeZone, atMs int64) int64 {
	offsets := zone.GetOffsets()
	if len(offsets) == 0 {
		return 0
	}
	next := sort.Search(len(offsets), func(i int) bool { return offsets[i].FromMs > atMs })
	return offsets[max(0, next-1)].OffsetMs
}

// MatchesDay reports whether a cron line fires on a day, counted from 1 January 1970.
func MatchesDay(cron *pb.Cron, days int64) bool {
	date := time.UnixMilli(days * model.Day).UTC()
	byDate, byWeekday := cron.Days&(1<<date.Day()) != 0, cron.Weekdays&(1<<date.Weekday()) != 0
	return cron.Months&(1<<date.Month()) != 0 && (byDate && byWeekday || cron.EitherDay && (byDate || byWeekday))
}
