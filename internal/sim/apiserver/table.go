package apiserver

import (
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Key names an object of a known kind.
type Key = types.NamespacedName

// KeyOf returns an object's key.
func KeyOf(object metav1.Object) Key {
	return Key{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// Object is a pointer to an API struct.
type Object[T any] interface {
	*T
	metav1.Object
}

// Table holds the objects of one kind. A stored object is never changed, so its versions share
// all that they have in common, and whoever writes must replace maps and slices, not alter them.
type Table[T any, P Object[T]] struct {
	server   *Server
	kind     string
	objects  map[Key]P
	watchers []func(before, after P)
	// collect removes an object whose owner is gone.
	collect func(Key)
	// detach, if set, ends what a shallow copy would otherwise share with a stored object.
	detach func(P)
}

func newTable[T any, P Object[T]](s *Server, kind string) *Table[T, P] {
	t := &Table[T, P]{server: s, kind: kind, objects: map[Key]P{}}
	t.collect = t.Delete
	s.tables[kind] = t
	return t
}

// Get returns an object, or nil.
func (t *Table[T, P]) Get(key Key) P { return t.objects[key] }

// Named returns an object that has no namespace, or nil.
func (t *Table[T, P]) Named(name string) P { return t.objects[Key{Name: name}] }

// Len returns the number of objects.
func (t *Table[T, P]) Len() int { return len(t.objects) }

// List returns all objects, by namespace and name.
func (t *Table[T, P]) List() []P {
	return slices.SortedFunc(maps.Values(t.objects), func(a, b P) int { return compareNames(a, b) })
}

// Unordered yields all objects in an order that differs from run to run.
func (t *Table[T, P]) Unordered() iter.Seq[P] { return maps.Values(t.objects) }

func compareNames(a, b metav1.Object) int {
	if order := strings.Compare(a.GetNamespace(), b.GetNamespace()); order != 0 {
		return order
	}
	return strings.Compare(a.GetName(), b.GetName())
}

// Watch calls a function during every write, with nil for an object that does not exist. The
// function must not write; it may schedule a write.
func (t *Table[T, P]) Watch(watcher func(before, after P)) {
	t.watchers = append(t.watchers, watcher)
}

// Create stores an object, which the caller gives up. A UID and a creation time that it has are
// kept, so that a cluster can start from a dump.
func (t *Table[T, P]) Create(object P) error {
	for object.GetName() == "" {
		name := t.server.generateName(object.GetGenerateName())
		if t.Get(Key{Namespace: object.GetNamespace(), Name: name}) == nil {
			object.SetName(name)
		}
	}
	if t.Get(KeyOf(object)) != nil {
		return apierrors.NewAlreadyExists(t.resource(), object.GetName())
	}
	if object.GetUID() == "" {
		object.SetUID(t.server.newUID())
	}
	if created := object.GetCreationTimestamp(); created.IsZero() {
		object.SetCreationTimestamp(t.server.Timestamp())
	}
	object.SetGeneration(max(object.GetGeneration(), 1))
	t.write(nil, object)
	return nil
}

// Edit stores a changed shallow copy of an object and returns it. It returns nil if there is no
// such object, or if the change lifted the last finalizer of one that was being deleted.
func (t *Table[T, P]) Edit(key Key, change func(P)) P {
	before := t.Get(key)
	if before == nil {
		return nil
	}
	copied := *before
	after := P(&copied)
	if t.detach != nil {
		t.detach(after)
	}
	change(after)
	return t.replace(before, after)
}

func (t *Table[T, P]) replace(before, after P) P {
	grace := after.GetDeletionGracePeriodSeconds()
	if grace != nil && *grace == 0 && len(after.GetFinalizers()) == 0 {
		after = nil
	}
	t.write(before, after)
	return after
}

// Delete removes an object, or marks it for as long as it has finalizers.
func (t *Table[T, P]) Delete(key Key) { t.deleteWithGrace(key, 0) }

func (t *Table[T, P]) deleteIn(key Key) (found bool) {
	if key.Name != "" {
		found = t.Get(key) != nil
		t.collect(key)
		return found
	}
	for _, object := range t.List() {
		if object.GetNamespace() == key.Namespace {
			t.collect(KeyOf(object))
			found = true
		}
	}
	return found
}

func (t *Table[T, P]) deleteWithGrace(key Key, seconds int64) {
	object := t.Get(key)
	if object == nil {
		return
	}
	deadline := metav1.Unix(t.server.Timestamp().Unix()+seconds, 0)
	if marked := object.GetDeletionTimestamp(); marked != nil {
		// A second deletion can only shorten the grace period, which still counts from the first.
		earlier := object.GetDeletionGracePeriodSeconds()
		if earlier == nil || *earlier <= seconds {
			return
		}
		deadline = metav1.Unix(max(marked.Unix()-*earlier+seconds, t.server.Timestamp().Unix()), 0)
	}
	t.Edit(key, func(object P) {
		object.SetDeletionTimestamp(&deadline)
		object.SetDeletionGracePeriodSeconds(&seconds)
	})
}

func (t *Table[T, P]) write(before, after P) {
	t.server.version++
	if after == nil {
		delete(t.objects, KeyOf(before))
		t.server.disown(t.kind, before)
		t.server.collectDependents(t.kind, before)
	} else {
		after.SetResourceVersion(strconv.FormatUint(t.server.version, 10))
		t.objects[KeyOf(after)] = after
		if before == nil || !slices.Equal(before.GetOwnerReferences(), after.GetOwnerReferences()) {
			t.relink(before, after)
		}
	}
	for _, watcher := range t.watchers {
		watcher(before, after)
	}
}

func (t *Table[T, P]) relink(before, after P) {
	if before != nil {
		t.server.disown(t.kind, before)
	}
	key, uid := KeyOf(after), after.GetUID()
	t.server.own(t.kind, after, func() {
		if current := t.Get(key); current != nil && current.GetUID() == uid {
			t.collect(key)
		}
	})
}

func (t *Table[T, P]) resource() schema.GroupResource {
	return schema.GroupResource{Resource: t.kind}
}

// find returns NotFound also for an object of another UID, unless uid is empty.
func (t *Table[T, P]) find(key Key, uid string) (P, error) {
	object := t.Get(key)
	if object == nil || uid != "" && string(object.GetUID()) != uid {
		return nil, apierrors.NewNotFound(t.resource(), key.Name)
	}
	return object, nil
}
