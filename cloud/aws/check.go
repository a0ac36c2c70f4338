package aws

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/cloud/aws/internal/provider"
	"github.com/karp-sh/karp/cloud/aws/internal/userdata"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
)

// CheckUserData writes a class's user data as a launch from a pool would, for a made-up cluster, and calls nothing.
// The pool may be nil. An error means that no such launch can be made; the warnings name what is left out.
func CheckUserData(class *api.EC2NodeClass, pool *api.NodePool) (warnings []string, err error) {
	// These are about as long as those of EKS, since they count towards EC2's limit.
	const authorityBytes = 1476
	node := userdata.Node{Class: &class.Spec, MaxPods: 110, Cluster: userdata.Cluster{
		Name: "cluster", Endpoint: "https://" + strings.Repeat("0", 32) + ".gr7.us-east-1.eks.amazonaws.com",
		CA: strings.Repeat("A", authorityBytes), ServiceCIDR: "10.100.0.0/16", DNS: netip.MustParseAddr("10.100.0.10"),
	}}
	if pool != nil {
		projected := projection.Pool(pool).Object.GetPool()
		node.Taints = slices.Concat(projected.Taints, projected.StartupTaints)
		node.Labels = model.Labels{}.With(model.LabelPool, pool.Name).With(model.LabelCapacityType, "on-demand").
			With(model.LabelTenancy, model.TenancyDefault).Merge(projected.Labels)
	}
	_, warnings, err = userdata.Render(node)
	return warnings, err
}

// Examiner asks what a provider could do, and leaves the account as it was.
type Examiner = provider.Examiner

// NewExaminer takes a provider from New.
func NewExaminer(aws cloud.Provider) (Examiner, error) { return provider.NewExaminer(aws) }
