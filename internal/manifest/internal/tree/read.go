// Package tree turns the text of a manifest into YAML nodes that know their lines, one document or
// list item at a time, with aliases and merge keys resolved.
package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/karp-sh/karp/internal/core/model"
)

// The limits that docs/manifests.md states.
const (
	maxObjectBytes = 8 << 20
	maxDepth       = 100
	maxAliasNodes  = 1_000_000
	maxDocuments   = 2_000_000
	// A List up to this size is parsed whole, so that an alias may reach from one item to another.
	wholeListBytes = 2 << 20
)

// Problem is a mistake at one place in a file.
type Problem struct {
	Line    int
	Field   string
	Message string
	Warning bool
	// Name is a warning's, if it can be silenced.
	Name model.Warning
}

// FatalError ends the reading of a file: it is past a limit, or is not text.
type FatalError struct {
	Line    int
	Message string
}

func (e *FatalError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

func tooLarge(line int) error {
	return &FatalError{line, fmt.Sprintf("one document or list item is larger than the limit of %d MiB", maxObjectBytes>>20)}
}

// Sink receives what a Parser finds.
type Sink interface {
	// Document gets a document or, from a large List, one item. For an item, list holds the keys of
	// the List that came before it, or is nil. The nodes are reused once Document returns.
	Document(node, list *yaml.Node) error
	// Syntax gets a document that does not parse.
	Syntax(Problem)
}

// Parser reads any number of files against one set of limits. Its zero value is ready.
type Parser struct {
	aliasNodes int
	documents  int
}

// Read parses YAML or JSON in UTF-8 or, with a byte order mark, UTF-16.
func (p *Parser) Read(in io.Reader, sink Sink) error {
	text := transform.NewReader(in, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	head, err := io.ReadAll(io.LimitReader(text, wholeListBytes))
	if err != nil {
		return err
	}
	if i := bytes.IndexByte(head, 0); i >= 0 {
		return &FatalError{1 + bytes.Count(head[:i], []byte("\n")),
			"has a NUL byte, so it is binary, or UTF-16 without a byte order mark; save it as UTF-8"}
	}
	all := io.MultiReader(bytes.NewReader(head), text)
	if isJSON(head, len(head) < wholeListBytes) {
		return p.readJSON(all, sink)
	}
	return p.readYAML(all, sink)
}

func (p *Parser) countDocument(line int) error {
	if p.documents++; p.documents > maxDocuments {
		return &FatalError{line, fmt.Sprintf("the input has more than the limit of %d documents and list items", maxDocuments)}
	}
	return nil
}

var errTooDeep = fmt.Errorf("nesting is deeper than the limit of %d levels", maxDepth)

// Resolve replaces the aliases and merge keys below node, in place, and adds lineOffset to its lines.
func (p *Parser) Resolve(node *yaml.Node, lineOffset int) error {
	return p.resolve(node, lineOffset, 0)
}

func (p *Parser) resolve(node *yaml.Node, lineOffset, depth int) error {
	node.Line += lineOffset
	node.Anchor = ""
	if depth > maxDepth {
		return &FatalError{node.Line, errTooDeep.Error()}
	}
	for i, child := range node.Content {
		if child.Kind != yaml.AliasNode {
			if err := p.resolve(child, lineOffset, depth+1); err != nil {
				return err
			}
			continue
		}
		if err := p.charge(child.Alias, depth+1); err != nil {
			return &FatalError{child.Line + lineOffset, err.Error()}
		}
		node.Content[i] = child.Alias
	}
	if node.Kind == yaml.MappingNode {
		merge(node)
	}
	return nil
}

// charge counts what an alias stands for. An anchor comes before its aliases, so its node is
// resolved already, unless the alias is inside it.
func (p *Parser) charge(node *yaml.Node, depth int) error {
	const bytesPerNode = 64
	p.aliasNodes += 1 + len(node.Value)/bytesPerNode
	switch {
	case node.Kind == yaml.AliasNode:
		return errors.New("an alias refers to a value that contains it")
	case depth > maxDepth:
		return errTooDeep
	case p.aliasNodes > maxAliasNodes:
		return fmt.Errorf("aliases expand to more than the limit of %d values", maxAliasNodes)
	}
	for _, child := range node.Content {
		if err := p.charge(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// merge puts the entries that `<<` names in its place. The mapping's own keys win, then earlier sources.
func merge(mapping *yaml.Node) {
	var sources []*yaml.Node
	own := mapping.Content[:0]
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		if more := mergeSources(key, value); more != nil {
			sources = append(sources, more...)
		} else {
			own = append(own, key, value)
		}
	}
	mapping.Content = own
	if sources == nil {
		return
	}
	taken := map[string]bool{}
	for i := 0; i < len(own); i += 2 {
		taken[own[i].Value] = true
	}
	for _, source := range sources {
		for i := 0; i+1 < len(source.Content); i += 2 {
			if key := source.Content[i]; !taken[key.Value] {
				taken[key.Value] = true
				mapping.Content = append(mapping.Content, key, source.Content[i+1])
			}
		}
	}
}

func mergeSources(key, value *yaml.Node) []*yaml.Node {
	if key.Tag != "!!merge" {
		return nil
	}
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	for _, source := range sources {
		if source.Kind != yaml.MappingNode {
			return nil
		}
	}
	return sources
}
