package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/core/step"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
	"github.com/karp-sh/karp/scheduler"
)

// The clock and the epoch are fixed, so that the same input always gives the same plan.
const (
	startMs = 1_767_225_600_000 // 2026-01-01 UTC
	epochID = 0x706c616e
)

// Plan makes one provisioning pass. It refuses a cluster with errors among its Findings.
func (c *Cluster) Plan(from *catalog.Catalog, settings *pb.Settings) (*Result, error) {
	if err := c.Findings.Err(); err != nil {
		return nil, err
	}
	supply := c.Supply(from)
	if err := supply.Findings.Err(); err != nil {
		return nil, err
	}
	if err := c.Account.check(c.Set, supply); err != nil {
		return nil, err
	}
	if !settings.ReservedCapacity {
		for _, sizes := range supply.Sizes {
			sizes.Reservations = nil
		}
	}
	result, err := c.plan(supply, settings)
	if err == nil {
		result.Assumptions = slices.Concat(result.Assumptions, c.closedGates(settings), c.Account.gaps(c.Set, supply, settings))
	}
	return result, err
}

func (c *Cluster) plan(supply *Supply, settings *pb.Settings) (*Result, error) {
	result := &Result{ModelledSpot: supply.Catalog.ModelledSpot}
	for _, finding := range supply.Findings {
		result.Assumptions = append(result.Assumptions, finding.String())
	}
	s := step.New(reducer.New(), scheduler.New(), func(event *pb.Event) {
		if decision := event.GetDecision(); decision != nil {
			result.Decisions = append(result.Decisions, decision)
		}
	})
	err := step.Contain(func() error {
		if err := c.observe(s, supply, settings, result); err != nil {
			return err
		}
		wall, cpu := time.Now(), cpuTime()
		defer func() { result.Solve = Timing{time.Since(wall).Seconds(), (cpuTime() - cpu).Seconds()} }()
		return provision(s)
	})
	if err != nil {
		return nil, fmt.Errorf("the planner failed, which is a bug in karp: %w", err)
	}
	after := state.Open(s.State())
	result.fill(c.pods, after)
	result.noteMissingNodes(c.pods, after)
	result.noteConflicts(after)
	if err := step.Contain(func() error { return result.explainShortPools(s) }); err != nil {
		return nil, fmt.Errorf("the planner failed, which is a bug in karp: %w", err)
	}
	return result, nil
}

// observe gives the step what a controller's first listing of this cluster would.
func (c *Cluster) observe(s *step.Step, supply *Supply, settings *pb.Settings, result *Result) error {
	epoch := &pb.Epoch{Id: epochID, Role: pb.Epoch_ROLE_LEADER, Simulation: true, Kinds: kinds.All.Needed(settings, nil)}
	err := s.Apply(startMs, &pb.Event{Kind: &pb.Event_Epoch{Epoch: epoch}}, &pb.Event{Kind: &pb.Event_Settings{Settings: settings}})
	in := intake.New(nil)
	var events []*pb.Event
	take := func(input intake.Input) {
		if o, is := input.(intake.Observation); is && !kinds.All.Find(o.Kind).AskedFor(settings) {
			return
		}
		if err == nil {
			events = in.Take(events[:0], startMs, input)
			err = s.Apply(startMs, events...)
		}
	}
	supply.observe(take)
	c.observeObjects(take)
	if settings.CapacityBuffer {
		c.observeBufferSources(take)
	}
	if counts := c.Account.counts(supply, state.Open(s.State())); counts != nil && err == nil {
		err = s.Apply(startMs, &pb.Event{Kind: &pb.Event_ReservationCounts{ReservationCounts: counts}})
	}
	if c.observeVolumeClaims(take) {
		result.Assumptions = append(result.Assumptions,
			"warning: the input has no StorageClass, so new volumes are taken to be EBS volumes that are made in their pod's zone")
	}
	c.observeNamespaces(take)
	if err == nil {
		err = c.applyPods(s)
	}
	for _, kind := range epoch.Kinds {
		take(intake.ListEnd{Kind: kind})
	}
	return err
}

// provision runs the passes that are due when the batch closes, up to the one that provisions. Static pools
// and buffers get passes of their own, so with them it goes on until one decides nothing.
func provision(s *step.Step) error {
	now := state.Open(s.State())
	for dueMs := now.DueMs(pb.Pass_STAGE_PROVISION); dueMs != 0; {
		before := now.Seq
		pass, err := s.Pass(dueMs)
		if err != nil || pass == nil {
			return err
		}
		if pass.Stage == pb.Pass_STAGE_PROVISION {
			if decided := now.Seq > before+1; !decided || !hasStandingDemand(now) {
				break
			}
			if dueMs = now.DueMs(pb.Pass_STAGE_PROVISION); dueMs > now.NowMs+model.Second {
				break
			}
		}
	}
	return nil
}

// noteMissingNodes warns of a dump that has pods and lacks their nodes, whose plan would look complete.
func (r *Result) noteMissingNodes(pods []pod, after *state.State) {
	count, nodes := 0, map[string]bool{}
	for i := range pods {
		if p := &pods[i]; p.node != "" && p.live() && after.HostOfNode(p.node) == nil {
			count, nodes[p.node] = count+1, true
		}
	}
	if count > 0 {
		r.Assumptions = append(r.Assumptions, fmt.Sprintf(
			"warning: the input lacks %s (%s) with %s bound there; such pods are taken to stay, and such nodes to have no room. Add the output of kubectl get nodes -o yaml",
			describe.Count(len(nodes), "Node"), describe.List(slices.Sorted(maps.Keys(nodes))), describe.Count(count, "pod")))
	}
}
