// Package pack chooses the cheapest set of new nodes that it can find for a set of pods. It knows
// nothing of Kubernetes: pods are items, offerings are bin types, and rules are sets and counters.
package pack

import "github.com/karp-sh/karp/internal/core/model"

// Problem is never changed by Solve. Every Room and Demand has the same length: CPU in thousandths,
// memory in bytes, pod slots, and then any other resources that an item asks for.
type Problem struct {
	// BinTypes are sorted by price. Among equally good ones, the first is taken.
	BinTypes []BinType
	// Sets holds the distinct sets of bin types that items are allowed on.
	Sets  []model.Bitset
	Items []Item
	// Groups is the number of per-node counters that items refer to.
	Groups int
	// Budgets bound the sums of the chosen bin types' charges.
	Budgets []int64
	// Scarce is nil, or holds bin types that a budget lets only a few be bought of, at a price that may be far below the others'.
	Scarce model.Bitset
}

// BinType is a node that can be bought any number of times. Often several differ only in their zone,
// which shows only in the sets that they belong to.
type BinType struct {
	PriceMicros int64
	// Room is what is left for items, and is never negative.
	Room []int64
	// Charges has one entry for each budget.
	Charges []int64
}

// Item is a number of like pods.
type Item struct {
	Demand []int64
	Count  int
	// Set indexes Problem.Sets.
	Set int
	// Joins lists the groups whose counter on a node each of these pods raises by one.
	Joins []int
	// Caps must hold, in the finished plan, on every node that has one of these pods.
	Caps []Cap
}

// Cap bounds one group's counter on a node.
type Cap struct {
	Group, Max int
}

// Bin is one node to buy.
type Bin struct {
	// BinType indexes Problem.BinTypes.
	BinType int
	// Loads names each item at most once. Like bins may share the slice.
	Loads []Load
}

// Load is a number of one item's pods.
type Load struct {
	Item, Count int
}
