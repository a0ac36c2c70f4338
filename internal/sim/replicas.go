package sim

import (
	"slices"
	"time"

	"github.com/karp-sh/karp/internal/controller/actuator"
	"github.com/karp-sh/karp/internal/controller/nodeclass"
	"github.com/karp-sh/karp/internal/controller/observer"
	"github.com/karp-sh/karp/internal/controller/tagging"
	"github.com/karp-sh/karp/internal/engine"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

const (
	shortestDown = time.Second
	// leaseTime is how long a dead leader's lease keeps the standby waiting.
	leaseTime = 15 * time.Second
)

// A replica is what outlives a process: its name, and the folder of its log if it keeps one.
type replica struct{ name, log string }

// processes returns those that are up.
func (s *Simulation) processes() []*process {
	return slices.DeleteFunc([]*process{s.karp, s.standby}, func(p *process) bool { return p == nil })
}

func (s *Simulation) startKarp() {
	role := pb.Epoch_ROLE_LEADER
	if s.scenario.Shadow {
		role = pb.Epoch_ROLE_SHADOW
	}
	s.start(&s.karp, s.leading, role)
}

func (s *Simulation) startStandby() { s.start(&s.standby, s.standingBy, pb.Epoch_ROLE_STANDBY) }

func (s *Simulation) start(into **process, who replica, role pb.Epoch_Role) {
	if *into != nil {
		return
	}
	opened, err := engine.Open(engine.Config{
		Dir: who.log, Role: role, Replica: who.name, Build: s.options.Build, Cloud: "simulated", Simulation: true,
		Settings: s.settings, NewEpochID: s.random.Uint64, NoSync: true, Retention: s.options.Retention,
		Disk: s.options.Hooks.Disk, Logger: s.options.Logger,
	}, s.Clock.Now().Add(s.clockError).UnixMilli())
	if s.fail(err); err == nil {
		s.drive(into, opened)
	}
}

// drive gives an engine that has begun an epoch its actuator, its polls and a listing of every kind.
func (s *Simulation) drive(into **process, e *engine.Engine) {
	p := &process{Simulation: s, engine: e, launches: map[uint64]*pb.Decision{}}
	*into = p
	cluster := apiserver.Client{Server: s.Cluster, Send: p.send}
	p.actuator = actuator.New(actuator.Config{Cluster: cluster, Cloud: provider{p}, Now: p.now})
	p.tagger, p.tagJobs = tagging.Tagger{Cluster: cluster, Cloud: provider{p}}, map[tagging.Job]bool{}
	p.poller = observer.NewCloud(provider{p})
	p.reconciler = nodeclass.NewReconciler(nodeclass.Config{
		Provider: provider{p}, Cluster: cluster, Write: p.acts(), Claimed: s.claimed, Now: p.now,
	})
	p.stepSoon = s.Clock.NewAlarm(p.whileAlive(p.step))
	p.startPolling()
	for _, w := range s.watches {
		if w.role == into && slices.Contains(e.Kinds(), w.kind) {
			w.list()
		}
	}
}

func (s *Simulation) kill() {
	s.karp.engine.Abandon()
	s.karp = nil
	s.narrate("karp is killed")
}

// restart kills karp, unless it is down already, and starts it again later.
func (s *Simulation) restart(how scenario.Restart) {
	if s.karp != nil {
		if s.kill(); how.LoseLog {
			s.leading.log = s.newLog()
		}
	}
	s.fail(s.changeSettings(how.Settings))
	s.Clock.After(max(how.DownFor, shortestDown), func() {
		if s.karp == nil {
			s.narrate("karp starts again")
			s.startKarp()
		}
	})
}

// FailOver kills the leader. The standby takes over once the lease has run out, and the old leader
// comes back as the standby. It does nothing unless both are up.
func (s *Simulation) FailOver() {
	if s.karp == nil || s.standby == nil {
		return
	}
	s.kill()
	s.Clock.After(leaseTime, func() {
		if s.karp != nil {
			return // A restart was quicker.
		}
		s.narrate("%s takes over", s.standingBy.name)
		heir := s.standby
		s.leading, s.standingBy, s.standby = s.standingBy, s.leading, nil
		s.fail(heir.engine.Lead(heir.now().UnixMilli()))
		s.drive(&s.karp, heir.engine)
		s.startStandby()
	})
}
