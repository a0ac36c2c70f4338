// Package units converts money and times between the forms that people write and those that karp
// reckons in. Code that decides must not use it, since it has floating point.
package units

import "math"

const microsPerDollar = 1e6

// Dollars converts from micro-dollars.
func Dollars(micros int64) float64 { return float64(micros) / microsPerDollar }

// Micros converts from dollars, to the nearest.
func Micros(dollars float64) int64 { return int64(math.Round(dollars * microsPerDollar)) }
