package manifest

import (
	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/manifest/internal/legacy"
	"github.com/karp-sh/karp/internal/manifest/internal/rules"
	"github.com/karp-sh/karp/internal/manifest/internal/tree"
)

// MaxPods is the most pods that the input may stand for.
const MaxPods = rules.MaxPods

// Set is what a Reader has read.
type Set struct {
	// Objects are in the order of the input.
	Objects  []*Object
	Findings Findings
	// Changes says where objects of an old API behave otherwise as v1.
	Changes Findings
	// Skipped counts the objects that do not matter to karp, by kind.
	Skipped map[string]int
	// Count is the number of objects read, those that Reader.Take took included.
	Count int
}

// Object is one object of a kind that matters to karp.
type Object struct {
	// Kind is the v1 kind, also for an object of an old API.
	Kind  string
	Value metav1.Object
	File  string
	Line  int
	// Faulty is set if an error was found in the object. Value then lacks what was wrong.
	Faulty bool
	// OldAPI is the apiVersion that a pool or class was written in, unless that is v1.
	OldAPI string

	// For pools and classes, the v1 document.
	root    tree.Field
	upgrade *legacy.Upgrade
}

// All returns the values of one type.
func All[T metav1.Object](set *Set) []T {
	var values []T
	for _, object := range set.Objects {
		if value, ok := object.Value.(T); ok {
			values = append(values, value)
		}
	}
	return values
}

// Finding makes a finding at a field, given by its v1 path. Within a pool or class it has the
// field's own line and its path as written; within another object, the object's line.
func (o *Object) Finding(severity Severity, field, message string) Finding {
	line := o.Line
	if o.root.Node != nil {
		line = o.root.LineOf(field)
	}
	if o.upgrade != nil {
		field = o.upgrade.Origin(field)
	}
	return Finding{severity, o.File, line, field, message}
}

// Document is a pool or class as a v1 document, and nil for other kinds.
func (o *Object) Document() *yaml.Node { return o.root.Node }

// Name is `namespace/name`, or the name alone for a kind that has no namespace.
func (o *Object) Name() string {
	if namespace := o.Value.GetNamespace(); namespace != "" {
		return namespace + "/" + o.Value.GetName()
	}
	return o.Value.GetName()
}

// Stored reports whether an object came from an API server, and so has been through admission.
func Stored(object metav1.Object) bool {
	return object.GetUID() != "" || object.GetResourceVersion() != ""
}

// RenamedKey gives the key that took the place of a label, annotation or taint of Karpenter's old
// APIs, or "".
func RenamedKey(key string) string { return legacy.Renamed(key) }
