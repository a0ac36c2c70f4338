package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/replay/internal/workloads"
)

// endedPodsKept bounds a page, which a browser holds whole in memory.
const endedPodsKept = 500_000

// pod is the time that one pod spent on its node.
type pod struct {
	name     string
	workload workload
	// node is nil until the log shows it: pods and nodes come by separate watches.
	node            *node
	fromMs, untilMs int64
	ending          ending
}

type workload struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Daemon    bool   `json:"daemon,omitempty"`
}

// ending says who ended a pod.
type ending struct {
	Text    string `json:"text"`
	Running bool   `json:"running,omitempty"`
	// Displaced is set if it lost its node to a removal, and Evicted if that was by karp's own eviction.
	Displaced bool `json:"displaced,omitempty"`
	Evicted   bool `json:"evicted,omitempty"`
}

var stillRunning = ending{Text: "still there at the log's end", Running: true}

// roster keeps the pods that a ledger reports, each with its node.
type roster struct {
	limit int
	// nodes holds those that exist now, and early the pods whose node does not, both by the node's name.
	nodes map[string]*node
	early map[string][]*pod
	// running is by UID, and ended in the order of their ends.
	running map[string]*pod
	ended   []*pod
	// leftOut counts the ended pods beyond the limit, of which the last ended at leftOutUntilMs.
	leftOut        int
	leftOutUntilMs int64
}

func newRoster(limit int) *roster {
	return &roster{limit: limit, nodes: map[string]*node{}, early: map[string][]*pod{}, running: map[string]*pod{}}
}

func (r *roster) nodeSeen(n *node) {
	r.nodes[n.Node] = n
	for _, p := range r.early[n.Node] {
		if p.ending.Running {
			p.node = n
		}
	}
	delete(r.early, n.Node)
}

func (r *roster) nodeGone(n *node) {
	if r.nodes[n.Node] == n {
		delete(r.nodes, n.Node)
	}
}

func (r *roster) bound(bound workloads.Pod) {
	w := bound.Workload
	p := &pod{name: bound.Name, workload: workload{w.Kind, w.Namespace, w.Name, bound.Daemon()}, node: r.nodes[bound.Node], fromMs: bound.Bound.TimeMs, ending: stillRunning}
	if r.running[bound.UID] = p; p.node == nil {
		r.early[bound.Node] = append(r.early[bound.Node], p)
	}
}

func (r *roster) end(end workloads.End) {
	p := r.running[end.Pod.UID]
	if p == nil {
		return
	}
	delete(r.running, end.Pod.UID)
	p.untilMs = end.At.TimeMs
	p.ending = ending{Text: describe.Clean(end.Words()), Displaced: end.Displaced(), Evicted: end.Displaced() && end.Cause == workloads.Evicted}
	if r.ended = append(r.ended, p); len(r.ended) > r.limit {
		r.leftOut, r.leftOutUntilMs = r.leftOut+1, r.ended[0].untilMs
		r.ended[0], r.ended = nil, r.ended[1:]
	}
}

// podColumns is the pods in the form that compresses best: a list for each field, in the order of their workloads.
type podColumns struct {
	Workloads []workload `json:"workloads"`
	Endings   []ending   `json:"endings"`

	Name []string `json:"name"`
	// These three are indexes, the last into the chart's nodes.
	Workload []int `json:"workload"`
	Ending   []int `json:"ending"`
	Node     []int `json:"node"`
	// FromMs counts from the chart's start.
	FromMs   []int64 `json:"from"`
	LastedMs []int64 `json:"lasted"`
}

func (r *roster) columns(c *chart) *podColumns {
	pods := slices.DeleteFunc(slices.AppendSeq(slices.Clone(r.ended), maps.Values(r.running)), func(p *pod) bool { return p.node == nil })
	slices.SortFunc(pods, func(a, b *pod) int {
		v, w := a.workload, b.workload
		return cmp.Or(strings.Compare(v.Namespace, w.Namespace), strings.Compare(v.Name, w.Name), strings.Compare(v.Kind, w.Kind),
			cmp.Compare(a.fromMs, b.fromMs), strings.Compare(a.name, b.name))
	})
	columns, workloadAt, endingAt := &podColumns{}, map[workload]int{}, map[ending]int{}
	for _, p := range pods {
		fromMs := max(p.fromMs, c.StartMs)
		columns.Name = append(columns.Name, p.name)
		columns.Workload = append(columns.Workload, intern(&columns.Workloads, workloadAt, p.workload))
		columns.Ending = append(columns.Ending, intern(&columns.Endings, endingAt, p.ending))
		columns.Node = append(columns.Node, cmp.Or(p.node.mergedInto, p.node).index)
		columns.FromMs = append(columns.FromMs, fromMs-c.StartMs)
		columns.LastedMs = append(columns.LastedMs, cmp.Or(p.untilMs, c.EndMs)-fromMs)
	}
	return columns
}

// intern returns a value's place in a list, to which it adds the value if it is new.
func intern[T comparable](list *[]T, places map[T]int, value T) int {
	place, known := places[value]
	if !known {
		place = len(*list)
		places[value], *list = place, append(*list, value)
	}
	return place
}
