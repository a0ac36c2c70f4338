package projection

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	pb "github.com/karp-sh/karp/proto"
)

// longestEventBytes cuts the messages that list every pool or pod.
const longestEventBytes = 500

type eventSubject struct {
	kind    string
	id      pb.ObjectKind
	reasons string
}

// eventSubjects lists the Events of Karpenter v1.14 that say why. Most of those on a claim have a twin on its
// node, and the rest tell of conditions, which the log has from the objects.
var eventSubjects = [...]eventSubject{
	{"Pod", pb.ObjectKind_OBJECT_KIND_POD, "Nominated FailedScheduling Evicted Disrupted"},
	{"Node", pb.ObjectKind_OBJECT_KIND_NODE, "FailedDraining AwaitingVolumeDetachment NodeRepairBlocked"},
	{"NodePool", pb.ObjectKind_OBJECT_KIND_POOL, "DisruptionBlocked ConsolidationApproved NoCompatibleInstanceTypes ZonalShiftActive ZonalShiftCleared"},
	{"NodeClaim", pb.ObjectKind_OBJECT_KIND_CLAIM, `DisruptionLaunching DisruptionTerminating DisruptionBlocked Unconsolidatable
		ConsolidationCandidate ConsolidationRejected ConsolidationApproved InsufficientCapacityError NodeClassNotReady FailedConsistencyCheck
		TerminationGracePeriodExpiring SpotInterrupted CapacityReservationInstanceInterrupted InstanceStopping InstanceTerminating
		InstanceUnhealthy TerminatingOnInterruption`},
}

// KarpenterReasons lists the reasons that KarpenterEvent lets through.
func KarpenterReasons() (reasons []string) {
	for _, subject := range eventSubjects {
		reasons = append(reasons, strings.Fields(subject.reasons)...)
	}
	return reasons
}

// KarpenterEvent returns what the log keeps of one of Karpenter's Events, or nil.
func KarpenterEvent(event *corev1.Event) *pb.KarpenterEvent {
	about := event.InvolvedObject
	i := slices.IndexFunc(eventSubjects[:], func(s eventSubject) bool {
		return s.kind == about.Kind && slices.Contains(strings.Fields(s.reasons), event.Reason)
	})
	if i < 0 || event.Reason == "DisruptionBlocked" && comesOrGoes(event.Message) {
		return nil
	}
	object := &pb.ObjectRef{Kind: eventSubjects[i].id, Name: about.Name}
	if object.Kind == pb.ObjectKind_OBJECT_KIND_POD {
		object.Name = about.Namespace + "/" + about.Name
	}
	object.Name = strings.ToValidUTF8(shortened(object.Name), "")
	kept := &pb.KarpenterEvent{
		Object: object, Reason: event.Reason, Message: strings.ToValidUTF8(shortened(event.Message), ""), Warning: event.Type == corev1.EventTypeWarning,
	}
	if event.Reason == "Nominated" {
		kept.Nominee = nomineeIn(kept.Message)
	}
	return kept
}

// comesOrGoes knows what Karpenter says of every node while it starts and while it ends.
func comesOrGoes(message string) bool {
	return slices.ContainsFunc([]string{"an associated node", "isn't initialized", "marked for deletion"}, func(end string) bool {
		return strings.HasSuffix(message, end)
	})
}

func shortened(text string) string {
	if len(text) > longestEventBytes {
		return text[:longestEventBytes] + "…"
	}
	return text
}

// nomineeIn reads the names from a message that ends in `nodeclaim/a, node/b`, so that they outlast redaction.
func nomineeIn(message string) *pb.HostRef {
	host := &pb.HostRef{}
	for word := range strings.FieldsSeq(strings.ReplaceAll(message, ",", " ")) {
		switch kind, name, _ := strings.Cut(word, "/"); kind {
		case "nodeclaim":
			host.Claim = name
		case "node":
			host.Node = name
		}
	}
	return host
}
