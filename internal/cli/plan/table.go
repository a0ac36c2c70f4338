package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// A large plan is summed up; JSON has all of it.
const (
	mostExplained = 5
	mostWorkloads = 2
)

// launchGroup is the new nodes of one pool and offering.
type launchGroup struct {
	first       *Node
	nodes, pods int
	workloads   map[string]int
}

func (n *Node) zone() string {
	return n.Zone + phrase.When(n.Partition > 0, fmt.Sprint(", partition ", n.Partition))
}

func (n *Node) capacity() string { return n.CapacityType + phrase.With(" ", n.Reservation) }

func (g *launchGroup) purpose() string {
	if !g.first.static {
		return largest(g.workloads)
	}
	return "the pool's replicas" + phrase.With(", and ", largest(g.workloads))
}

// launchGroups puts the groups that cost most first.
func (r *Result) launchGroups() []*launchGroup {
	var groups []*launchGroup
	byOffering := map[[4]string]*launchGroup{}
	owners := map[*pb.PodTemplate]string{}
	for i := range r.Nodes {
		node := &r.Nodes[i]
		key := [4]string{node.NodePool, node.InstanceType, node.zone(), node.capacity()}
		if byOffering[key] == nil {
			byOffering[key] = &launchGroup{first: node, workloads: map[string]int{}}
			groups = append(groups, byOffering[key])
		}
		group := byOffering[key]
		group.nodes, group.pods = group.nodes+1, group.pods+len(node.Pods)
		for p, template := range node.templates {
			if owners[template] == "" {
				owners[template] = workloadOf(node.Pods[p], template)
			}
			group.workloads[owners[template]]++
		}
		for name, pods := range node.Buffers {
			group.workloads["CapacityBuffer "+name] += pods
		}
	}
	slices.SortStableFunc(groups, func(a, b *launchGroup) int {
		return cmp.Compare(b.first.priceMicros*int64(b.nodes), a.first.priceMicros*int64(a.nodes))
	})
	return groups
}

func workloadOf(pod string, template *pb.PodTemplate) string {
	if template.Owner == nil {
		return "Pod " + pod
	}
	return describe.Owner(template)
}

// largest names the workloads with the most pods, and counts the rest.
func largest(pods map[string]int) string {
	names := slices.SortedFunc(maps.Keys(pods), func(a, b string) int { return cmp.Or(cmp.Compare(pods[b], pods[a]), cmp.Compare(a, b)) })
	if len(names) <= mostWorkloads {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:mostWorkloads], ", "), len(names)-mostWorkloads)
}

// WriteTable writes the plan for people: what is launched and why, and what gets no node and why.
func (r *Result) WriteTable(w io.Writer) error {
	var out bytes.Buffer
	if groups := r.launchGroups(); len(groups) > 0 {
		table := cli.NewTable(&out, "NODES", "POOL", "TYPE", "ZONE", "CAPACITY", "PRICE EACH", "PODS", "FOR")
		for _, g := range groups {
			table.Row(strconv.Itoa(g.nodes), g.first.NodePool, g.first.InstanceType, g.first.zone(), g.first.capacity(),
				describe.Price(g.first.priceMicros), strconv.Itoa(g.pods), g.purpose())
		}
		if err := table.Flush(); err != nil {
			return err
		}
		explain(&out, groups)
	}
	r.writeUnplaced(&out)
	r.writeStanding(&out)
	r.writeTotals(&out)
	_, err := out.WriteTo(w)
	return err
}

// demand is what a node was chosen for.
func (n *Node) demand() string {
	create := n.decision.GetCreateClaim()
	needs := "; the node needs " + describe.Resources(create.Claim.Requests)
	switch pods := len(create.Pods); {
	case n.static:
		return "one of its replicas"
	case pods == 0 && len(n.Buffers) > 0:
		return "a buffer's room" + needs
	default:
		return describe.Count(pods, "pod") + needs
	}
}

// explain gives the recorded reasons for one node of each of the costliest types.
func explain(out *bytes.Buffer, groups []*launchGroup) {
	seen := map[[2]string]bool{}
	for _, g := range groups {
		key := [2]string{g.first.NodePool, g.first.InstanceType}
		if seen[key] || len(seen) == mostExplained {
			continue
		}
		seen[key] = true
		create := g.first.decision.GetCreateClaim()
		fmt.Fprintf(out, "\nWhy %s: the cheapest choice in pool %s for %s\n", describe.Clean(key[1]), describe.Clean(key[0]), g.first.demand())
		for _, reason := range g.first.decision.Reasons {
			fmt.Fprintf(out, "  - %s\n", describe.Reasons([]*pb.Reason{reason}))
		}
		if create.RunnerUp != nil {
			fmt.Fprintf(out, "  - the next cheapest is %s\n", describe.Offering(create.RunnerUp))
		}
	}
	out.WriteString("\n")
}

func (r *Result) writeUnplaced(out *bytes.Buffer) {
	var reasons []string
	pods, workloads := map[string]int{}, map[string]map[string]int{}
	for _, unplaced := range r.Unschedulable {
		if pods[unplaced.Reason]++; pods[unplaced.Reason] == 1 {
			reasons, workloads[unplaced.Reason] = append(reasons, unplaced.Reason), map[string]int{}
		}
		workloads[unplaced.Reason][workloadOf(unplaced.Pod, unplaced.template)]++
	}
	for _, reason := range reasons {
		fmt.Fprintf(out, "No node for %s of %s\n  %s\n\n", describe.Count(pods[reason], "pod"), describe.Clean(largest(workloads[reason])), reason)
	}
}

func (r *Result) writeTotals(out *bytes.Buffer) {
	onNew, onExisting := 0, 0
	for _, node := range r.Nodes {
		onNew += len(node.Pods)
	}
	for _, node := range r.Existing {
		onExisting += len(node.Pods)
	}
	switch {
	case len(r.Nodes) > 0 && onNew == 0:
		fmt.Fprintf(out, "%s at %s.", describe.Count(len(r.Nodes), "new node"), describe.Price(r.priceMicros))
	case len(r.Nodes) > 0:
		fmt.Fprintf(out, "%s for %s at %s.", describe.Count(len(r.Nodes), "new node"), describe.Count(onNew, "pod"), describe.Price(r.priceMicros))
	case onExisting == 0 && len(r.Unschedulable) == 0:
		out.WriteString("No new nodes: no pod is waiting.")
	default:
		out.WriteString("No new nodes.")
	}
	if onExisting > 0 {
		fmt.Fprintf(out, " Room for %s on %s.", describe.Count(onExisting, "pod"), describe.Count(len(r.Existing), "existing node"))
	}
	if len(r.Unschedulable) > 0 {
		fmt.Fprintf(out, " %s left without a node.", describe.Count(len(r.Unschedulable), "pod"))
	}
	if r.ModelledSpot {
		out.WriteString(" Spot prices are modelled, not quoted.")
	}
	out.WriteString("\n")
}
