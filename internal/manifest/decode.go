package manifest

import (
	"fmt"
	"io"
	"os"

	"go.yaml.in/yaml/v3"

	"github.com/karp-sh/karp/internal/manifest/internal/strict"
	"github.com/karp-sh/karp/internal/manifest/internal/tree"
)

// DecodeFile fills a struct of karp's own from a file of one document, as DecodeNode does.
func DecodeFile(path string, into any) error {
	file, err := os.Open(path)
	if err != nil {
		return fileError(path, err)
	}
	defer func() { _ = file.Close() }()
	node, err := parseOne(path, file)
	if err != nil {
		return err
	}
	return DecodeNode(path, node, into)
}

// DecodeNode fills a struct strictly. Its error has a line for each mistake.
//
// Keys come from `json` tags, or else `yaml` tags, and one that is absent leaves its field alone. A
// yaml.Node field gets its value undecoded, and an int field tagged `manifest:"line"` the line of
// its mapping.
func DecodeNode(file string, node *yaml.Node, into any) error {
	var findings Findings
	for _, problem := range strict.Decode(node, into, strict.Options{}).Problems {
		findings = append(findings, findingOf(file, problem))
	}
	return findings.Err()
}

// single takes the one document of a file.
type single struct {
	file     string
	node     *yaml.Node
	findings Findings
}

func (s *single) Document(node, _ *yaml.Node) error {
	switch {
	case node.Tag == tree.TagNull:
	case tree.Root(node).Has("apiVersion") && tree.Root(node).Has("kind"):
		return &tree.FatalError{Line: node.Line, Message: "this is a Kubernetes manifest, not a scenario; a scenario names such files under manifests"}
	case s.node != nil:
		return &tree.FatalError{Line: node.Line, Message: "a second document begins here, and the file may have only one"}
	default:
		s.node = tree.Clone(node)
	}
	return nil
}

func (s *single) Syntax(problem tree.Problem) {
	s.findings = append(s.findings, findingOf(s.file, problem))
}

func parseOne(file string, in io.Reader) (*yaml.Node, error) {
	var parser tree.Parser
	sink := single{file: file}
	if err := parser.Read(in, &sink); err != nil {
		return nil, fileError(file, err)
	}
	if err := sink.findings.Err(); err != nil {
		return nil, err
	}
	if sink.node == nil {
		return nil, fmt.Errorf("%s: the file is empty", file)
	}
	return sink.node, nil
}
