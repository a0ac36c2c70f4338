package living

import (
	"fmt"
	"time"

	"github.com/karp-sh/karp/bench/internal/workload"
)

// builds is a build farm over a shift of eight hours, busiest in its middle. A push starts a few jobs at once.
func builds(d *Day) {
	const shift = 8 * time.Hour
	for at := range d.arrivals(0, 20*time.Second) {
		if d.random.Float64() > wave(at+shift/2, shift, 0.3) {
			continue
		}
		for range d.pick(1, 1, 1, 2, 2, 5) {
			cpu := d.pick(500, 1000, 1000, 2000, 2000, 4000, 4000, 7000)
			pod := workload.Template(fmt.Sprint("build", len(d.rules)), cpu, cpu*d.pick(2, 2, 3, 4), 0)
			d.addJob(pod, at, d.lifetime(5*time.Minute, 1, 90*time.Minute))
		}
	}
}

// gpuJobs mixes short trials with training runs of many hours.
func gpuJobs(d *Day) {
	for at := range d.arrivals(0, 7*time.Minute) {
		gpus, median := d.pick(1, 1, 1, 1, 1, 1, 2, 4), 15*time.Minute
		if d.chance(30) {
			median = 5 * time.Hour
		}
		pod := workload.Template(fmt.Sprint("train", len(d.rules)), gpus*d.pick(3000, 3000, 6000, 10000), gpus*d.pick(10, 12, 24, 40)*1024, gpus)
		d.addJob(pod, at, d.lifetime(median, 1, 2*day))
	}
}
