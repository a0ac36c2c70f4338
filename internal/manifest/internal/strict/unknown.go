package strict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/manifest/internal/tree"
	"github.com/karp-sh/karp/internal/text/phrase"
)

// unknownKey reports a key that its struct lacks. For a misspelling it returns the field that was meant.
func (d *decoder) unknownKey(mapping, key, value *yaml.Node, s *shape) (structField, bool) {
	if d.Object && d.path[0].key == "status" && len(d.path) > 1 || d.placeholder(key) {
		return structField{}, false
	}
	if key.Kind != yaml.ScalarNode {
		d.failf(key, "a key must be plain text; if it is a template, render it first")
		return structField{}, false
	}
	fields := s.fields()
	name := tree.Shorten(key.Value)
	twin := slices.IndexFunc(fields.names, func(known string) bool { return skeleton(known) == skeleton(name) })
	meant := ""
	switch {
	case twin >= 0:
		meant = fields.names[twin]
	case d.misplaced(key, value):
		d.adviseWithin(value, d.advice(key.Value))
		return structField{}, false
	default:
		meant, _ = phrase.Nearest(name, fields.names)
	}
	switch {
	case meant == "" && d.Stored:
		d.report(key, model.WarningUnknownKey, fmt.Sprintf("unknown key %q, perhaps from a newer cluster; karp passes over it", name))
	case meant == "":
		d.failf(key, "unknown key %q; %s", name, known(fields.names))
		d.adviseWithin(value, "")
	default:
		d.failf(key, "unknown key %q; did you mean %q?%s", name, meant, spellingNote(name, meant))
	}
	return fields.byName[meant], meant != "" && !tree.Root(mapping).Has(meant)
}

// skeleton leaves out what people get wrong most: case, punctuation and the plural.
func skeleton(key string) string {
	return strings.TrimSuffix(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, key), "s")
}

func spellingNote(written, meant string) string {
	switch {
	case written == meant+":":
		return " Remove the doubled colon"
	case strings.EqualFold(written, meant):
		return " Case matters"
	case strings.Contains(written, "\u00a0"):
		return " It has a no-break space"
	default:
		return ""
	}
}

func known(names []string) string {
	const mostListed = 12
	if len(names) > mostListed {
		return "remove it, or check its spelling and indentation"
	}
	return "the keys here are " + strings.Join(names, ", ")
}

// misplaced reports a key that belongs elsewhere in the object, or in another place altogether.
func (d *decoder) misplaced(key, value *yaml.Node) bool {
	if advice := d.advice(key.Value); advice != "" {
		d.failf(key, "unknown key %q; %s", key.Value, advice)
		return true
	}
	home := d.home(key.Value, value)
	if home == "" {
		return false
	}
	d.Meant = append(d.Meant, home)
	d.failf(key, "misplaced key %q; it belongs at %s", key.Value, home)
	return true
}

func (d *decoder) advice(key string) string {
	if d.Advice == nil {
		return ""
	}
	return d.Advice(key)
}

// adviseWithin explains the keys below an unknown one, which decoding never reaches. It does not
// repeat the advice that was given for the block around them.
func (d *decoder) adviseWithin(node *yaml.Node, given string) {
	for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content) && !d.full(); i += 2 {
		key := node.Content[i]
		d.push(key)
		advice := d.advice(key.Value)
		if advice != "" && advice != given {
			d.failf(key, "unknown key %q; %s", key.Value, advice)
		}
		d.adviseWithin(node.Content[i+1], cmp.Or(advice, given))
		d.pop()
	}
}

// place is somewhere in a type that a key may stand. A step of "[]" is any item of a list.
type place struct {
	steps []string
	form  form
}

var placesByRoot sync.Map

func (d *decoder) places() map[string][]place {
	if known, ok := placesByRoot.Load(d.root); ok {
		return known.(map[string][]place)
	}
	places := map[string][]place{}
	collectPlaces(shapeOf(d.root), nil, places)
	placesByRoot.Store(d.root, places)
	return places
}

func collectPlaces(s *shape, steps []string, places map[string][]place) {
	const deepest = 14
	switch {
	case len(steps) > deepest:
	case s.form == formPointer:
		collectPlaces(s.element(), steps, places)
	case s.form == formList:
		collectPlaces(s.element(), append(slices.Clip(steps), "[]"), places)
	case s.form == formStruct:
		for _, name := range s.fields().names {
			if name == "status" || name == "managedFields" || name == "ephemeralContainers" {
				continue
			}
			inner, path := s.fields().byName[name].shape, append(slices.Clip(steps), name)
			if inner.form == formPointer {
				inner = inner.element()
			}
			places[name] = append(places[name], place{path, inner.form})
			collectPlaces(inner, path, places)
		}
	}
}

// home gives the place for a key that is nearest to where it stands and suits its value.
func (d *decoder) home(key string, value *yaml.Node) string {
	// A key of the same name that is further off than this is a coincidence.
	const furthest, wrongForm = 7, 3
	here := d.path[:len(d.path)-1]
	best, bestDistance := "", furthest+1
	for _, p := range d.places()[key] {
		shared := 0
		for shared < len(here) && shared < len(p.steps)-1 &&
			(here[shared].key == p.steps[shared] || here[shared].index >= 0 && p.steps[shared] == "[]") {
			shared++
		}
		distance := len(here) + len(p.steps) - 1 - 2*shared
		if (value.Kind == yaml.SequenceNode) != (p.form == formList) && p.form != formNode {
			distance += wrongForm
		}
		if slices.Contains(p.steps[shared:], "initContainers") {
			distance++
		}
		if distance < bestDistance {
			best, bestDistance = pathText(p.steps, here[:shared]), distance
		}
	}
	return best
}

func pathText(steps []string, shared []step) string {
	path := ""
	for i, name := range steps {
		switch {
		case name != "[]":
			path = tree.Join(path, name)
		case i < len(shared):
			path = tree.Index(path, shared[i].index)
		default:
			path += "[]"
		}
	}
	return path
}
