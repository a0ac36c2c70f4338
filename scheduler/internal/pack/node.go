package pack

// node is the bin being filled. Its pods stay in stock.
type node struct {
	*stock
	option int
	free   []int64
	// used is the scaled size of the loads.
	used     []int64
	loads    []Load
	taken    []int
	counters counters
}

func newNode(s *stock) node {
	return node{
		stock: s, free: make([]int64, s.dims), used: make([]int64, s.dims),
		taken: make([]int, len(s.items)), counters: newCounters(s.groups),
	}
}

// open starts again with an empty node of option k.
func (n *node) open(k int) {
	for _, load := range n.loads {
		n.taken[load.Item] = 0
		n.counters.clear(n.items[load.Item].rules)
	}
	n.option, n.loads = k, n.loads[:0]
	copy(n.free, n.options[k].room)
	clear(n.used)
}

// available returns how many more pods of an item stock and rules allow, whatever the room.
func (n *node) available(i int) int {
	count := n.left[i] - n.taken[i]
	if count == 0 {
		return 0
	}
	return n.counters.admits(n.items[i].rules, count)
}

// fitting returns how many of count pods fit in free.
func fitting(free, demand []int64, count int) int {
	if count == 0 || !covers(free, demand) {
		return 0
	}
	for d, amount := range demand {
		if count == 1 {
			break
		}
		if addTimes(0, amount, count) > free[d] {
			count = int(free[d] / amount)
		}
	}
	return count
}

// put adds pods that are known to be allowed and to fit. A negative count takes pods off. Their
// caps then stay in force until the node is opened again, which is safe.
func (n *node) put(i, count int) {
	if n.taken[i] == 0 {
		n.loads = append(n.loads, Load{Item: i})
	}
	n.taken[i] += count
	it := &n.items[i]
	for d, amount := range it.demand {
		n.free[d] -= amount * int64(count)
		n.used[d] += n.size[i][d] * int64(count)
	}
	n.counters.add(it.rules, count)
}

// putUpTo adds as many of limit pods of an item as possible, and returns how many.
func (n *node) putUpTo(i, limit int) int {
	count := fitting(n.free, n.items[i].demand, min(limit, n.available(i)))
	if count > 0 {
		n.put(i, count)
	}
	return count
}

// contents returns a copy of what the node holds.
func (n *node) contents() []Load {
	loads := make([]Load, 0, len(n.loads))
	for _, load := range n.loads {
		// An item that was taken off and put back is listed twice: the sign marks it as seen.
		if count := n.taken[load.Item]; count > 0 {
			loads = append(loads, Load{Item: load.Item, Count: count})
			n.taken[load.Item] = -count
		}
	}
	for _, load := range loads {
		n.taken[load.Item] = load.Count
	}
	return loads
}
