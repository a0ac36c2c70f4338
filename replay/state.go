package replay

import (
	"cmp"
	"context"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/settings"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	"github.com/karp-sh/karp/internal/text/units"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/export"
	"github.com/karp-sh/karp/replay/internal/tell"
)

// State is a cluster as karp knew it at one moment. Prices are in dollars an hour.
type State struct {
	Time time.Time `json:"time"`
	// Seq is that of the last event up to then.
	Seq  uint64 `json:"seq"`
	Role string `json:"role"`
	// Synced is false while karp was listing the cluster, and so might not know all of it.
	Synced       bool    `json:"synced"`
	Pods         int     `json:"pods"`
	PricePerHour float64 `json:"pricePerHour"`

	Nodes     []NodeState   `json:"nodes"`
	NodePools []PoolState   `json:"nodePools"`
	Pending   []PendingPods `json:"pending"`
	// Settings has each setting's value, by the name of its flag.
	Settings map[string]string `json:"settings"`
}

// NodeState is a node, a claim that has none yet, or the two together.
type NodeState struct {
	Node         string              `json:"node,omitempty"`
	Claim        string              `json:"claim,omitempty"`
	NodePool     string              `json:"nodePool,omitempty"`
	InstanceType string              `json:"instanceType"`
	Zone         string              `json:"zone"`
	CapacityType string              `json:"capacityType"`
	PricePerHour float64             `json:"pricePerHour"`
	Status       NodeStatus          `json:"status"`
	Requested    corev1.ResourceList `json:"requested"`
	Allocatable  corev1.ResourceList `json:"allocatable"`
	// Reason says what keeps it or holds it up.
	Reason string `json:"reason,omitempty"`
}

// NodeStatus is how far a node has come in its life.
type NodeStatus string

const (
	// NodePlanned is a claim with no instance.
	NodePlanned NodeStatus = "planned"
	// NodeLaunched has an instance and no Node.
	NodeLaunched NodeStatus = "launched"
	// NodeStarting has joined and is not initialized.
	NodeStarting NodeStatus = "starting"
	// NodeReady is in service.
	NodeReady NodeStatus = "ready"
	// NodeNotReady is initialized, and its Ready condition is not true.
	NodeNotReady NodeStatus = "not-ready"
	// NodeCordoned is marked unschedulable.
	NodeCordoned NodeStatus = "cordoned"
	// NodeMoving is part of a voluntary removal that can still be called off.
	NodeMoving NodeStatus = "moving"
	// NodeDeleting is being drained or terminated.
	NodeDeleting NodeStatus = "deleting"
)

// PoolState is what a pool's nodes count for against its limits.
type PoolState struct {
	Name         string              `json:"name"`
	Nodes        int64               `json:"nodes"`
	PricePerHour float64             `json:"pricePerHour"`
	Usage        corev1.ResourceList `json:"usage"`
	Limits       corev1.ResourceList `json:"limits"`
}

// PendingPods is like pods that kube-scheduler has found no node for.
type PendingPods struct {
	Owner string `json:"owner"`
	// Pods holds namespace/name, oldest first.
	Pods   []string `json:"pods"`
	Reason string   `json:"reason"`
}

// firstPolicy is that of the first release, which had no price on evictions.
const firstPolicy = 1

// StateAt returns the state after every event up to a time, which is written as for a Filter and is
// the log's end if it is empty.
func StateAt(ctx context.Context, source Source, at string) (*State, error) {
	s, atMs, err := restoreAt(ctx, source, at)
	if err != nil {
		return nil, err
	}
	result := &State{
		Time: tell.Time(atMs), Seq: s.Seq, Role: describe.Word(s.Epoch.GetRole()), Synced: s.Synced(),
		Nodes: []NodeState{}, NodePools: []PoolState{}, Pending: []PendingPods{}, Settings: map[string]string{},
	}
	var priceMicros int64
	byPool := map[string]int64{}
	for _, h := range s.Hosts.All() {
		result.Nodes = append(result.Nodes, nodeState(s, h))
		if h.Launched() {
			priceMicros += s.Price(h)
			byPool[h.Pool] += s.Price(h)
		}
	}
	result.PricePerHour = units.Dollars(priceMicros)
	for name, pool := range s.Pools.All() {
		usage, limits := s.PoolUsage(name), corev1.ResourceList{}
		for _, limit := range pool.Limits {
			limits[corev1.ResourceName(limit.Name)] = projection.KubeQuantity(corev1.ResourceName(limit.Name), limit.Value)
		}
		result.NodePools = append(result.NodePools, PoolState{name, usage.Nodes, units.Dollars(byPool[name]), quantities(usage.Capacity), limits})
	}
	for _, class := range s.PodClasses.All() {
		if result.Pods += len(class.Bound) + len(class.Unbound); class.Unschedulable > 0 {
			names := phrase.Each(class.WaitingPods()[:class.Unschedulable], (*state.Pod).QualifiedName)
			result.Pending = append(result.Pending, PendingPods{class.Owner(), names, pendingReason(s, class)})
		}
	}
	if s.Settings != nil {
		for _, value := range settings.Values(s.Settings) {
			result.Settings[value.Name] = value.Text
		}
		if s.Epoch.GetVersions().GetPolicy() == firstPolicy {
			delete(result.Settings, "eviction-price")
		}
	}
	return result, nil
}

// WriteManifests writes the state that StateAt describes as manifests for karp plan.
func WriteManifests(ctx context.Context, out io.Writer, source Source, at string) error {
	s, atMs, err := restoreAt(ctx, source, at)
	if err != nil {
		return err
	}
	return export.Write(out, s, atMs)
}

func restoreAt(ctx context.Context, source Source, at string) (*state.State, int64, error) {
	log, atMs, err := openAt(source, at)
	if err != nil {
		return nil, 0, err
	}
	defer log.Close()
	err = log.StateAt(ctx, atMs)
	return log.State(), atMs, err
}

func nodeState(s *state.State, h *state.Host) NodeState {
	return NodeState{
		Node: h.Node.GetName(), Claim: h.Spec().GetName(), NodePool: h.Pool, Zone: cmp.Or(h.Offering.GetZone(), h.Labels.Value(model.LabelZone)),
		InstanceType: cmp.Or(h.Offering.GetInstanceType(), h.Labels.Value(model.LabelInstanceType)),
		CapacityType: model.CapacityTypeLabel(h.Offering.GetCapacityType()), PricePerHour: units.Dollars(s.Price(h)),
		Status: hostStatus(h), Requested: quantities(h.Used()), Allocatable: quantities(h.Allocatable),
		Reason: cmp.Or(describe.Reasons(h.Memory.Waiting), phrase.When(!h.MarkedForDeletion(), whyKept(h))),
	}
}

func whyKept(h *state.Host) string {
	kept := describe.Reasons(h.Memory.Kept)
	return phrase.Either(h.Steered(), "new pods are steered away from it"+phrase.With("; ", kept), kept)
}

func hostStatus(h *state.Host) NodeStatus {
	switch {
	case h.Deleting():
		return NodeDeleting
	case h.MarkedForDeletion():
		return NodeMoving
	case !h.Launched():
		return NodePlanned
	case h.Node == nil:
		return NodeLaunched
	case h.Node.Cordoned:
		return NodeCordoned
	case !h.Initialized():
		return NodeStarting
	case !h.Ready():
		return NodeNotReady
	}
	return NodeReady
}

func quantities(r model.Resources) corev1.ResourceList { return projection.KubeResources(r.Proto()) }

func pendingReason(s *state.State, class *state.PodClass) string {
	refusal, held, hosts := s.Refusals.Get(class.Template.Id), s.PendingRoom(class), s.Nomination(class.Template.Id).Hosts
	room := phrase.When(held > 0, "room is nominated for "+describe.Count(held, "pod")+" on "+describe.Count(len(hosts), "node"))
	switch {
	case refusal != nil:
		return phrase.When(room != "", room+"; for the rest, ") + describe.Refusal(model.Decisive(refusal.Reasons))
	case s.Epoch.GetRole() != pb.Epoch_ROLE_LEADER:
		return cmp.Or(room, "this karp only watches")
	}
	return cmp.Or(room, "not planned for yet")
}
