package meter

import (
	"cmp"
	"maps"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/workloads"
)

// A late listing can show an instance again after it was removed, so removals are remembered this long.
const removalMemoryMs = model.Hour

const reasonNotRecorded = "not-recorded"

// fleet follows the machines that are paid for. It goes by observations, so it also counts what
// another autoscaler did.
type fleet struct {
	running   map[string]Machine // By provider ID.
	removedMs map[string]int64
	// known is false until the cluster has been listed: what is found before then was not launched in this log.
	known bool
	// ledger knows another autoscaler's reasons.
	ledger *workloads.Ledger

	Launches, Removals map[string]int // By instance type, and by reason.
	PeakNodes          int
	PriceMicros        int64
	CostMicros         float64

	// Reserved is what the machines in reservations would have cost on demand. It is no part of the bill.
	Reserved Worth

	// Priced is told of each machine that comes or is priced again, and with no offering of each that goes.
	Priced func(providerID string, m Machine)
}

// Worth is a price and what it has come to.
type Worth struct {
	PriceMicros int64
	Micros      float64
}

// Machine is an instance and what it costs.
type Machine struct {
	Offering    *pb.Offering
	PriceMicros int64
	// ReservedMicros is, in a reservation, the price on demand.
	ReservedMicros int64

	pool, nodeClass string
}

func newFleet(ledger *workloads.Ledger) fleet {
	return fleet{
		running: map[string]Machine{}, removedMs: map[string]int64{}, Launches: map[string]int{}, Removals: map[string]int{},
		Priced: func(string, Machine) {}, ledger: ledger,
	}
}

func (f *fleet) elapse(ms int64) {
	f.CostMicros += float64(f.PriceMicros) * float64(ms) / float64(model.Hour)
	f.Reserved.Micros += float64(f.Reserved.PriceMicros) * float64(ms) / float64(model.Hour)
}

// put records a machine at its present price or, if it has no offering, that it is gone.
func (f *fleet) put(s *state.State, providerID string, m Machine) {
	pool := s.Pools.Get(m.pool)
	m.nodeClass = cmp.Or(m.nodeClass, pool.GetNodeClass())
	m.PriceMicros, m.ReservedMicros = s.Quote(pool, m.nodeClass, m.Offering).Micros, 0
	if o := m.Offering; o.GetCapacityType() == pb.CapacityType_CAPACITY_TYPE_RESERVED && m.PriceMicros == 0 {
		m.ReservedMicros = s.Quote(pool, m.nodeClass, &pb.Offering{InstanceType: o.InstanceType, Zone: o.Zone, CapacityType: pb.CapacityType_CAPACITY_TYPE_ON_DEMAND}).Micros
	}
	before := f.running[providerID]
	f.PriceMicros += m.PriceMicros - before.PriceMicros
	f.Reserved.PriceMicros += m.ReservedMicros - before.ReservedMicros
	if f.running[providerID] = m; m.Offering == nil {
		delete(f.running, providerID)
	}
	f.Priced(providerID, m)
}

func (f *fleet) addInstance(s *state.State, instance *pb.Instance) {
	f.add(s, instance.ProviderId, Machine{Offering: instance.Offering, pool: instance.Pool})
}

func (f *fleet) addHost(s *state.State, h *state.Host) {
	f.add(s, h.Claim.GetProviderId(), Machine{Offering: h.Offering, pool: h.Pool, nodeClass: h.Claim.GetNodeClass()})
}

func (f *fleet) add(s *state.State, providerID string, m Machine) {
	offering := m.Offering
	if _, removed := f.removedMs[providerID]; removed || providerID == "" || offering == nil {
		return
	}
	if known, running := f.running[providerID]; running {
		// A claim can tell more than the instance did, and an instance can outlive its reservation.
		learned := known
		learned.pool, learned.nodeClass = cmp.Or(m.pool, known.pool), cmp.Or(m.nodeClass, known.nodeClass)
		if known.Offering.CapacityType == pb.CapacityType_CAPACITY_TYPE_RESERVED && offering.CapacityType == pb.CapacityType_CAPACITY_TYPE_ON_DEMAND {
			learned.Offering = offering
		}
		if learned != known {
			f.put(s, providerID, learned)
		}
		return
	}
	f.put(s, providerID, m)
	f.PeakNodes = max(f.PeakNodes, len(f.running))
	if f.known {
		f.Launches[offering.InstanceType]++
	}
}

func (f *fleet) remove(s *state.State, providerID string, host *state.Host) {
	if _, running := f.running[providerID]; !running {
		return
	}
	f.put(s, providerID, Machine{})
	f.removedMs[providerID] = s.NowMs
	reason := reasonNotRecorded
	if host != nil {
		if why := cmp.Or(host.Memory.Removal, f.ledger.RemovalOf(host.Claim.GetName())); why != pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED {
			reason = strings.ReplaceAll(describe.Word(why), " ", "-")
		}
	}
	f.Removals[reason]++
}

// before counts removals, while the state still knows their reasons.
func (f *fleet) before(s *state.State, event *pb.Event) {
	switch ref := event.GetRemoved(); ref.GetKind() {
	case pb.ObjectKind_OBJECT_KIND_CLAIM:
		if host := s.HostOfClaim(ref.Name); host != nil {
			f.remove(s, host.ProviderID(), host)
		}
	case pb.ObjectKind_OBJECT_KIND_INSTANCE:
		// A listing may miss an instance that was just launched, so one with a claim goes with the claim.
		if host := s.ClaimOfInstance(ref.Name); host == nil || host.Deleting() {
			f.remove(s, ref.Name, host)
		}
	default:
	}
}

func (f *fleet) after(s *state.State, event *pb.Event) {
	switch k := event.Kind.(type) {
	case *pb.Event_Instance:
		f.addInstance(s, k.Instance)
	case *pb.Event_Outcome:
		for _, instance := range k.Outcome.Instances {
			f.addInstance(s, instance)
		}
	case *pb.Event_Claim:
		if host := s.HostOfClaim(k.Claim.Name); host != nil {
			f.addHost(s, host)
		}
	case *pb.Event_Sync:
		f.reconcile(s)
	}
	if Reprices(s, event) {
		f.reprice(s)
	}
}

// Reprices reports whether an event, which has been applied, can have changed what running machines cost.
func Reprices(s *state.State, event *pb.Event) bool {
	switch k := event.Kind.(type) {
	case *pb.Event_Catalog, *pb.Event_Prices, *pb.Event_Overlay, *pb.Event_ClassSizes, *pb.Event_Epoch:
		return true
	case *pb.Event_Pool:
		return s.Overlays.Len() > 0
	case *pb.Event_Removed:
		return k.Removed.Kind == pb.ObjectKind_OBJECT_KIND_OVERLAY || k.Removed.Kind == pb.ObjectKind_OBJECT_KIND_POOL
	default:
		return false
	}
}

func (f *fleet) reprice(s *state.State) {
	for id, m := range f.running {
		f.put(s, id, m)
	}
}

// restored catches up with whatever a gap hid.
func (f *fleet) restored(s *state.State) {
	for _, instance := range s.Instances.All() {
		f.addInstance(s, instance)
	}
	for _, host := range s.Hosts.All() {
		f.addHost(s, host)
	}
	f.reconcile(s)
	f.reprice(s)
	maps.DeleteFunc(f.removedMs, func(_ string, ms int64) bool { return ms+removalMemoryMs < s.NowMs })
}

// reconcile drops the machines that a complete state does not have.
func (f *fleet) reconcile(s *state.State) {
	if !s.Synced() {
		return
	}
	f.known = true
	for id := range f.running {
		if !s.Instances.Has(id) && s.ClaimOfInstance(id) == nil {
			f.remove(s, id, nil)
		}
	}
}
