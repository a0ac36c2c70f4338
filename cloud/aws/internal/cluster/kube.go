package cluster

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"time"

	"k8s.io/client-go/rest"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/settings"
)

// ConfigOf takes the cluster's details from the controller's settings and its own connection.
func ConfigOf(run *settings.Run, kube *rest.Config) (Config, error) {
	kube = rest.CopyConfig(kube)
	kube.Timeout = 30 * time.Second
	// The files are left for the client to load, so that it too follows a new authority.
	client, err := rest.HTTPClientFor(kube)
	if err != nil {
		return Config{}, err
	}
	base, _, err := rest.DefaultServerUrlFor(kube)
	if err != nil {
		return Config{}, err
	}
	given, err := base64.StdEncoding.DecodeString(run.ClusterCABundle)
	if err != nil {
		return Config{}, fmt.Errorf("--cluster-ca-bundle is not in base64: %w", err)
	}
	if len(given) == 0 {
		given = kube.CAData
	}
	authority := func() ([]byte, error) {
		if len(given) > 0 || kube.CAFile == "" {
			return given, nil
		}
		// In a pod, the kubelet keeps this file current.
		return os.ReadFile(kube.CAFile)
	}
	return Config{Kubernetes: apiServer{client, base}, Endpoint: run.ClusterEndpoint, CA: authority, VersionFromEKS: run.EKSControlPlane}, nil
}

// apiServer reads three things, for which a typed client would be a lot to link and start.
type apiServer struct {
	client *http.Client
	base   *url.URL
}

// answer holds all three.
type answer struct {
	GitVersion string
	Spec       struct{ ClusterIP string }
	Items      []json.RawMessage
}

func (s apiServer) get(ctx context.Context, path string) (a answer, status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.base.JoinPath(path).String(), http.NoBody)
	if err != nil {
		return a, 0, err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return a, 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return a, response.StatusCode, fmt.Errorf("the API server answered %s", response.Status)
	}
	err = json.NewDecoder(io.LimitReader(response.Body, 64<<20)).Decode(&a)
	return a, response.StatusCode, err
}

func (s apiServer) Version(ctx context.Context) (string, error) {
	a, _, err := s.get(ctx, "version")
	return a.GitVersion, err
}

func (s apiServer) DNS(ctx context.Context) (netip.Addr, error) {
	a, status, err := s.get(ctx, "api/v1/namespaces/kube-system/services/kube-dns")
	if status == http.StatusNotFound || status == http.StatusForbidden {
		return netip.Addr{}, nil // The node then derives the address from the service CIDR.
	}
	address, _ := netip.ParseAddr(a.Spec.ClusterIP) // A headless Service has none.
	return address, err
}

func (s apiServer) Pools(ctx context.Context) ([]*api.NodePool, error) {
	a, _, err := s.get(ctx, "apis/"+api.APIVersion+"/nodepools")
	var pools []*api.NodePool
	for _, item := range a.Items {
		// One that does not fit karp's types launches nothing, and the observer reports it.
		if pool := new(api.NodePool); json.Unmarshal(item, pool) == nil {
			pools = append(pools, pool)
		}
	}
	return pools, err
}
