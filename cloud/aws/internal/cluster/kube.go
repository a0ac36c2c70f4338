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
	"time"

	"k8s.io/client-go/rest"

	"github.com/karp-sh/karp/internal/settings"
)

// ConfigOf takes the cluster's details from the controller's settings and its own connection.
func ConfigOf(run *settings.Run, kube *rest.Config) (Config, error) {
	kube = rest.CopyConfig(kube)
	kube.Timeout = 30 * time.Second
	if err := rest.LoadTLSFiles(kube); err != nil {
		return Config{}, err
	}
	client, err := rest.HTTPClientFor(kube)
	if err != nil {
		return Config{}, err
	}
	base, _, err := rest.DefaultServerUrlFor(kube)
	if err != nil {
		return Config{}, err
	}
	config := Config{Kubernetes: apiServer{client, base}, Endpoint: run.ClusterEndpoint, CA: run.ClusterCABundle, VersionFromEKS: run.EKSControlPlane}
	if config.CA == "" {
		config.CA = base64.StdEncoding.EncodeToString(kube.CAData)
	} else if _, err := base64.StdEncoding.DecodeString(config.CA); err != nil {
		return Config{}, fmt.Errorf("--cluster-ca-bundle is not in base64: %w", err)
	}
	return config, nil
}

// apiServer reads two fields, for which a typed client would be a lot to link and start.
type apiServer struct {
	client *http.Client
	base   *url.URL
}

// answer holds both fields.
type answer struct {
	GitVersion string
	Spec       struct{ ClusterIP string }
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
	err = json.NewDecoder(io.LimitReader(response.Body, 4<<20)).Decode(&a)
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
