package place

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// overlaid says what overlays set for a type, as one market sells it.
type overlaid struct{ price, capacity bool }

// markOverlaid tells whether overlays affect any type that a claim lists.
func (v *View) markOverlaid(claim *pb.Claim, pool *supply.Pool, options model.Bitset) {
	if len(v.S.AppliedOverlays()) == 0 {
		return
	}
	for i := range options.All() {
		of := v.overlaidOf(pool, pool.Offerings[i].Type)
		claim.PriceOverlaid, claim.CapacityOverlaid = claim.PriceOverlaid || of.price, claim.CapacityOverlaid || of.capacity
	}
}

func (v *View) overlaidOf(pool *supply.Pool, t *supply.Type) overlaid {
	of, known := v.overlaid[t]
	if known {
		return of
	}
	spec := pool.Spec
	of.price = slices.ContainsFunc(t.Offerings, func(i int) bool { return v.S.Quote(spec, spec.NodeClass, pool.Offerings[i].Proto()).Overlay != nil })
	of.capacity = len(v.S.Declarations(spec.Name, spec.NodeClass, v.S.Size(spec.NodeClass, t.Name))) > 0
	if v.overlaid == nil {
		v.overlaid = map[*supply.Type]overlaid{}
	}
	v.overlaid[t] = of
	return of
}

// overlayReasons names the overlays that a bin's planned offering owes its price and its size to.
func (v *View) overlayReasons(bin *slot) (reasons []*pb.Reason) {
	if len(v.S.AppliedOverlays()) == 0 {
		return nil
	}
	spec, planned := bin.variant.Spec, bin.planned().Proto()
	if quote := v.S.Quote(spec, spec.NodeClass, planned); quote.Overlay != nil {
		reasons = append(reasons, &pb.Reason{
			Code: pb.Reason_CODE_OVERLAY_PRICE, Pool: spec.Name, Subject: quote.Overlay.Name, Amount: quote.Micros, Limit: quote.ListMicros,
		})
	}
	for _, d := range v.S.Declarations(spec.Name, spec.NodeClass, v.S.Size(spec.NodeClass, planned.InstanceType)) {
		reasons = append(reasons, &pb.Reason{
			Code: pb.Reason_CODE_OVERLAY_CAPACITY, Pool: spec.Name, Subject: d.Overlay, Detail: d.Amount.Name, Amount: d.Amount.Value,
		})
	}
	return reasons
}

// listedResources come with an instance type, or not at all. To declare one would not make a node have it.
var listedResources = []string{
	model.ResourceCPU, model.ResourceMemory, model.ResourcePods, model.ResourceStorage, model.ResourceEFA, model.ResourceEnclaveSlots,
	"nvidia.com/gpu", "amd.com/gpu", "habana.ai/gaudi", "aws.amazon.com/neuron", "aws.amazon.com/neuroncore",
	"vpc.amazonaws.com/pod-eni", "vpc.amazonaws.com/PrivateIPv4Address",
}

type poolResource struct {
	pool     *supply.Pool
	resource string
}

// undeclared reports whether a resource is one that only an overlay, or a running node, could give a pool's types, and none does.
func (v *View) undeclared(pool *supply.Pool, resource string) bool {
	if slices.Contains(listedResources, resource) {
		return false
	}
	key, spec := poolResource{pool, resource}, pool.Spec
	lacked, known := v.lacked[key]
	if !known {
		lacked = !slices.ContainsFunc(v.S.NodeClassSizes.Get(spec.NodeClass).GetSizes(), func(size *pb.Size) bool {
			_, allocatable := v.S.SizeIn(spec.Name, spec.NodeClass, size)
			return allocatable.Get(resource) > 0
		})
		if v.lacked == nil {
			v.lacked = map[poolResource]bool{}
		}
		v.lacked[key] = lacked
	}
	return lacked
}
