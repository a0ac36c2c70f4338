package place

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/pass"
)

// A buffer's pods see real pods and each other. Real pods see none of them, except in a view that spares buffers.

// NewSparingView returns a view whose plans leave buffers their room, and keep it fit for their pods.
func NewSparingView(ps *pass.Pass) *View {
	v := NewView(ps)
	v.sparesBuffers = ps.S.Buffers.Len() > 0
	return v
}

// BufferedOn counts the buffers' pods that have room on some hosts.
func (v *View) BufferedOn(hosts []*state.Host) (demands []Demand) {
	var counts model.Table[*state.PodClass, int]
	for _, h := range hosts {
		for _, held := range h.Memory.Buffered {
			class := v.S.BufferOf(held).Class
			counts.Put(class, counts.Get(class)+int(held.Count))
		}
	}
	for class, n := range counts.All() {
		demands = append(demands, Demand{class, n})
	}
	return demands
}

// spared returns the buffers' pods that the view's plans must leave on a host.
func (v *View) spared(h *state.Host) []Demand {
	if !v.sparesBuffers {
		return nil
	}
	return v.BufferedOn([]*state.Host{h})
}

// besideBuffers returns what each host has free beside the room that the view spares, or nil if it spares none.
func (v *View) besideBuffers(hosts []*state.Host) []model.Resources {
	if !v.sparesBuffers {
		return nil
	}
	free := make([]model.Resources, len(hosts))
	for i, h := range hosts {
		if free[i] = h.Free; h.HoldsBuffer() {
			free[i], v.Effort = h.Free.Plus(v.S.Buffered(h), -1), v.Effort+closeLookEffort
		}
	}
	v.Effort += int64(len(hosts))
	return free
}

// HostsUsed returns the hosts that the plan puts pods on.
func (p *Plan) HostsUsed() (hosts []*state.Host) {
	for h, s := range p.slots.All() {
		if len(s.placements) > 0 {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

// backOff returns why a class is a buffer's that may buy no node for now, or nil.
func (v *View) backOff(class *state.PodClass) *pb.Reason {
	if b := v.S.Buffer(class.Buffer); b != nil && b.Memory.RetryMs > v.NowMs {
		return &pb.Reason{Code: pb.Reason_CODE_BUFFER_BACK_OFF, Subject: class.Buffer, UntilMs: b.Memory.RetryMs}
	}
	return nil
}

// ForBuffer reports whether the pods exist only in plans.
func (d Demand) ForBuffer() bool { return d.Class.Buffer != "" }

// RealPods leaves out buffers' pods.
func RealPods(demands []Demand) []Demand {
	return slices.DeleteFunc(slices.Clone(demands), Demand.ForBuffer)
}

// seenBy keeps the groups that count buffers' pods apart from those that do not.
func seenBy(viewer *state.PodClass, id []byte) []byte {
	if viewer.Buffer != "" {
		return append([]byte{'b'}, id...)
	}
	return id
}

// buffersSeenBy returns, by Order, the buffers' classes that a class's rules may count.
func (v *View) buffersSeenBy(viewer *state.PodClass) (classes []*state.PodClass) {
	if viewer.Buffer == "" {
		return nil
	}
	for _, b := range v.S.AllBuffers() {
		if b.Class != nil {
			classes = append(classes, b.Class)
		}
	}
	return classes
}

// matching is State.PodClassesMatching as a class sees it.
func (v *View) matching(viewer *state.PodClass, selector *pb.Selector, namespaces ...string) []*state.PodClass {
	classes := v.S.PodClassesMatching(selector, namespaces...)
	for _, class := range v.buffersSeenBy(viewer) {
		if t := class.Template; model.Selects(selector, t.Labels) && (slices.Contains(namespaces, "") || slices.Contains(namespaces, t.Namespace)) {
			classes = append(classes, class)
		}
	}
	return classes
}

// countBuffered adds a buffer's pods to a census.
func (v *View) countBuffered(g *group, class *state.PodClass, add func(*state.Host, int)) {
	b := v.S.Buffer(class.Buffer)
	g.countsBuffers = true
	for _, h := range b.Hosts {
		add(h, b.On(h))
	}
}

// appendSparing keeps a real class from where it would break the spread or the anti-affinity of a buffer's pods.
func (v *View) appendSparing(rules []topologyRule, class *state.PodClass) []topologyRule {
	if !v.sparesBuffers || class.Buffer != "" {
		return rules
	}
	for _, b := range v.S.AllBuffers() {
		if b.Held == 0 {
			continue
		}
		for _, r := range v.needOf(b.Class).hardest().rules {
			switch {
			case !r.group.has(class):
			case r.of == spreadRule && r.self:
				rules = append(rules, r)
			case r.of == antiAffinityRule:
				rules = append(rules, topologyRule{of: antiAffinityRule, group: v.classGroup(b.Class, r.group.key)})
			}
		}
	}
	return rules
}

// LeaveLimits has the plans of a view buy nothing that counts against the limits of some pools.
func (v *View) LeaveLimits(pools []*pb.Pool) { v.leftLimits = pools }

func (p *Plan) closeLeftLimits() {
	for _, pool := range p.leftLimits {
		for _, l := range p.limitsOf(p.Pool(pool.Name)) {
			l.max = min(l.max, l.used)
		}
	}
}

// strandedBuffers takes a rehearsal in which real pods went where they liked. It returns the buffers' pods
// that then have no room, though they may take any that the real ones have left.
func (p *Plan) strandedBuffers(stage []*slot) (stranded []Demand) {
	if !p.sparesBuffers {
		return nil
	}
	left := make([]model.Resources, len(stage))
	var homeless model.Table[*state.PodClass, []lodging]
	for i, s := range stage {
		if s.host == nil {
			left[i] = s.variant.Rooms[s.offering].Plus(s.load.requests, -1)
			continue
		}
		left[i] = p.room(s.host).Plus(s.load.requests, -1)
		for _, d := range p.BufferedOn([]*state.Host{s.host}) {
			kept := min(d.Count, left[i].Times(d.Class.Requests))
			if left[i] = left[i].Plus(d.Class.Requests, -kept); kept < d.Count {
				homeless.Put(d.Class, append(homeless.Get(d.Class), lodging{s, d.Count - kept}))
			}
		}
	}
	for _, s := range slices.Concat(p.slots.Values(), p.bins) {
		for _, d := range s.demands() {
			if d.ForBuffer() {
				homeless.Put(d.Class, append(homeless.Get(d.Class), lodging{s, d.Count}))
			}
		}
	}
	classes := make([]*state.PodClass, 0, homeless.Len())
	for class := range homeless.All() {
		classes = append(classes, class)
	}
	slices.SortStableFunc(classes, LargestFirst)
	for _, class := range classes {
		if n := p.rehouse(class, homeless.Get(class), stage, left); n > 0 {
			stranded = append(stranded, Demand{class, n})
		}
	}
	return stranded
}

// lodging is some pods and the slot that they were meant for.
type lodging struct {
	slot  *slot
	count int
}

// rehouse takes room for a buffer's pods out of what is left on the stage, and returns how many get none.
func (p *Plan) rehouse(class *state.PodClass, pods []lodging, stage []*slot, left []model.Resources) (stranded int) {
	w := &work{need: p.needOf(class)}
	hard, taken := w.hardest(), make([]int, len(stage))
	for _, from := range pods {
		for i := 0; i < len(stage) && from.count > 0; i++ {
			s, n := stage[i], min(from.count, left[i].Times(class.Requests))
			if p.Effort++; n == 0 || !sameDomains(hard, s, from.slot) || !p.opensTo(s, w, hard) {
				continue
			}
			for _, r := range hard.rules {
				if r.group.byHost() && r.of != affinityRule {
					n = min(n, max(0, r.allowsOnHost(&counter{group: r.group}, s, 0)-taken[i]))
				}
			}
			from.count, taken[i], left[i] = from.count-n, taken[i]+n, left[i].Plus(class.Requests, -n)
		}
		stranded += from.count
	}
	return stranded
}
