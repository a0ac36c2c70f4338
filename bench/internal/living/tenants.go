package living

import (
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/karp-sh/karp/bench/internal/workload"
)

// tenants are services of large pods that come, are resized now and then, and go after a day or so.
// They have been coming for a week, so the cluster starts at its usual size.
func tenants(d *Day) {
	const longest = 7 * day
	for born := range d.arrivals(-longest, 50*time.Minute) {
		gone := born + d.lifetime(day, 0.9, longest)
		if gone <= 0 {
			continue
		}
		cpu := d.pick(2000, 3000, 4000, 4000, 6000, 8000, 12000)
		pod := workload.Template(fmt.Sprint("tenant", len(d.rules)), cpu, cpu*d.pick(2, 4, 4, 5, 7), 0)
		usual := min(d.logNormal(7, 0.9), 80)
		levels := []level{{max(born, 0), int(math.Ceil(usual))}}
		for at := range d.arrivals(levels[0].at+time.Second, 12*time.Hour) {
			if at < gone {
				levels = append(levels, level{at, int(math.Ceil(d.logNormal(usual, 0.25)))})
			}
		}
		d.addBudget(&pod, intstr.FromString("20%"))
		d.addService(pod, append(levels, level{gone, 0}))
	}
}
