// Package cluster finds out what new nodes must know of the cluster.
package cluster

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/cloud/aws/internal/userdata"
	"github.com/karp-sh/karp/internal/api"
)

// Kubernetes is what the API server can tell.
type Kubernetes interface {
	// Version returns the server's version, such as v1.34.3-eks-1.
	Version(ctx context.Context) (string, error)
	// DNS returns the address of the kube-dns Service, or the zero address if there is none to be had.
	DNS(ctx context.Context) (netip.Addr, error)
}

// Config holds what is known from the start. EKS is asked for what is empty.
type Config struct {
	Kubernetes Kubernetes
	// CA is in base64.
	Endpoint, CA   string
	VersionFromEKS bool
}

// Finder is safe for concurrent use.
type Finder struct {
	account *account.Account
	config  Config

	mutex sync.Mutex
	// Neither changes in a cluster's life, and a launch should not wait on either twice.
	described *types.Cluster
	dns       *netip.Addr
}

// NewFinder makes a finder that has asked nothing yet.
func NewFinder(a *account.Account, config Config) *Finder { return &Finder{account: a, config: config} }

// Version returns the cluster's minor version, such as 1.34.
func (f *Finder) Version(ctx context.Context) (string, error) {
	var full string
	if f.config.VersionFromEKS {
		described, err := f.describe(ctx)
		if err != nil {
			return "", err
		}
		full = aws.ToString(described.Version)
	} else {
		var err error
		if full, err = f.config.Kubernetes.Version(ctx); err != nil {
			return "", fmt.Errorf("reading the cluster's version: %w", err)
		}
	}
	if minor := regexp.MustCompile(`\d+\.\d+`).FindString(full); minor != "" {
		return minor, nil
	}
	return "", fmt.Errorf("%.40q is not a Kubernetes version", full)
}

// For returns what a family's user data needs. A cluster that is not on EKS works if its endpoint
// and certificate authority are given, except with AL2023.
func (f *Finder) For(ctx context.Context, family api.AMIFamily) (userdata.Cluster, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	c := userdata.Cluster{Name: f.account.Cluster, Endpoint: f.config.Endpoint, CA: f.config.CA}
	if f.dns == nil {
		address, err := f.config.Kubernetes.DNS(ctx)
		if err != nil {
			return c, fmt.Errorf("reading the kube-dns Service: %w", err)
		}
		f.dns = &address
	}
	c.DNS = *f.dns
	if family == api.FamilyCustom {
		return c, nil
	}
	if family == api.FamilyAL2023 || c.Endpoint == "" || c.CA == "" {
		if f.described == nil {
			described, err := f.describe(ctx)
			if err != nil {
				return c, err
			}
			f.described = described
		}
		fillFrom(f.described, &c)
	}
	if _, err := base64.StdEncoding.DecodeString(c.CA); err != nil || c.CA == "" || c.Endpoint == "" {
		f.described = nil
		return c, errors.New("the cluster's endpoint or certificate authority is not known: set CLUSTER_ENDPOINT, and CLUSTER_CA_BUNDLE in base64")
	}
	return c, nil
}

func fillFrom(described *types.Cluster, c *userdata.Cluster) {
	c.Endpoint = cmp.Or(c.Endpoint, aws.ToString(described.Endpoint))
	if described.CertificateAuthority != nil {
		c.CA = cmp.Or(c.CA, aws.ToString(described.CertificateAuthority.Data))
	}
	if network := described.KubernetesNetworkConfig; network != nil {
		c.ServiceCIDR = cmp.Or(aws.ToString(network.ServiceIpv4Cidr), aws.ToString(network.ServiceIpv6Cidr))
	}
}

func (f *Finder) describe(ctx context.Context) (*types.Cluster, error) {
	out, err := f.account.EKS.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &f.account.Cluster})
	if err != nil {
		return nil, account.Brief(err)
	}
	if out.Cluster == nil {
		return nil, errors.New("DescribeCluster: the answer holds no cluster")
	}
	return out.Cluster, nil
}
