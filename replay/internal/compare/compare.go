// Package compare says in which fields a recorded message and its replay differ.
package compare

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/karp-sh/karp/internal/text/describe"
)

const fieldsShown = 8

// Fields gives a line for each of the first differing fields of two messages of one type.
func Fields(recorded, replayed proto.Message) []string {
	var d differences
	d.messages("", recorded.ProtoReflect(), replayed.ProtoReflect())
	return d
}

type differences []string

func (d *differences) add(path, recorded, replayed string) {
	if len(*d) < fieldsShown {
		*d = append(*d, describe.Clean(fmt.Sprintf("%s: recorded %.160s, replayed %.160s", path, recorded, replayed)))
	}
}

func (d *differences) messages(path string, a, b protoreflect.Message) {
	fields := a.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		at := path + string(field.Name())
		switch {
		case field.IsList():
			d.lists(at, field, a.Get(field).List(), b.Get(field).List())
		case a.Has(field) && !b.Has(field) && field.HasPresence():
			d.add(at, text(field, a.Get(field)), "nothing")
		case b.Has(field) && !a.Has(field) && field.HasPresence():
			d.add(at, "nothing", text(field, b.Get(field)))
		default:
			d.values(at, field, a.Get(field), b.Get(field))
		}
	}
	if len(a.GetUnknown()) > 0 {
		d.add(path+"?", "a field that this build does not know", "nothing")
	}
}

func (d *differences) lists(path string, field protoreflect.FieldDescriptor, a, b protoreflect.List) {
	if a.Len() != b.Len() {
		d.add(path, describe.Count(a.Len(), "item"), describe.Count(b.Len(), "item"))
	}
	for i := 0; i < min(a.Len(), b.Len()) && len(*d) < fieldsShown; i++ {
		d.values(fmt.Sprintf("%s[%d]", path, i), field, a.Get(i), b.Get(i))
	}
}

func (d *differences) values(path string, field protoreflect.FieldDescriptor, a, b protoreflect.Value) {
	switch {
	case a.Equal(b):
	case field.Message() != nil:
		d.messages(path+".", a.Message(), b.Message())
	default:
		d.add(path, text(field, a), text(field, b))
	}
}

func text(field protoreflect.FieldDescriptor, v protoreflect.Value) string {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return "{" + strings.Join(strings.Fields(prototext.Format(v.Message().Interface())), " ") + "}"
	case protoreflect.EnumKind:
		if known := field.Enum().Values().ByNumber(v.Enum()); known != nil {
			return string(known.Name())
		}
	case protoreflect.StringKind, protoreflect.BytesKind:
		return fmt.Sprintf("%q", v.Interface())
	default:
	}
	return v.String()
}
