package scheduler_test

import (
	"math"
	"slices"
	"strconv"

	pb "github.com/karp-sh/karp/proto"
)

// This file restates kube-scheduler's filters as plainly as can be. It shares no code with the scheduler.

type machine struct {
	labels      map[string]string
	taints      []*pb.Taint
	size        *pb.Resources
	volumeLimit int64
	pods        []*pb.PodTemplate
}

func meets(labels map[string]string, requirements ...*pb.Requirement) bool {
	for _, r := range requirements {
		value, present := labels[r.Key]
		number, err := strconv.Atoi(value)
		var bound int
		if len(r.Values) > 0 {
			bound, _ = strconv.Atoi(r.Values[0])
		}
		listed := present && slices.Contains(r.Values, value)
		if !map[pb.Operator]bool{
			pb.Operator_OPERATOR_IN: listed, pb.Operator_OPERATOR_NOT_IN: !listed,
			pb.Operator_OPERATOR_EXISTS: present, pb.Operator_OPERATOR_DOES_NOT_EXIST: !present,
			pb.Operator_OPERATOR_GT: err == nil && number > bound, pb.Operator_OPERATOR_LT: err == nil && number < bound,
			pb.Operator_OPERATOR_GTE: err == nil && number >= bound, pb.Operator_OPERATOR_LTE: err == nil && number <= bound,
		}[r.Operator] {
			return false
		}
	}
	return true
}

func (m *machine) selectedBy(pod *pb.PodTemplate) bool {
	for _, label := range pod.NodeSelector {
		if m.labels[label.Key] != label.Value {
			return false
		}
	}
	return len(pod.NodeTerms) == 0 || slices.ContainsFunc(pod.NodeTerms, func(term *pb.Selector) bool { return meets(m.labels, term.Requirements...) })
}

func (m *machine) toleratedBy(pod *pb.PodTemplate) bool {
	for _, taint := range m.taints {
		tolerated := slices.ContainsFunc(pod.Tolerations, func(t *pb.Toleration) bool { return t.Key == taint.Key })
		if !tolerated && taint.Effect != pb.TaintEffect_TAINT_EFFECT_PREFER_NO_SCHEDULE {
			return false
		}
	}
	return true
}

func amounts(r *pb.Resources) [4]int64 {
	a := [4]int64{r.CpuMillis, r.MemoryBytes, r.Pods}
	for _, extended := range r.Extended {
		a[3] += extended.Value
	}
	return a
}

// nodeFault checks the rules that concern one node alone.
func (c *cluster) nodeFault(m *machine, pod *pb.PodTemplate) string {
	if !m.selectedBy(pod) || !m.toleratedBy(pod) {
		return "selector or taint"
	}
	others := slices.Clone(m.pods)
	for _, daemon := range c.daemons {
		if m.selectedBy(daemon) && m.toleratedBy(daemon) {
			others = append(others, daemon)
		}
	}
	room, volumes := amounts(m.size), int64(len(pod.VolumeClaims))
	for _, other := range others {
		for i, amount := range amounts(other.Requests) {
			room[i] -= amount
		}
		volumes += int64(len(other.VolumeClaims))
		for _, a := range pod.HostPorts {
			if slices.ContainsFunc(other.HostPorts, func(b *pb.HostPort) bool { return a.Ip == b.Ip || a.Ip == "" || b.Ip == "" }) {
				return "host port"
			}
		}
	}
	for i, amount := range amounts(pod.Requests) {
		if amount > 0 && amount > room[i] {
			return "resources"
		}
	}
	for _, claim := range pod.VolumeClaims {
		if m.labels[zoneKey] != c.volumes[pod.Namespace+"/"+claim] || volumes > m.volumeLimit {
			return "volume"
		}
	}
	return ""
}

func termMatches(term *pb.PodAffinity, pod *pb.PodTemplate) bool {
	return meets(labelMap(pod.Labels), term.Selector.Requirements...) && (term.NamespaceSelector != nil || slices.Contains(term.Namespaces, pod.Namespace))
}

func together(a, b *machine, key string) bool {
	return a.labels[key] != "" && a.labels[key] == b.labels[key]
}

func antiAffinityAllows(all []*machine, m *machine, pod *pb.PodTemplate) bool {
	shuns := func(a, b *pb.PodTemplate, other *machine) bool {
		return slices.ContainsFunc(a.AntiAffinities, func(term *pb.PodAffinity) bool {
			return term.Weight == 0 && termMatches(term, b) && together(m, other, term.TopologyKey)
		})
	}
	for _, other := range all {
		for _, neighbour := range other.pods {
			if shuns(pod, neighbour, other) || shuns(neighbour, pod, other) {
				return false
			}
		}
	}
	return true
}

func affinityAllows(all []*machine, m *machine, pod *pb.PodTemplate) bool {
	terms := slices.DeleteFunc(slices.Clone(pod.Affinities), func(term *pb.PodAffinity) bool { return term.Weight != 0 })
	wanted := func(other *pb.PodTemplate) bool {
		return !slices.ContainsFunc(terms, func(term *pb.PodAffinity) bool { return !termMatches(term, other) })
	}
	hosts := slices.DeleteFunc(slices.Clone(all), func(other *machine) bool { return !slices.ContainsFunc(other.pods, wanted) })
	if len(hosts) == 0 && wanted(pod) {
		return true
	}
	for _, term := range terms {
		if !slices.ContainsFunc(hosts, func(other *machine) bool { return together(m, other, term.TopologyKey) }) {
			return false
		}
	}
	return true
}

func spreadAllows(all []*machine, m *machine, pod *pb.PodTemplate) bool {
	hard := slices.DeleteFunc(slices.Clone(pod.Spreads), func(s *pb.Spread) bool { return s.Soft })
	hasKeys := func(node *machine) bool {
		return !slices.ContainsFunc(hard, func(s *pb.Spread) bool { return node.labels[s.TopologyKey] == "" })
	}
	for _, spread := range hard {
		counted := func(other *pb.PodTemplate) int {
			if other.Namespace == pod.Namespace && meets(labelMap(other.Labels), spread.Selector.Requirements...) {
				return 1
			}
			return 0
		}
		counts := map[string]int{}
		for _, node := range all {
			if hasKeys(node) && (spread.IgnoreNodeAffinity || node.selectedBy(pod)) && (!spread.HonorTaints || node.toleratedBy(pod)) {
				counts[node.labels[spread.TopologyKey]] += 0
				for _, other := range node.pods {
					counts[node.labels[spread.TopologyKey]] += counted(other)
				}
			}
		}
		least := math.MaxInt
		for _, n := range counts {
			least = min(least, n)
		}
		if len(counts) < int(spread.MinDomains) {
			least = 0
		}
		if !hasKeys(m) || counts[m.labels[spread.TopologyKey]]+counted(pod)-least > int(spread.MaxSkew) {
			return false
		}
	}
	return true
}

// admits reports whether kube-scheduler, seeing all these nodes, would let the pod onto m.
func (c *cluster) admits(all []*machine, m *machine, pod *pb.PodTemplate) bool {
	return c.nodeFault(m, pod) == "" && antiAffinityAllows(all, m, pod) && affinityAllows(all, m, pod) && spreadAllows(all, m, pod)
}

type binding struct {
	pod *pb.PodTemplate
	to  *machine
}

// bindable searches for an order in which kube-scheduler accepts every binding, and leaves the
// pods bound if it finds one. A new node joins with its first pod.
func (c *cluster) bindable(joined []*machine, bindings []binding, done uint64, failed map[uint64]bool) bool {
	if done == 1<<len(bindings)-1 {
		return true
	}
	for i, b := range bindings {
		next, nodes := done|1<<i, joined
		if !slices.Contains(nodes, b.to) {
			nodes = append(slices.Clone(nodes), b.to)
		}
		if next == done || failed[next] || !c.admits(nodes, b.to, b.pod) {
			continue
		}
		b.to.pods = append(b.to.pods, b.pod)
		if c.bindable(nodes, bindings, next, failed) {
			return true
		}
		b.to.pods, failed[next] = b.to.pods[:len(b.to.pods)-1], true
	}
	return false
}
