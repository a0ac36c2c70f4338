// Package units converts money and times between the forms that people write and those that karp
// reckons in. Code that decides must not use it, since it has floating point.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

const microsPerDollar = 1e6

// Dollars converts from micro-dollars.
func Dollars(micros int64) float64 { return float64(micros) / microsPerDollar }

// Micros converts from dollars, to the nearest.
func Micros(dollars float64) int64 { return int64(math.Round(dollars * microsPerDollar)) }

// maxDollars keeps sums over a whole cluster far from overflow.
const maxDollars = 1000

// ParseDollars reads a number of dollars, and returns micro-dollars.
func ParseDollars(text string) (int64, error) {
	dollars, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(dollars) || dollars < 0 || dollars > maxDollars {
		return 0, fmt.Errorf("%q is not a number of dollars from 0 to %d, such as 0.01", text, maxDollars)
	}
	return Micros(dollars), nil
}

// Decimal writes micro-dollars as ParseDollars reads them.
func Decimal(micros int64) string { return strconv.FormatFloat(Dollars(micros), 'f', -1, 64) }
