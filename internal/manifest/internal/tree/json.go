package tree

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// isJSON tells JSON from YAML's flow style, which also begins with a bracket. A whole text that is
// not quite JSON is left to the YAML parser, which takes comments, trailing commas and `---`.
func isJSON(head []byte, whole bool) bool {
	head = bytes.TrimSpace(head)
	if !bytes.HasPrefix(head, []byte("{")) && !bytes.HasPrefix(head, []byte("[")) {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(head), jsontext.AllowDuplicateNames(true))
	for {
		if _, err := decoder.ReadValue(); err != nil {
			return errors.Is(err, io.EOF) || !whole && errors.Is(err, io.ErrUnexpectedEOF)
		}
	}
}

// lineCounter gives the line of an offset in what has been read through it. Offsets must not go back.
type lineCounter struct {
	in     io.Reader
	read   int64
	breaks []int64
	passed int
	// The offset at which the present object began, to stop a huge string before it is buffered.
	objectStart int64
}

func (c *lineCounter) Read(buffer []byte) (int, error) {
	if c.read-c.objectStart > 2*maxObjectBytes {
		return 0, tooLarge(c.passed + 1)
	}
	n, err := c.in.Read(buffer)
	for i, b := range buffer[:n] {
		if b == '\n' {
			c.breaks = append(c.breaks, c.read+int64(i))
		}
	}
	c.read += int64(n)
	return n, err
}

func (c *lineCounter) lineAt(offset int64) int {
	for len(c.breaks) > 0 && c.breaks[0] < offset {
		c.breaks = c.breaks[1:]
		c.passed++
	}
	return c.passed + 1
}

// jsonReader builds nodes from tokens. It reuses the nodes of one list item for the next.
type jsonReader struct {
	*Parser
	decoder *jsontext.Decoder
	lines   *lineCounter
	sink    Sink
	nodes   []*yaml.Node
	used    int
}

func (p *Parser) readJSON(in io.Reader, sink Sink) error {
	lines := &lineCounter{in: in}
	r := jsonReader{Parser: p, decoder: jsontext.NewDecoder(lines, jsontext.AllowDuplicateNames(true)), lines: lines, sink: sink}
	for {
		var err error
		if r.decoder.PeekKind() == '[' {
			err = r.items(nil, 0)
		} else {
			err = r.document(nil, 0)
		}
		var fatal *FatalError
		var syntax *jsontext.SyntacticError
		switch {
		case err == nil:
		case errors.As(err, &fatal):
			return fatal
		case errors.As(err, &syntax):
			sink.Syntax(Problem{Line: lines.lineAt(syntax.ByteOffset), Message: "not valid JSON: " + syntax.Err.Error()})
			return nil
		case errors.Is(err, io.EOF):
			return nil
		default:
			return err
		}
	}
}

func (r *jsonReader) document(list *yaml.Node, depth int) error {
	used := r.used
	r.lines.objectStart = r.decoder.InputOffset()
	node, err := r.value(depth)
	if err != nil {
		return err
	}
	if err := r.countDocument(node.Line); err != nil {
		return err
	}
	r.used = used
	return r.sink.Document(node, list)
}

func (r *jsonReader) items(list *yaml.Node, depth int) error {
	if _, err := r.decoder.ReadToken(); err != nil {
		return err
	}
	for r.decoder.PeekKind() != ']' {
		if err := r.document(list, depth+1); err != nil {
			return err
		}
	}
	_, err := r.decoder.ReadToken()
	return err
}

func (r *jsonReader) value(depth int) (*yaml.Node, error) {
	token, err := r.decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	node := r.newNode()
	switch {
	case depth > maxDepth:
		return nil, &FatalError{node.Line, errTooDeep.Error()}
	case r.decoder.InputOffset()-r.lines.objectStart > maxObjectBytes:
		return nil, tooLarge(node.Line)
	}
	switch token.Kind() {
	case '{':
		node.Kind, node.Tag = yaml.MappingNode, TagMap
		return node, r.children(node, '}', depth)
	case '[':
		node.Kind, node.Tag = yaml.SequenceNode, TagList
		return node, r.children(node, ']', depth)
	case '"':
		node.Tag, node.Style = TagString, yaml.DoubleQuotedStyle
	case 'n':
		node.Tag = TagNull
	case 't', 'f':
		node.Tag = TagBool
	default:
		node.Tag = TagInt
	}
	node.Value = token.String()
	if node.Tag == TagInt && strings.ContainsAny(node.Value, ".eE") {
		node.Tag = TagFloat
	}
	return node, nil
}

func (r *jsonReader) children(parent *yaml.Node, closer jsontext.Kind, depth int) error {
	for r.decoder.PeekKind() != closer {
		if depth == 0 && r.atItems(parent) {
			parent.Content = append(parent.Content, List())
			if err := r.items(parent, depth); err != nil {
				return err
			}
			continue
		}
		child, err := r.value(depth + 1)
		if err != nil {
			return err
		}
		parent.Content = append(parent.Content, child)
	}
	_, err := r.decoder.ReadToken()
	return err
}

// atItems reports whether the next value is the items of a List. kubectl writes the kind after them.
func (r *jsonReader) atItems(root *yaml.Node) bool {
	n := len(root.Content)
	if n%2 == 0 || root.Content[n-1].Value != "items" || r.decoder.PeekKind() != '[' {
		return false
	}
	kind := Root(root).Get("kind")
	return !kind.Present() || strings.HasSuffix(kind.Text(), "List")
}

func (r *jsonReader) newNode() *yaml.Node {
	if r.used == len(r.nodes) {
		r.nodes = append(r.nodes, new(yaml.Node))
	}
	node := r.nodes[r.used]
	r.used++
	node.Kind, node.Style, node.Value, node.Content = yaml.ScalarNode, 0, "", node.Content[:0]
	node.Line = r.lines.lineAt(r.decoder.InputOffset())
	return node
}
