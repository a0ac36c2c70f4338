package describe

import (
	"cmp"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// EventKind names an event's kind as the schema does, with hyphens: "pod-removed", "decision".
func EventKind(e *pb.Event) string { return kindOf(e) }

// DecisionKind names a decision's kind in the same way: "create-claim", "evict".
func DecisionKind(d *pb.Decision) string { return kindOf(d) }

// Kinds lists every name that EventKind or DecisionKind can give.
func Kinds() (kinds []string) {
	for _, m := range []proto.Message{&pb.Event{}, &pb.Decision{}} {
		fields := m.ProtoReflect().Descriptor().Oneofs().ByName("kind").Fields()
		for i := range fields.Len() {
			kinds = append(kinds, kindName(fields.Get(i)))
		}
	}
	return kinds
}

func kindOf(m proto.Message) string {
	message := m.ProtoReflect()
	if field := message.WhichOneof(message.Descriptor().Oneofs().ByName("kind")); field != nil {
		return kindName(field)
	}
	return "unknown"
}

func kindName(field protoreflect.FieldDescriptor) string {
	return strings.ReplaceAll(string(field.Name()), "_", "-")
}

// Event words any event, without its time and sequence number.
func Event(e *pb.Event, names Names) string {
	for _, word := range [...]func(*pb.Event, Names) string{workloadEvent, ownEvent, nodeEvent, storageEvent, cloudEvent, capacityEvent} {
		if text := word(e, names); text != "" {
			return Clean(text)
		}
	}
	if kind, object := kinds.All.Observed(e); kind != nil {
		return Clean(Word(kind.ID) + " " + object.Name + " exists")
	}
	return "an event that this build does not know"
}

func workloadEvent(e *pb.Event, names Names) string {
	switch k := e.GetKind().(type) {
	case *pb.Event_Pod:
		return pod(k.Pod, names)
	case *pb.Event_PodRemoved:
		return "pod " + names.pod(k.PodRemoved) + " is gone"
	case *pb.Event_Template:
		return fmt.Sprintf("pods of %s (class %016x) each request %s", Owner(k.Template), k.Template.GetId(), Resources(k.Template.GetRequests()))
	case *pb.Event_SchedulerMessage:
		return "kube-scheduler says of " + names.class(k.SchedulerMessage.GetTemplate()) + ": " + k.SchedulerMessage.GetMessage()
	case *pb.Event_PodBudget:
		b := k.PodBudget
		return "PodDisruptionBudget " + b.GetName() + " allows " + Count(b.GetAllowed(), "eviction") + phrase.When(b.GetNeverAllows(), ", and never can allow any")
	case *pb.Event_DaemonSet:
		return "DaemonSet " + k.DaemonSet.GetName() + " requests " + Resources(k.DaemonSet.GetTemplate().GetRequests()) + " on each of its nodes"
	case *pb.Event_Namespace:
		return "namespace " + k.Namespace.GetName() + " has " + Count(len(k.Namespace.GetLabels()), "label")
	case *pb.Event_LimitRange:
		return "LimitRange " + k.LimitRange.GetName() + " requests " + Resources(k.LimitRange.GetDefaultRequests()) + " by default"
	case *pb.Event_Removed:
		return Word(k.Removed.GetKind()) + " " + k.Removed.GetName() + " no longer exists"
	default:
		return ""
	}
}

func pod(p *pb.Pod, names Names) string {
	name := names.pod(p.GetId())
	if strings.HasPrefix(name, "#") {
		name = cmp.Or(p.GetName(), name)
	}
	var exit string
	if x := p.GetExit(); x != nil {
		exit = fmt.Sprintf("%s ended with code %d", cmp.Or(phrase.With("container ", x.GetContainer()), "it"), x.GetCode()) +
			phrase.When(x.GetReason() != "", " ("+x.GetReason()+")") + phrase.When(x.GetRestarts() > 0, " after "+Count(x.GetRestarts(), "restart"))
	}
	return clauses("pod "+name+" "+podPhase(p.GetPhase())+phrase.With(" on ", p.GetNode()), exit, phrase.When(p.GetDeadlineMs() != 0, "it must stop by "+Time(p.GetDeadlineMs())))
}

func podPhase(phase pb.PodPhase) string {
	switch phase {
	case pb.PodPhase_POD_PHASE_UNSPECIFIED:
		return "waits for kube-scheduler"
	case pb.PodPhase_POD_PHASE_SUCCEEDED, pb.PodPhase_POD_PHASE_FAILED:
		return Word(phase)
	default:
		return "is " + Word(phase)
	}
}

func nodeEvent(e *pb.Event, _ Names) string {
	switch k := e.GetKind().(type) {
	case *pb.Event_Node:
		n := k.Node
		return "node " + n.GetName() + phrase.With(" ", machine(n.GetLabels())) + ": " + clauses(
			cmp.Or(phrase.When(model.IsTrue(n.GetConditions(), model.ConditionReady), "ready"), "not ready"),
			phrase.When(n.GetCordoned(), "cordoned"+phrase.With(" by ", n.GetCordonedBy())),
			phrase.When(len(n.GetTaints()) > 0, "tainted "+List(phrase.Each(n.GetTaints(), model.TaintText))+phrase.With(" by ", n.GetTaintedBy())),
			phrase.When(n.GetDoNotDisrupt(), "do-not-disrupt"), deleting(n.GetDeletedMs()))
	case *pb.Event_Claim:
		c := k.Claim
		return "claim " + c.GetName() + phrase.With(" ", machine(c.GetLabels())) + " in NodePool " + c.GetPool() + phrase.With(": ", clauses(
			phrase.With("node ", c.GetNode()), conditions(c.GetConditions()), deleting(c.GetDeletedMs())))
	case *pb.Event_Pool:
		p := k.Pool
		return fmt.Sprintf("NodePool %s, generation %d: ", p.GetName(), p.GetGeneration()) + clauses("node class "+p.GetNodeClass(),
			phrase.When(p.Replicas != nil, "static with "+Count(p.GetReplicas(), "replica")), cmp.Or(requirements(p.GetRequirements()), "no requirements"),
			phrase.With("limits ", limits(p.GetLimits())), flaws(p.GetFlaws()), deleting(p.GetDeletedMs()))
	case *pb.Event_KarpenterEvent:
		said := k.KarpenterEvent
		return "Karpenter " + phrase.Either(said.GetWarning(), "warns", "says") + " of " + Word(said.GetObject().GetKind()) + " " + said.GetObject().GetName() + ": " +
			KarpenterEvent(said) + phrase.When(said.GetSkipped() > 0, "; left out before this, as they came too fast: "+Count(said.GetSkipped(), "Event"))
	case *pb.Event_NodeClass:
		c := k.NodeClass
		return fmt.Sprintf("EC2NodeClass %s, generation %d: ", c.GetName(), c.GetGeneration()) + clauses(conditions(c.GetConditions()),
			Count(len(c.GetSubnets()), "subnet"), phrase.With("images ", List(phrase.Each(c.GetImages(), (*pb.Image).GetId))), flaws(c.GetFlaws()), deleting(c.GetDeletedMs()))
	default:
		return ""
	}
}

// KarpenterEvent gives an Event's message and reason.
func KarpenterEvent(e *pb.KarpenterEvent) string { return e.GetMessage() + " (" + e.GetReason() + ")" }

func machine(labels model.Labels) string {
	text := Offering(model.OfferingOf(labels))
	return phrase.When(text != "", "("+text+")")
}

func conditions(all []*pb.Condition) string {
	return strings.Join(phrase.Each(all, func(c *pb.Condition) string { return condition(c.GetType(), c.GetStatus(), c.GetReason()) }), ", ")
}

func flaws(all []*pb.Flaw) string {
	return clauses(phrase.Each(all, func(f *pb.Flaw) string {
		return Word(f.GetKind()) + " " + f.GetField() + phrase.With(": ", f.GetMessage())
	})...)
}

func limits(all []*pb.Amount) string {
	return List(phrase.Each(all, func(a *pb.Amount) string { return a.GetName() + " " + Quantity(a.GetName(), a.GetValue()) }))
}

func deleting(ms int64) string { return phrase.When(ms != 0, "being deleted") }

func storageEvent(e *pb.Event, _ Names) string {
	switch k := e.GetKind().(type) {
	case *pb.Event_VolumeClaim:
		return "volume claim " + k.VolumeClaim.GetName() + cmp.Or(phrase.With(" is bound to ", k.VolumeClaim.GetVolume()), " is not bound")
	case *pb.Event_Volume:
		return "volume " + k.Volume.GetName() + " exists" + phrase.With(" with driver ", k.Volume.GetDriver())
	case *pb.Event_StorageClass:
		c := k.StorageClass
		return "storage class " + c.GetName() + " uses " + c.GetDriver() + phrase.When(c.GetWaitsForConsumer(), " and waits for the first consumer")
	case *pb.Event_CsiNode:
		return "node " + k.CsiNode.GetName() + " can attach " + cmp.Or(limits(k.CsiNode.GetLimits()), "any number of volumes")
	case *pb.Event_VolumeAttachment:
		return "volume " + k.VolumeAttachment.GetVolume() + " is attached to node " + k.VolumeAttachment.GetNode()
	default:
		return ""
	}
}

func cloudEvent(e *pb.Event, _ Names) string {
	switch k := e.GetKind().(type) {
	case *pb.Event_Instance:
		i := k.Instance
		return "instance " + i.GetProviderId() + " (" + Offering(i.GetOffering()) + ") is " + cmp.Or(phrase.When(i.GetEnding(), "shutting down"), "running")
	case *pb.Event_Catalog:
		c := k.Catalog
		return clauses("the catalog has "+Count(len(c.GetTypes()), "instance type")+" in "+Count(len(c.GetZones()), "zone"),
			phrase.When(c.GetBuiltinPrices(), "prices are the built-in ones"), phrase.When(c.GetModelledSpot(), "spot prices are modelled"))
	case *pb.Event_Prices:
		return "new prices: " + List(phrase.Each(k.Prices.GetOfferings(), Offering))
	case *pb.Event_ClassSizes:
		c := k.ClassSizes
		return "node class " + c.GetNodeClass() + " can launch " + Count(len(c.GetSizes()), "instance type") + phrase.With(" in ", List(c.GetZones())) +
			phrase.With("; its capacity reservations are ", List(phrase.Each(c.GetReservations(), Reservation)))
	case *pb.Event_Interruption:
		if found := Finding(k.Interruption); found != "" {
			return "instance " + k.Interruption.GetInstanceId() + " " + found
		}
		return "the cloud gave notice for instance " + k.Interruption.GetInstanceId() + ": " + Word(k.Interruption.GetKind())
	case *pb.Event_CloudHealth:
		if health := k.CloudHealth; health.GetWatch() {
			return "the gate " + health.Operation + cmp.Or(phrase.With(" is on and has no effect: ", health.Error), " now takes effect")
		}
		return "the cloud call " + k.CloudHealth.GetOperation() + cmp.Or(phrase.With(" is failing: ", k.CloudHealth.GetError()), " works again")
	default:
		return ""
	}
}

func ownEvent(e *pb.Event, names Names) string {
	switch k := e.GetKind().(type) {
	case *pb.Event_Pass:
		return Word(k.Pass.GetStage()) + " pass with " + Count(k.Pass.GetDecisions(), "decision")
	case *pb.Event_Decision:
		return Decision(k.Decision, names)
	case *pb.Event_Proposal:
		return "proposed in shadow mode: " + Decision(k.Proposal, names)
	case *pb.Event_Outcome:
		return Outcome(k.Outcome, names)
	case *pb.Event_Epoch:
		p := k.Epoch
		return fmt.Sprintf("epoch %016x begins as %s", p.GetId(), Word(p.GetRole())) + phrase.With(" on ", p.GetReplica()) + phrase.With(", build ", p.GetBuild()) +
			" (" + Versions(p.GetVersions()) + ")" + phrase.With(", cloud ", p.GetCloud())
	case *pb.Event_Settings:
		return "settings: " + Settings(k.Settings)
	case *pb.Event_Sync:
		return "the " + Word(k.Sync.GetKind()) + " list is " + cmp.Or(phrase.When(k.Sync.GetLost(), "out of date: its watch broke"), "up to date")
	case *pb.Event_Checkpoint:
		return fmt.Sprintf("the state's hash is %.8x", k.Checkpoint.GetStateHash())
	case *pb.Event_LogHealth:
		if h := k.LogHealth; h.GetRecovered() {
			return clauses("the log can be written again", phrase.When(h.GetLastLost() != 0, fmt.Sprintf("events %d to %d are lost", h.GetFirstLost(), h.GetLastLost())), h.GetError())
		}
		return "the log cannot be written: " + k.LogHealth.GetError()
	case *pb.Event_Quarantine:
		return quarantine(k.Quarantine)
	default:
		return ""
	}
}

func quarantine(q *pb.Quarantine) string {
	object := Word(q.GetObject().GetKind()) + " " + q.GetObject().GetName()
	switch {
	case q.GetLifted():
		return object + " is no longer quarantined"
	case q.GetUnreadable():
		return object + " cannot be read, and is ignored until it can: " + q.GetFailure()
	default:
		return object + " made karp fail and is ignored from now on: " + q.GetFailure()
	}
}

// Versions words the three versions that decide whether a replay must be exact.
func Versions(v *pb.Versions) string {
	return fmt.Sprintf("format %d, reducer %d, policy %d", v.GetFormat(), v.GetReducer(), v.GetPolicy())
}

// Settings words every setting that can change a decision.
func Settings(s *pb.Settings) string {
	onOff := func(name string, on bool) string { return name + cmp.Or(phrase.When(on, " on"), " off") }
	return clauses(
		"batches close after "+Duration(s.GetBatchIdleMs())+" idle or "+Duration(s.GetBatchMaxMs()),
		onOff("churn guard", s.GetGuard()), onOff("spot-to-spot consolidation", s.GetSpotToSpot()),
		onOff("node repair", s.GetNodeRepair()), onOff("reservation taint", s.GetReservationTaint()),
		phrase.When(s.GetIgnorePreferences(), "preferences ignored"), phrase.When(s.GetBestEffortMinValues(), "minValues best effort"),
		phrase.With("cluster limits ", limits(s.GetClusterLimits())), phrase.With("largest node ", limits(s.GetMaxNodeSize())),
		fmt.Sprintf("a consolidation must save %d%%", s.GetMinSavingPercent()),
		phrase.When(s.GetEvictionMicros() != 0, "an eviction is priced at "+Dollars(s.GetEvictionMicros())),
		"launch within "+Duration(s.GetLaunchTimeoutMs()), "register within "+Duration(s.GetRegistrationTimeoutMs()),
		phrase.When(s.GetInitializationTimeoutMs() != 0, "initialize within "+Duration(s.GetInitializationTimeoutMs())),
		phrase.When(s.GetOpenTogetherMs() != 0, "nodes open together within "+Duration(s.GetOpenTogetherMs())),
		phrase.When(s.GetLastReplicaTimeoutMs() != 0, "a last replica waits up to "+Duration(s.GetLastReplicaTimeoutMs())),
		phrase.When(s.GetStartBeforeEvict(), "a lone replica's successor starts first"),
		phrase.When(s.GetRollSoakMs() != 0, "a roll soaks for "+Duration(s.GetRollSoakMs())),
		phrase.When(s.GetMakeRoom(), "pods move to make room"),
		phrase.When(s.GetReservedCapacity(), "capacity reservations on"), phrase.When(s.GetNodeOverlay(), "NodeOverlays on"),
		phrase.When(s.GetStaticCapacity(), "static pools on"), phrase.When(s.GetCapacityBuffer(), "CapacityBuffers on"), phrase.When(s.GetZonalShift(), "zonal shift on"),
	)
}
