package spend

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/karp-sh/karp/internal/text/units"
)

// Row is what one namespace, workload, pool, type or label value used, in dollars. It is public as replay.CostRow.
type Row struct {
	Name string  `json:"name"`
	Cost float64 `json:"cost"`
	// Idle is a pool's or a type's part of the whole idle cost. It is not in Cost.
	Idle float64 `json:"idle,omitempty"`
	// Reserved is what its pods' room in capacity reservations would have cost on demand. It is not in Cost either.
	Reserved float64 `json:"reserved,omitempty"`
}

// IdleRow is what one cause kept idle, in dollars. It is public as replay.IdleRow.
type IdleRow struct {
	Cause Cause `json:"cause"`
	// Subject is the PodDisruptionBudget, the workload, the node or else the pool.
	Subject string  `json:"subject,omitempty"`
	Cost    float64 `json:"cost"`
}

// Statement returns the accounts so far, the dearest first. Together they come to Cost, to the micro-dollar.
func (t *Tracker) Statement() (rows []Row, idle float64, causes []IdleRow) {
	used, idleOfRow, idleOfKeeper := map[string]int64{}, map[string]int64{}, map[keeper]int64{}
	var idleMicros int64
	for h, micros := range t.rounded() {
		if h.cause == "" {
			used[h.row] += micros
			continue
		}
		idleMicros += micros
		idleOfKeeper[h.keeper] += micros
		if t.grouping.ByNode() {
			idleOfRow[h.row] += micros
			used[h.row] += 0
		}
	}
	reserved := map[string]int64{}
	for h, a := range t.accounts {
		if micros := int64(math.Round(a.until(t.clockMs))); h.reserved && micros != 0 {
			reserved[h.row] = micros
			used[h.row] += 0
		}
	}
	rows, causes = []Row{}, []IdleRow{}
	for name, micros := range used {
		rows = append(rows, Row{name, units.Dollars(micros), units.Dollars(idleOfRow[name]), units.Dollars(reserved[name])})
	}
	for k, micros := range idleOfKeeper {
		causes = append(causes, IdleRow{k.cause, k.subject, units.Dollars(micros)})
	}
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(b.Cost+b.Idle, a.Cost+a.Idle), cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(causes, func(a, b IdleRow) int {
		return cmp.Or(cmp.Compare(b.Cost, a.Cost), cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Subject, b.Subject))
	})
	return rows, units.Dollars(idleMicros), causes
}

// rounded rounds the running sum and not each account, so that thousands of rows do not drift from the bill.
// It leaves out the accounts that come to nothing.
func (t *Tracker) rounded() map[heading]int64 {
	headings := slices.SortedFunc(maps.Keys(t.accounts), func(a, b heading) int {
		return cmp.Or(cmp.Compare(a.cause, b.cause), cmp.Compare(a.subject, b.subject), cmp.Compare(a.row, b.row))
	})
	rounded, sum, given := map[heading]int64{}, 0.0, int64(0)
	for _, h := range slices.DeleteFunc(headings, func(h heading) bool { return h.reserved }) {
		sum += t.accounts[h].until(t.clockMs)
		if micros := int64(math.Round(sum)) - given; micros != 0 {
			rounded[h], given = micros, given+micros
		}
	}
	return rounded
}
