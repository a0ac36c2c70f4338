package model

import (
	"iter"
	"math/bits"
	"slices"
)

// Bitset is a set of small integers. Sets that are combined must have been made for the same size.
type Bitset []uint64

// NewBitset returns an empty set with room for 0 to size-1.
func NewBitset(size int) Bitset { return make(Bitset, (size+63)/64) }

// FullBitset returns the set of 0 to size-1.
func FullBitset(size int) Bitset {
	b := NewBitset(size)
	for i := range b {
		b[i] = ^uint64(0)
	}
	if size%64 != 0 {
		b[len(b)-1] = 1<<(size%64) - 1
	}
	return b
}

// Has reports whether i is in the set.
func (b Bitset) Has(i int) bool { return b[i>>6]&(1<<(i&63)) != 0 }

// Add puts i in the set.
func (b Bitset) Add(i int) { b[i>>6] |= 1 << (i & 63) }

// Remove takes i out of the set.
func (b Bitset) Remove(i int) { b[i>>6] &^= 1 << (i & 63) }

// Clone returns a copy.
func (b Bitset) Clone() Bitset { return slices.Clone(b) }

// Intersect keeps only the members that other has too.
func (b Bitset) Intersect(other Bitset) {
	for i := range b {
		b[i] &= other[i]
	}
}

// Unite adds the members of other.
func (b Bitset) Unite(other Bitset) {
	for i := range b {
		b[i] |= other[i]
	}
}

// Subtract removes the members of other.
func (b Bitset) Subtract(other Bitset) {
	for i := range b {
		b[i] &^= other[i]
	}
}

// Empty reports whether the set has no member.
func (b Bitset) Empty() bool {
	return !slices.ContainsFunc(b, func(word uint64) bool { return word != 0 })
}

// Meets reports whether the sets have a member in common.
func (b Bitset) Meets(other Bitset) bool {
	for i := range b {
		if b[i]&other[i] != 0 {
			return true
		}
	}
	return false
}

// Covers reports whether b has every member of other.
func (b Bitset) Covers(other Bitset) bool {
	for i := range b {
		if other[i]&^b[i] != 0 {
			return false
		}
	}
	return true
}

// Count returns the number of members.
func (b Bitset) Count() int {
	n := 0
	for _, word := range b {
		n += bits.OnesCount64(word)
	}
	return n
}

// All yields the members in rising order. The member just yielded may be removed.
func (b Bitset) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range b {
			for ; word != 0; word &= word - 1 {
				if !yield(i<<6 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}
