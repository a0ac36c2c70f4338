package describe

import (
	"fmt"

	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

func findingReason(r *pb.Reason) string {
	subject, detail := r.GetSubject(), r.GetDetail()
	switch r.GetCode() {
	case pb.Reason_CODE_STATUS_CHECK_FAILED:
		return "its " + checkName(pb.Interruption_Kind(pb.Interruption_Kind_value["KIND_"+subject])) + " has failed for " + Duration(r.GetLimit()) + ", so nothing protects its pods"
	case pb.Reason_CODE_CAPACITY_SHORT:
		return fmt.Sprintf("the node has %s %s, under 90%% of the %s that its claim expects", detail, Quantity(detail, r.GetAmount()), Quantity(detail, r.GetLimit()))
	case pb.Reason_CODE_INHERITED_DRIFT:
		return "Karpenter had marked it as drifted (" + subject + ") and had not replaced it yet"
	case pb.Reason_CODE_INHERITED_LAUNCH:
		return "claim " + subject + ", which Karpenter may have launched to replace it, is waited for" + until(r.GetUntilMs())
	default:
		return ""
	}
}

func checkName(kind pb.Interruption_Kind) string {
	return phrase.Either(kind == pb.Interruption_KIND_SYSTEM_STATUS, "system", "instance") + " status check"
}

// Finding words what polling found of an instance, to follow its name. It gives "" for a notice from the queue.
func Finding(found *pb.Interruption) string {
	switch found.GetKind() {
	case pb.Interruption_KIND_INSTANCE_STATUS, pb.Interruption_KIND_SYSTEM_STATUS:
		return "has failed its " + checkName(found.Kind) + " since " + Time(found.SentMs)
	case pb.Interruption_KIND_EVENT_STATUS:
		return "is scheduled to be retired, stopped, rebooted or maintained"
	default:
		return ""
	}
}
