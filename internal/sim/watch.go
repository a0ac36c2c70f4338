package sim

import (
	"cmp"
	"math/rand/v2"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/clock"
	pb "github.com/karp-sh/karp/proto"
)

const (
	watchLatency = 15 * time.Millisecond
	// relistTime is the gap between a broken watch and the listing that follows.
	relistTime = time.Second
)

// A watch carries the changes of one kind to karp, in order and a little late.
type watch struct {
	*Simulation
	kind    pb.ObjectKind
	lag     time.Duration
	objects func() []intake.Input
	// role is where the process that it serves is kept: the leader or the standby.
	role **process
	// listener is the process that has listed this kind and has followed it since.
	listener *process
	underWay []change
	arrival  *clock.Alarm
}

type change struct {
	due         time.Duration
	observation intake.Observation
}

func (s *Simulation) startWatches(random *rand.Rand, role **process) {
	first := len(s.watches)
	for i := range projection.Kinds {
		s.follow(&projection.Kinds[i])
	}
	half := s.scenario.World.WatchLag / 2
	for _, w := range s.watches[first:] {
		w.role = role
		w.lag = watchLatency + half + time.Duration(random.Int64N(int64(half)+1))
	}
}

func (s *Simulation) follow(kind *projection.Kind) {
	table, observe := s.Cluster.Resource(kind.Name), kind.Observe
	if kind.ID == pb.ObjectKind_OBJECT_KIND_POD {
		observe = observePod
	}
	w := &watch{Simulation: s, kind: kind.ID}
	w.arrival = s.Clock.NewAlarm(w.deliver)
	w.objects = func() (inputs []intake.Input) {
		for _, object := range table.Objects() {
			inputs = append(inputs, observe(object))
		}
		return inputs
	}
	table.Follow(func(before, after metav1.Object) {
		if !w.open() {
			return
		}
		var lag time.Duration
		var twice bool
		if hook := s.options.Hooks.Watch; hook != nil {
			lag, twice = hook(kind.ID)
		}
		send := func() {
			observation := observe(cmp.Or(after, before))
			if after == nil {
				observation.Removed, observation.Version = true, s.Cluster.Version()
			}
			w.underWay = append(w.underWay, change{s.Clock.Elapsed() + w.lag + lag, observation})
		}
		if send(); twice {
			send()
		}
		w.arrival.Within(w.underWay[0].due - s.Clock.Elapsed())
	})
	s.watches = append(s.watches, w)
}

// observePod projects the spec once for all the pods that share it.
func observePod(object metav1.Object) intake.Observation {
	pod := object.(*apiserver.Pod)
	return projection.PodWith(&pod.Pod, apiserver.Memo(pod.Family, func() *pb.PodTemplate { return projection.Template(&pod.Pod) }))
}

func (w *watch) open() bool { return w.listener != nil && w.listener.alive() }

func (w *watch) list() {
	w.listener, w.underWay = *w.role, nil
	w.listener.submit(intake.ListBegin{Kind: w.kind})
	w.listener.submit(w.objects()...)
	w.listener.submit(intake.ListEnd{Kind: w.kind, Version: w.Cluster.Version()})
}

func (w *watch) deliver() {
	if !w.open() {
		w.underWay = nil
		return
	}
	for len(w.underWay) > 0 && w.underWay[0].due <= w.Clock.Elapsed() {
		w.listener.submit(w.underWay[0].observation)
		w.underWay[0], w.underWay = change{}, w.underWay[1:]
	}
	if len(w.underWay) > 0 {
		w.arrival.Within(w.underWay[0].due - w.Clock.Elapsed())
	}
}

// Relist breaks karp's watch of one Kubernetes kind. What was on its way is lost, and karp lists the kind again.
func (s *Simulation) Relist(kind pb.ObjectKind) {
	for _, w := range s.watches {
		if w.kind == kind && w.open() && w.listener.leads() {
			w.listener = nil
			s.karp.submit(intake.WatchLost{Kind: kind})
			s.Clock.After(relistTime, s.karp.whileAlive(w.list))
		}
	}
}
