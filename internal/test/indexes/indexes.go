// Package indexes compares two states field by field, indexes and unexported fields included. A hash
// cannot do that: it covers only what a snapshot holds.
//
// A field tagged `history:"order"` may list its items in any order, and one tagged `history:"value"`
// is a position in such a list, and is passed over.
package indexes

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/reducer"
)

// Diff returns how a restored state differs from the live one that its snapshot was taken of, or "".
func Diff(live, restored reducer.State) string {
	return cmp.Diff(linesOf(state.Open(live)), linesOf(state.Open(restored)))
}

// A dump spells out hosts, pods and pod classes once each, and elsewhere only names them.
type dump struct {
	names map[uintptr]string
	shown map[reflect.Type][]field
}

type field struct {
	name                string
	index               int
	embedded, unordered bool
}

func linesOf(s *state.State) []string {
	d := dump{names: map[uintptr]string{}, shown: map[reflect.Type][]field{}}
	var named []reflect.Value
	name := func(pointer reflect.Value, kind string, id uint64) {
		d.names[pointer.Pointer()], named = fmt.Sprint(kind, " ", id), append(named, pointer)
	}
	for id, h := range s.Hosts.All() {
		name(reflect.ValueOf(h), "host", id)
	}
	for id, p := range s.Pods.All() {
		name(reflect.ValueOf(p), "pod", id)
	}
	for id, c := range s.PodClasses.All() {
		name(reflect.ValueOf(c), "class", id)
	}
	lines := d.fields("", reflect.ValueOf(s).Elem())
	for _, pointer := range named {
		lines = append(lines, d.fields(d.names[pointer.Pointer()]+": ", pointer.Elem())...)
	}
	return lines
}

// fieldsOf remembers its answers, since reading a type costs more than reading its values.
func (d dump) fieldsOf(t reflect.Type) []field {
	shown, known := d.shown[t]
	if known {
		return shown
	}
	isMessage := reflect.PointerTo(t).Implements(reflect.TypeFor[proto.Message]())
	for f := range t.Fields() {
		if history := f.Tag.Get("history"); history != "value" && (!isMessage || f.IsExported()) {
			shown = append(shown, field{f.Name, f.Index[0], f.Anonymous && f.Type.Kind() == reflect.Struct, history == "order"})
		}
	}
	d.shown[t] = shown
	return shown
}

// fields gives a line for each field, and for those of embedded structs.
func (d dump) fields(prefix string, v reflect.Value) (lines []string) {
	for _, f := range d.fieldsOf(v.Type()) {
		if f.embedded {
			lines = append(lines, d.fields(prefix, v.Field(f.index))...)
		} else {
			lines = append(lines, prefix+f.name+"="+d.text(v.Field(f.index), f.unordered))
		}
	}
	return lines
}

func (d dump) text(v reflect.Value, unordered bool) string {
	var items []string
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if v.IsNil() {
			return "nil"
		}
		if v.Kind() == reflect.Pointer && d.names[v.Pointer()] != "" {
			return d.names[v.Pointer()]
		}
		return d.text(v.Elem(), unordered)
	case reflect.Struct:
		if strings.HasPrefix(v.Type().Name(), "Table[") {
			items = d.rows(v.FieldByName("rows"))
		} else {
			items = d.fields("", v)
		}
	case reflect.Slice, reflect.Array:
		for _, item := range v.Seq2() {
			items = append(items, d.text(item, false))
		}
	case reflect.Map:
		unordered = true
		for key, value := range v.Seq2() {
			items = append(items, d.text(key, false)+":"+d.text(value, false))
		}
	default:
		return fmt.Sprint(v)
	}
	if unordered {
		slices.Sort(items)
	}
	return "{" + strings.Join(items, " ") + "}"
}

// rows leaves out the places of a model.Table's deleted keys.
func (d dump) rows(rows reflect.Value) (items []string) {
	for _, row := range rows.Seq2() {
		if row.FieldByName("live").Bool() {
			items = append(items, d.text(row.FieldByName("key"), false)+":"+d.text(row.FieldByName("value"), false))
		}
	}
	return items
}
