package model

import (
	pb "github.com/karp-sh/karp/proto"
)

// Static reports whether a pool keeps a number of nodes whatever pods there are. The pool may be nil.
func Static(pool *pb.Pool) bool { return pool != nil && pool.Replicas != nil }

// Consolidates reports whether a pool's nodes are ever removed to save money. The pool may be nil.
func Consolidates(pool *pb.Pool) bool {
	return pool != nil && pool.ConsolidateAfterMs != nil && !Static(pool)
}
