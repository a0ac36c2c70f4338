package model

import pb "github.com/karp-sh/karp/proto"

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
