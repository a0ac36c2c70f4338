//go:build e2e

package live

import (
	"fmt"
	"os"
)

// tooBusy is the share of all cores beyond which programs wait for one. That harms Karpenter most, since it needs most.
const tooBusy = 0.8

// load is the time of all cores since the machine started, in ticks.
type load struct{ idle, all int64 }

func readLoad() (load, error) {
	text, err := os.ReadFile("/proc/stat")
	if err != nil {
		return load{}, err
	}
	var user, niced, system, idle, disk, interrupts, softInterrupts, stolen int64
	_, err = fmt.Sscanf(string(text), "cpu %d %d %d %d %d %d %d %d", &user, &niced, &system, &idle, &disk, &interrupts, &softInterrupts, &stolen)
	return load{idle + disk, user + niced + system + idle + disk + interrupts + softInterrupts + stolen}, err
}

func (l load) busySince(earlier load) float64 {
	return 1 - float64(l.idle-earlier.idle)/float64(max(1, l.all-earlier.all))
}
