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
	running   map[string]machine // By provider ID.
	removedMs map[string]int64
	// known is false until the cluster has been listed: what is found before then was not launched in this log.
	known bool
	// ledger knows another autoscaler's reasons.
	ledger *workloads.Ledger

	Launches, Removals map[string]int // By instance type, and by reason.
	PeakNodes          int
	PriceMicros        int64
	CostMicros         float64

	// Priced is told of each machine that comes or is priced again, and with no offering of each that goes.
	Priced func(providerID string, offering *pb.Offering, priceMicros int64)
}

type machine struct {
	offering    *pb.Offering
	priceMicros int64
}

func newFleet(ledger *workloads.Ledger) fleet {
	return fleet{
		running: map[string]machine{}, removedMs: map[string]int64{}, Launches: map[string]int{}, Removals: map[string]int{},
		Priced: func(string, *pb.Offering, int64) {}, ledger: ledger,
	}
}

func (f *fleet) elapse(ms int64) {
	f.CostMicros += float64(f.PriceMicros) * float64(ms) / float64(model.Hour)
}

func (f *fleet) add(s *state.State, providerID string, offering *pb.Offering) {
	_, running := f.running[providerID]
	if _, removed := f.removedMs[providerID]; running || removed || providerID == "" || offering == nil {
		return
	}
	m := machine{offering, s.ListPrice(offering)}
	f.running[providerID] = m
	f.PriceMicros += m.priceMicros
	f.Priced(providerID, offering, m.priceMicros)
	f.PeakNodes = max(f.PeakNodes, len(f.running))
	if f.known {
		f.Launches[offering.InstanceType]++
	}
}

func (f *fleet) remove(s *state.State, providerID string, host *state.Host) {
	m, running := f.running[providerID]
	if !running {
		return
	}
	delete(f.running, providerID)
	f.removedMs[providerID] = s.NowMs
	f.PriceMicros -= m.priceMicros
	f.Priced(providerID, nil, 0)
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
		f.add(s, k.Instance.ProviderId, k.Instance.Offering)
	case *pb.Event_Outcome:
		for _, instance := range k.Outcome.Instances {
			f.add(s, instance.ProviderId, instance.Offering)
		}
	case *pb.Event_Claim:
		if host := s.HostOfClaim(k.Claim.Name); host != nil {
			f.add(s, k.Claim.ProviderId, host.Offering)
		}
	case *pb.Event_Catalog, *pb.Event_Prices:
		f.reprice(s)
	case *pb.Event_Sync:
		f.reconcile(s)
	}
}

func (f *fleet) reprice(s *state.State) {
	f.PriceMicros = 0
	for id, m := range f.running {
		m.priceMicros = s.ListPrice(m.offering)
		f.running[id] = m
		f.PriceMicros += m.priceMicros
		f.Priced(id, m.offering, m.priceMicros)
	}
}

// restored catches up with whatever a gap hid.
func (f *fleet) restored(s *state.State) {
	for id, instance := range s.Instances.All() {
		f.add(s, id, instance.Offering)
	}
	for _, host := range s.Hosts.All() {
		f.add(s, host.Claim.GetProviderId(), host.Offering)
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
