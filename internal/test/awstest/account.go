package awstest

import (
	"fmt"
	"sync/atomic"
	"testing"
)

const (
	// ServiceCIDR is what EKS says of the cluster.
	ServiceCIDR = "10.96.0.0/16"
	// DiscoveryTag marks the cluster's subnets and security group, with its name for a value.
	DiscoveryTag = "karpenter.sh/discovery"
)

// Account is a stand-in with what a cluster needs: subnets, a security group, a node role, the EKS
// cluster and a queue named after it.
type Account struct {
	*StandIn
	// Subnets are a large one in each of us-east-1a to c, and then a small one in us-east-1a.
	Subnets []string
	Group   string

	send func(body string) error
}

var clusters atomic.Int32

// NewAccount sets up an account with a cluster of a new name. Under the build tag e2e, moto is behind
// it. Otherwise a few canned answers are, which know no IAM and few filters.
func NewAccount(t testing.TB) *Account {
	t.Helper()
	return newAccount(t, fmt.Sprintf("test-%d", clusters.Add(1)))
}

// subnetPlan gives the zone and the prefix length of each of Subnets.
func subnetPlan() (zones []string, bits []int) {
	return []string{Region + "a", Region + "b", Region + "c", Region + "a"}, []int{18, 18, 18, 24}
}

// Notify puts an EventBridge event from EC2 on the queue. detail is JSON.
func (a *Account) Notify(t testing.TB, detailType, detail string) {
	t.Helper()
	a.Send(t, fmt.Sprintf(`{"version":"0","time":"2026-01-01T00:00:00Z","source":"aws.ec2","detail-type":%q,"detail":%s}`, detailType, detail))
}

// Send puts any message on the queue.
func (a *Account) Send(t testing.TB, body string) {
	t.Helper()
	if err := a.send(body); err != nil {
		t.Fatal(err)
	}
}
