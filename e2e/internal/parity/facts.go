// Package parity compares what karp and Karpenter make of one node class and pool. Each side's Record is
// reduced to Facts, and every fact that differs must be in the manual's list. docs/parity.md has the method.
package parity

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Absent stands for the value of a fact that one side lacks.
const Absent = "absent"

// Facts are values by path, in a form that order, quoting and made-up names do not change.
type Facts map[string]string

// Get returns a fact's value, or Absent.
func (f Facts) Get(path string) string {
	if value, present := f[path]; present {
		return value
	}
	return Absent
}

// Paths returns the paths in order.
func (f Facts) Paths() []string { return slices.Sorted(maps.Keys(f)) }

// String gives a line for each fact.
func (f Facts) String() string {
	var text strings.Builder
	oneLine := strings.NewReplacer("\n", `\n`, "\r", `\r`)
	for _, path := range f.Paths() {
		text.WriteString(path + ": " + oneLine.Replace(f[path]) + "\n")
	}
	return text.String()
}

func (f Facts) addAll(prefix string, values map[string]string) {
	for key, value := range values {
		f[prefix+key] = value
	}
}

// take removes the facts under a prefix, and returns them without it.
func (f Facts) take(prefix string) Facts {
	taken := Facts{}
	for path, value := range f {
		if rest, found := strings.CutPrefix(path, prefix); found {
			taken[rest] = value
			delete(f, path)
		}
	}
	return taken
}

// addJSON adds a fact for each leaf of a valid document. A list is one leaf, and null is none.
// Text that would read as another type keeps its quotes, since a typed reader refuses "5" for 5.
func (f Facts) addJSON(path string, value json.RawMessage) {
	var fields map[string]json.RawMessage
	var text string
	switch {
	case json.Unmarshal(value, &fields) == nil:
		for key, field := range fields {
			f.addJSON(path+"."+key, field)
		}
	case json.Unmarshal(value, &text) == nil && !json.Valid([]byte(text)):
		f[path] = text
	default:
		var compact bytes.Buffer
		_ = json.Compact(&compact, value) // It is valid.
		f[path] = compact.String()
	}
}

func set(items []string) string { return strings.Join(slices.Sorted(slices.Values(items)), ",") }
