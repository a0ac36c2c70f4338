// Package api holds the Go types of the NodePool, NodeClaim and EC2NodeClass resources.
package api

type (
	NodePool           struct{}
	NodeClaim          struct{}
	EC2NodeClass       struct{}
	EC2NodeClassStatus struct{}
)
