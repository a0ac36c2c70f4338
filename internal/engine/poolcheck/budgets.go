package poolcheck

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/karp-sh/karp/internal/core/budget"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

const (
	budgetsField  = "spec.disruption.budgets"
	minutesPerDay = 24 * 60
)

type namedReason struct {
	reason pb.RemovalReason
	name   string
}

var reasonNames = []namedReason{
	{pb.RemovalReason_REMOVAL_REASON_EMPTY, "Empty"},
	{pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED, "Underutilized"},
	{pb.RemovalReason_REMOVAL_REASON_DRIFTED, "Drifted"},
}

// calendar is a stretch of days that shows all that some schedules do. It is in the pool's own time zone.
type calendar struct{ days int }

// A leap year that begins on a Monday.
func (calendar) start() time.Time { return time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC) }

func (c calendar) minutes() int { return c.days * minutesPerDay }

func calendarFor(budgets []*pb.Budget) calendar {
	const everyDay, everyMonth = 1<<32 - 2, 1<<13 - 2
	for _, b := range budgets {
		if b.Cron != nil && (b.Cron.Days != everyDay || b.Cron.Months != everyMonth) {
			return calendar{366}
		}
	}
	return calendar{7}
}

// active gives the minutes in which a budget is in force.
func (c calendar) active(b *pb.Budget) model.Bitset {
	if b.Cron == nil {
		return model.FullBitset(c.minutes())
	}
	set := model.NewBitset(c.minutes())
	length := int(min(b.DurationMs/model.Minute, int64(c.minutes())))
	covered := 0
	for day := -length/minutesPerDay - 1; day < c.days; day++ {
		if !budget.MatchesDay(b.Cron, c.start().UnixMilli()/model.Day+int64(day)) {
			continue
		}
		for minute := range minutesPerDay {
			if b.Cron.Hours>>(minute/60)&1 == 0 || b.Cron.Minutes>>(minute%60)&1 == 0 {
				continue
			}
			from := day*minutesPerDay + minute
			for covered = max(covered, from); covered < min(from+length, c.minutes()); covered++ {
				set.Add(covered)
			}
		}
	}
	return set
}

// example words the first minute of a set.
func (c calendar) example(set model.Bitset, zone string) string {
	layout := "Monday 15:04"
	if c.days > 7 {
		layout = "2 January 15:04"
	}
	for minute := range set.All() {
		return c.start().Add(time.Duration(minute)*time.Minute).Format(layout) + " " + zone
	}
	return ""
}

func applies(b *pb.Budget, reason pb.RemovalReason) bool {
	return len(b.Reasons) == 0 || slices.Contains(b.Reasons, reason)
}

func (p *problems) budgets(pool *pb.Pool) {
	// A schedule that does not parse has been reported already.
	if slices.ContainsFunc(pool.Budgets, func(b *pb.Budget) bool { return b.Schedule != "" && b.Cron == nil }) {
		return
	}
	reasons := reasonNames
	if model.Static(pool) {
		// A static pool's nodes go by choice only when they drift.
		reasons = reasonNames[len(reasonNames)-1:]
	}
	days := calendarFor(pool.Budgets)
	active := make([]model.Bitset, len(pool.Budgets))
	for i, b := range pool.Budgets {
		active[i] = days.active(b)
	}
	forbidden := map[pb.RemovalReason]model.Bitset{}
	var gaps []string
	unbounded, neverAllowed := map[string][]string{}, 0
	for _, r := range reasons {
		open, shut := model.FullBitset(days.minutes()), model.NewBitset(days.minutes())
		for i, b := range pool.Budgets {
			if applies(b, r.reason) {
				open.Subtract(active[i])
				if b.Nodes == 0 {
					shut.Unite(active[i])
				}
			}
		}
		if forbidden[r.reason] = shut; shut.Count() == days.minutes() {
			neverAllowed++
		}
		if when := days.gap(open, pool); when != "" {
			if unbounded[when] == nil {
				gaps = append(gaps, when)
			}
			unbounded[when] = append(unbounded[when], r.name)
		}
	}
	for _, when := range gaps {
		p.warnf(model.WarningBudgetGap, budgetsField, "there is a gap: %s no budget applies to %s nodes, and disruption is then unlimited; add a budget with no schedule and no reasons",
			when, strings.Join(unbounded[when], ", "))
	}
	if neverAllowed == len(reasons) {
		p.warnf(model.WarningFrozenBudget, budgetsField, "a budget of zero is always in force, so the budgets never allow anything: no node is consolidated, and none replaced when it drifts")
		return
	}
	p.overruled(pool.Budgets, reasons, active, forbidden)
}

func (c calendar) gap(open model.Bitset, pool *pb.Pool) string {
	switch open.Count() {
	case 0:
		return ""
	case c.minutes():
		return "at all times"
	default:
		return "at times, such as " + c.example(open, cmp.Or(pool.TimeZone.GetName(), "UTC")) + ","
	}
}

// overruled finds a window that was meant to open what another budget keeps shut.
func (p *problems) overruled(budgets []*pb.Budget, reasons []namedReason, active []model.Bitset, forbidden map[pb.RemovalReason]model.Bitset) {
	for i, b := range budgets {
		useful := !slices.ContainsFunc(reasons, func(r namedReason) bool { return applies(b, r.reason) })
		for _, r := range reasons {
			left := active[i].Clone()
			left.Subtract(forbidden[r.reason])
			useful = useful || applies(b, r.reason) && !left.Empty()
		}
		switch field := fmt.Sprintf("%s[%d]", budgetsField, i); {
		case active[i].Empty():
			p.warnf(model.WarningUnusedBudget, field, "its schedule and duration never put it in force")
		case b.Nodes > 0 && !useful:
			p.warnf(model.WarningUnusedBudget, field, "never allows anything: whenever it is in force, so is a budget of zero, and the least budget wins")
		}
	}
}
