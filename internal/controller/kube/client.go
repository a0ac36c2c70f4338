// Package kube connects karp to a real Kubernetes API server.
package kube

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

// The resources of Karpenter's kinds.
var (
	Pools       = projection.KindWithID(pb.ObjectKind_OBJECT_KIND_POOL).Resource
	Claims      = projection.KindWithID(pb.ObjectKind_OBJECT_KIND_CLAIM).Resource
	NodeClasses = projection.KindWithID(pb.ObjectKind_OBJECT_KIND_NODE_CLASS).Resource
	Overlays    = projection.KindWithID(pb.ObjectKind_OBJECT_KIND_OVERLAY).Resource
	Buffers     = projection.KindWithID(pb.ObjectKind_OBJECT_KIND_BUFFER).Resource
)

// Server says where an API server is and how to sign in to it.
type Server struct {
	Config *rest.Config
	// Namespace is that of the kubeconfig's context, or of karp's own pod.
	Namespace string
}

// Locate reads a kubeconfig. With no path it looks where kubectl does, and then for a pod's account.
func Locate(kubeconfig string) (Server, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = kubeconfig, nil
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return Server{}, errors.New("no cluster is configured: pass --kubeconfig a file with a current context, or run karp in a pod")
	}
	if err != nil {
		return Server{}, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return Server{}, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return Server{Config: config, Namespace: namespace}, nil
}

// Access is what a part that runs beside karp, in its process, needs to reach the cluster.
type Access struct {
	Server Server
	// Namespace is the one that holds karp's lease.
	Namespace string
	// ReadOnly means that Fence lets no write through, ever.
	ReadOnly bool
	Fence    func() error
	Logger   *slog.Logger
}

// Options describe one client.
type Options struct {
	// Agent is the user agent. Its part before the slash becomes the field manager.
	Agent      string
	QPS, Burst int
	// Timeout bounds each request. A client that watches leaves it zero.
	Timeout time.Duration
	// Fence is asked before each write is sent, after any wait for the rate limit. An error stops the write.
	Fence func() error
	// Cache spares edits their read. It may be nil.
	Cache Cache
}

// Client reaches built-in kinds in protobuf and custom ones in JSON, under one rate limit.
type Client struct {
	Typed   kubernetes.Interface
	Dynamic dynamic.Interface
	host    string
	cache   Cache
}

// Connect makes a client. It sends nothing.
func (s Server) Connect(options Options) (*Client, error) {
	config := rest.CopyConfig(s.Config)
	config.UserAgent, config.Timeout = options.Agent, options.Timeout
	config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(float32(options.QPS), options.Burst)
	config.WarningHandler = rest.NoWarnings{}
	if options.Fence != nil {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return fenced{next, options.Fence} })
	}
	custom, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("using the kubeconfig: %w", err)
	}
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	typed, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("using the kubeconfig: %w", err)
	}
	return &Client{Typed: typed, Dynamic: custom, host: config.Host, cache: options.Cache}, nil
}

type fenced struct {
	next  http.RoundTripper
	fence func() error
}

func (f fenced) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		if err := f.fence(); err != nil {
			if request.Body != nil {
				err = errors.Join(err, request.Body.Close())
			}
			return nil, err
		}
	}
	return f.next.RoundTrip(request)
}
