package canon_test

import (
	"bytes"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/karp-sh/karp/internal/core/canon"
	pb "github.com/karp-sh/karp/proto"
)

// A dynamic message is of no type that is written out, so it goes by reflection.
func TestWrittenOutMessagesMatchReflection(t *testing.T) {
	for _, empty := range []proto.Message{&pb.Label{}, &pb.Resources{}, &pb.Size{}, &pb.InstanceType{}} {
		full := proto.Clone(empty)
		fill(full.ProtoReflect())
		for _, m := range []proto.Message{empty, full} {
			dynamic := dynamicpb.NewMessage(m.ProtoReflect().Descriptor())
			proto.Merge(dynamic, m)
			if got, want := canon.Append(nil, m), canon.Append(nil, dynamic); !bytes.Equal(got, want) {
				t.Errorf("%T{%v}: got %x, want %x; bulk.go must follow the schema", m, m, got, want)
			}
		}
	}
}

// fill gives each field a value of its own, and each list a full and an empty item.
func fill(m protoreflect.Message) {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case field.IsList():
			list := m.Mutable(field).List()
			fill(list.AppendMutable().Message())
			list.AppendMutable()
		case field.Kind() == protoreflect.MessageKind:
			fill(m.Mutable(field).Message())
		case field.Kind() == protoreflect.StringKind:
			m.Set(field, protoreflect.ValueOfString(string(field.Name())))
		case field.Kind() == protoreflect.EnumKind:
			m.Set(field, protoreflect.ValueOfEnum(1))
		default:
			m.Set(field, protoreflect.ValueOfInt64(-1000*int64(field.Number())))
		}
	}
}
