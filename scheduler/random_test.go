package scheduler_test

import (
	"math/rand/v2"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	pb "github.com/karp-sh/karp/proto"
)

const (
	teamKey = "example.com/team"
	driver  = "disks.example.com"
)

var zones = []string{"a", "b", "c"}

// cluster is a small random cluster that uses every kind of rule.
type cluster struct {
	settings *pb.Settings
	catalog  *pb.Catalog
	sizes    *pb.ClassSizes
	pools    []*pb.Pool
	daemons  []*pb.PodTemplate
	nodes    []*pb.Node
	classes  []*pb.PodTemplate
	pending  map[uint64]int
	running  map[string][]*pb.PodTemplate
	// volumes gives the zone of each volume claim.
	volumes map[string]string
	// slots gives how much of each reservation is free.
	slots   map[string]int32
	shifted string
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func some(d dice, choices ...string) []string {
	chosen := slices.DeleteFunc(slices.Clone(choices), func(string) bool { return d.oneIn(3) })
	if len(chosen) == 0 {
		return choices[:1]
	}
	return chosen
}

func randomCluster(seed uint64) *cluster {
	d := dice{rand.New(rand.NewPCG(seed, 1))}
	c := &cluster{settings: defaultSettings(), pending: map[uint64]int{}, running: map[string][]*pb.PodTemplate{}, volumes: map[string]string{}}
	c.settings.IgnorePreferences, c.settings.BestEffortMinValues = d.oneIn(5), d.oneIn(3)
	if d.oneIn(8) {
		c.settings.ClusterLimits = []*pb.Amount{{Name: "nodes", Value: int64(1 + d.IntN(4))}}
	}
	if d.oneIn(8) {
		c.settings.MaxNodeSize = []*pb.Amount{{Name: "cpu", Value: 8000}}
	}
	c.randomCatalog(d)
	for i := range 1 + d.IntN(3) {
		c.pools = append(c.pools, randomPool(d, nameOf("pool", i)))
	}
	for i := range d.IntN(3) {
		daemon := &pb.PodTemplate{
			Namespace: "system", Owner: &pb.Owner{Kind: "DaemonSet", Name: nameOf("daemon", i)},
			Requests: &pb.Resources{CpuMillis: pick[int64](d, 100, 500), Pods: 1},
		}
		c.addNodeRules(d, daemon)
		c.daemons = append(c.daemons, daemon)
	}
	for i := range 1 + d.IntN(5) {
		class := c.randomClass(d, i)
		c.classes, c.pending[class.Id] = append(c.classes, class), d.IntN(4)
		if len(class.VolumeClaims) > 0 {
			c.pending[class.Id] = 1
		}
	}
	c.pending[c.classes[0].Id] = max(1, c.pending[c.classes[0].Id])
	for i := range d.IntN(4) {
		c.addRandomNode(d, nameOf("node", i))
	}
	return c
}

func (c *cluster) randomCatalog(d dice) {
	c.catalog, c.sizes = &pb.Catalog{}, &pb.ClassSizes{NodeClass: "default", Zones: zones}
	for _, zone := range zones {
		c.catalog.Zones = append(c.catalog.Zones, &pb.Zone{Name: zone, Labels: []*pb.Label{{Key: zoneKey, Value: zone}}})
	}
	for i := range 6 {
		name, cores := nameOf("type", i), pick[int64](d, 2, 4, 8, 16)
		size := &pb.Resources{CpuMillis: cores * 1000, MemoryBytes: cores * pick[int64](d, 2, 4, 8) * gib, Pods: pick[int64](d, 4, 8, 110)}
		price := cores*30_000 + size.MemoryBytes/gib*4000 + d.Int64N(20_000)
		labels := map[string]string{archKey: pick(d, "amd64", "amd64", "arm64"), cpuKey: strconv.FormatInt(cores, 10)}
		if d.oneIn(5) {
			size.Extended, price = []*pb.Amount{{Name: gpu, Value: 2}}, price*3
			labels["karpenter.k8s.aws/instance-gpu-count"] = "2"
		}
		listed := &pb.InstanceType{Name: name, Labels: labelList(labels)}
		for _, zone := range some(d, zones...) {
			listed.Offerings = append(listed.Offerings, &pb.Offering{Zone: zone, CapacityType: pb.CapacityType_CAPACITY_TYPE_ON_DEMAND, PriceMicros: price})
			if d.oneIn(2) {
				listed.Offerings = append(listed.Offerings, &pb.Offering{Zone: zone, CapacityType: pb.CapacityType_CAPACITY_TYPE_SPOT, PriceMicros: price/3 + d.Int64N(9000)})
			}
		}
		c.catalog.Types = append(c.catalog.Types, listed)
		c.sizes.Sizes = append(c.sizes.Sizes, &pb.Size{
			InstanceType: name, Capacity: size, Allocatable: size, VolumeLimits: []*pb.Amount{{Name: driver, Value: pick[int64](d, 1, 2, 25)}},
		})
	}
}

func randomRequirement(d dice) *pb.Requirement {
	switch d.IntN(8) {
	case 0:
		return &pb.Requirement{Key: zoneKey, Operator: pb.Operator_OPERATOR_NOT_IN, Values: []string{pick(d, zones...)}}
	case 1:
		return in(archKey, pick(d, "amd64", "arm64"))
	case 2:
		operator := pick(d, pb.Operator_OPERATOR_GT, pb.Operator_OPERATOR_LT, pb.Operator_OPERATOR_GTE, pb.Operator_OPERATOR_LTE)
		return &pb.Requirement{Key: cpuKey, Operator: operator, Values: []string{pick(d, "4", "8")}}
	case 3:
		return in(capacityKey, pick(d, "spot", "on-demand"))
	case 4:
		return &pb.Requirement{Key: teamKey, Operator: pick(d, pb.Operator_OPERATOR_EXISTS, pb.Operator_OPERATOR_DOES_NOT_EXIST)}
	case 5:
		return in(teamKey, some(d, "red", "blue")...)
	default:
		return in(zoneKey, some(d, zones...)...)
	}
}

func randomPool(d dice, name string) *pb.Pool {
	pool := &pb.Pool{Name: name, NodeClass: "default", Weight: pick[int32](d, 0, 0, 10)}
	for range d.IntN(3) {
		pool.Requirements = append(pool.Requirements, randomRequirement(d))
	}
	if d.oneIn(6) {
		pool.Requirements = append(pool.Requirements, &pb.Requirement{Key: typeKey, Operator: pb.Operator_OPERATOR_EXISTS, MinValues: 2})
	}
	if d.oneIn(4) {
		pool.Taints = []*pb.Taint{{Key: "special", Effect: pick(d, pb.TaintEffect_TAINT_EFFECT_NO_SCHEDULE, pb.TaintEffect_TAINT_EFFECT_PREFER_NO_SCHEDULE)}}
	}
	if d.oneIn(4) {
		pool.Limits = []*pb.Amount{{Name: "cpu", Value: pick[int64](d, 4000, 10_000, 20_000)}}
	}
	return pool
}

func (c *cluster) addNodeRules(d dice, t *pb.PodTemplate) {
	if d.oneIn(6) {
		t.NodeSelector = []*pb.Label{pick(d, &pb.Label{Key: zoneKey, Value: pick(d, zones...)}, &pb.Label{Key: teamKey, Value: "red"}, &pb.Label{Key: poolKey, Value: "pool0"})}
	}
	for d.oneIn(4) {
		t.NodeTerms = append(t.NodeTerms, selecting(randomRequirement(d)))
	}
	if d.oneIn(2) {
		t.Tolerations = []*pb.Toleration{{Key: "special", AnyValue: true}}
	}
	if d.oneIn(8) {
		t.HostPorts = []*pb.HostPort{{Ip: pick(d, "", "10.0.0.1", "10.0.0.2"), Port: 80, Protocol: "TCP"}}
	}
}

func (c *cluster) randomClass(d dice, i int) *pb.PodTemplate {
	app := pick(d, "web", "db", "cache")
	t := &pb.PodTemplate{
		Id: uint64(i + 1), Workload: uint64(i + 1), Namespace: pick(d, "one", "one", "two"), Labels: []*pb.Label{{Key: "app", Value: app}},
		Requests: &pb.Resources{CpuMillis: pick[int64](d, 0, 250, 1000, 1500, 3000, 7000), MemoryBytes: pick[int64](d, 0, 1, 3, 12) * gib, Pods: 1},
		Priority: pick[int32](d, 0, 0, 100),
	}
	c.addNodeRules(d, t)
	if d.oneIn(10) {
		t.Requests.Extended = []*pb.Amount{{Name: gpu, Value: 1}}
	}
	if d.oneIn(6) {
		t.VolumeClaims = []string{nameOf("data", i)}
		c.volumes[t.Namespace+"/"+t.VolumeClaims[0]] = pick(d, zones...)
	}
	if d.oneIn(6) {
		t.NodePreferences = []*pb.NodePreference{{Weight: 1, Term: selecting(randomRequirement(d))}}
	}
	target := func() *pb.Selector { return selecting(in("app", pick(d, app, app, "web", "db"))) }
	for _, key := range []string{zoneKey, hostKey, pick(d, capacityKey, teamKey)} {
		if d.oneIn(5) {
			t.Spreads = append(t.Spreads, &pb.Spread{
				TopologyKey: key, Selector: target(), MaxSkew: pick[int32](d, 1, 1, 2), MinDomains: pick[int32](d, 0, 0, 0, 3),
				Soft: d.oneIn(4), IgnoreNodeAffinity: d.oneIn(4), HonorTaints: d.oneIn(4),
			})
		}
	}
	term := func() *pb.PodAffinity {
		term := &pb.PodAffinity{TopologyKey: pick(d, zoneKey, hostKey), Selector: target(), Namespaces: []string{t.Namespace}, Weight: pick[int32](d, 0, 0, 50)}
		if d.oneIn(4) {
			term.NamespaceSelector = selecting()
		}
		return term
	}
	for d.oneIn(6) {
		t.Affinities = append(t.Affinities, term())
	}
	for d.oneIn(4) {
		t.AntiAffinities = append(t.AntiAffinities, term())
	}
	return t
}

func (c *cluster) addRandomNode(d dice, name string) {
	i := d.IntN(len(c.catalog.Types))
	labels := labelMap(c.catalog.Types[i].Labels)
	labels[hostKey], labels[zoneKey], labels[capacityKey] = name, pick(d, zones...), "on-demand"
	size := proto.CloneOf(c.sizes.Sizes[i].Allocatable)
	node := &pb.Node{Name: name, Labels: labelList(labels), Capacity: size, Allocatable: size, Conditions: conditions("Ready"), Cordoned: d.oneIn(6)}
	c.nodes = append(c.nodes, node)
	for range d.IntN(3) {
		if class := pick(d, c.classes...); len(class.VolumeClaims) == 0 {
			c.running[name] = append(c.running[name], class)
		}
	}
}

func (c *cluster) load(t failer) *rig {
	r := newRig(t, c.settings, c.catalog, c.sizes)
	for _, pool := range c.pools {
		r.apply(&pb.Event{Kind: &pb.Event_Pool{Pool: pool}})
	}
	for _, daemon := range c.daemons {
		r.apply(&pb.Event{Kind: &pb.Event_DaemonSet{DaemonSet: &pb.DaemonSet{Name: "system/" + daemon.Owner.Name, Template: daemon}}})
	}
	for _, node := range c.nodes {
		r.apply(&pb.Event{Kind: &pb.Event_Node{Node: node}})
		for _, class := range c.running[node.Name] {
			r.addPods(class, 1, node.Name)
		}
	}
	for _, class := range c.classes {
		for _, claim := range class.VolumeClaims {
			name := class.Namespace + "/" + claim
			r.apply(
				&pb.Event{Kind: &pb.Event_VolumeClaim{VolumeClaim: &pb.VolumeClaim{Name: name, Volume: claim}}},
				&pb.Event{Kind: &pb.Event_Volume{Volume: &pb.Volume{Name: claim, Driver: driver, NodeTerms: []*pb.Selector{selecting(in(zoneKey, c.volumes[name]))}}}},
			)
		}
		if n := c.pending[class.Id]; n > 0 {
			r.addPods(class, n, "")
		}
	}
	r.apply(c.capacityEvents()...)
	r.sync()
	return r
}
