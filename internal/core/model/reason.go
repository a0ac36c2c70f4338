package model

import pb "github.com/karp-sh/karp/proto"

// SameCause reports whether two reasons differ at most in figures and times.
func SameCause(a, b *pb.Reason) bool {
	return a.Code == b.Code && a.Pool == b.Pool && a.Subject == b.Subject
}
