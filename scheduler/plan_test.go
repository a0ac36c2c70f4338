package scheduler_test

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
	"github.com/karp-sh/karp/scheduler"
)

var (
	planSeeds = flag.Uint64("plan-seeds", 3000, "how many random clusters to plan")
	firstSeed = flag.Uint64("first-plan-seed", 0, "the first cluster's seed")
)

// plan is a provisioning pass in the checker's terms.
type plan struct {
	*cluster
	old, all []*machine
	bindings []binding
	// used counts the new nodes against limits, by pool, at their largest. "" is the cluster.
	used    map[string]map[string]int64
	refused map[uint64]int
	// taken counts the new nodes by reservation.
	taken map[string]int32
}

func TestRandomPlansAreValidAndRefuseNoPodThatALoneNodeWouldTake(t *testing.T) {
	var bound, refused, faults int
	for seed := *firstSeed; seed < *firstSeed+*planSeeds && faults < 5; seed++ {
		c := randomCluster(seed)
		_, decisions := c.load(t).runUntil(pb.Pass_STAGE_PROVISION)
		p, err := c.check(decisions)
		if err != nil {
			faults++
			t.Errorf("%v\n\tgo test ./scheduler -run RandomPlans -v -first-plan-seed %d -plan-seeds 1", err, seed)
		}
		if *planSeeds == 1 {
			t.Logf("%v\npools %v\nnodes %v\nrunning %v\nclasses %v\npending %v\ndecisions %v", c.settings, c.pools, c.nodes, c.running, c.classes, c.pending, decisions)
		}
		bound, refused = bound+len(p.bindings), refused+len(p.refused)
	}
	if *planSeeds >= 100 && (bound < int(*planSeeds) || refused == 0) {
		t.Errorf("the clusters are too one-sided to show much: %d pods placed, %d classes refused", bound, refused)
	}
}

func TestCheckerRejectsBadPlans(t *testing.T) {
	tampers := map[string]func([]*pb.Decision) []*pb.Decision{
		"a pod too many": func(ds []*pb.Decision) []*pb.Decision {
			ds[0].GetCreateClaim().Claim.Reserved[0].Count++
			return ds
		},
		"a needless refusal": func(ds []*pb.Decision) []*pb.Decision {
			first := ds[0].GetCreateClaim().Claim.Reserved[0]
			return []*pb.Decision{{Reasons: []*pb.Reason{{}}, Kind: &pb.Decision_Refuse{Refuse: &pb.Refuse{Template: first.Template, Count: first.Count}}}}
		},
		"another zone": func(ds []*pb.Decision) []*pb.Decision {
			ds[0].GetCreateClaim().Claim.Requirements[1].Values = zones
			return ds
		},
	}
	for name, tamper := range tampers {
		c := randomCluster(0)
		c.settings, c.daemons, c.nodes, c.pools = defaultSettings(), nil, nil, []*pb.Pool{{Name: "pool", NodeClass: "default"}}
		c.classes = []*pb.PodTemplate{{Id: 1, Requests: &pb.Resources{Pods: 1}, NodeSelector: []*pb.Label{{Key: zoneKey, Value: "a"}}}}
		c.pending = map[uint64]int{1: 1}
		_, decisions := c.load(t).runUntil(pb.Pass_STAGE_PROVISION)
		if _, err := c.check(decisions); err != nil {
			t.Fatalf("the true plan: %v", err)
		}
		if _, err := c.check(tamper(decisions)); err == nil {
			t.Errorf("a plan with %s passed", name)
		}
	}
}

func TestWarmColdAndRestoredSchedulersDecideAlike(t *testing.T) {
	warm := scheduler.New()
	for seed := range uint64(300) {
		r := randomCluster(seed).load(t)
		_, want := r.runUntil(pb.Pass_STAGE_PROVISION)
		restored, err := reducer.Restore(reducer.Snapshot(r.state))
		if err != nil {
			t.Fatal(err)
		}
		for _, state := range []reducer.State{r.state, r.state, restored} {
			_, got := warm.Decide(state, r.nowMs)
			if !slices.EqualFunc(got, want, func(a, b *pb.Decision) bool { return proto.Equal(a, b) }) {
				t.Fatalf("seed %d:\n got %v\nwant %v", seed, got, want)
			}
		}
	}
}

func (c *cluster) check(decisions []*pb.Decision) (*plan, error) {
	p := &plan{cluster: c, used: map[string]map[string]int64{"": {}}, refused: map[uint64]int{}, taken: map[string]int32{}}
	for _, pool := range c.pools {
		p.used[pool.Name] = map[string]int64{}
	}
	for _, node := range c.nodes {
		m := &machine{labels: labelMap(node.Labels), size: node.Allocatable, volumeLimit: math.MaxInt, pods: slices.Clone(c.running[node.Name])}
		if node.Cordoned {
			m.taints = []*pb.Taint{{Key: "node.kubernetes.io/unschedulable"}}
		}
		p.old = append(p.old, m)
	}
	p.all = slices.Clone(p.old)
	for _, d := range decisions {
		if err := p.read(d); err != nil {
			return p, err
		}
	}
	for _, class := range c.classes {
		placed := len(slices.DeleteFunc(slices.Clone(p.bindings), func(b binding) bool { return b.pod != class }))
		if placed+p.refused[class.Id] != c.pending[class.Id] {
			return p, fmt.Errorf("class %d: %d placed and %d refused of %d", class.Id, placed, p.refused[class.Id], c.pending[class.Id])
		}
	}
	if !c.bindable(p.old, p.bindings, 0, map[uint64]bool{}) {
		return p, fmt.Errorf("kube-scheduler accepts the %d bindings in no order", len(p.bindings))
	}
	for _, class := range c.classes {
		if m := p.loneNode(class); m != nil {
			return p, fmt.Errorf("class %d is refused, but %v would take it", class.Id, m.labels)
		}
	}
	return p, nil
}

func (p *plan) read(d *pb.Decision) error {
	switch kind := d.Kind.(type) {
	case *pb.Decision_Reserve:
		i := slices.IndexFunc(p.old, func(m *machine) bool { return m.labels[hostKey] == kind.Reserve.Host.Node })
		if p.old[i].labels[zoneKey] == p.shifted {
			return fmt.Errorf("room is nominated on %s, in a shifted zone", kind.Reserve.Host.Node)
		}
		p.bind(p.old[i], kind.Reserve.Counts)
	case *pb.Decision_Refuse:
		if p.refused[kind.Refuse.Template] = int(kind.Refuse.Count); len(d.Reasons) == 0 ||
			slices.ContainsFunc(d.Reasons, func(r *pb.Reason) bool { return r.Code == pb.Reason_CODE_SEARCH_BOUND }) {
			return fmt.Errorf("class %d is refused for no reason: %v", kind.Refuse.Template, d.Reasons)
		}
	case *pb.Decision_CreateClaim:
		return p.readClaim(kind.CreateClaim.Claim)
	}
	return nil
}

func (p *plan) podsOf(counts []*pb.PodCount) []*pb.PodTemplate {
	var pods []*pb.PodTemplate
	for _, count := range counts {
		pods = append(pods, slices.Repeat(p.classes[count.Template-1:count.Template], int(count.Count))...)
	}
	return pods
}

func (p *plan) bind(m *machine, counts []*pb.PodCount) {
	for _, pod := range p.podsOf(counts) {
		p.bindings = append(p.bindings, binding{pod, m})
	}
}

// launchable lists the nodes that a pool could launch with some labels of its own.
func (c *cluster) launchable(pool *pb.Pool, own map[string]string) []*machine {
	var machines []*machine
	for i, listed := range c.catalog.Types {
		for _, sold := range c.sold(listed) {
			m := &machine{labels: labelMap(listed.Labels), taints: pool.Taints, size: c.sizes.Sizes[i].Allocatable, volumeLimit: c.sizes.Sizes[i].VolumeLimits[0].Value}
			maps.Copy(m.labels, own)
			maps.Copy(m.labels, sold)
			m.labels[typeKey], m.labels[poolKey], m.labels[hostKey] = listed.Name, pool.Name, "new"
			if meets(m.labels, pool.Requirements...) && (len(c.settings.MaxNodeSize) == 0 || m.size.CpuMillis <= c.settings.MaxNodeSize[0].Value) {
				machines = append(machines, m)
			}
		}
	}
	return machines
}

// readClaim checks that whatever the cloud launches for a claim holds its pods, within the limits.
func (p *plan) readClaim(claim *pb.Claim) error {
	pool := p.pools[slices.IndexFunc(p.pools, func(pool *pb.Pool) bool { return pool.Name == claim.Pool })]
	options := slices.DeleteFunc(p.launchable(pool, labelMap(claim.Labels)), func(m *machine) bool { return !meets(m.labels, claim.Requirements...) })
	var planned *machine
	var largest int64
	for _, m := range options {
		for _, pod := range p.podsOf(claim.Reserved) {
			if fault := p.nodeFault(m, pod); fault != "" {
				return fmt.Errorf("a claim may become %v, which breaks a rule of class %d: %s", m.labels, pod.Id, fault)
			}
			m.pods = append(m.pods, pod)
		}
		m.pods, m.labels[hostKey], largest = nil, claim.Name, max(largest, m.size.CpuMillis)
		if m.labels[typeKey] == claim.Planned.InstanceType && m.labels[zoneKey] == claim.Planned.Zone && m.labels[capacityKey] == capacityNames[claim.Planned.CapacityType] {
			planned = m
		}
	}
	if planned == nil || !p.within(pool, largest) || !p.diverse(pool, options) {
		return fmt.Errorf("a claim is outside its pool's requirements, limits or minValues: %v", claim)
	}
	if err := p.takeSlot(planned, options); err != nil {
		return err
	}
	for _, scope := range []string{"", pool.Name} {
		p.used[scope]["cpu"] += largest
		p.used[scope]["nodes"]++
	}
	p.all = append(p.all, planned)
	p.bind(planned, claim.Reserved)
	return nil
}

func (p *plan) within(pool *pb.Pool, cpu int64) bool {
	more := map[string]int64{"cpu": cpu, "nodes": 1}
	for scope, limits := range map[string][]*pb.Amount{"": p.settings.ClusterLimits, pool.Name: pool.Limits} {
		if slices.ContainsFunc(limits, func(l *pb.Amount) bool { return p.used[scope][l.Name]+more[l.Name] > l.Value }) {
			return false
		}
	}
	return true
}

func (p *plan) diverse(pool *pb.Pool, options []*machine) bool {
	reserved := slices.ContainsFunc(options, func(m *machine) bool { return m.labels[reservationKey] != "" })
	return p.settings.BestEffortMinValues || reserved || !slices.ContainsFunc(pool.Requirements, func(r *pb.Requirement) bool {
		values := map[string]bool{}
		for _, m := range options {
			values[m.labels[r.Key]] = true
		}
		return len(values) < int(r.MinValues)
	})
}

// loneNode returns a new node that would take one of a class's refused pods, or nil.
func (p *plan) loneNode(class *pb.PodTemplate) *machine {
	if p.refused[class.Id] == 0 {
		return nil
	}
	for _, pool := range p.pools {
		choices := []map[string]string{nil}
		declared := slices.ContainsFunc(pool.Requirements, func(r *pb.Requirement) bool { return r.Key == teamKey })
		for _, team := range []string{"red", "blue"} {
			// A custom label takes only the values that the pool or the pod asks for.
			if declared && strings.Contains(fmt.Sprint(pool.Requirements, class.NodeSelector, class.NodeTerms), strconv.Quote(team)) {
				choices = append(choices, map[string]string{teamKey: team})
			}
		}
		for _, own := range choices {
			options := slices.DeleteFunc(p.launchable(pool, own), func(m *machine) bool {
				return !p.onSale(m) || !p.within(pool, m.size.CpuMillis) || !p.admits(append(slices.Clone(p.all), m), m, class)
			})
			for _, m := range options {
				// A claim keeps its choice of type only among nodes that stand in the same place.
				alike := slices.DeleteFunc(slices.Clone(options), func(o *machine) bool {
					return !together(m, o, zoneKey) || !together(m, o, capacityKey) || slices.ContainsFunc(p.classes, func(other *pb.PodTemplate) bool {
						return len(other.Spreads) > 0 && m.selectedBy(other) != o.selectedBy(other)
					})
				})
				if p.diverse(pool, alike) {
					return m
				}
			}
		}
	}
	return nil
}
