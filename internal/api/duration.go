package api

import (
	"fmt"
	"strings"
	"time"
)

// Duration is a length of time as its author wrote it, such as "720h". It stays text because a
// claim's spec is immutable, and the API server takes "720h0m0s" for a change. Empty means unset.
type Duration string

// Never is the value that turns expireAfter or consolidateAfter off.
const Never Duration = "Never"

// DurationOf writes d in whole seconds, rounded down, without the units that are zero.
func DurationOf(d time.Duration) Duration {
	text := d.Truncate(time.Second).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return Duration(text)
}

// Parse returns the length of time. Callers deal with Never and the empty value first: both are errors.
func (d Duration) Parse() (time.Duration, error) {
	parsed, err := time.ParseDuration(string(d))
	if err != nil || parsed < 0 {
		return 0, fmt.Errorf("%q is not a duration such as 90s, 15m or 720h", string(d))
	}
	return parsed, nil
}
