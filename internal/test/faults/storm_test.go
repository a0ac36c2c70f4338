package faults

import (
	"slices"
	"syscall"
	"time"

	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/cloudworld"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

const longestLag = 30 * time.Second

// A storm makes the faults of one run. Each run has only some kinds, since too many at once keep
// karp from getting as far as the rarer states. The rates are one in so many, and zero for never.
type storm struct {
	dice
	*sim.Simulation
	over                             bool
	stepCrashes, callFaults          int
	launchFaults, delays, lateEvents int
	diskFullUntil                    time.Duration
	clockError                       time.Duration
	// struck counts the faults of steps, calls and events. The referee counts the blows that land.
	struck map[string]int
}

func newStorm(seed uint64) *storm {
	s := &storm{dice: newDice(seed, 101), struck: map[string]int{}}
	s.stepCrashes, s.callFaults, s.launchFaults = pick(s.dice, 0, 0, 1000, 300), pick(s.dice, 0, 40, 8), pick(s.dice, 0, 4, 2)
	s.delays, s.lateEvents = pick(s.dice, 0, 20, 4), pick(s.dice, 0, 30, 4)
	return s
}

func (s *storm) strikes(kind string, rate int) bool {
	if s.over || rate == 0 || !s.oneIn(rate) {
		return false
	}
	s.struck[kind]++
	return true
}

func (s *storm) call(call apiserver.Call) sim.Fault {
	if !s.strikes("failed call", s.callFaults) && (call.Method != "Launch" || !s.strikes("failed launch", s.launchFaults)) {
		return sim.NoFault
	}
	// An edit that came late would fail its precondition, which is the same as being lost.
	if slices.Contains([]string{"Launch", "CreateClaim"}, call.Method) && s.strikes("late request", 5) {
		return sim.ArriveLate
	}
	return pick(s.dice, sim.Refuse, sim.Refuse, sim.LoseRequest, sim.LoseRequest, sim.LoseReply, sim.LoseReply, sim.LoseReply, sim.CrashBefore, sim.CrashAfter)
}

func (s *storm) delay(*pb.Intent) (start, reply time.Duration) {
	if !s.strikes("late reply", s.delays) {
		return 0, 0
	}
	return s.upTo(pick(s.dice, time.Second, longestLag)), s.upTo(pick(s.dice, time.Second, longestLag))
}

func (s *storm) watch(pb.ObjectKind) (lag time.Duration, twice bool) {
	if s.strikes("late event", s.lateEvents) {
		lag = s.upTo(longestLag)
	}
	return lag, s.strikes("duplicate event", s.lateEvents)
}

func (s *storm) disk() error {
	if s.Clock.Elapsed() < s.diskFullUntil {
		return syscall.ENOSPC
	}
	return nil
}

func (s *storm) afterStep() {
	if s.strikes("crash", s.stepCrashes) {
		s.restart(false)
	}
}

func (s *storm) restart(loseLog bool) {
	s.Do(&scenario.Step{Restart: &scenario.Restart{LoseLog: loseLog, DownFor: s.upTo(pick(s.dice, time.Second, time.Second, time.Minute, 7*time.Minute))}})
}

type blow struct {
	kind   string
	strike func()
}

func (s *storm) blows() []blow {
	return []blow{
		{"relist", func() {
			s.Relist(pick(s.dice, pb.ObjectKind_OBJECT_KIND_POD, pb.ObjectKind_OBJECT_KIND_NODE, pb.ObjectKind_OBJECT_KIND_CLAIM,
				pb.ObjectKind_OBJECT_KIND_POOL, pb.ObjectKind_OBJECT_KIND_POD_BUDGET))
		}},
		{"capacity error", func() {
			s.CloudWorld.Shortages = append(s.CloudWorld.Shortages, cloudworld.Shortage{
				Offerings: cloudworld.Offerings{InstanceType: pick(s.dice, "", "", "s2", "m4"), Zone: pick(s.dice, "", "a", "b")},
				Until:     s.Clock.Now().Add(s.upTo(10 * time.Minute)), Spare: s.IntN(3),
			})
		}},
		{"spot wave", func() {
			spot := scenario.NodeFilter{Offerings: scenario.Offerings{CapacityType: scenario.Spot, Zone: pick(s.dice, "", "a")}}
			s.Do(&scenario.Step{Interrupt: &scenario.Interruption{Nodes: scenario.Nodes{NodeFilter: spot, First: s.IntN(4)}}})
		}},
		{"silent node", func() {
			s.Do(&scenario.Step{NotReady: &scenario.Outage{
				Nodes: scenario.Nodes{NodeFilter: scenario.NodeFilter{Pool: "pool-0"}, First: 1}, For: time.Minute + s.upTo(8*time.Minute),
			}})
		}},
		{"clock jump", func() { s.setClock(s.upTo(20*time.Minute) - 10*time.Minute) }},
		{"failover", s.FailOver},
		{"full disk", func() { s.diskFullUntil = s.Clock.Elapsed() + s.upTo(5*time.Minute) }},
		{"lost log", func() { s.restart(true) }},
	}
}

func (s *storm) setClock(wrongBy time.Duration) {
	s.JumpClock(wrongBy - s.clockError)
	s.clockError = wrongBy
}

// begin schedules the faults that come at a time, and the end of all.
func (s *storm) begin() {
	s.CloudWorld.ListingDelay = pick(s.dice, 0, 20*time.Second, 3*time.Minute)
	for _, b := range s.blows() {
		for range pick(s.dice, 0, 0, 1, 4) {
			s.Clock.After(s.upTo(busyTime), b.strike)
		}
	}
	s.Clock.After(busyTime, func() {
		s.over, s.diskFullUntil, s.CloudWorld.Shortages = true, 0, nil
		s.setClock(0)
	})
}
