package sim

import (
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

// narrateEvent tells what karp adds and takes away, and what keeps it from doing so.
func (p *process) narrateEvent(event *pb.Event) {
	switch decision, outcome := event.GetDecision(), event.GetOutcome(); {
	case decision.GetLaunch() != nil:
		p.launches[event.Seq] = decision
	case p.launches[outcome.GetIntent()] != nil:
		p.narrateLaunch(p.launches[outcome.Intent].GetLaunch(), outcome)
		delete(p.launches, outcome.Intent)
	case decision.GetCreateClaim() != nil:
		// Its reasons tally every offering that was ruled out, which is for karp-replay explain.
		p.narrate("%s", describe.Action(decision, p.names()))
	case newsworthy(decision):
		p.narrate("%s", describe.Decision(decision, p.names()))
	case newsworthy(event.GetProposal()):
		p.narrate("karp would %s", describe.Action(event.GetProposal(), p.names()))
	}
}

func (p *process) narrateLaunch(launch *pb.Launch, outcome *pb.Outcome) {
	if outcome.Error != "" || len(outcome.Shortages) > 0 || len(outcome.Instances) != len(launch.Claims) {
		p.narrate("%s", describe.Outcome(outcome, p.names()))
		return
	}
	for i, instance := range outcome.Instances {
		p.narrate("launched %s for claim %s", describe.Offering(instance.Offering), launch.Claims[i])
	}
}

func newsworthy(decision *pb.Decision) bool {
	switch kind := decision.GetKind().(type) {
	case *pb.Decision_CreateClaim, *pb.Decision_DeleteClaim, *pb.Decision_StartMove, *pb.Decision_EndMove,
		*pb.Decision_TakeMeasure, *pb.Decision_LiftMeasure, *pb.Decision_LearnSize, *pb.Decision_Warn:
		return true
	case *pb.Decision_Refuse:
		return kind.Refuse.Count > 0
	case *pb.Decision_Terminate:
		return kind.Terminate.Claim == ""
	default:
		return false
	}
}

func (p *process) names() describe.Names {
	view := state.Open(p.engine.State())
	return describe.Names{
		Pod: func(id uint64) string {
			if pod := view.Pods.Get(id); pod != nil {
				return pod.Class.Template.Namespace + "/" + pod.Name
			}
			return ""
		},
		Template: func(id uint64) *pb.PodTemplate {
			if class := view.PodClasses.Get(id); class != nil {
				return class.Template
			}
			return nil
		},
		Intent: func(seq uint64) *pb.Decision { return p.launches[seq] },
	}
}
