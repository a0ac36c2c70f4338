package scenario

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/manifest"
)

// On a NodeClaim that a scenario begins with, these say what its instance has in place of what its node class gives.
const (
	AnnotationSubnet        = "simulated.karp.sh/subnet"
	AnnotationSecurityGroup = "simulated.karp.sh/security-group"
)

// Manifests is some Kubernetes objects. In a file it is a list of paths, objects and blocks of YAML.
type Manifests struct {
	// Objects are of the types that internal/manifest gives. Those built in code need their namespace.
	Objects []metav1.Object
	source  *yaml.Node
}

// Objects wraps objects that were built in code.
func Objects(objects ...metav1.Object) *Manifests { return &Manifests{Objects: objects} }

// List returns the objects. The receiver may be nil.
func (m *Manifests) List() []metav1.Object {
	if m == nil {
		return nil
	}
	return m.Objects
}

// KindOf returns the kind of an object, which need not have its TypeMeta set.
func KindOf(object metav1.Object) string { return reflect.TypeOf(object).Elem().Name() }

// UnmarshalYAML keeps the node for Load, which knows the file that paths are relative to.
func (m *Manifests) UnmarshalYAML(node *yaml.Node) error {
	m.source = node
	return nil
}

// MarshalYAML writes every object inline.
func (m *Manifests) MarshalYAML() (any, error) {
	list, known := &yaml.Node{Kind: yaml.SequenceNode}, manifest.Kinds()
	for _, object := range m.Objects {
		copied := reflect.New(reflect.TypeOf(object).Elem())
		copied.Elem().Set(reflect.ValueOf(object).Elem())
		copied.Elem().FieldByName("TypeMeta").Set(reflect.ValueOf(metav1.TypeMeta{Kind: KindOf(object), APIVersion: known[KindOf(object)].APIVersion}))
		node, err := toNode(copied.Interface())
		if err != nil {
			return nil, err
		}
		list.Content = append(list.Content, node)
	}
	return list, nil
}

// toNode goes through JSON, which Kubernetes' types are tagged for.
func toNode(value any) (*yaml.Node, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return plainNode(text)
}

func plainNode(text []byte) (*yaml.Node, error) {
	var plain any
	if err := yaml.Unmarshal(text, &plain); err != nil {
		return nil, err
	}
	node := &yaml.Node{}
	return node, node.Encode(plain)
}

func toJSON(node *yaml.Node) ([]byte, error) {
	var plain any
	if err := node.Decode(&plain); err != nil {
		return nil, err
	}
	return json.Marshal(plain)
}

func (m *Manifests) items() []*yaml.Node {
	if m.source.Kind == yaml.SequenceNode {
		return m.source.Content
	}
	return []*yaml.Node{m.source}
}

func besideFile(file, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}

func isPath(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && !strings.Contains(node.Value, "\n")
}

func (m *Manifests) read(file string) (warnings manifest.Findings, err error) {
	var reader manifest.Reader
	for _, item := range m.items() {
		if !isPath(item) {
			err = reader.ReadNode(file, item)
		} else if item.Value == "" {
			err = problemAt(file, item.Line, "", "an item is empty; give a path or an object")
		} else if err = reader.ReadPaths([]string{besideFile(file, item.Value)}, strings.NewReader("")); err != nil {
			err = problemAt(file, item.Line, "", err.Error())
		}
		if err != nil {
			return nil, err
		}
	}
	set := reader.Finish()
	warnings = set.Findings.Warnings()
	if len(set.Skipped) > 0 {
		warnings = append(warnings, manifest.Finding{
			Severity: manifest.Warning, File: file, Line: m.source.Line,
			Message: fmt.Sprintf("objects of these kinds are not simulated: %+q", slices.Sorted(maps.Keys(set.Skipped))),
		})
	}
	m.Objects, m.source = manifest.All[metav1.Object](set), nil
	return warnings, set.Findings.Err()
}

// prune replaces each pool and class by what an API server keeps of it when the client does not
// validate: unknown keys are gone, but show in the last-applied annotation.
func (m *Manifests) prune(file string) error {
	items := m.items()
	for i, item := range items {
		pruned, err := pruned(item)
		if err != nil {
			return problemAt(file, item.Line, "apply", err.Error())
		}
		setLine(pruned, item.Line)
		items[i] = pruned
	}
	m.source = &yaml.Node{Kind: yaml.SequenceNode, Content: items}
	return nil
}

func pruned(item *yaml.Node) (*yaml.Node, error) {
	applied, err := toJSON(item)
	if err != nil {
		return nil, err
	}
	var head metav1.TypeMeta
	var object metav1.Object
	known := kubejson.Unmarshal(applied, &head) == nil && head.APIVersion == manifest.Kinds()[head.Kind].APIVersion
	switch {
	case known && head.Kind == api.KindNodePool:
		object = &api.NodePool{}
	case known && head.Kind == api.KindEC2NodeClass:
		object = &api.EC2NodeClass{}
	default:
		return nil, errors.New("with validate: false, only a v1 NodePool or EC2NodeClass that is written inline can be applied")
	}
	if err := kubejson.Unmarshal(applied, object); err != nil {
		return nil, err
	}
	meta := metav1.ObjectMeta{Annotations: object.GetAnnotations()}
	metav1.SetMetaDataAnnotation(&meta, corev1.LastAppliedConfigAnnotation, string(applied))
	object.SetAnnotations(meta.Annotations)
	return toNode(object)
}

func setLine(node *yaml.Node, line int) {
	node.Line = line
	for _, child := range node.Content {
		setLine(child, line)
	}
}

// Catalog is the instance types. In a file it is the path of a catalog file, or that file's content.
type Catalog struct {
	Types  *catalog.Catalog
	source *yaml.Node
}

func (s *Scenario) catalog() *catalog.Catalog {
	if s.Catalog == nil || s.Catalog.Types == nil {
		return catalog.Builtin()
	}
	return s.Catalog.Types
}

// UnmarshalYAML keeps the node for Load.
func (c *Catalog) UnmarshalYAML(node *yaml.Node) error {
	c.source = node
	return nil
}

// MarshalYAML writes the types inline.
func (c *Catalog) MarshalYAML() (any, error) {
	var text bytes.Buffer
	if err := c.Types.Export(&text); err != nil {
		return nil, err
	}
	return plainNode(text.Bytes())
}

func (c *Catalog) read(file string) (err error) {
	if isPath(c.source) {
		c.Types, err = catalog.Load(besideFile(file, c.source.Value))
	} else if text, failure := toJSON(c.source); failure != nil {
		err = fmt.Errorf("is neither a path nor a list of types: %w", failure)
	} else {
		c.Types, err = catalog.Parse(text)
	}
	if err != nil {
		return problemAt(file, c.source.Line, "catalog", err.Error())
	}
	c.source = nil
	return nil
}
