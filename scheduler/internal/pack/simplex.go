package pack

const (
	// smallestPivot keeps rounding errors from being taken for coefficients.
	smallestPivot = one >> 17
	// pivotsPerReset bounds how far rounding errors can pile up.
	pivotsPerReset = 400
)

// covering is the linear program "minimise the sum of x, where rows·x >= needs and x >= 0". Only the
// needs change between solves, so the dual simplex method goes on from the last basis, most often
// without a pivot. It only guides the search: no error here can make a plan invalid.
type covering struct {
	rows    [][]int64
	columns int
	// table has the columns and then one slack for each row. Its last row is the reduced costs.
	table  [][]int64
	basic  []int64
	pivots int
}

func newCovering(rows [][]int64) *covering {
	c := &covering{rows: rows, columns: len(rows[0]), basic: make([]int64, len(rows))}
	c.table = vectors(len(rows)+1, c.columns+len(rows))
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
	c.pivots = 0
}

// duals returns what one more unit of each need would cost, as of the last solve.
func (c *covering) duals() []int64 { return c.table[len(c.rows)][c.columns:] }

// solve returns the least sum, or a lower bound on it.
func (c *covering) solve(needs []int64) int64 {
	if c.pivots > pivotsPerReset {
		c.reset()
	}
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
		} else {
			c.basic[leaving] = 0
		}
	}
	return max(0, dot(needs, c.duals()))
}

// entering returns the column that keeps every reduced cost from going negative, or -1.
func (c *covering) entering(r int) int {
	row, costs, best := c.table[r], c.table[len(c.rows)], -1
	for j, entry := range row {
		if entry > -smallestPivot {
			continue
		}
		if best >= 0 {
			// Ties go to the larger pivot, which loses less precision.
			lead := mul(costs[best]<<8, -entry) - mul(costs[j]<<8, -row[best])
			if lead < 0 || lead == 0 && entry >= row[best] {
				continue
			}
		}
		best = j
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
	c.pivots++
}
