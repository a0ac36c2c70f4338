package state

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/karp-sh/karp/proto"
)

const (
	reserved = pb.CapacityType_CAPACITY_TYPE_RESERVED
	// tokenShare is what plans count for a node that adds nothing to the bill, as a part of its type's on-demand price.
	// It lets them prefer the smaller of two such nodes.
	tokenShare = 10_000
)

// Quote is what one more node of an offering adds to the bill.
type Quote struct {
	// Micros is 0 in a reservation, which is paid for anyway, and where an overlay says so.
	Micros int64
	// ListMicros is the same without overlays.
	ListMicros int64
	Known      bool
	// Overlay is the one that set the price, if any.
	Overlay *pb.Overlay
}

// listPrice returns the catalog's price of an offering, or 0 if it has none.
func (s *State) listPrice(offering *pb.Offering) int64 {
	for _, o := range s.InstanceType(offering.GetInstanceType()).GetOfferings() {
		if o.Zone == offering.Zone && o.CapacityType == offering.CapacityType {
			return o.PriceMicros
		}
	}
	return 0
}

// Reprice works on a copy: the old catalog may still be in an event or a snapshot.
func (s *State) Reprice(prices *pb.Prices) {
	s.Catalog = proto.CloneOf(s.Catalog)
	for _, price := range prices.Offerings {
		for _, o := range s.InstanceType(price.InstanceType).GetOfferings() {
			if o.Zone == price.Zone && o.CapacityType == price.CapacityType {
				o.PriceMicros = price.PriceMicros
			}
		}
	}
}

func licensed(listMicros int64, size *pb.Size) int64 {
	if listMicros == 0 {
		return 0
	}
	return listMicros + size.GetLicenceMicros()
}

// Quote prices an offering as a pool would launch it. The pool may be nil.
func (s *State) Quote(pool *pb.Pool, nodeClass string, offering *pb.Offering) Quote {
	if offering == nil {
		return Quote{}
	}
	list := licensed(s.listPrice(offering), s.Size(nodeClass, offering.InstanceType))
	if len(s.overlays.applied) == 0 {
		return s.QuoteSale(pool, &Sale{CapacityType: offering.CapacityType}, list)
	}
	return s.QuoteSale(pool, s.saleOf(nodeClass, offering), list)
}

// QuoteSale takes a sale and its price from Sales.
func (s *State) QuoteSale(pool *pb.Pool, sale *Sale, listMicros int64) Quote {
	quote := Quote{Micros: listMicros, ListMicros: listMicros, Known: listMicros > 0 || sale.CapacityType == reserved}
	for _, overlay := range s.overlays.applied {
		if overlay.Price != nil && (quote.Known || pricesOutright(overlay)) && covers(overlay, pool, sale) {
			quote.Micros, quote.Known, quote.Overlay = overlaidPrice(overlay, listMicros), true, overlay
			break
		}
	}
	return quote
}

// Weigh returns what plans count for a node of a type at some price: never 0, unless the price is not known.
func (s *State) Weigh(quote Quote, instanceType string) int64 {
	if !quote.Known || quote.Micros > 0 {
		return quote.Micros
	}
	var dearest int64
	for _, o := range s.InstanceType(instanceType).GetOfferings() {
		dearest = max(dearest, o.PriceMicros)
	}
	return max(1, dearest/tokenShare)
}

// QuoteHost prices a host as it is now.
func (s *State) QuoteHost(h *Host) Quote {
	return s.Quote(s.Pools.Get(h.Pool), h.Spec().GetNodeClass(), h.Offering)
}

// Price returns what a host adds to the bill, or 0 if that is not known.
func (s *State) Price(h *Host) int64 { return s.QuoteHost(h).Micros }

// Cost returns what planning counts for a host, with its pool's cost of a node. It is 0 only if the price is not known.
func (s *State) Cost(h *Host) int64 {
	quote := s.QuoteHost(h)
	if !quote.Known {
		return 0
	}
	return s.Weigh(quote, h.Offering.InstanceType) + s.Pools.Get(h.Pool).GetNodeCostMicros()
}

// PlannedCost is Cost for a claim as it was planned.
func (s *State) PlannedCost(claim *pb.Claim) int64 {
	return claim.GetPlanned().GetPriceMicros() + s.Pools.Get(claim.Pool).GetNodeCostMicros()
}
