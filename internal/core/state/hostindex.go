package state

import (
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// Usage is what the hosts of one pool, or of all pools, count for against limits.
type Usage struct {
	Capacity model.Resources
	Nodes    int64
}

// Get returns the use of one resource that a limit can name.
func (u Usage) Get(resource string) int64 {
	if resource == model.ResourceNodes {
		return u.Nodes
	}
	return u.Capacity.Get(resource)
}

// Profile stands for all the hosts that differ in nothing but their names, and are not leaving.
type Profile struct {
	// Labels lacks the hostname, which would be that of whichever host came first.
	Labels model.Labels
	Taints []*pb.Taint
	hosts  int
}

type hostIndex struct {
	// These three tables are in an order that depends on history.
	Profiles   model.Table[string, *Profile] `history:"order"`
	Unlaunched model.Table[uint64, *Host]    `history:"order"`
	Nominating model.Table[uint64, *Host]    `history:"order"`
	// ClusterUsage sums all pools.
	ClusterUsage Usage

	byClaim, byNode map[string]*Host
	// claimOf and nodeOf find the holders of claims and of nodes by instance ID, by Order. There should be one of each.
	claimOf, nodeOf map[string][]*Host
	usage           map[string]*Usage
	nominations     map[uint64]*Nomination
	slotUses        map[string]slotUse
}

// filing is what a host is listed under in the indexes.
type filing struct {
	claim, node, claimInstance, nodeInstance, pool, profile string
	capacity                                                model.Resources
	slots                                                   Slots
}

// HostOfClaim returns the host of a claim, or nil.
func (s *State) HostOfClaim(name string) *Host { return s.byClaim[name] }

// HostOfNode returns the host of a node, or nil.
func (s *State) HostOfNode(name string) *Host { return s.byNode[name] }

// HostOf returns the host that a decision names, or nil.
func (s *State) HostOf(ref *pb.HostRef) *Host {
	if ref.GetClaim() != "" {
		return s.byClaim[ref.Claim]
	}
	return s.byNode[ref.GetNode()]
}

// ClaimOfInstance returns the host whose claim owns an instance, or nil. It takes a provider ID or an instance ID.
func (s *State) ClaimOfInstance(id string) *Host { return oldest(s.claimOf[InstanceID(id)]) }

// NodeOfInstance returns the host whose node runs on an instance, or nil.
func (s *State) NodeOfInstance(id string) *Host { return oldest(s.nodeOf[InstanceID(id)]) }

// PoolUsage returns what a pool's hosts count for.
func (s *State) PoolUsage(pool string) Usage {
	if u := s.usage[pool]; u != nil {
		return *u
	}
	return Usage{}
}

// AddHost adds a host with the given memory. The caller sets its objects with EditHost.
func (s *State) AddHost(memory *pb.HostMemory) *Host {
	reserved, reminder, dirty := memory.Reserved, memory.ReminderMs, memory.Dirty
	memory.Reserved, memory.ReminderMs, memory.Dirty = nil, 0, false
	h := &Host{Memory: memory}
	s.Hosts.Put(memory.Order, h)
	for _, r := range reserved {
		s.Nominate(h, r.Template, OwnerOf(r), int(r.Count))
	}
	s.Remind(h, reminder)
	if dirty {
		s.MarkDirty(h)
	}
	return h
}

// EditHost lets change alter a host's claim, node or memory, and brings the indexes up to date.
// A host that is left with neither claim nor node is removed.
func (s *State) EditHost(h *Host, change func()) {
	pods := h.Pods()
	s.unfile(h)
	change()
	if h.Spec() != nil || h.Node != nil {
		s.file(h)
	} else {
		s.ReleaseAll(h)
		s.Remind(h, 0)
		s.dirty.Delete(h.Memory.Order)
		s.Hosts.Delete(h.Memory.Order)
	}
	if h.Launched() || h.Spec() == nil {
		s.Unlaunched.Delete(h.Memory.Order)
	} else {
		s.Unlaunched.Put(h.Memory.Order, h)
	}
	for _, p := range slices.Concat(pods, h.Pods()) {
		s.setNeed(p, needOf(p))
	}
}

// Rederive updates a host after a change to the catalog or to sizes.
func (s *State) Rederive(h *Host) { s.EditHost(h, func() {}) }

func (s *State) file(h *Host) {
	if h.Node != nil {
		h.load = s.loadOf(h.Node.Name)
		h.load.host = h
	}
	f := filing{claim: h.Spec().GetName(), node: h.Node.GetName(), nodeInstance: InstanceID(h.Node.GetProviderId())}
	f.capacity = s.derive(h)
	f.slots = slotsOf(h)
	if h.Spec() != nil {
		f.claimInstance = InstanceID(h.ProviderID())
	}
	if !h.Memory.InstanceGone {
		f.pool = h.Pool
	}
	if h.Open {
		f.profile = profileKey(h)
	}
	h.filed = f
	s.index(h, 1)
}

func (s *State) unfile(h *Host) {
	s.index(h, -1)
	if h.load != nil {
		h.load.host, h.load = nil, nil
		s.releaseLoad(h.filed.node)
	}
	h.filed = filing{}
}

func (s *State) index(h *Host, sign int) {
	f := &h.filed
	list(s.byClaim, f.claim, h, sign)
	list(s.byNode, f.node, h, sign)
	listAmong(s.claimOf, f.claimInstance, h, sign)
	listAmong(s.nodeOf, f.nodeInstance, h, sign)
	s.countSlots(f.slots, sign)
	if f.pool != "" {
		if s.usage[f.pool] == nil {
			s.usage[f.pool] = &Usage{}
		}
		for _, u := range []*Usage{s.usage[f.pool], &s.ClusterUsage} {
			u.Capacity, u.Nodes = u.Capacity.Plus(f.capacity, sign), u.Nodes+int64(sign)
		}
		if s.usage[f.pool].Nodes == 0 {
			delete(s.usage, f.pool)
		}
	}
	if f.profile != "" {
		if !s.Profiles.Has(f.profile) {
			s.Profiles.Put(f.profile, &Profile{Labels: slices.DeleteFunc(slices.Clone(h.Labels), isHostname), Taints: h.Taints})
		}
		profile := s.Profiles.Get(f.profile)
		if profile.hosts += sign; profile.hosts == 0 {
			s.Profiles.Delete(f.profile)
		}
	}
}

func list(index map[string]*Host, key string, h *Host, sign int) {
	switch {
	case key == "":
	case sign > 0:
		index[key] = h
	case index[key] == h:
		delete(index, key)
	}
}

func listAmong(index map[string][]*Host, key string, h *Host, sign int) {
	hosts := index[key]
	switch i, listed := slices.BinarySearchFunc(hosts, h, HostsByOrder); {
	case key == "":
	case sign > 0:
		index[key] = slices.Insert(hosts, i, h)
	case listed && len(hosts) > 1:
		index[key] = slices.Delete(hosts, i, i+1)
	case listed:
		delete(index, key)
	}
}

func oldest(hosts []*Host) *Host {
	if len(hosts) == 0 {
		return nil
	}
	return hosts[0]
}

func isHostname(label *pb.Label) bool { return label.Key == model.LabelHostname }

func profileKey(h *Host) string {
	var key strings.Builder
	key.Grow(2048)
	for _, label := range h.Labels {
		if !isHostname(label) {
			key.WriteString(label.Key)
			key.WriteByte('=')
			key.WriteString(label.Value)
			key.WriteByte(0)
		}
	}
	key.WriteByte(0)
	for _, taint := range h.Taints {
		key.WriteString(model.TaintText(taint))
		key.WriteByte(0)
	}
	return key.String()
}
