package phrase

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the valid name closest to name, ignoring case, or false if none is plausible.
// Of several that are equally close it returns the first.
func Nearest(name string, valid []string) (string, bool) {
	name = strings.ToLower(name)
	// Two edits cover a pair of swapped letters, but must leave something of a short name.
	tooFar := min(max(2, len(name)/3), len(name)/2) + 1
	best, found := "", false
	for _, candidate := range valid {
		if max(len(candidate)-len(name), len(name)-len(candidate)) >= tooFar {
			continue
		}
		if distance := levenshtein.ComputeDistance(name, strings.ToLower(candidate)); distance < tooFar {
			best, found, tooFar = candidate, true, distance
		}
	}
	return best, found
}

// DidYouMean returns a suggestion to append to an error message, or nothing if there is no match.
func DidYouMean(name string, valid []string) string {
	if match, ok := Nearest(name, valid); ok {
		return fmt.Sprintf("; did you mean %q?", match)
	}
	return ""
}
