package pack

import (
	"math"
	"math/bits"
)

// Fractions are fixed point, so that every machine gets the same plan.
const (
	// one is 1 in the numbers that mul takes.
	one = 1 << 32
	// whole is the scaled size of the largest room in each dimension.
	whole = 1 << 30
)

// mul returns a*b/one, rounded down.
func mul(a, b int64) int64 {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	hi -= uint64(a>>63&b) + uint64(b>>63&a)
	return int64(hi<<32 | lo>>32)
}

// mulDiv returns a*b/c, or the largest int64 if that is less. No argument is negative.
func mulDiv(a, b, c int64) int64 {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	if hi >= uint64(c) {
		return math.MaxInt64
	}
	quotient, _ := bits.Div64(hi, lo, uint64(c))
	return int64(min(quotient, math.MaxInt64))
}

// addTimes returns sum+a*n, or the largest int64 if that is less. No argument is negative.
func addTimes(sum, a int64, n int) int64 {
	hi, lo := bits.Mul64(uint64(a), uint64(n))
	if hi != 0 || lo > uint64(math.MaxInt64-sum) {
		return math.MaxInt64
	}
	return sum + int64(lo)
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// covers reports whether room is at least demand in every dimension.
func covers(room, demand []int64) bool {
	room = room[:len(demand)]
	for d, amount := range demand {
		if amount > room[d] {
			return false
		}
	}
	return true
}

// dot returns the sum of amounts at the given rates, which are fractions of one.
func dot(amounts, rates []int64) int64 {
	var sum int64
	for d, amount := range amounts {
		sum += mul(amount, rates[d])
	}
	return sum
}

// vectors returns n zeroed vectors that share one allocation.
func vectors(n, length int) [][]int64 {
	all, out := make([]int64, n*length), make([][]int64, n)
	for i := range out {
		out[i] = all[i*length : (i+1)*length : (i+1)*length]
	}
	return out
}
