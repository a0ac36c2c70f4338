package model

import (
	"slices"

	pb "github.com/karp-sh/karp/proto"
)

// SameCause reports whether two reasons differ at most in figures and times.
func SameCause(a, b *pb.Reason) bool {
	return a.Code == b.Code && a.Pool == b.Pool && a.Subject == b.Subject
}

// Decisive returns, of a refusal's reasons, the one that left each pool with nothing to offer.
func Decisive(reasons []*pb.Reason) []*pb.Reason {
	var last []*pb.Reason
	for i, r := range reasons {
		if i == len(reasons)-1 || reasons[i+1].Pool != r.Pool {
			last = append(last, r)
		}
	}
	return last
}

// AtLimit reports whether a limit is among a refusal's decisive reasons.
func AtLimit(reasons []*pb.Reason) bool {
	return slices.ContainsFunc(Decisive(reasons), func(r *pb.Reason) bool {
		return r.Code == pb.Reason_CODE_POOL_LIMIT || r.Code == pb.Reason_CODE_CLUSTER_LIMIT
	})
}

// Rationed reports whether a refusal rests on something that a node gives back when it goes.
func Rationed(reasons []*pb.Reason) bool {
	return AtLimit(reasons) || slices.ContainsFunc(reasons, func(r *pb.Reason) bool { return r.Code == pb.Reason_CODE_RESERVATION_FULL })
}

// AddCauses appends those of more that are not nil and name a new cause, until there are most reasons.
func AddCauses(reasons []*pb.Reason, most int, more ...*pb.Reason) []*pb.Reason {
	for _, reason := range more {
		if reason != nil && len(reasons) < most && !slices.ContainsFunc(reasons, func(r *pb.Reason) bool { return SameCause(r, reason) }) {
			reasons = append(reasons, reason)
		}
	}
	return reasons
}

// NotablySmaller reports whether a node lacks more of its listed size than a file system may take of a disk.
func NotablySmaller(reasons []*pb.Reason) bool {
	const fileSystemPercent = 2
	return slices.ContainsFunc(reasons, func(r *pb.Reason) bool {
		return r.Code == pb.Reason_CODE_SMALLER_THAN_LISTED && (r.Detail != ResourceStorage || r.Limit-r.Amount > r.Limit/100*fileSystemPercent)
	})
}

// RemovalProposed reports whether all that keeps a node is that karp is in shadow mode.
func RemovalProposed(kept []*pb.Reason) bool {
	return len(kept) == 1 && kept[0].Code == pb.Reason_CODE_REMOVAL_PROPOSED
}

// StopsUse reports whether a flaw keeps its object from being used.
func StopsUse(flaw *pb.Flaw) bool {
	return flaw.Kind == pb.Flaw_KIND_UNSUPPORTED || flaw.Kind == pb.Flaw_KIND_INVALID
}
