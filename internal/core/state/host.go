package state

import (
	"cmp"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// Host is a place for pods, present or to come: a claim, a node, or the two joined by provider ID.
type Host struct {
	// Free is what is allocatable and not used by bound pods. Reservations are not taken off.
	Free model.Resources
	// Open is false for a host that is leaving, or whose size is not known.
	Open bool

	// Claim is as observed, and nil while it is only planned.
	Claim  *pb.Claim
	Node   *pb.Node
	Memory *pb.HostMemory

	// Labels and Taints are those that the host has or, until it is initialized, will have.
	Labels      model.Labels
	Taints      []*pb.Taint
	Allocatable model.Resources
	// Offering is what was launched or, before that, planned. It has no price, and is nil if unknown.
	Offering *pb.Offering
	Pool     string

	filed    filing
	load     *load
	heapSlot int `history:"value"`
}

// HostsByOrder sorts hosts by first appearance.
func HostsByOrder(a, b *Host) int { return cmp.Compare(a.Memory.Order, b.Memory.Order) }

// Spec returns the claim as observed or planned, or nil for a node without one.
func (h *Host) Spec() *pb.Claim {
	if h.Claim != nil {
		return h.Claim
	}
	return h.Memory.Planned
}

// Ref names the host in a decision.
func (h *Host) Ref() *pb.HostRef {
	return &pb.HostRef{Claim: h.Spec().GetName(), Node: h.Node.GetName()}
}

// ProviderID returns the ID of the host's instance, or "".
func (h *Host) ProviderID() string {
	return cmp.Or(h.Claim.GetProviderId(), h.Memory.Instance.GetProviderId(), h.Node.GetProviderId())
}

// Launched reports whether the host has an instance or a node.
func (h *Host) Launched() bool { return h.Node != nil || h.ProviderID() != "" }

// Registered reports whether karp has taken the claim's node in.
func (h *Host) Registered() bool {
	return model.IsTrue(h.Claim.GetConditions(), model.ConditionRegistered)
}

// Initialized reports whether the host has finished starting. A node without a claim has.
func (h *Host) Initialized() bool {
	return h.Spec() == nil || model.IsTrue(h.Claim.GetConditions(), model.ConditionInitialized)
}

// InitializedMs returns when the claim was initialized, or 0.
func (h *Host) InitializedMs() int64 {
	if c := model.FindCondition(h.Claim.GetConditions(), model.ConditionInitialized); c.GetStatus() == pb.Truth_TRUTH_TRUE {
		return c.SinceMs
	}
	return 0
}

// Ready reports whether the host has a node that is Ready.
func (h *Host) Ready() bool { return model.IsTrue(h.Node.GetConditions(), model.ConditionReady) }

// TakesPods reports whether the host is running and open, so that a pod could bind there now.
func (h *Host) TakesPods() bool { return h.Open && h.Initialized() && h.Ready() }

// Drifted reports whether the host's claim is marked as drifted.
func (h *Host) Drifted() bool { return model.IsTrue(h.Claim.GetConditions(), model.ConditionDrifted) }

// Deleting reports whether the host's removal can no longer be called off.
func (h *Host) Deleting() bool {
	return h.Claim.GetDeletedMs() != 0 || h.Node.GetDeletedMs() != 0 || h.Memory.Removal != pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED
}

// MarkedForDeletion reports whether the host is being deleted, or a move is to remove it.
func (h *Host) MarkedForDeletion() bool { return h.Deleting() || h.Memory.Move != 0 }

// Busy reports whether an open intent concerns the host.
func (h *Host) Busy() bool { return len(h.Memory.Intents) > 0 }

// Pods returns the unfinished pods on the host, by ID. The slice is not a copy.
func (h *Host) Pods() []*Pod {
	if h.load == nil {
		return nil
	}
	return h.load.pods
}

// NonDaemonPods counts the unfinished pods that are neither daemons nor mirrors.
func (h *Host) NonDaemonPods() int {
	if h.load == nil {
		return 0
	}
	return h.load.nonDaemons
}

// Used sums the requests of the host's pods.
func (h *Host) Used() model.Resources {
	if h.load == nil {
		return model.Resources{}
	}
	return h.load.used
}

// Work sums the requests of the pods that are neither daemons nor stopping.
func (h *Host) Work() model.Resources {
	if h.load == nil {
		return model.Resources{}
	}
	return h.load.work
}

// Room is what the host's daemons leave for other pods.
func (h *Host) Room() model.Resources {
	if h.load == nil {
		return h.Allocatable
	}
	return h.Allocatable.Plus(h.load.daemons, -1)
}

// Steered reports whether new pods are being steered away from the host.
func (h *Host) Steered() bool { return h.Memory.SteeredMs != 0 }

// Capacity is what the host counts for against limits. Until it is launched, that is the most
// that any of its instance types has.
func (h *Host) Capacity() model.Resources { return h.filed.capacity }

// WarningKey is how HostMemory.warned remembers that a warning has been given.
func WarningKey(reason *pb.Reason) string { return reason.Code.String() + " " + reason.Subject }

// EnoughListings of the instances, two minutes apart, span at least four minutes whatever the clock does.
const EnoughListings = 3
