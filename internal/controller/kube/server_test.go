package kube

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
)

// versioned is a server that keeps versions and finalizers as Kubernetes does. It has no watch: a test plays that.
type versioned struct {
	t      *testing.T
	client *Client

	mu sync.Mutex
	// objects is by resource and name, as in "nodes/n".
	objects  map[string]*unstructured.Unstructured
	version  int
	requests []string
}

func newVersioned(t *testing.T) *versioned {
	t.Helper()
	v := &versioned{t: t, objects: map[string]*unstructured.Unstructured{}}
	server := httptest.NewServer(v)
	t.Cleanup(server.Close)
	var err error
	v.client, err = Server{Config: &rest.Config{Host: server.URL}}.Connect(Options{QPS: 1000, Burst: 1000, Cache: NewCache()})
	v.must(err)
	return v
}

func (v *versioned) must(err error) {
	v.t.Helper()
	if err != nil {
		v.t.Error(err)
	}
}

// merge is another writer's change, or creation.
func (v *versioned) merge(key, patch string) *unstructured.Unstructured {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.store(key, v.patched(key, []byte(patch)))
}

func (v *versioned) patched(key string, patch []byte) *unstructured.Unstructured {
	before, err := json.Marshal(cmp.Or(v.objects[key], &unstructured.Unstructured{Object: map[string]any{}}))
	v.must(err)
	after, err := jsonpatch.MergePatch(before, patch)
	v.must(err)
	object := &unstructured.Unstructured{}
	v.must(object.UnmarshalJSON(after))
	return object
}

func (v *versioned) store(key string, object *unstructured.Unstructured) *unstructured.Unstructured {
	v.version++
	object.SetName(path.Base(key))
	object.SetResourceVersion(strconv.Itoa(v.version))
	if v.objects[key] = object; object.GetDeletionTimestamp() != nil && len(object.GetFinalizers()) == 0 {
		delete(v.objects, key)
	}
	return object
}

// sent returns the requests since it was last called.
func (v *versioned) sent() string {
	v.mu.Lock()
	defer v.mu.Unlock()
	defer func() { v.requests = nil }()
	return strings.Join(v.requests, ", ")
}

func (v *versioned) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v.mu.Lock()
	defer v.mu.Unlock()
	_, target, _ := strings.Cut(r.URL.Path, "/v1/")
	v.requests = append(v.requests, r.Method+" "+target)
	body, err := io.ReadAll(r.Body)
	v.must(err)
	object, code := v.answer(r.Method, strings.TrimSuffix(target, "/status"), body)
	w.Header().Set("Content-Type", "application/json")
	switch {
	case code != http.StatusOK:
		w.WriteHeader(code)
	case object == nil:
		_, _ = io.WriteString(w, `{"apiVersion":"v1","kind":"Status","status":"Success"}`)
	default:
		v.must(json.NewEncoder(w).Encode(object))
	}
}

func (v *versioned) answer(method, key string, body []byte) (*unstructured.Unstructured, int) {
	held := v.objects[key]
	switch {
	case key == "pods":
		return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "PodList"}}, http.StatusOK
	case held == nil:
		return nil, http.StatusNotFound
	case method == http.MethodPatch:
		after := v.patched(key, body)
		if after.GetResourceVersion() != held.GetResourceVersion() {
			return nil, http.StatusConflict
		}
		return v.store(key, after), http.StatusOK
	case method == http.MethodDelete:
		going := held.DeepCopy()
		going.SetDeletionTimestamp(new(metav1.Now()))
		v.store(key, going)
	}
	return v.objects[key], http.StatusOK
}
