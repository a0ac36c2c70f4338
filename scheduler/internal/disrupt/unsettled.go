package disrupt

import (
	"math"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

const (
	// slowDrainMs is how long one move's drain can hold up the next.
	slowDrainMs = 5 * model.Minute
	// A pool is scaling up while one node in this many is starting for pods that wait.
	scaleUpShare = 20
	untilEvent   = math.MaxInt64
)

// unsettled returns why a pool's pods are not moved for savings just now, or nil. kube-scheduler
// does not follow plans, so pods in flight take the room that a second move would count on. That
// move would be called off, and leave its replacements behind for nothing.
func (r *review) unsettled(pool string) *pb.Reason {
	if r.unsettledUntil == nil {
		r.unsettledUntil = map[string]int64{}
		r.noteMoves()
		r.noteScaleUps()
	}
	switch until := r.unsettledUntil[pool]; {
	case until <= r.NowMs:
		return nil
	case until == untilEvent:
		return &pb.Reason{Code: pb.Reason_CODE_POOL_UNSETTLED}
	default:
		return &pb.Reason{Code: pb.Reason_CODE_POOL_UNSETTLED, UntilMs: until}
	}
}

func (r *review) noteMoves() {
	for _, move := range r.S.Moves.All() {
		until := int64(untilEvent)
		if move.CommittedMs != 0 {
			until = move.CommittedMs + slowDrainMs
		}
		for _, claim := range move.Plan.Claims {
			if h := r.S.HostOfClaim(claim); h != nil && h.NonDaemonPods() > 0 {
				r.unsettledUntil[h.Pool] = max(r.unsettledUntil[h.Pool], until)
			}
		}
	}
}

func (r *review) noteScaleUps() {
	starting := map[string]int64{}
	for _, h := range r.S.Nominating.All() {
		if !h.Initialized() {
			if starting[h.Pool]++; starting[h.Pool]*scaleUpShare >= r.S.PoolUsage(h.Pool).Nodes {
				r.unsettledUntil[h.Pool] = untilEvent
			}
		}
	}
}
