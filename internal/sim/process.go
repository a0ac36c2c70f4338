package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/controller/actuator"
	"github.com/karp-sh/karp/internal/controller/nodeclass"
	"github.com/karp-sh/karp/internal/controller/observer"
	"github.com/karp-sh/karp/internal/controller/tagging"
	"github.com/karp-sh/karp/internal/engine"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/sim/clock"
	pb "github.com/karp-sh/karp/proto"
)

// How long things take. A call takes effect after its latency, and its reply comes as much later.
const (
	callLatency   = 10 * time.Millisecond
	launchLatency = time.Second
)

// maxIdleSpins is far more steps than any work takes that follows from no input at all.
const maxIdleSpins = 20_000

// A process is one life of karp. It does what internal/controller does, without goroutines.
type process struct {
	*Simulation
	engine     *engine.Engine
	actuator   *actuator.Actuator
	poller     *observer.Cloud
	reconciler *nodeclass.Reconciler
	tagger     tagging.Tagger
	// tagJobs holds those that are not over.
	tagJobs map[tagging.Job]bool

	inputs []intake.Input
	// unacknowledged are the notices among inputs.
	unacknowledged []cloud.Notice
	stepSoon       *clock.Alarm
	idleSpins      int
	classes        *clock.Queue[string]
	noticesSoon    *clock.Alarm
	// buffersSoon is nil without the gate.
	buffersSoon *clock.Alarm
	// launches holds the open launch decisions, for the narration.
	launches map[uint64]*pb.Decision
}

func (p *process) leads() bool    { return p.karp == p }
func (p *process) acts() bool     { return p.leads() && !p.scenario.Shadow }
func (p *process) alive() bool    { return p.leads() || p.standby == p }
func (p *process) now() time.Time { return p.Clock.Now().Add(p.clockError) }

// whileAlive makes a call that does nothing once the process has been killed.
func (p *process) whileAlive(run func()) func() {
	return func() {
		if p.alive() {
			run()
		}
	}
}

func (p *process) submit(inputs ...intake.Input) {
	p.inputs = append(p.inputs, inputs...)
	p.stepSoon.Within(0)
}

func (p *process) step() {
	inputs, now := p.inputs, p.now().UnixMilli()
	p.inputs = nil
	result, err := p.engine.Step(now, inputs)
	if err != nil {
		p.fail(err)
		return
	}
	if p.buffersSoon != nil && slices.ContainsFunc(inputs, isBuffer) {
		p.buffersSoon.Within(callLatency)
	}
	if !p.leads() {
		result.Events, result.KubeEvents = nil, nil
	}
	for _, event := range result.Events {
		if hook := p.options.Hooks.Event; hook != nil {
			hook(event)
		}
		if p.options.Narrate != nil {
			p.narrateEvent(event)
		}
	}
	if !p.scenario.Shadow {
		p.record.kubeEvents(result.KubeEvents)
	}
	for _, intent := range result.Intents {
		p.perform(intent)
	}
	if p.idleSpins++; len(inputs) > 0 || result.WakeMs > now {
		p.idleSpins = 0
	} else if p.idleSpins > maxIdleSpins {
		p.fail(errors.New("karp keeps asking to run at once, although nothing changes"))
	}
	if result.WakeMs != 0 {
		p.stepSoon.Within(time.Duration(max(result.WakeMs-now, 1)) * time.Millisecond)
	}
	p.acknowledgeNotices()
}

func isBuffer(input intake.Input) bool {
	observation, is := input.(intake.Observation)
	return is && observation.Kind == pb.ObjectKind_OBJECT_KIND_BUFFER
}

func (p *process) perform(intent *pb.Intent) {
	var start, reply time.Duration
	if hook := p.options.Hooks.Delay; hook != nil {
		start, reply = hook(intent)
	}
	latency := callLatency
	if intent.Decision.GetLaunch() != nil {
		latency = launchLatency
	}
	p.Clock.After(start+latency, p.whileAlive(func() {
		report := p.actuator.Perform(p.ctx, intent)
		p.Clock.After(reply+latency, p.whileAlive(func() { p.submit(report...) }))
	}))
}
