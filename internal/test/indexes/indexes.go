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
}

func linesOf(s *state.State) []string {
	d := dump{names: map[uintptr]string{}}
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

// fields gives a line for each field, and for those of embedded structs.
func (d dump) fields(prefix string, v reflect.Value) (lines []string) {
	isMessage := reflect.PointerTo(v.Type()).Implements(reflect.TypeFor[proto.Message]())
	for field, value := range v.Fields() {
		switch history := field.Tag.Get("history"); {
		case history == "value", isMessage && !field.IsExported():
		case field.Anonymous && value.Kind() == reflect.Struct:
			lines = append(lines, d.fields(prefix, value)...)
		default:
			lines = append(lines, prefix+field.Name+"="+d.text(value, history == "order"))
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
