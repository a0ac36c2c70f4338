//go:build e2e

package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const controllers = "deployment,replicaset,daemonset,job,statefulset,disruption,garbagecollector,podgc," +
	"namespace,serviceaccount,nodelifecycle,taint-eviction-controller"

// strictOwners is an API server's flag. Some clusters have it, and it asks more of karp's role.
const strictOwners = "--enable-admission-plugins=OwnerReferencesPermissionEnforcement"

// plane is etcd, an API server, a scheduler and a controller manager.
type plane struct {
	dir                      string
	token                    string
	etcdURL, peerURL, secure string
	processes                map[string]*Process
	// releases holds the pod of each release of the chart that karp has run under.
	releases map[string]corev1.PodSpec
	// serverFlags are added to the API server's.
	serverFlags []string
}

// startPlane returns once the API server is ready. The controllers come later, after the CRDs, so
// that the garbage collector knows those from the start.
func startPlane(serverFlags ...string) (*plane, error) {
	dir, err := os.MkdirTemp(session.dir, "control-plane-")
	if err != nil {
		return nil, err
	}
	ports, err := FreePorts(3)
	if err != nil {
		return nil, err
	}
	p := &plane{
		dir: dir, token: rand.Text(), processes: map[string]*Process{}, releases: map[string]corev1.PodSpec{},
		etcdURL: "http://127.0.0.1:" + ports[0], peerURL: "http://127.0.0.1:" + ports[1], secure: ports[2], serverFlags: serverFlags,
	}
	if err := p.writeCredentials(); err != nil {
		return nil, err
	}
	err = p.run("etcd", "--data-dir", p.path("etcd"), "--unsafe-no-fsync",
		"--listen-client-urls", p.etcdURL, "--advertise-client-urls", p.etcdURL, "--listen-peer-urls", p.peerURL,
		"--initial-advertise-peer-urls", p.peerURL, "--initial-cluster", "default="+p.peerURL)
	if err == nil {
		err = p.startAPIServer()
	}
	if err != nil {
		p.stop()
		return nil, err
	}
	return p, nil
}

func (p *plane) path(name string) string { return filepath.Join(p.dir, name) }

func (p *plane) url() string { return "https://127.0.0.1:" + p.secure }

func (p *plane) writeCredentials() error {
	accountKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(p.path("account.key"), accountKey, 0o600),
		os.WriteFile(p.path("server.crt"), certificate, 0o600),
		os.WriteFile(p.path("server.key"), key, 0o600),
		os.WriteFile(p.path("tokens.csv"), []byte(p.token+",admin,1,system:masters\n"), 0o600),
		p.writeKubeconfig(p.path("admin.kubeconfig"), p.token),
	)
}

func (p *plane) writeKubeconfig(path, token string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"e2e": {Server: p.url(), CertificateAuthority: p.path("server.crt")}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"e2e": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"e2e": {Cluster: "e2e", AuthInfo: "e2e", Namespace: KarpNamespace}},
		CurrentContext: "e2e",
	}, path)
}

func (p *plane) config() *rest.Config {
	return &rest.Config{
		Host: p.url(), BearerToken: p.token, QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAFile: p.path("server.crt")},
	}
}

func (p *plane) run(name string, args ...string) error {
	program, err := Program(name)
	if err != nil {
		return err
	}
	process, err := startProcess(p.path(name+".log"), nil, program, args...)
	if err != nil {
		return err
	}
	p.processes[name] = process
	return nil
}

func (p *plane) startAPIServer() error {
	flags := []string{
		"--etcd-servers", p.etcdURL, "--bind-address", "127.0.0.1", "--secure-port", p.secure,
		"--advertise-address", "127.0.0.1", "--endpoint-reconciler-type", "none",
		"--tls-cert-file", p.path("server.crt"), "--tls-private-key-file", p.path("server.key"),
		"--token-auth-file", p.path("tokens.csv"), "--authorization-mode", "RBAC",
		"--service-account-issuer", p.url(), "--service-account-key-file", p.path("account.key"),
		"--service-account-signing-key-file", p.path("account.key"), "--service-cluster-ip-range", "10.96.0.0/16",
		// No controller lifts the finalizers that this plugin adds.
		"--disable-admission-plugins", "StorageObjectInUseProtection",
	}
	if err := p.run("kube-apiserver", append(flags, p.serverFlags...)...); err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(p.config())
	if err != nil {
		return err
	}
	return poll(3*time.Minute, p.alive, func() error {
		return client.RESTClient().Get().AbsPath("/readyz").Timeout(5 * time.Second).Do(context.Background()).Error()
	})
}

func (p *plane) startControllers() error {
	common := []string{
		"--kubeconfig", p.path("admin.kubeconfig"), "--leader-elect=false", "--bind-address", "127.0.0.1",
		"--secure-port", "0", "--kube-api-qps", "1000", "--kube-api-burst", "1000",
	}
	return errors.Join(
		p.run("kube-scheduler", common...),
		p.run("kube-controller-manager", slices.Concat(common, []string{"--controllers", controllers})...),
	)
}

func (p *plane) alive() error {
	for name, process := range p.processes {
		if _, exited := process.ExitCode(); exited {
			return fmt.Errorf("%s has exited:\n%s", name, process.tail())
		}
	}
	return nil
}

func (p *plane) stop() {
	for _, process := range p.processes {
		process.Kill()
	}
}

// poll repeats check until it passes. It gives up at once if abort fails.
func poll(limit time.Duration, abort, check func() error) error {
	for deadline := time.Now().Add(limit); ; time.Sleep(250 * time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		if reason := abort(); reason != nil {
			return reason
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %v: %w", limit, err)
		}
	}
}
