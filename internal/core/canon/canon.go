// Package canon gives messages a form that every build agrees on, which protobuf's own bytes are not.
//
// A message is its set fields in order of field number, each as the number and then the value,
// closed by a zero. Numbers are varints; strings, bytes and lists carry their length first. A field
// added to the schema later changes no hash until it is set.
package canon

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Append adds the canonical form of m to buf.
func Append(buf []byte, m proto.Message) []byte {
	return appendMessage(buf, m.ProtoReflect())
}

// Sum64 returns the first eight bytes of the SHA-256 of m's canonical form.
func Sum64(m proto.Message) uint64 {
	sum := sha256.Sum256(Append(make([]byte, 0, 256), m))
	return binary.BigEndian.Uint64(sum[:])
}

func appendMessage(buf []byte, m protoreflect.Message) []byte {
	if written, ok := appendBulk(buf, m.Interface()); ok {
		return written
	}
	fields := m.Descriptor().Fields()
	set := make([]protoreflect.FieldDescriptor, 0, 32)
	for i := range fields.Len() {
		if field := fields.Get(i); m.Has(field) {
			set = append(set, field)
		}
	}
	slices.SortFunc(set, func(a, b protoreflect.FieldDescriptor) int { return cmp.Compare(a.Number(), b.Number()) })
	for _, field := range set {
		buf = binary.AppendUvarint(buf, uint64(field.Number()))
		if !field.IsList() {
			buf = appendValue(buf, field.Kind(), m.Get(field))
			continue
		}
		list := m.Get(field).List()
		buf = binary.AppendUvarint(buf, uint64(list.Len()))
		for i := range list.Len() {
			buf = appendValue(buf, field.Kind(), list.Get(i))
		}
	}
	return append(buf, 0)
}

func appendValue(buf []byte, kind protoreflect.Kind, v protoreflect.Value) []byte {
	switch kind {
	case protoreflect.MessageKind:
		return appendMessage(buf, v.Message())
	case protoreflect.StringKind:
		return append(binary.AppendUvarint(buf, uint64(len(v.String()))), v.String()...)
	case protoreflect.BytesKind:
		return append(binary.AppendUvarint(buf, uint64(len(v.Bytes()))), v.Bytes()...)
	case protoreflect.BoolKind:
		if v.Bool() {
			return append(buf, 1)
		}
		return append(buf, 0)
	case protoreflect.EnumKind:
		return binary.AppendVarint(buf, int64(v.Enum()))
	case protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return binary.AppendUvarint(buf, v.Uint())
	default:
		return binary.AppendVarint(buf, v.Int())
	}
}
