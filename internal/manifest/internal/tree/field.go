package tree

import (
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/karp-sh/karp/internal/core/model"
)

// The tags of nodes.
const (
	TagMap    = "!!map"
	TagList   = "!!seq"
	TagString = "!!str"
	TagInt    = "!!int"
	TagFloat  = "!!float"
	TagBool   = "!!bool"
	TagNull   = "!!null"
)

// Field is a place in a document. It may be absent, and then has the line of what would contain it.
type Field struct {
	Path string
	Line int
	Node *yaml.Node
}

// Root is the field that is a whole document.
func Root(node *yaml.Node) Field {
	if node == nil {
		return Field{}
	}
	return Field{Line: node.Line, Node: node}
}

// Join gives the path of a key. One that could be taken for several goes in brackets.
func Join(path, key string) string {
	switch {
	case strings.ContainsAny(key, "./["):
		return path + "[" + Shorten(key) + "]"
	case path == "":
		return Shorten(key)
	default:
		return path + "." + Shorten(key)
	}
}

// Index gives the path of an item.
func Index(path string, i int) string { return path + "[" + strconv.Itoa(i) + "]" }

// Within reports whether path is parent, or lies below it.
func Within(path, parent string) bool {
	rest, found := strings.CutPrefix(path, parent)
	return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// Present reports whether the field has a value. As in the API server, null is none.
func (f Field) Present() bool { return f.Node != nil && f.Node.Tag != TagNull }

// Text is the value of a scalar, or "".
func (f Field) Text() string {
	if !f.Present() {
		return ""
	}
	return f.Node.Value
}

// Int is the value of an integer.
func (f Field) Int() (int64, bool) {
	n, err := strconv.ParseInt(f.Text(), 0, 64)
	return n, err == nil
}

// True reports whether the field is a boolean that is true.
func (f Field) True() bool {
	if !f.Present() {
		return false
	}
	value, _ := Bool(f.Node)
	return value
}

// Bool reads a boolean as kubectl does, by YAML 1.1, where yes and off are booleans too.
func Bool(node *yaml.Node) (value, ok bool) {
	if node.Kind != yaml.ScalarNode || node.Style != 0 && node.Tag != TagBool {
		return false, false
	}
	switch node.Value {
	case "true", "True", "TRUE", "y", "Y", "yes", "Yes", "YES", "on", "On", "ON":
		return true, true
	case "false", "False", "FALSE", "n", "N", "no", "No", "NO", "off", "Off", "OFF":
		return false, true
	default:
		return false, false
	}
}

func (f Field) is(kind yaml.Kind) bool { return f.Node != nil && f.Node.Kind == kind }

func (f Field) keyAt(key string) int {
	if f.is(yaml.MappingNode) {
		for i := 0; i+1 < len(f.Node.Content); i += 2 {
			if f.Node.Content[i].Value == key {
				return i
			}
		}
	}
	return -1
}

// child gives a node that a conversion made the line of what contains it.
func (f Field) child(path string, line int, node *yaml.Node) Field {
	if line == 0 {
		line = f.Line
	}
	return Field{Path: path, Line: line, Node: node}
}

// Get follows keys down from f.
func (f Field) Get(keys ...string) Field {
	for _, key := range keys {
		if i := f.keyAt(key); i >= 0 {
			f = f.child(Join(f.Path, key), f.Node.Content[i].Line, f.Node.Content[i+1])
		} else {
			f = Field{Path: Join(f.Path, key), Line: f.Line}
		}
	}
	return f
}

// Has reports whether a key has a value.
func (f Field) Has(key string) bool { return f.Get(key).Present() }

// Items gives the items of a list.
func (f Field) Items() []Field {
	if !f.is(yaml.SequenceNode) {
		return nil
	}
	items := make([]Field, len(f.Node.Content))
	for i, node := range f.Node.Content {
		items[i] = f.child(Index(f.Path, i), node.Line, node)
	}
	return items
}

// Entries gives the keys and values of a mapping.
func (f Field) Entries() iter.Seq2[string, Field] {
	return func(yield func(string, Field) bool) {
		for i := 0; f.is(yaml.MappingNode) && i+1 < len(f.Node.Content); i += 2 {
			key := f.Node.Content[i]
			if !yield(key.Value, f.child(Join(f.Path, key.Value), key.Line, f.Node.Content[i+1])) {
				return
			}
		}
	}
}

// Len counts items or entries.
func (f Field) Len() int {
	switch {
	case f.is(yaml.MappingNode):
		return len(f.Node.Content) / 2
	case f.is(yaml.SequenceNode):
		return len(f.Node.Content)
	default:
		return 0
	}
}

// LineOf gives the line of a path, or of as much of it as is there.
func (f Field) LineOf(path string) int {
	for path != "" && f.Node != nil {
		var step string
		if rest, bracketed := strings.CutPrefix(path, "["); bracketed {
			step, path, _ = strings.Cut(rest, "]")
		} else if end := strings.IndexAny(path, ".["); end >= 0 {
			step, path = path[:end], path[end:]
		} else {
			step, path = path, ""
		}
		path = strings.TrimPrefix(path, ".")
		if i, err := strconv.Atoi(step); err == nil && f.is(yaml.SequenceNode) && i >= 0 && i < f.Len() {
			f = f.child("", f.Node.Content[i].Line, f.Node.Content[i])
		} else {
			f = f.Get(step)
		}
	}
	return f.Line
}

// Set puts a value under keys, and makes the mappings on the way. f must be a mapping.
func (f Field) Set(value *yaml.Node, keys ...string) {
	if len(keys) > 1 {
		if !f.Get(keys[0]).is(yaml.MappingNode) {
			f.Set(Map(), keys[0])
		}
		f.Get(keys[0]).Set(value, keys[1:]...)
		return
	}
	if i := f.keyAt(keys[0]); i >= 0 {
		f.Node.Content[i+1] = value
		return
	}
	f.Node.Content = append(f.Node.Content, String(keys[0]), value)
}

// Delete removes a key, if it is there.
func (f Field) Delete(key string) {
	if i := f.keyAt(key); i >= 0 {
		f.Node.Content = slices.Delete(f.Node.Content, i, i+2)
	}
}

// Problem makes an error at the field.
func (f Field) Problem(message string) Problem {
	return Problem{Line: f.Line, Field: f.Path, Message: message}
}

// Warning makes a warning at the field.
func (f Field) Warning(name model.Warning, message string) Problem {
	return Problem{Line: f.Line, Field: f.Path, Message: message, Warning: true, Name: name}
}

// Clone copies a resolved node and all below it.
func Clone(node *yaml.Node) *yaml.Node {
	clone := *node
	clone.Content = nil
	for _, child := range node.Content {
		clone.Content = append(clone.Content, Clone(child))
	}
	return &clone
}

// String makes a scalar that every YAML reader takes for a string.
func String(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: TagString, Value: text}
	if _, ambiguous := Bool(node); ambiguous {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// Unquoted returns a copy without the quotes that only JSON demanded. Those in a YAML file stay.
func Unquoted(node *yaml.Node) *yaml.Node {
	clone := Clone(node)
	unquote(clone)
	return clone
}

func unquote(node *yaml.Node) {
	// Only the YAML parser sets a column. The encoder puts quotes back where its own syntax needs them.
	fromJSON := node.Style == yaml.DoubleQuotedStyle && node.Column == 0
	if fromJSON && strings.ContainsFunc(node.Value, unicode.IsLetter) && strings.TrimLeftFunc(node.Value, unicode.IsSpace) == node.Value {
		node.Style = String(node.Value).Style
	}
	for _, child := range node.Content {
		unquote(child)
	}
}

// List makes a sequence.
func List(items ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Tag: TagList, Content: items}
}

// Map makes a mapping of strings from keys and values in turn.
func Map(keysAndValues ...string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode, Tag: TagMap}
	for _, text := range keysAndValues {
		node.Content = append(node.Content, String(text))
	}
	return node
}
