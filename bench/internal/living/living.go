// Package living generates days of a cluster whose demand never stands still, as scenarios for
// `karp simulate`, and works out the least that each could cost.
package living

import (
	"math/rand/v2"
	"time"
)

// Workload is a kind of day.
type Workload struct {
	Name string
	// Length is how long it usually runs.
	Length time.Duration

	pool pool
	fill func(*Day)
}

const day = 24 * time.Hour

// Workloads returns them all. web-spot has the very demand of web.
func Workloads() []Workload {
	return []Workload{
		{"web-small", day, generalPool, web(20)},
		{"web", day, generalPool, web(150)},
		{"web-large", day, generalPool, web(900)},
		{"web-spot", day, spotPool, web(150)},
		{"builds", 8 * time.Hour, generalPool, builds},
		{"tenants", 3 * day, generalPool, tenants},
		{"gpu-jobs", 3 * day, gpuPool, gpuJobs},
	}
}

// Generate gives the same day for the same arguments.
func (w Workload) Generate(seed uint64, length time.Duration) *Day {
	d := &Day{seed: seed, length: length, pool: w.pool, random: rand.New(rand.NewPCG(seed, 0))}
	w.fill(d)
	return d
}
