package model

import (
	"slices"

	pb "github.com/karp-sh/karp/proto"
)

// The values of LabelTenancy. Every instance type comes in both.
const (
	TenancyDefault   = "default"
	TenancyDedicated = "dedicated"
)

// Tenancies lists the tenancies that some requirements allow, the preferred one first.
func Tenancies(requirements []*pb.Requirement) []string {
	return slices.DeleteFunc([]string{TenancyDefault, TenancyDedicated}, func(tenancy string) bool {
		return slices.ContainsFunc(requirements, func(r *pb.Requirement) bool { return r.Key == LabelTenancy && !Admits(r, tenancy, true) })
	})
}
