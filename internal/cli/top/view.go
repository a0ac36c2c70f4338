// Package top shows nodes, their use, their price and what holds each: once, or on a screen that refreshes.
package top

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/logio/live"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	"github.com/karp-sh/karp/internal/text/units"
	"github.com/karp-sh/karp/replay"
)

// pendingShown is how many kinds of pending pod stand above the nodes.
const pendingShown = 3

// View is the cluster at one moment.
type View struct {
	*replay.State
	// Replica is the one that answered. It is empty for a log that was named.
	Replica string `json:"replica,omitempty"`
	// Notes say what the view lacks.
	Notes []string `json:"notes,omitempty"`
}

// Read returns the view at a time, of one pool unless that is empty. The log is nil unless the source is a copy of it.
func Read(ctx context.Context, source replay.Source, log *live.Log, at, pool string) (*View, error) {
	state, err := replay.StateAt(ctx, source, at)
	if err != nil {
		return nil, err
	}
	v := &View{State: state}
	if log != nil {
		if v.Notes = log.Notes(); len(source.Paths) == 1 {
			v.Replica = source.Names[source.Paths[0]]
		}
	}
	if pool == "" {
		return v, nil
	}
	return v, v.narrow(pool)
}

// Order is how nodes are sorted. It is the value of a flag.
type Order string

// The orders. Each puts first the nodes that are most worth a look: the dearest, or the least used.
const (
	ByPrice  Order = "price"
	ByCPU    Order = "cpu"
	ByMemory Order = "memory"
	ByName   Order = "name"
)

var orders = []Order{ByPrice, ByCPU, ByMemory, ByName}

func (o *Order) String() string { return string(*o) }

// Type names the flag's value in help.
func (o *Order) Type() string { return "column" }

// Set takes the flag's value.
func (o *Order) Set(value string) error {
	if !slices.Contains(orders, Order(value)) {
		return errors.New("use price, cpu, memory or name")
	}
	*o = Order(value)
	return nil
}

// Sort orders the nodes, and like ones by name.
func (v *View) Sort(order Order) {
	rank := func(n *replay.NodeState) float64 {
		switch order {
		case ByPrice:
			return -n.PricePerHour
		case ByCPU, ByMemory:
			return useOf(corev1.ResourceName(order), *n).share()
		}
		return 0
	}
	slices.SortFunc(v.Nodes, func(a, b replay.NodeState) int {
		return cmp.Or(cmp.Compare(rank(&a), rank(&b)), cmp.Compare(nameOf(a), nameOf(b)))
	})
}

// narrow keeps one pool's nodes. The pods, pending ones too, are still the whole cluster's.
func (v *View) narrow(pool string) error {
	i := slices.IndexFunc(v.NodePools, func(p replay.PoolState) bool { return p.Name == pool })
	if i < 0 {
		return fmt.Errorf("there is no NodePool %q%s", pool, phrase.DidYouMean(pool, phrase.Each(v.NodePools, func(p replay.PoolState) string { return p.Name })))
	}
	v.PricePerHour, v.NodePools = v.NodePools[i].PricePerHour, v.NodePools[i:i+1]
	v.Nodes = slices.DeleteFunc(v.Nodes, func(n replay.NodeState) bool { return n.NodePool != pool })
	return nil
}

func nameOf(n replay.NodeState) string { return cmp.Or(n.Node, n.Claim) }

// use is what pods request of a resource, and what there is, in describe.Quantity's units.
type use struct {
	resource               corev1.ResourceName
	requested, allocatable int64
}

func useOf(resource corev1.ResourceName, nodes ...replay.NodeState) use {
	value := func(list corev1.ResourceList) int64 {
		quantity := list[resource]
		if resource == corev1.ResourceCPU {
			return quantity.MilliValue()
		}
		return quantity.Value()
	}
	u := use{resource: resource}
	for _, n := range nodes {
		// A node that has yet to report its size would put the total over 100%.
		if size := value(n.Allocatable); size > 0 || len(nodes) == 1 {
			u.requested, u.allocatable = u.requested+value(n.Requested), u.allocatable+size
		}
	}
	return u
}

func (u use) share() float64 { return float64(u.requested) / float64(max(u.allocatable, 1)) }

func (u use) String() string {
	if u.allocatable == 0 {
		return "-"
	}
	return fmt.Sprintf("%3.0f%% of %s", 100*u.share(), describe.Quantity(string(u.resource), u.allocatable))
}

// Text is the view as it is printed once.
func (v *View) Text() string {
	head, rows := v.lines()
	return strings.Join(slices.Concat(head, rows), "\n") + "\n"
}

// lines returns what stands above the nodes, down to the table's header, and a row for each node.
func (v *View) lines() (head, rows []string) {
	pending := 0
	for _, like := range v.Pending {
		pending += len(like.Pods)
	}
	total := func(resource corev1.ResourceName) string {
		return strings.TrimSpace(useOf(resource, v.Nodes...).String())
	}
	head = []string{
		fmt.Sprintf("At %s, as the %s%s sees it%s", describe.Time(v.Time.UnixMilli()), v.Role, phrase.With(" ", describe.Clean(v.Replica)),
			phrase.When(!v.Synced, "; it is still listing the cluster")),
		fmt.Sprintf("%s at %s%s. %s, %d pending.", describe.Count(len(v.Nodes), "node"), price(v.PricePerHour),
			phrase.When(len(v.Nodes) > 0, "; requested: CPU "+total(corev1.ResourceCPU)+", memory "+total(corev1.ResourceMemory)), describe.Count(v.Pods, "pod"), pending),
	}
	most := slices.SortedStableFunc(slices.Values(v.Pending), func(a, b replay.PendingPods) int { return len(b.Pods) - len(a.Pods) })
	for _, like := range most[:min(len(most), pendingShown)] {
		head = append(head, describe.Clean(fmt.Sprintf("Pending: %d of %s: %s", len(like.Pods), like.Owner, like.Reason)))
	}
	if len(most) > pendingShown {
		head = append(head, fmt.Sprintf("Pending: pods of %d more kinds, which the command state lists", len(most)-pendingShown))
	}

	var text strings.Builder
	table := cli.NewTable(&text, "NODE", "POOL", "TYPE", "CAPACITY", "PRICE", "STATUS", "CPU", "MEMORY", "PODS", "HELD BY")
	for _, n := range v.Nodes {
		table.Row(nameOf(n), cmp.Or(n.NodePool, "-"), cmp.Or(n.InstanceType, "-"), cmp.Or(n.CapacityType, "-"), phrase.Either(n.PricePerHour == 0, "-", price(n.PricePerHour)),
			string(n.Status), useOf(corev1.ResourceCPU, n).String(), useOf(corev1.ResourceMemory, n).String(), fmt.Sprint(useOf(corev1.ResourcePods, n).requested),
			cmp.Or(n.Reason, phrase.Either(n.Claim == "", "no NodeClaim owns it", "-")))
	}
	_ = table.Flush() // A Builder cannot fail.
	rows = strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
	return append(head, "", rows[0]), rows[1:]
}

func price(dollars float64) string { return describe.Price(units.Micros(dollars)) }
