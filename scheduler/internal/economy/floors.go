package economy

import (
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// Holding is the capacity of a pool's nodes that are not leaving, as its least size and least share of on-demand count it.
type Holding struct {
	state.Usage
	// The share is of boughtCPU, which leaves out reservations: an idle slot would be paid for as well.
	onDemandCPU, boughtCPU int64
}

// Plus adds a node or, with sign -1, takes it off.
func (h Holding) Plus(capacity model.Resources, capacityType pb.CapacityType, sign int) Holding {
	h.Capacity, h.Nodes = h.Capacity.Plus(capacity, sign), h.Nodes+int64(sign)
	if capacityType != pb.CapacityType_CAPACITY_TYPE_RESERVED {
		h.boughtCPU += int64(sign) * capacity.CPU
	}
	if capacityType == pb.CapacityType_CAPACITY_TYPE_ON_DEMAND {
		h.onDemandCPU += int64(sign) * capacity.CPU
	}
	return h
}

// ShortOfOnDemand returns a reason if less is on-demand than the pool asks for, or nil.
func (h Holding) ShortOfOnDemand(pool *pb.Pool) *pb.Reason {
	if 100*h.onDemandCPU >= int64(pool.MinOnDemandPercent)*h.boughtCPU {
		return nil
	}
	return &pb.Reason{Code: pb.Reason_CODE_ON_DEMAND_SHARE, Pool: pool.Name, Limit: int64(pool.MinOnDemandPercent)}
}

// ShortOfSize returns a reason for the first resource of which there is less than the pool asks for, or nil.
func (h Holding) ShortOfSize(pool *pb.Pool) *pb.Reason {
	for _, least := range pool.MinSize {
		if h.Get(least.Name) < least.Value {
			return &pb.Reason{Code: pb.Reason_CODE_MIN_SIZE, Pool: pool.Name, Subject: least.Name, Limit: least.Value}
		}
	}
	return nil
}

// MoreOnDemand reports whether a larger share is on-demand than of another.
func (h Holding) MoreOnDemand(than Holding) bool {
	return h.onDemandCPU*than.boughtCPU > than.onDemandCPU*h.boughtCPU
}

// Without returns what the pool holds without some hosts.
func (f *Fleet) Without(hosts ...*state.Host) Holding {
	held := f.held
	for _, h := range hosts {
		if h.Pool == f.pool.Name && !h.MarkedForDeletion() {
			held = held.Plus(h.Capacity(), h.Offering.GetCapacityType(), -1)
		}
	}
	return held
}

// Floor returns why the pool may not come down to a holding, or nil.
func (f *Fleet) Floor(after Holding) *pb.Reason {
	if short := after.ShortOfSize(f.pool); short != nil {
		return short
	}
	if f.held.MoreOnDemand(after) {
		return after.ShortOfOnDemand(f.pool)
	}
	return nil
}
