package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/manifest/internal/legacy"
	"github.com/karp-sh/karp/internal/manifest/internal/rules"
	"github.com/karp-sh/karp/internal/manifest/internal/tree"
	"github.com/karp-sh/karp/internal/text/describe"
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

// Empty reports whether the input held nothing at all, as when a command that feeds a pipe has failed.
func (s *Set) Empty() bool { return s.Count == 0 && len(s.Skipped) == 0 && len(s.Findings) == 0 }

// Summary counts what was read, as "12 objects; passed over 1 ConfigMap, 3 Service".
func (s *Set) Summary() string {
	summary := describe.Count(s.Count, "object")
	var skipped []string
	for _, kind := range slices.Sorted(maps.Keys(s.Skipped)) {
		skipped = append(skipped, fmt.Sprintf("%d %s", s.Skipped[kind], kind))
	}
	if skipped != nil {
		summary += "; passed over " + describe.List(skipped)
	}
	return describe.Clean(summary)
}

// ErrEmpty is the error for an Empty set.
var ErrEmpty = errors.New("the input has no Kubernetes objects")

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
	// OmitsReplicas is set for a workload whose replicas are the default only because it gives none, as under an HPA.
	OmitsReplicas bool

	// For pools and classes, the v1 document.
	root    tree.Field
	upgrade *legacy.Upgrade
	// For other kinds, the lines of a few fields, outermost first: a dump's documents are not kept.
	landmarks []landmark
	// The fields with errors, and those where misplaced keys belong.
	doubtful []string
}

type landmark struct {
	path string
	line int
}

func (o *Object) mark(root tree.Field) {
	if o.Kind == api.KindNodeOverlay || o.Kind == api.KindCapacityBuffer {
		o.markAll(root.Get("kind"), root.Get("spec"))
		for _, f := range root.Get("spec").Entries() {
			o.markAll(f)
			o.markAll(f.Items()...)
		}
	}
	template, path := o.PodTemplate()
	if template == nil {
		return
	}
	if path != "" {
		root = root.Get(strings.Split(path, ".")...)
	}
	spec := root.Get("spec")
	o.markAll(spec)
	for _, parent := range []tree.Field{root.Get("metadata"), spec} {
		for key, f := range parent.Entries() {
			switch key {
			case "annotations", "nodeSelector", "affinity", "tolerations", "topologySpreadConstraints":
				o.markAll(f)
			}
		}
	}
}

func (o *Object) markAll(fields ...tree.Field) {
	for _, f := range fields {
		o.landmarks = append(o.landmarks, landmark{f.Path, f.Line})
	}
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
// field's own line and its path as written; within another object, that of the nearest landmark.
func (o *Object) Finding(severity Severity, field, message string) Finding {
	line := o.Line
	for _, mark := range o.landmarks {
		if tree.Within(field, mark.path) {
			line = mark.line
		}
	}
	if o.root.Node != nil {
		line = o.root.LineOf(field)
	}
	if o.upgrade != nil {
		field = o.upgrade.Origin(field)
	}
	return Finding{Severity: severity, File: o.File, Line: line, Field: field, Message: message}
}

// Warning makes a named warning as Finding does, or none if the object silences it.
func (o *Object) Warning(name model.Warning, field, message string) Findings {
	if o.silences(name) {
		return nil
	}
	finding := o.Finding(Warning, field, message)
	finding.Name = name
	return Findings{finding}
}

func (o *Object) silences(name model.Warning) bool {
	ignored, _ := projection.IgnoredWarnings(o.Value.GetAnnotations()[api.AnnotationIgnoreWarnings])
	return name.SilencedBy(ignored)
}

// ErrorNear reports whether the reader found an error at a field as written, in it, or in what holds it.
func (o *Object) ErrorNear(field string) bool {
	return slices.ContainsFunc(o.doubtful, func(path string) bool { return tree.Within(field, path) || tree.Within(path, field) })
}

// Document is a pool or class as a v1 document, and nil for other kinds.
func (o *Object) Document() *yaml.Node { return o.root.Node }

// Unquoted returns a copy of a document without the quotes that only JSON demanded.
func Unquoted(document *yaml.Node) *yaml.Node { return tree.Unquoted(document) }

// Name is `namespace/name`, or the name alone for a kind that has no namespace.
func (o *Object) Name() string {
	if namespace := o.Value.GetNamespace(); namespace != "" {
		return namespace + "/" + o.Value.GetName()
	}
	return o.Value.GetName()
}

// WasProvisioner reports whether a pool was written as a v1alpha5 Provisioner.
func (o *Object) WasProvisioner() bool {
	return o.Kind == api.KindNodePool && o.OldAPI == legacy.ProvisionerVersion
}

// PodTemplate gives the template of a workload, a PodTemplate or a Pod, and the path of what holds its metadata and
// spec. It is nil for other kinds.
func (o *Object) PodTemplate() (*corev1.PodTemplateSpec, string) {
	const usual = "spec.template"
	switch value := o.Value.(type) {
	case *corev1.Pod:
		return &corev1.PodTemplateSpec{ObjectMeta: value.ObjectMeta, Spec: value.Spec}, ""
	case *corev1.PodTemplate:
		return &value.Template, "template"
	case *appsv1.Deployment:
		return &value.Spec.Template, usual
	case *appsv1.ReplicaSet:
		return &value.Spec.Template, usual
	case *appsv1.StatefulSet:
		return &value.Spec.Template, usual
	case *appsv1.DaemonSet:
		return &value.Spec.Template, usual
	case *batchv1.Job:
		return &value.Spec.Template, usual
	case *batchv1.CronJob:
		return &value.Spec.JobTemplate.Spec.Template, "spec.jobTemplate." + usual
	default:
		return nil, ""
	}
}

// MakesPods reports whether a kind is one that has a PodTemplate.
func MakesPods(kind string) bool {
	k := kindNamed(kind)
	if k == nil || k.empty == nil {
		return false
	}
	template, _ := (&Object{Value: k.empty()}).PodTemplate()
	return template != nil
}

// Stored reports whether an object came from an API server, and so has been through admission.
func Stored(object metav1.Object) bool {
	return object.GetUID() != "" || object.GetResourceVersion() != ""
}

// RenamedKey gives the key that took the place of a label, annotation or taint of Karpenter's old
// APIs, or "".
func RenamedKey(key string) string { return legacy.Renamed(key) }
