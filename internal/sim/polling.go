package sim

import (
	"context"
	"slices"
	"time"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/intake"
	"github.com/karp-sh/karp/internal/observer"
	"github.com/karp-sh/karp/internal/sim/clock"
	pb "github.com/karp-sh/karp/proto"
)

func (p *process) startPolling() {
	p.pollEvery(observer.CatalogPeriod, p.poller.PollCatalog)
	p.pollEvery(observer.InstancePeriod, p.poller.PollInstances)
	p.classes = clock.NewQueue(p.Clock, callLatency, p.pollClass)
	for _, class := range p.Cluster.Classes.List() {
		p.classes.Add(class.Name)
	}
	// A real process waits on the queue all the time. This one is told when there is something in it.
	p.noticesSoon = p.Clock.NewAlarm(p.whileAlive(p.pollNotices))
	p.noticesSoon.Within(callLatency)
}

func (p *process) pollEvery(period time.Duration, poll func(context.Context) ([]intake.Input, error)) {
	var alarm *clock.Alarm
	alarm = p.Clock.NewAlarm(p.whileAlive(func() {
		inputs, err := poll(p.ctx)
		p.submit(inputs...)
		if err != nil {
			alarm.Within(observer.RetryPeriod)
		} else {
			alarm.Within(period)
		}
	}))
	alarm.Within(callLatency)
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

func (p *process) pollClass(name string) {
	if !p.alive() {
		return
	}
	class := p.Cluster.Classes.Named(name)
	if class == nil {
		p.submit(intake.Observation{Kind: pb.ObjectKind_OBJECT_KIND_CLASS_SIZES, Name: name, Removed: true})
		return
	}
	use, again := observer.ClassUse{Write: p.leads() && !p.scenario.Shadow}, observer.ClassPeriod
	if class.DeletionTimestamp != nil {
		again = observer.RetryPeriod
		use.Claimed = slices.ContainsFunc(p.Cluster.Claims.List(), func(claim *api.NodeClaim) bool { return claim.Spec.NodeClassRef.Name == name })
	}
	inputs, err := p.poller.PollClass(p.ctx, class, use)
	p.submit(inputs...)
	if err != nil {
		again = observer.RetryPeriod
	}
	p.classes.AddAt(p.Clock.Now().Add(again), name)
}

func (p *process) pollNotices() {
	if p.scenario.Shadow || !p.leads() {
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
