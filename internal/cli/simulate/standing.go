package simulate

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
)

// Reservation is what the cluster made of a capacity reservation.
type Reservation struct {
	ID string `json:"id"`
	// Peak is the most instances that ran in it at once.
	Peak  int     `json:"peak"`
	Hours float64 `json:"hours"`
	// RefusedLaunches asked it for a slot when it had none.
	RefusedLaunches int `json:"refusedLaunches"`
}

// Buffer is a CapacityBuffer's status at the end.
type Buffer struct {
	// Name is namespace/name.
	Name     string `json:"name"`
	Replicas int32  `json:"replicas"`
	HasRoom  bool   `json:"hasRoom"`
}

// StaticPool is a NodePool with replicas, at the end.
type StaticPool struct {
	Name     string `json:"name"`
	Replicas int64  `json:"replicas"`
	Nodes    int    `json:"nodes"`
}

// sumUpStanding reports on the capacity that is there whether or not pods need it.
func (r *Report) sumUpStanding() {
	for _, id := range slices.Sorted(maps.Keys(r.result.Reservations)) {
		use := r.result.Reservations[id]
		r.Reservations = append(r.Reservations, Reservation{id, use.Peak, use.Used.Hours(), use.Refused})
		r.ReservedHours += use.Used.Hours()
	}
	cluster := r.result.Cluster
	for _, buffer := range cluster.Buffers.List() {
		r.Buffers = append(r.Buffers, Buffer{
			buffer.Namespace + "/" + buffer.Name, ptr.Deref(buffer.Status.Replicas, 0), meta.IsStatusConditionTrue(buffer.Status.Conditions, model.ConditionProvisioning),
		})
	}
	nodes := map[string]int{}
	for node := range cluster.Nodes.Unordered() {
		nodes[node.Labels[model.LabelPool]]++
	}
	for _, pool := range cluster.Pools.List() {
		if pool.Spec.Replicas != nil {
			r.StaticPools = append(r.StaticPools, StaticPool{pool.Name, *pool.Spec.Replicas, nodes[pool.Name]})
		}
	}
}

func (r *Report) writeStanding(table *cli.Table) {
	for _, use := range r.Reservations {
		text := use.ID + ": unused"
		if use.Peak > 0 {
			text = fmt.Sprintf("%s: %.1f instance hours, not in the cost; %d at most at once", use.ID, use.Hours, use.Peak)
		}
		if use.RefusedLaunches > 0 {
			text += fmt.Sprintf("; launches that found it full: %d", use.RefusedLaunches)
		}
		table.Row("  Reservation", text)
	}
	for _, buffer := range r.Buffers {
		switch pods := describe.Count(int(buffer.Replicas), "pod"); {
		case buffer.HasRoom:
			table.Row("  Buffer", buffer.Name+": has its room for "+pods)
		case buffer.Replicas > 0:
			table.Row("  Buffer", buffer.Name+": lacks some of its room for "+pods)
		default:
			table.Row("  Buffer", buffer.Name+": keeps no room")
		}
	}
	for _, pool := range r.StaticPools {
		table.Row("  Static pool", fmt.Sprintf("%s: %d of %s", pool.Name, pool.Nodes, describe.Count(int(pool.Replicas), "node")))
	}
}
