package metrics

import (
	"path"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

// statusMetrics are the operator_ metrics of one kind of object.
type statusMetrics struct {
	count, age, deletingFor gauge
	transitions             *prometheus.CounterVec
	lasted                  *prometheus.HistogramVec
	termination             prometheus.Observer
}

// newConditionMetrics is for a kind without finalizers, whose objects go at once.
func newConditionMetrics(define definer, kind string) *statusMetrics {
	prefix := "operator_" + kind + "_"
	return &statusMetrics{
		count:       gauge{prefix + "status_condition_count", "1 for each condition of each object."},
		age:         gauge{prefix + "status_condition_current_status_seconds", "How long a condition has had its status."},
		transitions: define.counter(prefix+"status_condition_transitions_total", "Conditions that appeared, or changed their status.", "type", "status", "reason"),
		lasted:      define.histogram(prefix+"status_condition_transition_seconds", "How long a condition had the status that it left.", "type", "status"),
	}
}

func newStatusMetrics(define definer, kind string) *statusMetrics {
	prefix, k := "operator_"+kind+"_", newConditionMetrics(define, kind)
	k.deletingFor = gauge{prefix + "termination_current_time_seconds", "How long ago an object that is still there was deleted."}
	k.termination = define.NewHistogram(histogramOptions(prefix+"termination_duration_seconds", "From an object's deletion until it is gone."))
	return k
}

func (k *statusMetrics) change(before, after []*pb.Condition) {
	for _, now := range after {
		was := model.FindCondition(before, now.Type)
		if was != nil && was.Status == now.Status {
			continue
		}
		k.transitions.WithLabelValues(now.Type, statusName(now.Status), now.Reason).Inc()
		if was != nil {
			k.lasted.WithLabelValues(was.Type, statusName(was.Status)).Observe(secondsBetween(was.SinceMs, now.SinceMs))
		}
	}
}

func statusName(status pb.Truth) string { return string(projection.KubeStatus(status)) }

// statusWatch follows the conditions of objects. It belongs to the engine's goroutine.
type statusWatch struct {
	claims, nodes, pools, classes, overlays, buffers *statusMetrics
	// ofPools holds the conditions that this leader has written: the state has no times for them.
	ofPools map[string][]*pb.Condition
}

func newStatusWatch(define definer) *statusWatch {
	return &statusWatch{
		claims: newStatusMetrics(define, "nodeclaim"), nodes: newStatusMetrics(define, "node"),
		pools: newStatusMetrics(define, "nodepool"), classes: newStatusMetrics(define, "ec2nodeclass"),
		overlays: newConditionMetrics(define, "nodeoverlay"), buffers: newConditionMetrics(define, "capacitybuffer"),
		ofPools: map[string][]*pb.Condition{},
	}
}

func (w *statusWatch) event(s *state.State, event *pb.Event) {
	switch kind := event.Kind.(type) {
	case *pb.Event_Claim:
		w.claims.change(claimNamed(s, kind.Claim.Name).GetConditions(), kind.Claim.Conditions)
	case *pb.Event_Node:
		w.nodes.change(nodeNamed(s, kind.Node.Name).GetConditions(), kind.Node.Conditions)
	case *pb.Event_NodeClass:
		w.classes.change(s.NodeClasses.Get(kind.NodeClass.Name).GetConditions(), kind.NodeClass.Conditions)
	case *pb.Event_Overlay:
		w.overlays.change(s.Overlays.Get(kind.Overlay.Name).GetConditions(), kind.Overlay.Conditions)
	case *pb.Event_Buffer:
		w.buffers.change(s.Buffers.Get(kind.Buffer.Name).GetStatus().GetConditions(), kind.Buffer.Status.GetConditions())
	case *pb.Event_Decision:
		if update := kind.Decision.GetUpdatePool(); update != nil {
			w.poolWritten(update, event.TimeMs)
		}
	case *pb.Event_Removed:
		w.removed(s, kind.Removed, event.TimeMs)
	}
}

func claimNamed(s *state.State, name string) *pb.Claim {
	if h := s.HostOfClaim(name); h != nil {
		return h.Claim
	}
	return nil
}

func nodeNamed(s *state.State, name string) *pb.Node {
	if h := s.HostOfNode(name); h != nil {
		return h.Node
	}
	return nil
}

func (w *statusWatch) poolWritten(update *pb.UpdatePool, nowMs int64) {
	before := w.ofPools[update.Pool]
	var after []*pb.Condition
	for _, written := range update.Conditions {
		condition := &pb.Condition{Type: written.Type, Status: written.Status, Reason: written.Reason, SinceMs: nowMs}
		if was := model.FindCondition(before, written.Type); was != nil && was.Status == written.Status {
			condition.SinceMs = was.SinceMs
		}
		after = append(after, condition)
	}
	w.pools.change(before, after)
	w.ofPools[update.Pool] = after
}

func (w *statusWatch) removed(s *state.State, object *pb.ObjectRef, nowMs int64) {
	switch object.Kind {
	case pb.ObjectKind_OBJECT_KIND_CLAIM:
		observeSince(w.claims.termination, claimNamed(s, object.Name).GetDeletedMs(), nowMs)
	case pb.ObjectKind_OBJECT_KIND_NODE:
		observeSince(w.nodes.termination, nodeNamed(s, object.Name).GetDeletedMs(), nowMs)
	case pb.ObjectKind_OBJECT_KIND_NODE_CLASS:
		observeSince(w.classes.termination, s.NodeClasses.Get(object.Name).GetDeletedMs(), nowMs)
	case pb.ObjectKind_OBJECT_KIND_POOL:
		observeSince(w.pools.termination, s.Pools.Get(object.Name).GetDeletedMs(), nowMs)
		delete(w.ofPools, object.Name)
	default:
	}
}

// statusSample is the objects of one kind. Their lists of conditions never change.
type statusSample struct {
	*statusMetrics
	objects []objectStatus
}

type objectStatus struct {
	// name is namespace/name for a namespaced kind.
	name       string
	conditions []*pb.Condition
	deletedMs  int64
}

// sample always gives all but claims and nodes: the others are few.
func (w *statusWatch) sample(s *state.State, withHosts bool) []statusSample {
	var claims, nodes, pools, classes, overlays, buffers []objectStatus
	for name, pool := range s.Pools.All() {
		pools = append(pools, objectStatus{name, w.ofPools[name], pool.DeletedMs})
	}
	for name, class := range s.NodeClasses.All() {
		classes = append(classes, objectStatus{name, class.Conditions, class.DeletedMs})
	}
	for name, overlay := range s.Overlays.All() {
		overlays = append(overlays, objectStatus{name: name, conditions: overlay.Conditions})
	}
	for name, buffer := range s.Buffers.All() {
		buffers = append(buffers, objectStatus{name: name, conditions: buffer.Status.GetConditions()})
	}
	for _, h := range s.Hosts.All() {
		if withHosts && h.Claim != nil {
			claims = append(claims, objectStatus{h.Claim.Name, h.Claim.Conditions, h.Claim.DeletedMs})
		}
		if withHosts && h.Node != nil {
			nodes = append(nodes, objectStatus{h.Node.Name, h.Node.Conditions, h.Node.DeletedMs})
		}
	}
	return []statusSample{{w.pools, pools}, {w.classes, classes}, {w.overlays, overlays}, {w.buffers, buffers}, {w.claims, claims}, {w.nodes, nodes}}
}

func (k statusSample) stream(to *stream, nowMs int64) {
	conditions := func(g gauge, value func(*pb.Condition) float64) {
		to.begin(g)
		for _, object := range k.objects {
			namespace, name := path.Split(object.name)
			for _, c := range object.conditions {
				to.add(value(c), "namespace", strings.TrimSuffix(namespace, "/"), "name", name, "type", c.Type, "status", statusName(c.Status), "reason", c.Reason)
			}
		}
	}
	conditions(k.count, func(*pb.Condition) float64 { return 1 })
	conditions(k.age, func(c *pb.Condition) float64 { return oneIf(c.SinceMs != 0) * secondsBetween(c.SinceMs, nowMs) })
	to.begin(k.deletingFor)
	for _, object := range k.objects {
		if object.deletedMs != 0 {
			to.add(secondsBetween(object.deletedMs, nowMs), "name", object.name)
		}
	}
}
