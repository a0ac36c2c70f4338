package livetest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/logio/capture"
)

// Cluster is an API server on loopback that lists karp's pods and runs karp capture in them. Change it only between requests.
type Cluster struct {
	// Kubeconfig has the contexts default, which is current, and shop. Each is in the namespace of its name.
	Kubeconfig string
	Replicas   []*Replica
	// Listable, if it is not nil, holds the only namespaces whose pods may be listed.
	Listable []string

	t testing.TB
}

// Replica is a pod of karp's.
type Replica struct {
	Pod corev1.Pod
	// Process is what an exec runs: at first, karp capture on the replica's log.
	Process Process
	// Bytes and Segments count what its captures have held.
	Bytes, Segments atomic.Int64
}

// Start serves a cluster that has no replica yet.
func Start(t testing.TB) *Cluster {
	t.Helper()
	c := &Cluster{t: t, Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /api/v1/pods", c.list)
	routes.HandleFunc("GET /api/v1/namespaces/{namespace}/pods", c.list)
	routes.HandleFunc("POST /api/v1/namespaces/{namespace}/pods/{name}/exec", c.exec)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	c.must(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: server.URL}},
		Contexts:       map[string]*clientcmdapi.Context{"default": {Cluster: "test"}, "shop": {Cluster: "test", Namespace: "shop"}},
		CurrentContext: "default",
	}, c.Kubeconfig))
	return c
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// Add runs a replica on a copy of a log's folder.
func (c *Cluster) Add(namespace, name, log string) *Replica {
	c.t.Helper()
	dir := c.t.TempDir()
	c.must(os.CopyFS(dir, os.DirFS(log)))
	writer, err := eventlog.OpenWriter(dir, eventlog.Options{NoSync: true}, func(eventlog.Entry) error { return nil })
	c.must(err)
	c.t.Cleanup(func() { c.must(writer.Close()) })
	r := &Replica{Pod: corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app.kubernetes.io/name": "karp"}},
		Spec:       corev1.PodSpec{NodeName: "system", Containers: []corev1.Container{{Name: "proxy"}, {Name: "karp", Args: []string{"run", "--log", dir}}}},
	}}
	r.Process = func(_ context.Context, command []string, stdout, stderr io.Writer) int {
		span, err := spanOf(command, dir)
		if err == nil {
			err = writer.Capture(counted{stdout, r}, span.FromMs, span.ToMs)
		}
		if err != nil {
			fmt.Fprintf(stderr, "karp: %v\n", err)
			return 2
		}
		return 0
	}
	c.Replicas = append(c.Replicas, r)
	return r
}

// spanOf takes no flag that the first release lacks.
func spanOf(command []string, dir string) (capture.Span, error) {
	flags := pflag.NewFlagSet("capture", pflag.ContinueOnError)
	log, out, since, until := flags.String("log", "", ""), flags.String("out", "", ""), flags.String("since", "", ""), flags.String("until", "", "")
	if err := flags.Parse(command); err != nil || !slices.Equal(flags.Args(), []string{"karp", "capture"}) || *log != dir || *out != "-" {
		return capture.Span{}, fmt.Errorf("unexpected command %q", command)
	}
	return capture.ParseSpan(*since, *until, time.Now())
}

type counted struct {
	io.Writer
	replica *Replica
}

func (c counted) Write(data []byte) (int, error) {
	c.replica.Bytes.Add(int64(len(data)))
	c.replica.Segments.Add(int64(bytes.Count(data, []byte(".segF")))) // A name, and then the tag of its first frame.
	return c.Writer.Write(data)
}

func (c *Cluster) list(w http.ResponseWriter, r *http.Request) {
	namespace := r.PathValue("namespace")
	selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if c.Listable != nil && !slices.Contains(c.Listable, namespace) {
		status := apierrors.NewForbidden(corev1.Resource("pods"), "", fmt.Errorf("User %q cannot list resource %q", "dev", "pods")).Status() //nolint:staticcheck // The API server's words.
		status.Kind, status.APIVersion = "Status", "v1"
		w.WriteHeader(http.StatusForbidden)
		_ = json.NewEncoder(w).Encode(status)
		return
	}
	list := corev1.PodList{TypeMeta: metav1.TypeMeta{Kind: "PodList", APIVersion: "v1"}}
	for _, replica := range c.Replicas {
		if (namespace == "" || namespace == replica.Pod.Namespace) && selector.Matches(labels.Set(replica.Pod.Labels)) {
			list.Items = append(list.Items, replica.Pod)
		}
	}
	_ = json.NewEncoder(w).Encode(list)
}

func (c *Cluster) exec(w http.ResponseWriter, r *http.Request) {
	for _, replica := range c.Replicas {
		if replica.Pod.Namespace == r.PathValue("namespace") && replica.Pod.Name == r.PathValue("name") && r.URL.Query().Get("container") == "karp" {
			Exec(w, r, replica.Process)
			return
		}
	}
	http.NotFound(w, r)
}
