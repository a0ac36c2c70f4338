package pack

// market estimates what the pods in stock will cost, with divisible pods and nodes: in each scope,
// the options bought must cover the pods' total in each dimension and the nodes that caps force.
type market struct {
	*stock
	program *covering
	rows    []marketRow
	needs   []int64
}

type marketRow struct {
	// dim is the task's number of dimensions for the row that counts nodes.
	scope, dim int
	// unit converts a size to the cost of buying it where it is cheapest.
	unit int64
}

// quote is the market's view at one moment.
type quote struct {
	cost int64
	// rates has for each scope the cost of a unit of size in each dimension, and then of a node.
	// totals has the amounts needed.
	rates, totals [][]int64
}

func newMarket(s *stock) *market {
	m := &market{stock: s}
	s.sumScopes()
	yield := vectors(s.dims+1, len(s.options))
	for k, cost := range s.cost {
		for d, size := range s.roomSize[k] {
			yield[d][k] = size * one / cost
		}
		yield[s.dims][k] = whole * one / cost
	}
	var rows [][]int64
	for sc := range s.scopes {
		scope := &s.scopes[sc]
		for d := range yield {
			if d < s.dims && scope.total[d] == 0 {
				continue
			}
			best := int64(1 << 16)
			for k := range scope.options.All() {
				best = max(best, yield[d][k])
			}
			unit, row := mulDiv(one, one, best), make([]int64, len(s.options))
			for k := range scope.options.All() {
				row[k] = mul(yield[d][k], unit)
			}
			rows, m.rows = append(rows, row), append(m.rows, marketRow{scope: sc, dim: d, unit: unit})
		}
	}
	m.program, m.needs = newCovering(rows), make([]int64, len(rows))
	return m
}

func (m *market) total(row marketRow) int64 {
	if row.dim == m.dims {
		return int64(m.scopes[row.scope].need()) * whole
	}
	return m.scopes[row.scope].total[row.dim]
}

// estimate returns a lower bound, but for rounding, on the cost of the pods in stock.
func (m *market) estimate() int64 {
	if m.podsLeft == 0 {
		return 0
	}
	m.sumScopes()
	for r, row := range m.rows {
		m.needs[r] = mul(m.total(row), row.unit)
	}
	return m.program.solve(m.needs)
}

func (m *market) newQuote() quote {
	return quote{rates: vectors(len(m.scopes), m.dims+1), totals: vectors(len(m.scopes), m.dims+1)}
}

// update makes q the quote for the pods now in stock.
func (m *market) update(q *quote) {
	q.cost = m.estimate()
	for r, dual := range m.program.duals() {
		row := m.rows[r]
		q.rates[row.scope][row.dim], q.totals[row.scope][row.dim] = mul(dual, row.unit), m.total(row)
	}
}

// worth returns the most by which one node of option k can lower the estimate.
func (m *market) worth(q *quote, k int) int64 {
	var sum int64
	for sc := range m.scopes {
		if !m.scopes[sc].options.Has(k) {
			continue
		}
		rates, totals := q.rates[sc], q.totals[sc]
		for d, size := range m.roomSize[k] {
			sum += mul(min(size, totals[d]), rates[d])
		}
		sum += mul(min(whole, totals[m.dims]), rates[m.dims])
	}
	return sum
}
