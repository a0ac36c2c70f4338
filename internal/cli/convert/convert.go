// Package convert writes manifests of Karpenter's older APIs as v1.
package convert

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
	k8syaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/manifest"
)

// Result is converted input.
type Result struct {
	// Findings are the reader's. If one is an error, the documents are not to be used.
	Findings manifest.Findings
	// Changes are warnings, one for each place where behaviour changes.
	Changes manifest.Findings
	// Converted counts the pools and classes that were not v1.
	Converted int

	poolsAndClasses, others bytes.Buffer
	err                     error
}

// Read converts files, folders and, for "-", stdin. Objects of other kinds are kept, with the keys
// that v1 renamed replaced in them.
func Read(paths []string, stdin io.Reader, progress func(objects int)) (*Result, error) {
	r := &Result{}
	reader := manifest.Reader{
		Progress: progress,
		// An object without a UID is kept, so that the reader can tell a repeat of it from a clash.
		Take:  func(object *manifest.Object) bool { return object.Value.GetUID() != "" || object.Kind == "Pod" },
		Other: r.passOn,
	}
	if err := reader.ReadPaths(paths, stdin); err != nil {
		return nil, err
	}
	set := reader.Finish()
	if set.Empty() {
		return nil, manifest.ErrEmpty
	}
	for _, object := range set.Objects {
		if object.Document() == nil {
			continue
		}
		if object.OldAPI != "" {
			r.Converted++
		}
		r.encode(&r.poolsAndClasses, object.Document())
	}
	r.Findings, r.Changes = set.Findings, append(set.Changes, r.Changes...)
	r.Changes.Sort()
	return r, r.err
}

func (r *Result) passOn(file string, document *yaml.Node) {
	// A ConfigMap or the like may hold such a key as data, or as a note about the past.
	if kind := valueOf(document, "kind"); kind != nil && manifest.MakesPods(kind.Value) {
		r.rename(file, document)
	}
	r.encode(&r.others, document)
}

func valueOf(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return nil
}

// rename replaces old keys where they are a mapping's key, or the value of `key` or `topologyKey`.
func (r *Result) rename(file string, node *yaml.Node) {
	oldTaint := false
	for i, child := range node.Content {
		inMapping := node.Kind == yaml.MappingNode
		isKey := inMapping && i%2 == 0
		namesKey := inMapping && !isKey && (node.Content[i-1].Value == "key" || node.Content[i-1].Value == "topologyKey")
		renamed := manifest.RenamedKey(child.Value)
		if renamed != "" && (namesKey || isKey && valueOf(node, renamed) == nil) {
			message := fmt.Sprintf("becomes %s; applying this changes the pods, and so replaces them", renamed)
			if child.Value == "karpenter.sh/disruption" && namesKey && valueOf(node, "value") != nil {
				oldTaint = true
				message += "; the new taint has no value, so it is tolerated with the operator Exists"
			}
			r.Changes = append(r.Changes, manifest.Finding{Severity: manifest.Warning, File: file, Line: child.Line, Field: child.Value, Message: message})
			child.Value = renamed
		}
		r.rename(file, child)
	}
	if oldTaint {
		tolerateAnyValue(node)
	}
}

// tolerateAnyValue makes a toleration of one value of a taint tolerate the taint as such.
func tolerateAnyValue(toleration *yaml.Node) {
	text := func(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value} }
	var kept []*yaml.Node
	for entry := range slices.Chunk(toleration.Content, 2) {
		if key := entry[0].Value; key != "operator" && key != "value" {
			kept = append(kept, entry...)
		}
	}
	kept = append(kept, text("operator"), text("Exists"))
	toleration.Content = kept
}

func (r *Result) encode(to *bytes.Buffer, document *yaml.Node) {
	to.WriteString("---\n")
	encoder := yaml.NewEncoder(to)
	encoder.SetIndent(2)
	if err := encoder.Encode(manifest.Unquoted(document)); err != nil && r.err == nil {
		r.err = fmt.Errorf("line %d: cannot write the object as YAML: %w", document.Line, err)
	}
}

func (r *Result) text() io.Reader {
	return io.MultiReader(bytes.NewReader(r.poolsAndClasses.Bytes()), bytes.NewReader(r.others.Bytes()))
}

// WriteYAML writes the pools and classes, and then the other objects in their order.
func (r *Result) WriteYAML(w io.Writer) error {
	_, err := io.Copy(w, r.text())
	return err
}

// WriteJSON writes the same objects as a List.
func (r *Result) WriteJSON(w io.Writer) error {
	list := struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Items      []json.RawMessage `json:"items"`
	}{"v1", "List", []json.RawMessage{}}
	decoder := k8syaml.NewYAMLToJSONDecoder(r.text())
	for {
		var item json.RawMessage
		switch err := decoder.Decode(&item); {
		case errors.Is(err, io.EOF):
			return cli.WriteJSON(w, list)
		case err != nil:
			return err
		case len(item) > 0:
			list.Items = append(list.Items, item)
		}
	}
}
