//go:build e2e

// Package feeder is a light API server for a cluster too large for a real one on a small machine. It
// speaks HTTP/2 over TLS, and makes each pod up as it sends it, in protobuf. Other kinds are stored, in JSON.
package feeder

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karp-sh/karp/internal/engine/projection"
)

// Server serves one cluster.
type Server struct {
	*httptest.Server
	Pods *Pods

	mutex       sync.Mutex
	collections map[string]*collection
	unserved    []string
}

// collection is one kind. Its version is one more than the number of its changes.
type collection struct {
	kind    schema.GroupVersionKind
	items   []json.RawMessage
	byName  map[string]int
	changes []json.RawMessage
	changed chan struct{}
}

// Start serves pods, and no objects yet of the other kinds that karp reads.
func Start(pods *Pods) *Server {
	s := &Server{Pods: pods, collections: map[string]*collection{}}
	mux := http.NewServeMux()
	mux.Handle("GET /api/v1/pods", pods)
	byGroup := map[string]map[string]string{}
	for _, kind := range projection.Kinds {
		if byGroup[kind.Resource.Group] == nil {
			byGroup[kind.Resource.Group] = map[string]string{}
		}
		if kind.Name != "Pod" {
			byGroup[kind.Resource.Group][kind.Resource.Resource] = kind.Name
		}
	}
	for group, kinds := range byGroup {
		s.route(mux, group, kinds)
	}
	mux.HandleFunc("GET /version", func(w http.ResponseWriter, _ *http.Request) { reply(w, map[string]string{"gitVersion": "v1.34.0"}) })
	mux.HandleFunc("GET /api/v1/namespaces/kube-system/services/kube-dns", http.NotFound)
	mux.HandleFunc("/api/v1/namespaces/{namespace}/events/{name...}", acceptEvent)
	mux.HandleFunc("POST /api/v1/namespaces/{namespace}/events", acceptEvent)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.unserved = append(s.unserved, r.Method+" "+r.URL.Path)
		http.Error(w, "not served", http.StatusMethodNotAllowed)
	})
	s.Server = httptest.NewUnstartedServer(mux)
	s.EnableHTTP2, s.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	s.StartTLS()
	return s
}

func (s *Server) route(mux *http.ServeMux, group string, kinds map[string]string) {
	root := "/apis/" + group + "/v1"
	if group == "" {
		root = "/api/v1"
	}
	served := metav1.APIResourceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}}
	for resource, kind := range kinds {
		c := &collection{kind: schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind}, byName: map[string]int{}, changed: make(chan struct{})}
		s.collections[resource] = c
		served.APIResources = append(served.APIResources, metav1.APIResource{Name: resource})
		mux.HandleFunc("GET "+root+"/"+resource, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Has("watch") {
				s.watch(w, r, c)
			} else {
				s.list(w, r, c)
			}
		})
		for _, pattern := range []string{"GET %s/%s/{name}", "PATCH %s/%s/{name}", "PATCH %s/%s/{name}/status"} {
			mux.HandleFunc(fmt.Sprintf(pattern, root, resource), func(w http.ResponseWriter, r *http.Request) { s.getOrPatch(w, r, c) })
		}
	}
	mux.HandleFunc("GET "+root, func(w http.ResponseWriter, _ *http.Request) { reply(w, served) })
}

// Add stores an object. Call it before karp starts.
func (s *Server) Add(resource string, object metav1.Object) error {
	c := s.collections[resource]
	object.SetResourceVersion("1")
	text, err := json.Marshal(object)
	if err == nil {
		text, err = jsonpatch.MergePatch(text, fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q}`, c.kind.GroupVersion(), c.kind.Kind))
	}
	c.byName[object.GetName()], c.items = len(c.items), append(c.items, text)
	return err
}

// Unserved lists the requests that the server has no answer for, such as creating a claim or evicting a pod.
func (s *Server) Unserved() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.unserved
}

// WriteKubeconfig writes a file that leads to the server.
func (s *Server) WriteKubeconfig(path string) error {
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"feeder": {Server: s.URL, CertificateAuthorityData: authority}},
		Contexts:       map[string]*clientcmdapi.Context{"feeder": {Cluster: "feeder"}},
		CurrentContext: "feeder",
	}, path)
}

// page reads which of some items a request asks for. With no limit that is all, as on a real server.
func page(r *http.Request, items int) (from, to int, next string) {
	from, _ = strconv.Atoi(r.URL.Query().Get("continue"))
	if limit, _ := strconv.Atoi(r.URL.Query().Get("limit")); limit > 0 && from+limit < items {
		return from, from + limit, strconv.Itoa(from + limit)
	}
	return from, items, ""
}

func (s *Server) list(w http.ResponseWriter, r *http.Request, c *collection) {
	s.mutex.Lock()
	from, to, next := page(r, len(c.items))
	list := struct {
		metav1.TypeMeta
		Metadata metav1.ListMeta   `json:"metadata"`
		Items    []json.RawMessage `json:"items"`
	}{
		metav1.TypeMeta{APIVersion: c.kind.GroupVersion().String(), Kind: c.kind.Kind + "List"},
		metav1.ListMeta{ResourceVersion: strconv.Itoa(len(c.changes) + 1), Continue: next},
		append([]json.RawMessage{}, c.items[from:to]...),
	}
	s.mutex.Unlock()
	reply(w, list)
}

func (s *Server) watch(w http.ResponseWriter, r *http.Request, c *collection) {
	version, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	w.Header().Set("Content-Type", "application/json")
	for sent := max(version-1, 0); ; {
		s.mutex.Lock()
		changes, changed := c.changes[sent:], c.changed
		s.mutex.Unlock()
		for _, object := range changes {
			fmt.Fprintf(w, "{\"type\":\"MODIFIED\",\"object\":%s}\n", object)
		}
		sent += len(changes)
		_ = http.NewResponseController(w).Flush() // The request's context ends too.
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}

func (s *Server) getOrPatch(w http.ResponseWriter, r *http.Request, c *collection) {
	patch, err := io.ReadAll(r.Body)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	at, found := c.byName[r.PathValue("name")]
	if !found {
		http.NotFound(w, r)
		return
	}
	object := c.items[at]
	if r.Method == http.MethodPatch {
		for _, change := range [][]byte{patch, fmt.Appendf(nil, `{"metadata":{"resourceVersion":"%d"}}`, len(c.changes)+2)} {
			if err == nil {
				object, err = jsonpatch.MergePatch(object, change)
			}
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		c.items[at], c.changes = object, append(c.changes, object)
		close(c.changed)
		c.changed = make(chan struct{})
	}
	reply(w, object)
}

func acceptEvent(w http.ResponseWriter, _ *http.Request) {
	reply(w, metav1.TypeMeta{APIVersion: "v1", Kind: "Event"})
}

func reply[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // karp may have been stopped.
}
