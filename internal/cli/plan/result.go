package plan

import (
	"bufio"
	"cmp"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/units"
	pb "github.com/karp-sh/karp/proto"
)

// Result is a plan. Each pod that needs a place is in exactly one of its three lists.
type Result struct {
	// Nodes are the new ones.
	Nodes         []Node     `json:"nodes"`
	Existing      []Existing `json:"existingNodes"`
	Unschedulable []Unplaced `json:"unschedulable"`
	// Buffers and StaticPools are there only under their feature gates.
	Buffers     []Buffer     `json:"buffers,omitzero"`
	StaticPools []StaticPool `json:"staticPools,omitzero"`
	// PricePerHour is in US dollars, for the new nodes.
	PricePerHour float64 `json:"pricePerHour"`
	// ModelledSpot is set if the plan has a spot node whose price is a model, and no quote.
	ModelledSpot bool `json:"spotModelled,omitzero"`

	// Assumptions are warnings of what the input lacks, a line each.
	Assumptions []string       `json:"-"`
	Decisions   []*pb.Decision `json:"-"`
	Solve       Timing         `json:"-"`

	priceMicros int64
}

// Node is a node to launch.
type Node struct {
	NodePool     string   `json:"nodePool"`
	InstanceType string   `json:"instanceType"`
	Zone         string   `json:"zone"`
	CapacityType string   `json:"capacityType"`
	PricePerHour float64  `json:"pricePerHour"`
	Pods         []string `json:"pods"`
	Reservation  string   `json:"reservation,omitzero"`
	// Partition is zero unless its pods need a certain one.
	Partition int32 `json:"partition,omitzero"`
	// Overlay is the NodeOverlay that sets the price.
	Overlay string `json:"overlay,omitzero"`
	// Buffers counts, by namespace/name, the pods of buffers that it has room for.
	Buffers map[string]int `json:"buffers,omitzero"`

	decision    *pb.Decision
	priceMicros int64
	static      bool
	// The template of each pod.
	templates []*pb.PodTemplate
}

// Existing is a node of the input, or a claim without one yet, that has room for waiting pods.
type Existing struct {
	Name string   `json:"name"`
	Pods []string `json:"pods"`
}

// Unplaced is a pod that gets no node.
type Unplaced struct {
	Pod    string `json:"pod"`
	Reason string `json:"reason"`

	index    int
	template *pb.PodTemplate
}

// Timing is what the scheduler's pass took, with the applying of its decisions.
type Timing struct {
	WallSeconds float64 `json:"wallSeconds"`
	CPUSeconds  float64 `json:"cpuSeconds"`
}

// WriteJSON writes the plan, with Solve if asked. It streams: encoding/json would make the whole
// text, and then again to indent it.
func (r *Result) WriteJSON(w io.Writer, withTiming bool) error {
	output := struct {
		*Result
		Timing *Timing `json:"solve,omitzero"`
	}{Result: r}
	if withTiming {
		output.Timing = &r.Solve
	}
	buffered := bufio.NewWriterSize(w, 64<<10)
	if err := json.MarshalEncode(jsontext.NewEncoder(buffered, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true)), output, json.Deterministic(true)); err != nil {
		return err
	}
	return buffered.Flush()
}

func (r *Result) fill(pods []pod, after *state.State) {
	r.Nodes, r.Existing, r.Unschedulable = []Node{}, []Existing{}, []Unplaced{}
	placed := make([]bool, len(pods))
	place := func(names []string, ids []uint64) []string {
		for _, id := range ids {
			names, placed[id-1] = append(names, pods[id-1].name), true
		}
		return names
	}
	refusals, hosts, planned, spot := map[uint64]string{}, map[string]int{}, map[string]int{}, false
	standing := hasStandingDemand(after)
	for _, decision := range r.Decisions {
		switch kind := decision.Kind.(type) {
		case *pb.Decision_CreateClaim:
			claim, node := kind.CreateClaim.Claim, nodeOf(decision, pods, after)
			node.Pods = place(make([]string, 0, len(kind.CreateClaim.Pods)), kind.CreateClaim.Pods)
			if standing {
				planned[claim.Name] = len(r.Nodes)
			}
			r.Nodes, r.priceMicros = append(r.Nodes, node), r.priceMicros+node.priceMicros
			spot = spot || claim.Planned.CapacityType == pb.CapacityType_CAPACITY_TYPE_SPOT
		case *pb.Decision_Reserve:
			name := cmp.Or(kind.Reserve.Host.Node, kind.Reserve.Host.Claim)
			if len(kind.Reserve.Pods) == 0 {
				continue // It is a buffer's room.
			}
			if i, isNew := planned[name]; isNew {
				node := &r.Nodes[i]
				node.Pods, node.templates = place(node.Pods, kind.Reserve.Pods), append(node.templates, templatesOf(kind.Reserve.Pods, pods)...)
				continue
			}
			if _, known := hosts[name]; !known {
				hosts[name], r.Existing = len(r.Existing), append(r.Existing, Existing{Name: name})
			}
			host := &r.Existing[hosts[name]]
			host.Pods = place(host.Pods, kind.Reserve.Pods)
		case *pb.Decision_Refuse:
			refusals[kind.Refuse.Template] = describe.Refusal(decision.Reasons)
		}
	}
	r.fillBuffers(after, planned)
	r.fillStaticPools(after)
	r.PricePerHour, r.ModelledSpot = units.Dollars(r.priceMicros), r.ModelledSpot && spot
	for i := range pods {
		if p := &pods[i]; !placed[i] {
			if reason := whyUnplaced(p, refusals, after); reason != "" {
				r.Unschedulable = append(r.Unschedulable, Unplaced{p.name, reason, i, p.template})
			}
		}
	}
}

func nodeOf(decision *pb.Decision, pods []pod, after *state.State) Node {
	create := decision.GetCreateClaim()
	planned, pool := create.Claim.Planned, after.Pools.Get(create.Claim.Pool)
	quote := after.Quote(pool, create.Claim.NodeClass, planned)
	return Node{
		NodePool: create.Claim.Pool, InstanceType: planned.InstanceType, Zone: planned.Zone,
		CapacityType: model.CapacityTypeLabel(planned.CapacityType), PricePerHour: units.Dollars(quote.Micros),
		Reservation: planned.Reservation, Partition: planned.Partition, Overlay: quote.Overlay.GetName(),
		decision: decision, priceMicros: quote.Micros, static: pool.Replicas != nil, templates: templatesOf(create.Pods, pods),
	}
}

func templatesOf(ids []uint64, pods []pod) []*pb.PodTemplate {
	templates := make([]*pb.PodTemplate, len(ids))
	for i, id := range ids {
		templates[i] = pods[id-1].template
	}
	return templates
}

// whyUnplaced is "" for a pod that needs no place.
func whyUnplaced(p *pod, refusals map[uint64]string, after *state.State) string {
	switch {
	case p.waits() && p.phase == pb.PodPhase_POD_PHASE_GATED:
		return "the pod has scheduling gates, and gets no node until they are removed"
	case p.waits():
		return cmp.Or(refusals[p.template.Id], "the scheduler left the pod for a later pass")
	case p.live() && p.node != "":
		// A pod of a node that is being deleted needs another.
		if host := after.HostOfNode(p.node); host != nil && host.Deleting() {
			return refusals[p.template.Id]
		}
	}
	return ""
}
