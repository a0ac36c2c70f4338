package kube

import (
	"encoding/json"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/karp-sh/karp/internal/controller/actuator"
	"github.com/karp-sh/karp/internal/engine/projection"
)

// Copies holds the newest known version of each object of one kind, so that an edit need not read
// it first. A copy may be stale: it is only ever the base of a write that names its version, which
// the server then refuses. A nil Copies holds nothing.
type Copies struct {
	mu     sync.Mutex
	byName map[string]objectCopy
}

// objectCopy is JSON because that takes a fraction of the decoded object's memory.
type objectCopy struct {
	uid     string
	version uint64
	text    []byte
}

// Cache has copies of the kinds that karp edits often. None of them has a namespace.
type Cache map[schema.GroupVersionResource]*Copies

// NewCache returns an empty cache, which watches must fill.
func NewCache() Cache {
	cache := Cache{}
	for _, resource := range []schema.GroupVersionResource{nodes, Claims, Pools} {
		cache[resource] = &Copies{byName: map[string]objectCopy{}}
	}
	return cache
}

// Clear is for the start of a listing, which does not name what went while there was no watch.
func (c *Copies) Clear() {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		clear(c.byName)
	}
}

// Watched takes an object from a listing or a watch.
func (c *Copies) Watched(object runtime.Object, removed bool) {
	named, ok := object.(metav1.Object)
	if c == nil || !ok {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if removed {
		delete(c.byName, named.GetName())
	} else {
		c.keepNewer(named)
	}
}

// answered takes a reply, which is often ahead of the watch. It adds no name: the watch may have
// shown the object's removal already, and would not do so again.
func (c *Copies) answered(reply *unstructured.Unstructured) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, watched := c.byName[reply.GetName()]; watched {
		c.keepNewer(reply)
	}
}

func (c *Copies) keepNewer(object metav1.Object) {
	version := projection.Version(object.GetResourceVersion())
	if version <= c.byName[object.GetName()].version {
		return
	}
	if text, err := editable(object); err == nil {
		c.byName[object.GetName()] = objectCopy{string(object.GetUID()), version, text}
	}
}

// find returns nil unless there is a copy of that very object.
func (c *Copies) find(ref actuator.Ref) *unstructured.Unstructured {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	held, ok := c.byName[ref.Name]
	c.mu.Unlock()
	raw := &unstructured.Unstructured{}
	if !ok || (ref.UID != "" && ref.UID != held.uid) || utiljson.Unmarshal(held.text, &raw.Object) != nil {
		return nil
	}
	return raw
}

// editable leaves out what is large and no edit looks at: managed fields, and a node's status.
func editable(object metav1.Object) ([]byte, error) {
	if node, ok := object.(*corev1.Node); ok {
		slim := corev1.Node{ObjectMeta: node.ObjectMeta, Spec: node.Spec}
		slim.ManagedFields = nil
		return json.Marshal(&slim)
	}
	whole, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return nil, err
	}
	slim := maps.Clone(whole)
	if metadata, ok := slim["metadata"].(map[string]any); ok {
		metadata = maps.Clone(metadata)
		delete(metadata, "managedFields")
		slim["metadata"] = metadata
	}
	if slim["kind"] == "Node" {
		delete(slim, "status")
	}
	return json.Marshal(slim)
}
