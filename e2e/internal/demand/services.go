package demand

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/karp-sh/karp/internal/sim/scenario"
)

const (
	serviceCount = 25
	// Services arrive in groups, some time apart.
	groupSize = 5
	groupGap  = 8 * time.Second
)

// services writes the steps that change some Deployments, and keeps count of their replicas.
type services struct {
	random *rand.Rand
	all    []service
	steps  []scenario.Step
}

func newServices(seed uint64) *services {
	s := &services{random: rand.New(rand.NewPCG(seed, 0)), all: make([]service, serviceCount)}
	// Every seed has the same sizes, so that bills of different seeds are alike.
	cpuMillis := [serviceCount]int64{
		100, 100, 100, 100, 250, 250, 250, 250, 250, 250, 500, 500, 500, 500, 500, 500, 1000, 1000, 1000, 1000, 1000, 2000, 2000, 2000, 4000,
	}
	for i, size := range s.random.Perm(serviceCount) {
		mebibytesPerCPU := []int64{1024, 2048, 2048, 4096}[s.random.IntN(4)]
		s.all[i] = service{
			name: fmt.Sprintf("app%02d", i), replicas: 2, spread: i%4 == 1, budgeted: i%3 == 0,
			cpuMillis: cpuMillis[size], mebibytes: cpuMillis[size] * mebibytesPerCPU / 1000,
		}
	}
	return s
}

// arrive creates the services, with so many pods in all.
func (s *services) arrive(pods int32) {
	for s.pods() < pods {
		s.all[s.random.IntN(serviceCount)].replicas++
	}
	for i, service := range s.all {
		s.steps = append(s.steps, scenario.Step{At: time.Duration(i/groupSize) * groupGap, Apply: scenario.Objects(service.objects()...)})
	}
}

func (s *services) pods() (count int32) {
	for _, service := range s.all {
		count += service.replicas
	}
	return count
}

// move has some services change by up to reach replicas each: at random, but leaning towards a total.
func (s *services) move(at time.Duration, movers int, reach, total float64) {
	for done, i := range s.random.Perm(serviceCount)[:movers] {
		left := float64(movers - done)
		lean, noise := (total-float64(s.pods()))/left, reach*(2*s.random.Float64()-1)
		s.scale(at, &s.all[i], float64(s.all[i].replicas)+max(-reach, min(reach, lean+noise)))
	}
}

func (s *services) scaleAll(at time.Duration, factor float64) {
	for i := range s.all {
		s.scale(at, &s.all[i], factor*float64(s.all[i].replicas))
	}
}

func (s *services) scale(at time.Duration, which *service, wanted float64) {
	if replicas := max(1, int32(math.Round(wanted))); replicas != which.replicas {
		which.replicas = replicas
		s.steps = append(s.steps, scenario.Step{At: at, Scale: &scenario.Scale{Object: which.ref(), Replicas: &replicas}})
	}
}

// rollOut takes another service each time.
func (s *services) rollOut(times ...time.Duration) {
	order := s.random.Perm(serviceCount)
	for i, at := range times {
		s.steps = append(s.steps, scenario.Step{At: at, Rollout: s.all[order[i]].ref()})
	}
}
