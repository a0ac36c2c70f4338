// Package manifest reads Kubernetes and Karpenter objects from the files that people have, and
// finds what an API server would reject or silently drop in them.
package manifest

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/manifest/internal/legacy"
	"github.com/karp-sh/karp/internal/manifest/internal/rules"
	"github.com/karp-sh/karp/internal/manifest/internal/strict"
	"github.com/karp-sh/karp/internal/manifest/internal/tree"
	"github.com/karp-sh/karp/internal/text/phrase"
)

const maxFindings = 10_000

// Reader collects objects from any number of inputs. Its zero value is ready.
type Reader struct {
	// Take, if set, is offered each object but pools and classes as soon as it is read. One that it
	// takes is left out of the Set, so a caller can keep just what it needs of a large dump.
	Take func(*Object) bool
	// Other, if set, gets each document that is not a pool or a class. It must not keep the nodes.
	Other func(file string, document *yaml.Node)
	// Progress, if set, is told how many objects have been read.
	Progress func(objects int)

	parser tree.Parser
	set    Set
	files  map[string]bool
	seen   map[identity]sighting
	// Findings past maxFindings, by severity.
	untold map[Severity]int
}

type identity struct{ kind, namespace, name string }

type sighting struct {
	file string
	line int
	uid  types.UID
	// Nil if the object was taken.
	object *Object
}

func (r *Reader) start() {
	if r.seen == nil {
		r.seen, r.files, r.untold, r.set.Skipped = map[identity]sighting{}, map[string]bool{}, map[Severity]int{}, map[string]int{}
	}
}

// ReadNode reads manifests that are part of another file: an object, a list of them, or their text.
func (r *Reader) ReadNode(file string, node *yaml.Node) error {
	r.start()
	from := source{Reader: r, file: file}
	if node.Kind == yaml.DocumentNode && len(node.Content) == 1 {
		node = node.Content[0]
	}
	if err := r.parser.Resolve(node, 0); err != nil {
		return fileError(file, err)
	}
	if node.Kind == yaml.ScalarNode && node.Tag == tree.TagString {
		return r.read(from, strings.NewReader(strings.Repeat("\n", node.Line)+node.Value))
	}
	return fileError(file, from.Document(node, nil))
}

// Finish settles what depends on several objects, and returns all that was read. Call it once.
func (r *Reader) Finish() *Set {
	r.start()
	r.moveKubelets()
	r.set.Findings.Sort()
	r.set.Changes.Sort()
	for _, severity := range []Severity{Error, Warning} {
		if n := r.untold[severity]; n > 0 {
			last := r.set.Findings[len(r.set.Findings)-1]
			message := fmt.Sprintf("%d more of this severity are not shown, past the limit of %d findings", n, maxFindings)
			r.set.Findings = append(r.set.Findings, Finding{Severity: severity, File: last.File, Line: last.Line, Message: message})
		}
	}
	return &r.set
}

func (r *Reader) report(file string, problems ...tree.Problem) {
	for _, problem := range problems {
		if finding := findingOf(file, problem); len(r.set.Findings) < maxFindings {
			r.set.Findings = append(r.set.Findings, finding)
		} else {
			r.untold[finding.Severity]++
		}
	}
}

// source takes the documents of one file.
type source struct {
	*Reader
	file string
	// A file that was found in a folder may be something else, such as a chart's values.
	inFolder bool
}

func (s source) Syntax(problem tree.Problem) { s.report(s.file, problem) }

// reportUnlessSilenced is for what is found in a document that has not been decoded.
func (s source) reportUnlessSilenced(root tree.Field, problems ...tree.Problem) {
	for _, problem := range problems {
		if ignored, _ := projection.IgnoredWarnings(root.Get("metadata", "annotations", api.AnnotationIgnoreWarnings).Text()); !problem.Name.SilencedBy(ignored) {
			s.report(s.file, problem)
		}
	}
}

func (s source) Document(node, list *yaml.Node) error {
	root := tree.Root(node)
	name, apiVersion := root.Get("kind").Text(), root.Get("apiVersion").Text()
	if envelope := tree.Root(list); name == "" && list != nil {
		// The items of a typed list, such as a PodList, go without.
		name, apiVersion = strings.TrimSuffix(envelope.Get("kind").Text(), "List"), envelope.Get("apiVersion").Text()
	}
	switch {
	case !root.Present(), helmNotes(root):
	case node.Kind == yaml.SequenceNode:
		return s.items(node, nil)
	case name == "List" || strings.HasSuffix(name, "List") && (root.Has("items") || kindNamed(strings.TrimSuffix(name, "List")) != nil):
		return s.list(root)
	case s.helmValues(root, name, apiVersion):
		s.set.Skipped["Helm values"]++
	case name == "":
		s.kindless(root)
	default:
		k, problems := identify(root, name, apiVersion)
		s.reportUnlessSilenced(root, problems...)
		s.object(root, k, name, apiVersion)
	}
	return nil
}

func (s source) list(root tree.Field) error {
	seen := false
	for key, value := range root.Entries() {
		switch _, near := phrase.Nearest(key, []string{"items"}); {
		case key != "items" && near:
			s.report(s.file, value.Problem(fmt.Sprintf(`unknown key %q; did you mean "items"?`, key)))
		case key != "items" || !value.Present():
		case seen:
			s.report(s.file, value.Problem("duplicate key; if another List begins here, put --- before it"))
		case value.Node.Kind != yaml.SequenceNode:
			s.report(s.file, value.Problem(`wants a list; begin each item with "- "`))
		default:
			seen = true
			if err := s.items(value.Node, root.Node); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s source) items(items, list *yaml.Node) error {
	for _, item := range items.Content {
		if err := s.Document(item, list); err != nil {
			return err
		}
	}
	return nil
}

// helmNotes reports whether a document is only what helm may print before a chart's manifests.
func helmNotes(root tree.Field) bool {
	notes := 0
	for key := range root.Entries() {
		if key != "Pulled" && key != "Digest" && key != "WARNING" {
			return false
		}
		notes++
	}
	return notes > 0
}

// helmValues reports whether a document is a chart's values, which may well have a key called kind.
func (s source) helmValues(root tree.Field, kind, apiVersion string) bool {
	if root.Node.Kind != yaml.MappingNode || kind != "" && root.Has("metadata") {
		return false
	}
	words := strings.FieldsFunc(strings.ToLower(filepath.Base(s.file)), func(r rune) bool { return !unicode.IsLetter(r) })
	if slices.Contains(words, "values") {
		return apiVersion == "" || !root.Has("metadata") && !root.Has("spec")
	}
	// Under any other name, a pool or a class that is cut short is the likelier.
	return s.inFolder && kind != "" && kind != api.KindNodePool && kind != api.KindEC2NodeClass && apiVersion == "" && !root.Has("spec")
}

func (s source) kindless(root tree.Field) {
	if s.inFolder && !root.Has("metadata") && !root.Has("spec") && !root.Has("items") {
		s.set.Skipped["(no kind)"]++
		return
	}
	problem := root.Get("kind").Problem("is missing, so this is not a Kubernetes object, or the file is cut short")
	if root.Node.Kind != yaml.MappingNode {
		problem = root.Problem(fmt.Sprintf("%q is text, not a Kubernetes object", tree.Shorten(root.Text())))
	}
	for key, value := range root.Entries() {
		if key != "kind" && strings.EqualFold(strings.TrimSuffix(key, ":"), "kind") {
			problem = value.Problem(fmt.Sprintf(`unknown key %q; did you mean "kind"?`, key))
		}
	}
	s.report(s.file, problem)
}

func (s source) object(root tree.Field, k *kind, name, apiVersion string) {
	if k != nil && (k.empty == nil || name == api.KindNodePool || name == api.KindEC2NodeClass) {
		s.poolOrClass(tree.Root(tree.Clone(root.Node)), name, apiVersion)
		return
	}
	if s.Other != nil {
		s.Other(s.file, root.Node)
	}
	if k == nil {
		s.skip(root, name)
		return
	}
	if name == api.KindNodeClaim && apiVersion == legacy.BetaVersion {
		legacy.BetaClaim(root)
	}
	object := &Object{Kind: name, Value: k.empty(), File: s.file, Line: root.Line}
	stored := fromServer(root)
	decoded := strict.Decode(root.Node, object.Value, strict.Options{Object: true, Stored: stored})
	var broken []tree.Problem
	// Pods are most of a dump, and nobody edits them there.
	if !stored || name != "Pod" {
		broken = rules.Other(object.Value, root)
		object.mark(root)
		object.OmitsReplicas = !root.Get("spec").Has("replicas")
	}
	s.reportOn(object, decoded, broken)
	applyDefaults(object.Value, k.namespaced)
	if s.register(object) && (s.Take == nil || !s.Take(object)) {
		s.keep(object)
	}
}

// skip counts an object that does not matter, unless a missing `---` has hidden another in it.
func (s source) skip(root tree.Field, name string) {
	s.set.Skipped[tree.Shorten(name)]++
	first := root.Get("kind")
	for key, value := range root.Entries() {
		if key == "kind" && value.Node != first.Node {
			s.report(s.file, value.Problem(fmt.Sprintf(
				"duplicate key, first given on line %d; if another object begins here, put --- before it", first.Line)))
		}
	}
}

func fromServer(root tree.Field) bool {
	metadata := root.Get("metadata")
	return metadata.Has("uid") || metadata.Has("resourceVersion")
}

// reportOn reports what decoding found, and the broken rules that do not just follow from that.
func (r *Reader) reportOn(object *Object, decoded strict.Result, broken []tree.Problem) {
	explained := slices.Clip(decoded.Meant)
	for _, problem := range decoded.Problems {
		if !problem.Warning {
			explained = append(explained, problem.Field)
		}
	}
	broken = slices.DeleteFunc(broken, func(problem tree.Problem) bool {
		return slices.ContainsFunc(explained, func(path string) bool { return tree.Within(problem.Field, path) })
	})
	object.doubtful = slices.Clip(decoded.Meant)
	for _, problem := range slices.Concat(decoded.Problems, broken) {
		if !problem.Warning {
			object.Faulty, object.doubtful = true, append(object.doubtful, problem.Field)
		}
		if !object.silences(problem.Name) {
			r.report(object.File, problem)
		}
	}
}

// register reports whether an object has a name and is the first with it.
func (r *Reader) register(object *Object) bool {
	value := object.Value
	if value.GetName() == "" && value.GetGenerateName() != "" {
		value.SetName(value.GetGenerateName() + strconv.Itoa(r.set.Count))
	}
	if value.GetName() == "" {
		if !object.Faulty {
			r.report(object.File, tree.Problem{Line: object.Line, Field: "metadata.name", Message: "is required"})
		}
		return false
	}
	id := identity{kindNamed(object.Kind).name, value.GetNamespace(), value.GetName()}
	first, again := r.seen[id]
	if !again {
		r.seen[id] = sighting{file: object.File, line: object.Line, uid: value.GetUID()}
		if r.set.Count++; r.Progress != nil {
			r.Progress(r.set.Count)
		}
		return true
	}
	// Overlapping dumps repeat objects, and so do charts that share a dependency.
	same := first.uid != "" && first.uid == value.GetUID() || first.object != nil && reflect.DeepEqual(first.object.Value, value)
	if !same {
		r.report(object.File, tree.Problem{Line: object.Line, Field: "metadata.name", Message: fmt.Sprintf(
			"%s %s is also defined at %s:%d; keep one, or rename one", object.Kind, tree.Shorten(object.Name()), first.file, first.line)})
	}
	return false
}

func (r *Reader) keep(object *Object) {
	id := identity{object.Kind, object.Value.GetNamespace(), object.Value.GetName()}
	r.seen[id] = sighting{object.File, object.Line, object.Value.GetUID(), object}
	r.set.Objects = append(r.set.Objects, object)
}
