package kinds

import (
	"fmt"
	"iter"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// Object is one object of a stored kind.
type Object struct {
	// Name is as in pb.ObjectRef.
	Name    string
	Message proto.Message
}

// UID returns "" for a kind whose UID the log does not keep.
func (o Object) UID() string {
	if withUID, ok := o.Message.(interface{ GetUid() string }); ok {
		return withUID.GetUid()
	}
	return ""
}

// Store keeps one kind's objects in a state and in a snapshot, in order of first appearance.
type Store interface {
	Put(into *Objects, object Object)
	Delete(from *Objects, name string)
	Has(in *Objects, name string) bool
	// In may be ranged over while objects are deleted.
	In(*Objects) iter.Seq[Object]
	InSnapshot(*pb.Snapshot) iter.Seq[Object]
	Save(from *Objects, into *pb.Snapshot)
	// Event gives the observation of an object, with no sequence number or time.
	Event(Object) *pb.Event

	eventField() protoreflect.FieldDescriptor
	from(*pb.Event) Object
}

type store[M proto.Message] struct {
	table           func(*Objects) *model.Table[string, M]
	name            func(M) string
	event, snapshot protoreflect.FieldDescriptor
}

// storeIn finds the kind's fields of Event and Snapshot by the type of its message.
func storeIn[M proto.Message](table func(*Objects) *model.Table[string, M], name func(M) string) Store {
	var sample M
	return store[M]{table, name, fieldHolding(sample, &pb.Event{}), fieldHolding(sample, &pb.Snapshot{})}
}

func fieldHolding(message, in proto.Message) protoreflect.FieldDescriptor {
	wanted, holder := message.ProtoReflect().Descriptor(), in.ProtoReflect().Descriptor()
	for i := range holder.Fields().Len() {
		if field := holder.Fields().Get(i); field.Message() == wanted {
			return field
		}
	}
	panic(fmt.Sprintf("the schema's %s has no field for a %s", holder.Name(), wanted.Name()))
}

var eventKinds = (&pb.Event{}).ProtoReflect().Descriptor().Oneofs().ByName("kind")

func fieldOf(event *pb.Event) protoreflect.FieldDescriptor {
	return event.ProtoReflect().WhichOneof(eventKinds)
}

func (s store[M]) eventField() protoreflect.FieldDescriptor { return s.event }

func (s store[M]) object(value protoreflect.Value) Object {
	message, _ := value.Message().Interface().(M)
	return Object{s.name(message), message}
}

func (s store[M]) from(event *pb.Event) Object { return s.object(event.ProtoReflect().Get(s.event)) }

func (s store[M]) Put(into *Objects, object Object) {
	s.table(into).Put(object.Name, object.Message.(M))
}

func (s store[M]) Delete(from *Objects, name string) { s.table(from).Delete(name) }

func (s store[M]) Has(in *Objects, name string) bool { return s.table(in).Has(name) }

func (s store[M]) In(objects *Objects) iter.Seq[Object] {
	return func(yield func(Object) bool) {
		for name, message := range s.table(objects).All() {
			if !yield(Object{name, message}) {
				return
			}
		}
	}
}

func (s store[M]) InSnapshot(snapshot *pb.Snapshot) iter.Seq[Object] {
	return func(yield func(Object) bool) {
		list := snapshot.ProtoReflect().Get(s.snapshot).List()
		for i := 0; i < list.Len() && yield(s.object(list.Get(i))); i++ {
		}
	}
}

func (s store[M]) Save(from *Objects, into *pb.Snapshot) {
	list := into.ProtoReflect().Mutable(s.snapshot).List()
	for _, message := range s.table(from).All() {
		list.Append(protoreflect.ValueOfMessage(message.ProtoReflect()))
	}
}

func (s store[M]) Event(object Object) *pb.Event {
	event := &pb.Event{}
	event.ProtoReflect().Set(s.event, protoreflect.ValueOfMessage(object.Message.ProtoReflect()))
	return event
}
