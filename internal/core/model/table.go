package model

import "iter"

// Table is a map that keeps its keys in order of first appearance. The zero value is empty.
type Table[K comparable, V any] struct {
	index map[K]int
	rows  []row[K, V]
}

type row[K comparable, V any] struct {
	key   K
	value V
	live  bool
}

// Len returns the number of keys.
func (t *Table[K, V]) Len() int { return len(t.index) }

// Get returns a key's value, or the zero value.
func (t *Table[K, V]) Get(key K) V {
	if i, found := t.index[key]; found {
		return t.rows[i].value
	}
	var zero V
	return zero
}

// Has reports whether the key is present.
func (t *Table[K, V]) Has(key K) bool {
	_, found := t.index[key]
	return found
}

// Put sets a key's value. A key that is already present keeps its place.
func (t *Table[K, V]) Put(key K, value V) {
	if i, found := t.index[key]; found {
		t.rows[i].value = value
		return
	}
	if t.index == nil {
		t.index = map[K]int{}
	}
	t.compact()
	t.index[key] = len(t.rows)
	t.rows = append(t.rows, row[K, V]{key, value, true})
}

// Delete removes a key, if it is present.
func (t *Table[K, V]) Delete(key K) {
	if i, found := t.index[key]; found {
		t.rows[i] = row[K, V]{}
		delete(t.index, key)
	}
}

// compact runs on Put and not on Delete, so that keys can be deleted during iteration.
func (t *Table[K, V]) compact() {
	if len(t.rows) < 2*len(t.index)+8 {
		return
	}
	rows := make([]row[K, V], 0, 2*len(t.index))
	for _, r := range t.rows {
		if r.live {
			t.index[r.key] = len(rows)
			rows = append(rows, r)
		}
	}
	t.rows = rows
}

// All yields the keys and values in order. Keys may be deleted meanwhile, but not added.
func (t *Table[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for i := range t.rows {
			if r := &t.rows[i]; r.live && !yield(r.key, r.value) {
				return
			}
		}
	}
}

// Values returns the values in order, in a new slice.
func (t *Table[K, V]) Values() []V {
	values := make([]V, 0, len(t.index))
	for _, value := range t.All() {
		values = append(values, value)
	}
	return values
}

// Earliest returns the earlier of two times, where zero means never.
func Earliest(a, b int64) int64 {
	if a == 0 || (b != 0 && b < a) {
		return b
	}
	return a
}

// Doubling returns base doubled n times, but no more than limit.
func Doubling(base int64, n int32, limit int64) int64 {
	return min(base<<min(max(n, 0), 20), limit)
}
