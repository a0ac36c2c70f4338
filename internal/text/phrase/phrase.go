// Package phrase puts sentences together from parts that may be missing, mistyped or too long.
package phrase

import "strings"

// With returns the text after a lead-in, or nothing if there is no text.
func With(lead, text string) string { return When(text != "", lead+text) }

// When returns the text if the condition holds.
func When(condition bool, text string) string { return Either(condition, text, "") }

// Either picks one of two wordings.
func Either(condition bool, then, otherwise string) string {
	if condition {
		return then
	}
	return otherwise
}

// Each words every item.
func Each[T any](items []T, word func(T) string) []string {
	out := make([]string, len(items))
	for i, item := range items {
		out[i] = word(item)
	}
	return out
}

// Clip keeps at most so many bytes. The result is valid UTF-8, as protobuf and the API server demand.
func Clip(text string, bytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), bytes)], "")
}
