package strict

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
)

type form int

const (
	formUnsupported form = iota
	formStruct
	formMap
	formList
	formPointer
	formString
	formBool
	formInt
	formUint
	formFloat
	formNode
	formDuration
	formQuantity
	formYAML
	formJSON
	formText
)

// shape is what reflection says of a type. Its parts are worked out on first use, since a file
// touches few of the hundreds of types that a pod can hold.
type shape struct {
	form    form
	element func() *shape
	fields  func() *fieldSet
}

type fieldSet struct {
	byName map[string]structField
	names  []string
	// The field that receives the mapping's line.
	line []int
}

type structField struct {
	name  string
	index []int
	shape *shape
}

var shapes sync.Map

func shapeOf(t reflect.Type) *shape {
	if known, ok := shapes.Load(t); ok {
		return known.(*shape)
	}
	s := &shape{
		form:    formOf(t),
		element: sync.OnceValue(func() *shape { return shapeOf(t.Elem()) }),
		fields: sync.OnceValue(func() *fieldSet {
			set := &fieldSet{byName: map[string]structField{}}
			set.add(t, nil)
			return set
		}),
	}
	shapes.Store(t, s)
	return s
}

func formOf(t reflect.Type) form {
	switch pointer := reflect.PointerTo(t); {
	case t == reflect.TypeFor[yaml.Node]():
		return formNode
	case t == reflect.TypeFor[time.Duration]():
		return formDuration
	case t == reflect.TypeFor[resource.Quantity]():
		return formQuantity
	case pointer.Implements(reflect.TypeFor[yaml.Unmarshaler]()):
		return formYAML
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()):
		return formJSON
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return formText
	}
	switch t.Kind() {
	case reflect.Struct:
		return formStruct
	case reflect.Map:
		return formMap
	case reflect.Slice:
		return formList
	case reflect.Pointer:
		return formPointer
	case reflect.String:
		return formString
	case reflect.Bool:
		return formBool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return formInt
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return formUint
	case reflect.Float32, reflect.Float64:
		return formFloat
	default:
		return formUnsupported
	}
}

func (set *fieldSet) add(t reflect.Type, parent []int) {
	for i := range t.NumField() {
		f := t.Field(i)
		index := slices.Concat(parent, []int{i})
		tag, tagged := f.Tag.Lookup("json")
		if !tagged {
			tag = f.Tag.Get("yaml")
		}
		name, _, _ := strings.Cut(tag, ",")
		_, shadowed := set.byName[name]
		switch {
		case f.Tag.Get("manifest") == "line":
			set.line = index
		case f.Anonymous && name == "" && f.Type.Kind() == reflect.Struct:
			set.add(f.Type, index)
		case f.IsExported() && name != "" && name != "-" && !shadowed:
			set.byName[name] = structField{name, index, shapeOf(f.Type)}
			set.names = append(set.names, name)
		}
	}
}
