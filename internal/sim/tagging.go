package sim

import (
	"time"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/tagging"
)

func (s *Simulation) claimChanged(_, after *api.NodeClaim) {
	if s.karp != nil && after != nil {
		s.karp.tagSoon(after)
	}
}

func (p *process) tagSoon(claim *api.NodeClaim) {
	if job, due := tagging.JobOf(claim); due && p.acts() && !p.tagJobs[job] {
		p.tagJobs[job] = true
		p.tagAfter(tagging.FirstDelay, job, 0)
	}
}

func (p *process) tagAfter(delay time.Duration, job tagging.Job, failures int32) {
	p.Clock.After(delay, p.whileAlive(func() {
		if again := p.tagger.Try(p.ctx, job, failures); again > 0 {
			p.tagAfter(again, job, failures+1)
		} else {
			delete(p.tagJobs, job)
		}
	}))
}
