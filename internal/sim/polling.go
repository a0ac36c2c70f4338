package sim

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/buffers"
	"github.com/karp-sh/karp/internal/controller/observer"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/clock"
	"github.com/karp-sh/karp/reducer"
)

func (p *process) startPolling() {
	if p.settings.ZonalShift {
		shifts := observer.ShiftConfig{Now: p.now, Inspect: p.inspect}
		p.tagger.Shifted = shifts.Shifted
		p.repeat(p.poller.ShiftPoll(shifts))
	}
	if p.settings.CapacityBuffer {
		p.buffersSoon = p.repeat(buffers.NewResolver(buffers.Config{Cluster: apiserver.Client{Server: p.Cluster, Send: p.send}, Inspect: p.inspect, Now: p.now}).Poll)
	}
	for _, poll := range p.poller.Polls() {
		p.repeat(poll)
	}
	if p.acts() {
		p.repeat(p.poller.StatusPoll(observer.StatusConfig{Now: p.now, Inspect: p.inspect, Logger: cmp.Or(p.options.Logger, slog.New(slog.DiscardHandler))}))
		if len(p.CloudWorld.PlacementGroups) > 0 {
			p.repeat(p.poller.PartitionPoll(p.inspect))
		}
	}
	for _, claim := range p.Cluster.Claims.List() {
		p.tagSoon(claim)
	}
	p.classes = clock.NewQueue(p.Clock, callLatency, p.reconcileClass)
	for _, class := range p.Cluster.NodeClasses.List() {
		p.classes.Add(class.Name)
	}
	// A real process waits on the queue all the time. This one is told when there is something in it.
	p.noticesSoon = p.Clock.NewAlarm(p.whileAlive(p.pollNotices))
	p.noticesSoon.Within(callLatency)
}

func (p *process) inspect(_ context.Context, read func(reducer.State)) error {
	read(p.engine.State())
	return nil
}

func (p *process) repeat(poll observer.Poll) *clock.Alarm {
	var alarm *clock.Alarm
	alarm = p.Clock.NewAlarm(p.whileAlive(func() {
		inputs, again := poll(p.ctx)
		p.submit(inputs...)
		alarm.Within(again)
	}))
	alarm.Within(callLatency)
	return alarm
}

func (s *Simulation) classChanged(before, after *api.EC2NodeClass) {
	for _, p := range s.processes() {
		switch {
		case after == nil:
			p.classes.Add(before.Name)
		case before == nil || before.Generation != after.Generation || !before.DeletionTimestamp.Equal(after.DeletionTimestamp):
			p.classes.Add(after.Name)
		}
	}
}

func (p *process) reconcileClass(name string) {
	if !p.alive() {
		return
	}
	inputs, again := p.reconciler.Reconcile(p.ctx, name)
	if p.submit(inputs...); again > 0 {
		p.classes.AddAt(p.Clock.Now().Add(again), name)
	}
}

func (s *Simulation) claimed(_ context.Context, class string) (bool, error) {
	return slices.ContainsFunc(s.Cluster.Claims.List(), func(claim *api.NodeClaim) bool { return claim.Spec.NodeClassRef.Name == class }), nil
}

func (p *process) pollNotices() {
	if !p.acts() {
		return
	}
	inputs, notices, err := p.poller.PollNotices(p.ctx)
	p.unacknowledged = notices
	p.submit(inputs...)
	if err != nil {
		p.noticesSoon.Within(observer.RetryPeriod)
	}
}

func (p *process) acknowledgeNotices() {
	if !p.alive() {
		return
	}
	var notices []cloud.Notice
	p.unacknowledged = slices.DeleteFunc(p.unacknowledged, func(notice cloud.Notice) bool {
		settled := observer.Settled(p.engine.State(), notice)
		if settled {
			notices = append(notices, notice)
		}
		return settled
	})
	if len(notices) == 0 {
		return
	}
	if p.engine.Flush() != nil || p.poller.Acknowledge(p.ctx, notices) != nil {
		p.noticesSoon.Within(observer.RetryPeriod)
	}
}
