package apiserver

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/engine/projection"
)

// Resource is a table whose type is not known.
type Resource interface {
	// Objects is as List, Follow as Watch, Add as Create and Change as Edit. An absent object is a plain nil.
	Objects() []metav1.Object
	Follow(func(before, after metav1.Object))
	Find(Key) metav1.Object
	Add(metav1.Object) error
	Change(Key, func(metav1.Object))

	// deleteIn deletes one object or, if the key has no name, all those of its namespace.
	deleteIn(Key) (found bool)
}

// Resource returns a kind's table, or nil if the server does not store the kind.
func (s *Server) Resource(kind string) Resource { return s.tables[kind] }

// boxed lets a table hold a watched kind that no part of the simulator needs the type of.
type boxed struct{ projection.Object }

func newPlainTable(s *Server, kind string) Resource {
	table := newTable[boxed](s, kind)
	table.detach = func(box *boxed) { box.Object = box.DeepCopyObject().(projection.Object) }
	return table
}

func unbox[T any, P Object[T]](stored P) metav1.Object {
	if stored == nil {
		return nil
	}
	if box, is := metav1.Object(stored).(*boxed); is {
		return box.Object
	}
	return stored
}

// Objects implements Resource.
func (t *Table[T, P]) Objects() (objects []metav1.Object) {
	for _, stored := range t.List() {
		objects = append(objects, unbox(stored))
	}
	return objects
}

// Follow implements Resource.
func (t *Table[T, P]) Follow(watcher func(before, after metav1.Object)) {
	t.Watch(func(before, after P) { watcher(unbox(before), unbox(after)) })
}

// Find implements Resource.
func (t *Table[T, P]) Find(key Key) metav1.Object { return unbox(t.Get(key)) }

// Add implements Resource.
func (t *Table[T, P]) Add(object metav1.Object) error {
	if _, typed := object.(P); !typed {
		object = &boxed{object.(projection.Object)}
	}
	return t.Create(object.(P))
}

// Change implements Resource.
func (t *Table[T, P]) Change(key Key, change func(metav1.Object)) {
	t.Edit(key, func(stored P) { change(unbox(stored)) })
}
