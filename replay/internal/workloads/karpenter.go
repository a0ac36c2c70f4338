package workloads

import pb "github.com/karp-sh/karp/proto"

// Karpenter is the Removal.By of a drain in a shadow's log.
const Karpenter = "Karpenter"

// RemovalOf returns why a claim is being removed, as far as the log has shown.
func (m *machines) RemovalOf(claim string) pb.RemovalReason {
	if c := m.claims[claim]; c != nil {
		return c.removal.Reason
	}
	return pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED
}

// karpenterSaid learns of an interruption, which a shadow has no notice of and the claim does not show.
func (m *machines) karpenterSaid(e *pb.KarpenterEvent) {
	if c := m.claims[e.Object.GetName()]; c != nil && e.Reason == "TerminatingOnInterruption" {
		c.removal.Reason = pb.RemovalReason_REMOVAL_REASON_INTERRUPTED
	}
}
