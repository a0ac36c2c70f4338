//go:build e2e

package harness

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
)

const (
	// Namespace is where a test's workloads go.
	Namespace = metav1.NamespaceDefault
	// KarpNamespace holds the lease and the simulated cloud's instances.
	KarpNamespace = "karp"

	// patience is long because it is spent only by a test that fails.
	patience = 3 * time.Minute
)

// Cluster is one test's view of a control plane, with an administrator's rights. Its methods fail
// the test on an error, except those that return one: these are checks for Eventually.
type Cluster struct {
	Config  *rest.Config
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	// Dir is for the test's own files. It is kept if the run fails.
	Dir string
	// Kubeconfig is the administrator's. A Karp runs under the chart's ServiceAccount instead.
	Kubeconfig string
	// Env is added to the environment of karp's programs.
	Env []string

	t      testing.TB
	plane  *plane
	mapper *restmapper.DeferredDiscoveryRESTMapper
	karps  []*Karp
}

// Shared returns the control plane that tests take turns on, and empties it afterwards.
// A test that uses it must not be parallel.
func Shared(t *testing.T) *Cluster {
	t.Helper()
	if session.shared != nil {
		c := attach(t, session.shared)
		t.Cleanup(c.empty)
		return c
	}
	p, err := startPlane(strictOwners)
	if err != nil {
		t.Fatal(err)
	}
	session.shared = p
	c := attach(t, p)
	c.install(RepoPath("deploy/crds"))
	t.Cleanup(c.empty)
	return c
}

// Alongside returns a control plane for a test that mostly waits, and runs it beside others of its
// kind, after those that need the machine to themselves.
func Alongside(t *testing.T) *Cluster {
	t.Helper()
	t.Parallel()
	return Dedicated(t, RepoPath("deploy/crds"))
}

// Dedicated returns a control plane for one test, with the CRDs in the given folders.
func Dedicated(t testing.TB, crdFolders ...string) *Cluster {
	t.Helper()
	return dedicated(t, []string{strictOwners}, crdFolders)
}

func dedicated(t testing.TB, serverFlags, crdFolders []string) *Cluster {
	t.Helper()
	p, err := startPlane(serverFlags...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.stop)
	c := attach(t, p)
	c.install(crdFolders...)
	return c
}

func attach(t testing.TB, p *plane) *Cluster {
	t.Helper()
	c := &Cluster{t: t, plane: p, Config: p.config(), Kubeconfig: p.path("admin.kubeconfig")}
	c.Client = kubernetes.NewForConfigOrDie(c.Config)
	c.Dynamic = dynamic.NewForConfigOrDie(c.Config)
	c.mapper = restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(c.Client.Discovery()))
	var err error
	c.Dir, err = os.MkdirTemp(session.dir, strings.ReplaceAll(t.Name(), "/", "-")+"-") //nolint:usetesting // The folder must outlive a test that fails.
	c.Must(err)
	return c
}

func (c *Cluster) install(crdFolders ...string) {
	c.t.Helper()
	for _, folder := range crdFolders {
		files, err := filepath.Glob(filepath.Join(folder, "*.yaml"))
		if err != nil || len(files) == 0 {
			c.t.Fatalf("no CRDs in %s", folder)
		}
		for _, file := range files {
			c.ApplyFile(file)
		}
	}
	c.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: " + KarpNamespace + "}}")
	c.Must(c.plane.startControllers())
	c.Eventually("pods are admitted", func() error {
		_, err := c.Client.CoreV1().ServiceAccounts(Namespace).Get(context.Background(), "default", metav1.GetOptions{})
		return err
	})
}

// Must fails the test on an error.
func (c *Cluster) Must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// Eventually waits until a check passes.
func (c *Cluster) Eventually(what string, check func() error) {
	c.t.Helper()
	began := time.Now()
	if err := poll(patience, c.Alive, check); err != nil {
		c.t.Fatalf("waiting until %s: %v", what, err)
	}
	c.t.Logf("%s (%v)", what, time.Since(began).Round(100*time.Millisecond))
}

// Consistently requires a check to pass for a while.
func (c *Cluster) Consistently(what string, span time.Duration, check func() error) {
	c.t.Helper()
	for deadline := time.Now().Add(span); time.Now().Before(deadline); time.Sleep(250 * time.Millisecond) {
		c.Must(c.Alive())
		if err := check(); err != nil {
			c.t.Fatalf("expected that %s: %v", what, err)
		}
	}
}

// Alive fails if a part of the control plane, or a karp that should run, has ended.
func (c *Cluster) Alive() error {
	for _, k := range c.karps {
		if err := k.alive(); err != nil {
			return err
		}
	}
	return c.plane.alive()
}

// RestartAPIServer kills the API server and waits for a new one, which has lost its watch history.
// whileDown runs in between.
func (c *Cluster) RestartAPIServer(whileDown func()) {
	c.t.Helper()
	c.plane.processes["kube-apiserver"].Kill()
	delete(c.plane.processes, "kube-apiserver")
	// Deferred, so that a test that fails meanwhile leaves the next one a server.
	defer func() { c.Must(c.plane.startAPIServer()) }()
	whileDown()
}

// AccountKubeconfig writes a kubeconfig for an existing ServiceAccount, and returns its path.
func (c *Cluster) AccountKubeconfig(namespace, name string) string {
	c.t.Helper()
	// The default of an hour is too short for a benchmark.
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))}}
	reply, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(context.Background(), name, request, metav1.CreateOptions{})
	c.Must(err)
	path := filepath.Join(c.Dir, name+".kubeconfig")
	c.Must(c.plane.writeKubeconfig(path, reply.Status.Token))
	return path
}

// WriteFile puts a file in the test's folder, and returns its path.
func (c *Cluster) WriteFile(name, content string) string {
	c.t.Helper()
	path := filepath.Join(c.Dir, name)
	c.Must(os.WriteFile(path, []byte(content), 0o600))
	return path
}
