package state

import (
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

const firstStaticBackOffMs, longestStaticBackOffMs = 15 * model.Second, 10 * model.Minute

// StaticRetryMs returns from when a static pool whose claims have come to nothing makes more, or 0.
func StaticRetryMs(m *pb.PoolMemory) int64 {
	if m.GetFailedRounds() == 0 {
		return 0
	}
	return m.FailedMs + model.Doubling(firstStaticBackOffMs, m.FailedRounds-1, longestStaticBackOffMs)
}

// StaticProbing reports whether a static pool has failed so often that it tries one claim at a time.
func StaticProbing(m *pb.PoolMemory) bool { return m.GetFailedRounds() >= 2 }

// StaticReason says that a pool is static.
func StaticReason(pool *pb.Pool, nodes int64) *pb.Reason {
	return &pb.Reason{Code: pb.Reason_CODE_STATIC_POOL, Pool: pool.Name, Amount: nodes, Limit: pool.GetReplicas()}
}
