package faults

import (
	"slices"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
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
	over                               bool
	stepCrashes, callFaults, conflicts int
	launchFaults, delays, lateEvents   int
	diskFullUntil                      time.Duration
	clockError                         time.Duration
	// struck counts the faults of steps, calls and events. The referee counts the blows that land.
	struck map[string]int
}

func newStorm(seed uint64) *storm {
	s := &storm{dice: newDice(seed, 101), struck: map[string]int{}}
	s.stepCrashes, s.callFaults, s.launchFaults = pick(s.dice, 0, 0, 1000, 300), pick(s.dice, 0, 40, 8), pick(s.dice, 0, 4, 2)
	s.delays, s.lateEvents = pick(s.dice, 0, 20, 4), pick(s.dice, 0, 30, 4)
	s.conflicts = pick(newDice(seed, 105), 0, 0, 6)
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
	if strings.HasPrefix(call.Method, "Edit") && s.strikes("write conflict", s.conflicts) {
		return sim.Conflict
	}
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
		{"zone outage", func() {
			s.struck["zone outage"]++
			s.CloudWorld.Shortages = append(s.CloudWorld.Shortages, cloudworld.Shortage{Offerings: cloudworld.Offerings{Zone: "c"}, Until: s.Clock.Now().Add(busyTime)})
		}},
		{"preemption", s.preempt},
		{"foreign claim", s.makeForeignClaim},
	}
}

// preempt does as kube-scheduler: it nominates a node for an urgent pod, deletes a pod there whatever its budget says,
// and takes the nomination back if that was not enough.
func (s *storm) preempt() {
	victims := slices.DeleteFunc(s.Cluster.Pods.List(), func(pod *apiserver.Pod) bool { return !pod.Ready() || pod.PinnedNode() != "" })
	if len(victims) == 0 {
		return
	}
	victim := pick(s.dice, victims...)
	urgent := s.Cluster.Admit(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: victim.Namespace, GenerateName: "urgent-"},
		Spec:       corev1.PodSpec{Priority: new(int32(1000)), RestartPolicy: corev1.RestartPolicyNever, Containers: victim.DeepCopy().Spec.Containers},
		Status:     corev1.PodStatus{NominatedNodeName: victim.Spec.NodeName},
	})
	if s.Cluster.Pods.Create(urgent) != nil {
		return
	}
	s.struck["preemption"]++
	s.Cluster.DeletePod(apiserver.KeyOf(victim))
	s.Clock.After(40*time.Second, func() {
		s.Cluster.Pods.Edit(apiserver.KeyOf(urgent), func(pod *apiserver.Pod) { pod.Status.NominatedNodeName = "" })
	})
}

// makeForeignClaim has someone else ask for a node of a pool, with no plan and no regard for its limits.
func (s *storm) makeForeignClaim() {
	pool := pick(s.dice, s.Cluster.Pools.List()...)
	claim := &api.NodeClaim{ObjectMeta: metav1.ObjectMeta{GenerateName: "by-hand-", Labels: map[string]string{poolLabel: pool.Name}}}
	claim.Spec.NodeSpec = *pool.Spec.Template.Spec.DeepCopy()
	if s.Cluster.Claims.Create(claim) == nil {
		s.struck["foreign claim"]++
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
