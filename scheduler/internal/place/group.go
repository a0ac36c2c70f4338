package place

import (
	"encoding/binary"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// group is the pods that a rule counts, by the values of one topology key.
type group struct {
	key string
	// members is sorted by Order.
	members []*state.PodClass
	// filter is set for spread, which looks at some nodes only.
	filter *filter
	// countsBuffers means that some of the members are buffers' pods.
	countsBuffers bool

	// The census, of the pods that are bound and will stay, or have room reserved.
	perHost map[*state.Host]int
	domains []domain
	total   int
}

// domain is one value of a group's key. The order of a list of them decides nothing.
type domain struct {
	value string
	count int
	// unlaunched is the part of the census that counts on claims that have no instance yet.
	unlaunched int
	// exists means that a node that the group's filter passes has this value.
	exists bool
}

func (g *group) byHost() bool { return g.key == model.LabelHostname }

func (g *group) has(class *state.PodClass) bool {
	_, found := slices.BinarySearchFunc(g.members, class, state.ByOrder)
	return found
}

// filter picks the nodes that a spread constraint looks at. A nil filter passes all.
type filter struct {
	id                    string
	template              *pb.PodTemplate
	honorAffinity, taints bool
	// keys requires the topology keys of the pod's other constraints.
	keys []*pb.Requirement
}

func newFilter(t *pb.PodTemplate, spread *pb.Spread) *filter {
	f := &filter{template: t, honorAffinity: !spread.IgnoreNodeAffinity && len(t.NodeSelector)+len(t.NodeTerms) > 0, taints: spread.HonorTaints}
	for _, other := range t.Spreads {
		if other.Soft == spread.Soft && other.TopologyKey != spread.TopologyKey && other.TopologyKey != model.LabelHostname {
			f.keys = append(f.keys, &pb.Requirement{Key: other.TopologyKey, Operator: pb.Operator_OPERATOR_EXISTS})
		}
	}
	// A pod lands only on a host that passes its filter, so a count by host needs none.
	if spread.TopologyKey == model.LabelHostname || (!f.honorAffinity && !f.taints && len(f.keys) == 0) {
		return nil
	}
	id := model.AppendRequirements(nil, f.keys...)
	if f.honorAffinity {
		id = appendNodeRules(append(id, 'a'), t)
	}
	if f.taints {
		id = appendTolerations(append(id, 't'), t)
	}
	f.id = string(id)
	return f
}

func (f *filter) passes(n node, taints []*pb.Taint) bool {
	return f == nil || (n.meets(f.keys) && (!f.honorAffinity || n.selectedBy(f.template)) &&
		(!f.taints || model.Repels(taints, f.template.Tolerations, false) == nil))
}

// offerings returns a new set of the offerings that pass.
func (f *filter) offerings(variant *supply.Variant) model.Bitset {
	switch {
	case f == nil:
		return variant.All()
	case f.taints && model.Repels(variant.Spec.Taints, f.template.Tolerations, false) != nil:
		return model.NewBitset(len(variant.Offerings))
	case f.honorAffinity:
		return variant.Selected(slices.Concat(f.keys, model.SelectorOf(f.template.NodeSelector)), f.template.NodeTerms)
	default:
		return variant.Selected(f.keys, nil)
	}
}

func (v *View) spreadRule(class *state.PodClass, spread *pb.Spread) topologyRule {
	t, f := class.Template, newFilter(class.Template, spread)
	id := appendSelectors(model.AppendTexts([]byte{'s'}, spread.TopologyKey, t.Namespace), spread.Selector)
	if f != nil {
		id = append(id, f.id...)
	}
	id = seenBy(class, id)
	g := v.groups[string(id)]
	if g == nil {
		members := v.matching(class, spread.Selector, t.Namespace)
		g = v.addGroup(id, &group{key: spread.TopologyKey, members: members, filter: f}, false)
		v.noteNodes(g)
	}
	return topologyRule{of: spreadRule, group: g, self: g.has(class), maxSkew: int(spread.MaxSkew), minDomains: int(spread.MinDomains), ignoresAffinity: spread.IgnoreNodeAffinity}
}

// termRule counts the pods that all the terms select.
func (v *View) termRule(class *state.PodClass, kind ruleType, key string, terms ...*pb.PodAffinity) topologyRule {
	id := seenBy(class, model.AppendTexts([]byte{'t'}, key))
	for _, term := range terms {
		id = appendSelectors(model.AppendTexts(id, term.Namespaces...), term.Selector, term.NamespaceSelector)
	}
	g := v.groups[string(id)]
	if g == nil {
		members := slices.DeleteFunc(v.matching(class, terms[0].Selector, state.NamespacesOf(terms[0])...), func(c *state.PodClass) bool {
			return slices.ContainsFunc(terms, func(term *pb.PodAffinity) bool { return !v.termSelects(term, c) })
		})
		g = v.addGroup(id, &group{key: key, members: members}, true)
	}
	return topologyRule{of: kind, group: g, self: g.has(class)}
}

// classGroup counts one class's pods by the key of an anti-affinity term.
func (v *View) classGroup(class *state.PodClass, key string) *group {
	id := binary.AppendUvarint(model.AppendTexts([]byte{'c'}, key), class.Order)
	if g := v.groups[string(id)]; g != nil {
		return g
	}
	return v.addGroup(id, &group{key: key, members: []*state.PodClass{class}}, true)
}

func (v *View) termSelects(term *pb.PodAffinity, class *state.PodClass) bool {
	t := class.Template
	return model.Selects(term.Selector, t.Labels) &&
		(slices.Contains(term.Namespaces, t.Namespace) || model.Selects(term.NamespaceSelector, v.namespaceLabels(t.Namespace)))
}

func (v *View) namespaceLabels(name string) model.Labels {
	if namespace := v.S.Namespaces.Get(name); namespace != nil {
		return namespace.Labels
	}
	return model.Labels{{Key: "kubernetes.io/metadata.name", Value: name}}
}

// addGroup takes a group's census. Spread, unlike affinity, does not count pods that are stopping.
func (v *View) addGroup(id []byte, g *group, countStopping bool) *group {
	v.groups[string(id)] = g
	var hosts []*state.Host
	add := func(h *state.Host, n int) {
		if g.perHost == nil {
			g.perHost = map[*state.Host]int{}
		}
		if g.perHost[h] == 0 {
			hosts = append(hosts, h)
		}
		g.perHost[h] += n
	}
	for _, class := range g.members {
		if class.Buffer != "" {
			v.countBuffered(g, class, add)
			continue
		}
		for _, p := range class.Bound {
			// A pod that a drain cannot evict stays where it is, and kube-scheduler goes on counting it.
			if h := p.Host(); h != nil && (countStopping || p.DeadlineMs == 0) && (!h.MarkedForDeletion() || v.Blockers.Stuck(class)) {
				add(h, 1)
			}
		}
		for _, h := range v.S.Nomination(class.Template.Id).Hosts {
			if !h.MarkedForDeletion() {
				add(h, h.Nominated(class.Template.Id))
			}
		}
	}
	for _, h := range hosts {
		if g.byHost() {
			g.total += g.perHost[h]
		} else if value, counted := g.domainOf(h); counted {
			d := findDomain(&g.domains, value)
			d.count, g.total = d.count+g.perHost[h], g.total+g.perHost[h]
			if !h.Launched() {
				d.unlaunched += g.perHost[h]
			}
		}
	}
	return g
}

// domainOf returns a host's value of the key, and whether pods on it count.
func (g *group) domainOf(h *state.Host) (string, bool) {
	value, present := h.Labels.Get(g.key)
	return value, present && g.filter.passes(nodeOf(h), h.Taints)
}

// noteNodes marks the domains in which a spread constraint sees a node.
func (v *View) noteNodes(g *group) {
	note := func(n node, taints []*pb.Taint) {
		if value, present := n.labels.Get(g.key); present {
			d := findDomain(&g.domains, value)
			d.exists = d.exists || g.filter.passes(n, taints)
		}
	}
	switch {
	case g.byHost():
	case g.filter != nil && g.filter.honorAffinity && namesNodes(g.filter.template):
		for _, h := range v.S.Hosts.All() {
			if h.Open {
				note(nodeOf(h), h.Taints)
			}
		}
	default:
		for _, profile := range v.S.Profiles.All() {
			note(node{labels: profile.Labels}, profile.Taints)
		}
	}
}

// findDomain adds the domain if it is new. The pointer holds until the next call.
func findDomain(domains *[]domain, value string) *domain {
	return &(*domains)[domainIndex(domains, value)]
}

func domainIndex(domains *[]domain, value string) int {
	i := slices.IndexFunc(*domains, func(d domain) bool { return d.value == value })
	if i < 0 {
		i, *domains = len(*domains), append(*domains, domain{value: value})
	}
	return i
}
