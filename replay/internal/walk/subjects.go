package walk

import (
	"cmp"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// Subjects is what an event is about. A claim, its node and its instance always come together.
type Subjects struct {
	// Objects holds names, as namespace/name where there is a namespace, and provider IDs. It is sorted.
	Objects []string
	Pools   []string
}

// SubjectsOf takes the state from before the event.
func SubjectsOf(event *pb.Event, s *state.State) Subjects {
	c := collector{state: s}
	c.event(event)
	tidy := func(names []string) []string {
		slices.Sort(names)
		return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
	}
	return Subjects{Objects: tidy(append(c.Objects, c.Pools...)), Pools: tidy(c.Pools)}
}

type collector struct {
	Subjects
	state *state.State
}

func (c *collector) name(names ...string) { c.Objects = append(c.Objects, names...) }

func (c *collector) pool(names ...string) { c.Pools = append(c.Pools, names...) }

func (c *collector) host(h *state.Host) {
	if h != nil {
		c.name(h.Spec().GetName(), h.Node.GetName(), h.ProviderID())
		c.pool(h.Pool)
	}
}

func (c *collector) claims(names ...string) {
	for _, name := range names {
		c.name(name)
		c.host(c.state.HostOfClaim(name))
	}
}

func (c *collector) node(name string) {
	c.name(name)
	c.host(c.state.HostOfNode(name))
}

func (c *collector) instance(providerID string) {
	c.name(providerID)
	c.host(c.state.ClaimOfInstance(providerID))
}

func (c *collector) owner(t *pb.PodTemplate) {
	if t.GetOwner() != nil {
		c.name(t.Namespace + "/" + t.Owner.Name)
	}
}

func (c *collector) pods(ids ...uint64) {
	for _, id := range ids {
		if pod := c.state.Pods.Get(id); pod != nil {
			c.name(pod.QualifiedName())
			c.owner(pod.Class.Template)
		}
	}
}

func (c *collector) podRefs(refs []*pb.PodRef) {
	for _, ref := range refs {
		c.name(ref.Namespace + "/" + ref.Name)
		c.pods(ref.Id)
	}
}

func (c *collector) waitingPods(template uint64) {
	if class := c.state.PodClasses.Get(template); class != nil {
		c.owner(class.Template)
		for _, pod := range class.Unbound {
			c.name(pod.QualifiedName())
		}
	}
}

func (c *collector) counts(counts []*pb.PodCount) {
	for _, count := range counts {
		if class := c.state.PodClasses.Get(count.Template); class != nil {
			c.owner(class.Template)
		}
	}
}

func (c *collector) event(event *pb.Event) {
	switch k := event.Kind.(type) {
	case *pb.Event_Pod:
		c.pods(k.Pod.Id)
		c.node(k.Pod.Node)
		if class := c.state.PodClasses.Get(k.Pod.Template); class != nil && k.Pod.Name != "" {
			c.name(class.Template.Namespace + "/" + k.Pod.Name)
			c.owner(class.Template)
		}
	case *pb.Event_PodRemoved:
		if pod := c.state.Pods.Get(k.PodRemoved); pod != nil {
			c.pods(pod.ID)
			c.node(pod.Node)
		}
	case *pb.Event_Template:
		c.owner(k.Template)
	case *pb.Event_SchedulerMessage:
		c.waitingPods(k.SchedulerMessage.Template)
	case *pb.Event_Node:
		c.node(k.Node.Name)
		c.instance(k.Node.ProviderId)
		c.pool(model.Labels(k.Node.Labels).Value(model.LabelPool))
	case *pb.Event_Claim:
		c.claims(k.Claim.Name)
		c.name(k.Claim.Node, k.Claim.ProviderId)
		c.pool(k.Claim.Pool)
	case *pb.Event_Instance:
		c.instance(k.Instance.ProviderId)
		c.pool(k.Instance.Pool)
	case *pb.Event_Interruption:
		c.interruption(k.Interruption)
	case *pb.Event_Removed:
		c.object(k.Removed)
	case *pb.Event_KarpenterEvent:
		c.object(k.KarpenterEvent.Object)
		c.claims(k.KarpenterEvent.Nominee.GetClaim())
		c.node(k.KarpenterEvent.Nominee.GetNode())
	case *pb.Event_Quarantine:
		c.object(k.Quarantine.Object)
	case *pb.Event_Decision, *pb.Event_Proposal:
		c.decision(cmp.Or(event.GetDecision(), event.GetProposal()))
	case *pb.Event_Outcome:
		c.decision(c.state.Intents.Get(k.Outcome.Intent).GetDecision())
		for _, instance := range k.Outcome.Instances {
			c.name(instance.ProviderId)
		}
	default:
		c.pool(event.GetPool().GetName())
		c.node(cmp.Or(event.GetCsiNode().GetName(), event.GetVolumeAttachment().GetNode()))
		_, object := kinds.All.Observed(event)
		c.name(object.Name, event.GetVolumeAttachment().GetVolume())
	}
}

func (c *collector) interruption(notice *pb.Interruption) {
	c.name(notice.InstanceId)
	c.host(c.state.ClaimOfInstance(notice.InstanceId))
}

func (c *collector) object(ref *pb.ObjectRef) {
	switch name := ref.GetName(); ref.GetKind() {
	case pb.ObjectKind_OBJECT_KIND_CLAIM:
		c.claims(name)
	case pb.ObjectKind_OBJECT_KIND_NODE:
		c.node(name)
	case pb.ObjectKind_OBJECT_KIND_INSTANCE:
		c.instance(name)
		c.pool(c.state.Instances.Get(name).GetPool())
	case pb.ObjectKind_OBJECT_KIND_POOL:
		c.pool(name)
	default:
		c.name(name)
	}
}

// decision leans on getters giving zero values for the kinds that the decision is not.
func (c *collector) decision(d *pb.Decision) {
	host := cmp.Or(d.GetReserve().GetHost(), d.GetRelease().GetHost())
	measure := cmp.Or(d.GetTakeMeasure(), d.GetLiftMeasure())
	move := cmp.Or(d.GetStartMove(), c.state.Moves.Get(cmp.Or(d.GetCommitMove().GetMove(), d.GetEndMove().GetMove(), d.GetSettleMove().GetMove())).GetPlan())

	c.claims(cmp.Or(d.GetCreateClaim().GetClaim().GetName(), d.GetUpdateClaim().GetClaim(), d.GetUpdateNode().GetClaim(), d.GetDeleteClaim().GetClaim(),
		d.GetEvict().GetClaim(), d.GetTerminate().GetClaim(), d.GetFinalize().GetClaim(), d.GetAdmit().GetClaim(), host.GetClaim(),
		d.GetKeep().GetClaim(), d.GetWait().GetClaim(), d.GetWarn().GetClaim(), d.GetStrike().GetClaim(), d.GetDetach().GetClaim()))
	c.claims(slices.Concat(d.GetLaunch().GetClaims(), move.GetClaims(), move.GetReplacements())...)
	c.node(cmp.Or(d.GetUpdateNode().GetNode(), d.GetEvict().GetNode(), d.GetFinalize().GetNode(), host.GetNode()))
	c.pool(d.GetCreateClaim().GetClaim().GetPool(), d.GetUpdatePool().GetPool(), d.GetWarn().GetPool(), d.GetStrike().GetPool(), measure.GetPool(),
		d.GetJudgeRoll().GetPool(), d.GetLearnSize().GetPool())
	c.pods(slices.Concat(d.GetCreateClaim().GetPods(), d.GetReserve().GetPods())...)
	c.podRefs(slices.Concat(d.GetEvict().GetPods(), d.GetAdmit().GetPods()))
	if detach := d.GetDetach(); detach != nil {
		c.podRefs([]*pb.PodRef{detach.Pod})
	}
	c.counts(slices.Concat(d.GetReserve().GetCounts(), d.GetRelease().GetCounts(), move.GetPods()))
	c.name(d.GetTerminate().GetProviderId(), d.GetLearnSize().GetNodeClass())
	if _, owner, found := strings.Cut(cmp.Or(measure.GetOwner(), d.GetStrike().GetOwner()), " "); found {
		c.name(owner)
	}
	if refuse := d.GetRefuse(); refuse != nil {
		c.waitingPods(refuse.Template)
		for _, reason := range d.Reasons {
			c.pool(reason.Pool)
		}
	}
}
