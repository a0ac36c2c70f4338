// Package impure breaks each rule once, and does some things that only look like breaches.
package impure

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"  // want: imports math/rand/v2
	"os"            // want: imports os
	"runtime/debug" // Only Stack is allowed.
	"time"          // Only the calendar is allowed.

	"github.com/karp-sh/karp/internal/api" // want: imports github.com/karp-sh/karp/internal/api
	"github.com/karp-sh/karp/internal/core/model"
)

type counts map[string]int64

func impure(c counts) {
	_, _, _ = os.Getenv("HOME"), rand.Int(), api.Never
	_ = time.Now() // want: uses time.Now
	go impure(c)   // want: starts a goroutine
	var _ chan int // want: uses a channel
	for range c {  // want: ranges over a map
	}
	_ = maps.Keys(c)              // want: uses maps.Keys
	fmt.Println()                 // want: uses fmt.Println
	_, _ = debug.ReadBuildInfo()  // want: uses runtime/debug.ReadBuildInfo
	_ = int64(float64(c[""]) / 3) // want: uses floating point
	_ = int64(math.Sqrt(2))       // want: uses floating point
}

func generic[M ~map[K]V, K comparable, V any](m M) {
	for range m { // want: ranges over a map
	}
}

func pure(c counts, keys []string) string {
	const million = 1e6
	for _, key := range keys {
		c[key] += million * model.Second
	}
	return fmt.Sprint(len(maps.Clone(c)), math.MaxInt64, len(debug.Stack()))
}
