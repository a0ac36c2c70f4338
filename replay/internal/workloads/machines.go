package workloads

import (
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// machines keeps what can end a node's pods. A node outlasts its object for as long as it has pods.
type machines struct {
	nodes  map[string]*node
	claims map[string]*claim
	// These are by instance ID.
	nodeOf  map[string]*node
	claimOf map[string]*claim
}

type node struct {
	name, instance string
	claim          *claim
	pods           int
	createdMs      int64

	observed, wasReady                          bool
	deleting, gone, down, interrupted, cordoned bool
	cordonedBy, taintedBy                       string
	// expelling holds its NoExecute taints.
	expelling []*pb.Taint
}

type claim struct {
	name, pool, instance string
	createdMs            int64
	deleting             bool
	removal              Removal
}

func newMachines() machines {
	return machines{map[string]*node{}, map[string]*claim{}, map[string]*node{}, map[string]*claim{}}
}

func (m *machines) foundMachines(hosts []*pb.Host) {
	before := m.claims
	m.claims, m.nodeOf, m.claimOf = map[string]*claim{}, map[string]*node{}, map[string]*claim{}
	for name, n := range m.nodes {
		if n.observed = false; n.pods == 0 {
			delete(m.nodes, name)
		}
	}
	for _, h := range hosts {
		if h.Claim != nil {
			c := m.observeClaim(h.Claim)
			if known := before[c.name]; known != nil && known.removal.Decision.Set() {
				c.removal = known.removal
			} else if reason := h.Memory.GetRemoval(); reason != pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED {
				c.removal = Removal{Reason: reason, Move: h.Memory.Move}
			}
		}
		if h.Node != nil {
			m.observeNode(h.Node)
		}
		if notice := h.Memory.GetInterruption(); notice != nil {
			m.interrupted(notice)
		}
	}
}

func (m *machines) node(name string) *node {
	n := m.nodes[name]
	if n == nil {
		n = &node{name: name}
		m.nodes[name] = n
	}
	return n
}

func (m *machines) holdNode(name string) *node {
	n := m.node(name)
	n.pods++
	return n
}

func (m *machines) releaseNode(n *node) {
	if n == nil {
		return
	}
	if n.pods--; n.pods == 0 && !n.observed && m.nodes[n.name] == n {
		delete(m.nodes, n.name)
	}
}

func (m *machines) observeNode(event *pb.Node) {
	n, instance := m.node(event.Name), state.InstanceID(event.ProviderId)
	if n.gone || n.instance != "" && n.instance != instance {
		// Another machine has taken the name.
		n.gone = true
		delete(m.nodeOf, n.instance)
		delete(m.nodes, n.name)
		n = m.node(event.Name)
	}
	if n.instance = instance; instance != "" {
		if m.nodeOf[instance] = n; m.claimOf[instance] != nil {
			n.claim = m.claimOf[instance]
		}
	}
	ready := model.IsTrue(event.Conditions, model.ConditionReady)
	n.observed, n.createdMs, n.deleting = true, event.CreatedMs, event.DeletedMs != 0
	n.cordoned, n.cordonedBy, n.taintedBy, n.expelling = event.Cordoned, event.CordonedBy, event.TaintedBy, nil
	for _, taint := range event.Taints {
		if taint.Effect == pb.TaintEffect_TAINT_EFFECT_NO_EXECUTE {
			n.expelling = append(n.expelling, taint)
		}
		// A node that was down before the log began.
		n.wasReady = n.wasReady || taint.Key == model.TaintUnreachable
	}
	n.wasReady, n.down = n.wasReady || ready, n.wasReady && !ready
}

func (m *machines) observeClaim(event *pb.Claim) *claim {
	c := m.claims[event.Name]
	if c == nil {
		c = &claim{name: event.Name, pool: event.Pool, createdMs: event.CreatedMs}
		m.claims[c.name] = c
	}
	if instance := state.InstanceID(event.ProviderId); instance != "" {
		c.instance, m.claimOf[instance] = instance, c
		if n := m.nodeOf[instance]; n != nil {
			n.claim = c
		}
	}
	if event.DeletedMs != 0 {
		if c.deleting = true; c.removal.Reason == pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED {
			c.removal.Reason = ShownReason(event)
		}
	}
	return c
}

// KnowsLaunched reports whether a claim's events can tell the ledger nothing more until it is deleted.
func (m *machines) KnowsLaunched(claim string) bool {
	c := m.claims[claim]
	return c != nil && c.instance != ""
}

// ShownReason returns why a claim was deleted, as far as the claim itself shows it.
func ShownReason(c *pb.Claim) pb.RemovalReason {
	if condition := model.FindCondition(c.GetConditions(), model.ConditionDisruptionReason); condition.GetStatus() == pb.Truth_TRUTH_TRUE {
		switch condition.Reason {
		case "Empty":
			return pb.RemovalReason_REMOVAL_REASON_EMPTY
		case "Underutilized":
			return pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED
		case "Drifted":
			return pb.RemovalReason_REMOVAL_REASON_DRIFTED
		}
	}
	if c.GetExpireAfterMs() > 0 && c.DeletedMs >= c.CreatedMs+c.ExpireAfterMs {
		return pb.RemovalReason_REMOVAL_REASON_EXPIRED
	}
	return pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED
}

func (m *machines) removeMachine(ref *pb.ObjectRef) {
	if c := m.claims[ref.Name]; c != nil && ref.Kind == pb.ObjectKind_OBJECT_KIND_CLAIM {
		c.deleting = true
		delete(m.claims, c.name)
		delete(m.claimOf, c.instance)
	}
	if n := m.nodes[ref.Name]; n != nil && ref.Kind == pb.ObjectKind_OBJECT_KIND_NODE {
		delete(m.nodeOf, n.instance)
		if n.gone, n.observed = true, false; n.pods == 0 {
			delete(m.nodes, n.name)
		}
	}
}

func (m *machines) interrupted(notice *pb.Interruption) {
	switch notice.Kind {
	case pb.Interruption_KIND_SPOT_WARNING, pb.Interruption_KIND_STOPPING, pb.Interruption_KIND_TERMINATING:
		// An autoscaler's own termination is announced too.
		if n := m.nodeOf[notice.InstanceId]; n != nil && (notice.Kind == pb.Interruption_KIND_SPOT_WARNING || n.claim == nil || !n.claim.deleting) {
			n.interrupted = true
		}
	default:
	}
}
