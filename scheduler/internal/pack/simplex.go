package pack

const (
	// smallestPivot keeps rounding errors from being taken for coefficients.
	smallestPivot = one >> 17
	// roundingCost is added to reduced costs in the ratio test, so that of near ties the larger
	// pivot wins. Options that differ only in zone make ties the rule.
	roundingCost = one >> 20
	// maxDrift is the mean error in the reduced costs at which the table is built afresh.
	maxDrift = one >> 14
)

// covering is the linear program "minimise the sum of x, where rows·x >= needs and x >= 0". Only the
// needs change between solves, so the dual simplex method goes on from the last basis, most often
// without a pivot. It only guides the search: no error here can make a plan invalid.
type covering struct {
	rows    [][]int64
	columns int
	// table has the columns and then one slack for each row. Its last row is the reduced costs.
	table [][]int64
	basic []int64
	// rowSums serve to check the table against the rows.
	rowSums []int64
}

func newCovering(rows [][]int64) *covering {
	c := &covering{rows: rows, columns: len(rows[0]), basic: make([]int64, len(rows))}
	c.table = vectors(len(rows)+1, c.columns+len(rows))
	c.rowSums = make([]int64, len(rows))
	for r, row := range rows {
		for _, entry := range row {
			c.rowSums[r] += entry
		}
	}
	c.reset()
	return c
}

func (c *covering) reset() {
	for r, row := range c.rows {
		clear(c.table[r])
		for j, entry := range row {
			c.table[r][j] = -entry
		}
		c.table[r][c.columns+r] = one
	}
	costs := c.table[len(c.rows)]
	clear(costs)
	for j := range c.columns {
		costs[j] = one
	}
}

// duals returns what one more unit of each need would cost, as of the last solve.
func (c *covering) duals() []int64 { return c.table[len(c.rows)][c.columns:] }

// solve returns the least sum, or a lower bound on it.
func (c *covering) solve(needs []int64) int64 {
	if c.optimise(needs) && c.drifted() {
		c.reset()
		c.optimise(needs)
	}
	return max(0, dot(needs, c.duals()))
}

// drifted reports whether rounding errors have carried the reduced costs away from the duals.
func (c *covering) drifted() bool {
	drift := dot(c.rowSums, c.duals())
	for _, cost := range c.table[len(c.rows)][:c.columns] {
		drift += cost - one
	}
	return max(drift, -drift) > maxDrift*int64(c.columns)
}

// optimise reports whether it changed the basis.
func (c *covering) optimise(needs []int64) (pivoted bool) {
	var tolerance int64
	for r := range c.basic {
		c.basic[r] = -dot(needs, c.table[r][c.columns:])
		tolerance = max(tolerance, needs[r]>>14)
	}
	for range 4 * len(c.rows) {
		leaving := 0
		for r, x := range c.basic {
			if x < c.basic[leaving] {
				leaving = r
			}
		}
		if c.basic[leaving] >= -tolerance {
			break
		}
		if j := c.entering(leaving); j >= 0 {
			c.pivot(leaving, j)
			pivoted = true
		} else {
			c.basic[leaving] = 0
		}
	}
	return pivoted
}

// entering returns the column that keeps every reduced cost from going negative, or -1.
func (c *covering) entering(r int) int {
	row, costs, best := c.table[r], c.table[len(c.rows)], -1
	for j, entry := range row {
		if entry > -smallestPivot {
			continue
		}
		if best < 0 || mul((costs[j]+roundingCost)<<12, -row[best]) < mul((costs[best]+roundingCost)<<12, -entry) {
			best = j
		}
	}
	return best
}

func (c *covering) pivot(r, j int) {
	row := c.table[r]
	inverse := -mulDiv(one, one, -row[j])
	for i := range row {
		row[i] = mul(row[i], inverse)
	}
	row[j] = one
	c.basic[r] = mul(c.basic[r], inverse)
	for q, other := range c.table {
		factor := other[j]
		if q == r || -16 < factor && factor < 16 {
			continue
		}
		other = other[:len(row)]
		for i, entry := range row {
			other[i] -= mul(factor, entry)
		}
		if q < len(c.basic) {
			c.basic[q] -= mul(factor, c.basic[r])
		}
	}
	costs := c.table[len(c.rows)]
	for i := range costs {
		costs[i] = max(costs[i], 0)
	}
}
