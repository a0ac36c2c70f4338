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
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/cloud/aws/internal/userdata"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

// Kubernetes is what the API server can tell.
type Kubernetes interface {
	// Version returns the server's version, such as v1.34.3-eks-1.
	Version(ctx context.Context) (string, error)
	// DNS returns the address of the kube-dns Service, or the zero address if there is none to be had.
	DNS(ctx context.Context) (netip.Addr, error)
	// Pools lists the NodePools, by name.
	Pools(ctx context.Context) ([]*api.NodePool, error)
}

// Config holds what is known from the start. EKS is asked for what is empty.
type Config struct {
	Kubernetes Kubernetes
	Endpoint   string
	// CA reads the certificate authority as it now is. It may give none.
	CA             func() ([]byte, error)
	VersionFromEKS bool
}

// Finder is safe for concurrent use.
type Finder struct {
	account *account.Account
	config  Config

	mutex sync.Mutex
	// A launch should not wait on any of these. Only the authority changes in a cluster's life.
	described *types.Cluster
	dns       *netip.Addr
	authority []byte
	// arn is apart from the mutex, so that no launch waits behind a poll for shifts.
	arn atomic.Pointer[string]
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

// ARN returns the cluster's name in AWS.
func (f *Finder) ARN(ctx context.Context) (string, error) {
	if arn := f.arn.Load(); arn != nil {
		return *arn, nil
	}
	described, err := f.describe(ctx)
	if err != nil {
		return "", err
	}
	f.arn.Store(described.Arn)
	return aws.ToString(described.Arn), nil
}

// For returns what a family's user data needs. A cluster that is not on EKS works if its endpoint
// and certificate authority are given, except with AL2023 and Windows.
func (f *Finder) For(ctx context.Context, family api.AMIFamily) (userdata.Cluster, error) {
	authority := f.lastCA()
	if len(authority) == 0 {
		var err error
		if authority, err = f.RereadCA(ctx, family); err != nil {
			return userdata.Cluster{}, err
		}
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	c := userdata.Cluster{Name: f.account.Cluster, Endpoint: f.config.Endpoint, CA: base64.StdEncoding.EncodeToString(authority)}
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
	if family == api.FamilyAL2023 || family.IsWindows() || c.Endpoint == "" {
		if f.described == nil {
			described, err := f.describe(ctx)
			if err != nil {
				return c, err
			}
			f.described = described
		}
		fillFrom(f.described, &c)
	}
	if c.CA == "" || c.Endpoint == "" {
		f.described = nil
		return c, errors.New("the cluster's endpoint or certificate authority is not known: set CLUSTER_ENDPOINT, and CLUSTER_CA_BUNDLE in base64")
	}
	return c, nil
}

// RereadCA reads the certificate authority again, for the launches from now on. If that fails, it returns
// the last one as well as the error. EKS is not asked for a family whose user data is not karp's.
func (f *Finder) RereadCA(ctx context.Context, family api.AMIFamily) ([]byte, error) {
	authority, err := f.config.CA()
	if err == nil && len(authority) == 0 {
		if family == api.FamilyCustom {
			return nil, nil
		}
		var described *types.Cluster
		if described, err = f.describe(ctx); err == nil && described.CertificateAuthority != nil {
			authority, err = base64.StdEncoding.DecodeString(aws.ToString(described.CertificateAuthority.Data))
		}
	}
	if err != nil {
		return f.lastCA(), fmt.Errorf("reading the cluster's certificate authority: %w", err)
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if len(authority) > 0 {
		f.authority = authority
	}
	return f.authority, nil
}

func (f *Finder) lastCA() []byte {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.authority
}

// PoolsOf returns the pools that launch from a node class.
func (f *Finder) PoolsOf(ctx context.Context, class string) ([]*pb.Pool, error) {
	all, err := f.config.Kubernetes.Pools(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing the NodePools: %w", err)
	}
	var pools []*pb.Pool
	for _, pool := range all {
		if ref := pool.Spec.Template.Spec.NodeClassRef; ref.Name == class && ref.Group == api.AWSGroup && pool.DeletionTimestamp == nil {
			pools = append(pools, projection.Pool(pool).Object.GetPool())
		}
	}
	return pools, nil
}

func fillFrom(described *types.Cluster, c *userdata.Cluster) {
	c.Endpoint = cmp.Or(c.Endpoint, aws.ToString(described.Endpoint))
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
