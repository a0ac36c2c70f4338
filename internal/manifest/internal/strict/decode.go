// Package strict fills Go values from YAML nodes by the API server's rules for types, and reports
// every mistake with its line, where other decoders stop at the first and name no place.
package strict

import (
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/manifest/internal/tree"
)

// Past this many, an object's further problems add nothing for a reader, and each costs a search.
const maxProblems = 200

// Options say how one value is decoded.
type Options struct {
	// Object is set for a Kubernetes object. A string must then be one to kubectl too, placeholders
	// are mistakes, managedFields is passed over, and unknown keys in status are allowed.
	Object bool
	// Stored is set for an object that came from an API server, which may be newer than karp: a key
	// that resembles no known one is only a warning.
	Stored bool
	// Advice explains keys that the type has nowhere, such as those of another API version.
	Advice func(key string) string
}

// Result is what decoding found.
type Result struct {
	Problems []tree.Problem
	// Meant lists the paths where misplaced keys belong. That they are missing there is no news.
	Meant []string
}

// Decode fills what into points to. It leaves alone what is absent, null or wrong. A misspelled key
// is reported, and then corrected in node, so that later checks see what was meant.
func Decode(node *yaml.Node, into any, options Options) Result {
	value := reflect.ValueOf(into).Elem()
	d := decoder{Options: options, root: value.Type(), path: make([]step, 0, 16)}
	d.value(node, value, shapeOf(value.Type()))
	return d.Result
}

type step struct {
	key   string
	index int
	line  int
}

type decoder struct {
	Options
	Result
	root reflect.Type
	// The path is made into text only for a problem.
	path []step
}

func (d *decoder) push(key *yaml.Node) { d.path = append(d.path, step{key.Value, -1, key.Line}) }
func (d *decoder) pop()                { d.path = d.path[:len(d.path)-1] }
func (d *decoder) full() bool          { return len(d.Problems) >= maxProblems }

func (d *decoder) field() tree.Field {
	var f tree.Field
	for _, s := range d.path {
		if s.index >= 0 {
			f.Path = tree.Index(f.Path, s.index)
		} else {
			f.Path = tree.Join(f.Path, s.key)
		}
		if s.line > 0 {
			f.Line = s.line
		}
	}
	return f
}

// report gives an error, unless it is given a warning's name.
func (d *decoder) report(node *yaml.Node, warning model.Warning, message string) {
	if d.full() && warning != "" || len(d.Problems) > maxProblems {
		return
	}
	problem := d.field().Problem(message)
	problem.Warning, problem.Name = warning != "", warning
	if problem.Line == 0 {
		problem.Line = node.Line
	}
	d.Problems = append(d.Problems, problem)
}

func (d *decoder) failf(node *yaml.Node, format string, args ...any) {
	d.report(node, "", fmt.Sprintf(format, args...))
}

func (d *decoder) value(node *yaml.Node, into reflect.Value, s *shape) {
	switch {
	case node.Tag == tree.TagNull:
	case s.form == formPointer:
		if into.IsNil() {
			into.Set(reflect.New(into.Type().Elem()))
		}
		d.value(node, into.Elem(), s.element())
	case s.form == formNode:
		into.Set(reflect.ValueOf(*tree.Clone(node)))
	case isTemplate(node):
		d.failf(node, "%s", tree.Unrendered("{{ "+tree.Shorten(node.Content[0].Content[0].Value)+" }}"))
	case s.form == formStruct && node.Kind == yaml.MappingNode:
		d.structure(node, into, s)
	case s.form == formMap && node.Kind == yaml.MappingNode:
		d.mapping(node, into, s)
	case s.form == formList && node.Kind == yaml.SequenceNode:
		d.list(node, into, s)
	default:
		d.scalar(node, into, s)
	}
}

// isTemplate recognises `{{ name }}`, which YAML reads as a mapping whose key is a mapping.
func isTemplate(node *yaml.Node) bool {
	return node.Kind == yaml.MappingNode && len(node.Content) == 2 &&
		node.Content[0].Kind == yaml.MappingNode && len(node.Content[0].Content) > 0
}

func (d *decoder) structure(node *yaml.Node, into reflect.Value, s *shape) {
	fields := s.fields()
	if fields.line != nil {
		into.FieldByIndex(fields.line).SetInt(int64(node.Line))
	}
	for i := 0; i+1 < len(node.Content) && len(d.Problems) <= maxProblems; i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		d.push(key)
		f, known := fields.byName[key.Value]
		if !known {
			if f, known = d.unknownKey(node, key, value, s); known {
				corrected := *key
				corrected.Value = f.name
				node.Content[i] = &corrected
			}
		}
		if known && !d.repeated(node, i) && (!d.Object || f.name != "managedFields") {
			d.value(value, into.FieldByIndex(f.index), f.shape)
		}
		d.pop()
	}
}

func (d *decoder) repeated(mapping *yaml.Node, at int) bool {
	key := mapping.Content[at]
	for i := 0; i < at; i += 2 {
		if earlier := mapping.Content[i]; earlier.Value == key.Value {
			d.duplicate(key, earlier.Line)
			return true
		}
	}
	return false
}

func (d *decoder) duplicate(key *yaml.Node, firstLine int) {
	fix := "keep one, or merge the two"
	if len(d.path) == 1 && d.Object && (key.Value == "apiVersion" || key.Value == "kind") {
		fix = "if another object begins here, put --- before it"
	}
	d.failf(key, "duplicate key, first given on line %d; %s", firstLine, fix)
}

func (d *decoder) mapping(node *yaml.Node, into reflect.Value, s *shape) {
	if into.IsNil() {
		into.Set(reflect.MakeMapWithSize(into.Type(), len(node.Content)/2))
	}
	const fewEntries = 16
	var firstLines map[string]int
	if len(node.Content) > 2*fewEntries {
		firstLines = make(map[string]int, len(node.Content)/2)
	}
	name, element := reflect.New(into.Type().Key()).Elem(), reflect.New(into.Type().Elem()).Elem()
	for i := 0; i+1 < len(node.Content) && len(d.Problems) <= maxProblems; i += 2 {
		key := node.Content[i]
		d.push(key)
		switch line, seen := firstLines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			d.failf(key, "a key must be plain text; if it is a template, render it first")
		case seen:
			d.duplicate(key, line)
		case firstLines == nil && d.repeated(node, i), d.placeholder(key):
		default:
			name.SetString(key.Value)
			element.SetZero()
			d.value(node.Content[i+1], element, s.element())
			into.SetMapIndex(name, element)
		}
		if firstLines != nil {
			firstLines[key.Value] = key.Line
		}
		d.pop()
	}
}

func (d *decoder) list(node *yaml.Node, into reflect.Value, s *shape) {
	const maxItems = 100_000
	if len(node.Content) > maxItems {
		d.failf(node, "the list has more than the limit of %d items", maxItems)
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		d.path = append(d.path, step{index: i, line: item.Line})
		if item.Tag == tree.TagNull && s.element().form != formNode && !d.inFreeText() {
			d.failf(item, "the list item is empty; remove its dash")
			if s.element().form == formPointer {
				into.Index(i).Set(reflect.New(into.Type().Elem().Elem()))
			}
		}
		d.value(item, into.Index(i), s.element())
		d.pop()
	}
}

// placeholder reports a scalar that holds an unrendered template.
func (d *decoder) placeholder(node *yaml.Node) bool {
	if !d.Object || strings.IndexByte(node.Value, '{') < 0 {
		return false
	}
	found := tree.Placeholder(node.Value)
	if found == "" || d.inFreeText() {
		return false
	}
	// An image changes no plan, and is often filled in last.
	image := len(d.path) > 0 && d.path[len(d.path)-1].key == "image"
	if image {
		d.report(node, model.WarningPlaceholder, tree.Unrendered(found))
	} else {
		d.failf(node, "%s", tree.Unrendered(found))
	}
	return !image
}

// inFreeText reports whether the path is one where braces mean something to another program.
func (d *decoder) inFreeText() bool {
	for _, s := range d.path {
		switch s.key {
		case "userData", "annotations", "status", "env", "command", "args", "httpGet", "parameters",
			"volumeAttributes", "mountOptions", "options", "description":
			return true
		}
	}
	return false
}
