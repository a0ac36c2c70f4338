// Package rules finds what an API server would reject in an object whose types are right: the
// rules of Karpenter's CRDs, and those of Kubernetes that bear on where a pod can run.
package rules

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/manifest/internal/strict"
	"github.com/karp-sh/karp/internal/manifest/internal/tree"
	"github.com/karp-sh/karp/internal/text/phrase"
)

const maxProblems = 200

// checker collects problems. Its checks pass a field that is absent, unless they say otherwise.
type checker struct{ problems []tree.Problem }

func (c *checker) add(problem tree.Problem) {
	if len(c.problems) < maxProblems {
		c.problems = append(c.problems, problem)
	}
}

func (c *checker) failf(f tree.Field, format string, args ...any) {
	c.add(f.Problem(fmt.Sprintf(format, args...)))
}

func (c *checker) warnf(name model.Warning, f tree.Field, format string, args ...any) {
	c.add(f.Warning(name, fmt.Sprintf(format, args...)))
}

// required wants each key to be there, and not to be an empty string.
func (c *checker) required(parent tree.Field, keys ...string) {
	for _, key := range keys {
		if f := parent.Get(key); parent.Present() && (!f.Present() || f.Node.Tag == tree.TagString && f.Text() == "") {
			c.failf(f, "is required")
		}
	}
}

func (c *checker) notEmpty(f tree.Field) {
	if f.Present() && f.Text() == "" {
		c.failf(f, "is empty; give it a value, or remove it")
	}
}

func (c *checker) oneOf(f tree.Field, allowed ...string) {
	if f.Present() {
		c.among(f, f.Text(), allowed...)
	}
}

func (c *checker) among(f tree.Field, text string, allowed ...string) {
	if !slices.Contains(allowed, text) {
		c.failf(f, "%q is not one of %s%s", tree.Shorten(text), strings.Join(allowed, ", "), phrase.DidYouMean(text, allowed))
	}
}

func (c *checker) between(f tree.Field, least, most int64) {
	if n, ok := f.Int(); ok && (n < least || n > most) {
		c.failf(f, "%d is not between %d and %d", n, least, most)
	}
}

func (c *checker) notNegative(f tree.Field) {
	if n, ok := f.Int(); ok && n < 0 {
		c.failf(f, "%d is negative", n)
	}
}

func (c *checker) atMost(f tree.Field, most int) {
	if f.Len() > most {
		c.failf(f, "has %d entries, and may have at most %d", f.Len(), most)
	}
}

func digits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// wholeUnits reports whether text is whole numbers, each followed by one of the units.
func wholeUnits(text, units string) bool {
	for {
		i := strings.IndexAny(text, units)
		if i < 0 || !digits(text[:i]) {
			return false
		}
		if text = text[i+1:]; text == "" {
			return true
		}
	}
}

func (c *checker) duration(f tree.Field, words ...string) {
	text := f.Text()
	switch {
	case !f.Present() || slices.Contains(words, text):
	case !wholeUnits(text, "smh"):
		c.failf(f, "%s", strict.NotDuration(text))
	case !fitsDuration(text):
		c.failf(f, "%s is past the limit of a duration, 292 years", tree.Shorten(text))
	}
}

func (c *checker) labelKey(f tree.Field, key string) bool {
	valid := len(content.IsLabelKey(key)) == 0
	if !valid {
		c.failf(f, "%q is not a valid key: an optional DNS name and a slash, then %s", tree.Shorten(key), nameSyntax)
	}
	return valid
}

const nameSyntax = "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"

func (c *checker) labelValue(f tree.Field, value string) {
	if len(content.IsLabelValue(value)) == 0 {
		return
	}
	fix := ""
	if strings.ContainsAny(value, ", ") {
		fix = "; several values must be separate list items"
	}
	c.failf(f, "%q is not a valid label value: %s%s", tree.Shorten(value), nameSyntax, fix)
}

func (c *checker) objectName(root tree.Field) {
	if name := root.Get("metadata", "name"); name.Present() && len(content.IsDNS1123Subdomain(name.Text())) > 0 {
		c.failf(name, "%q is not a valid name: lower-case letters, digits, '-' and '.'", tree.Shorten(name.Text()))
	}
	if namespace := root.Get("metadata", "namespace"); namespace.Text() != "" && len(content.IsDNS1123Label(namespace.Text())) > 0 {
		c.failf(namespace, "%q is not a valid namespace: lower-case letters, digits and '-'", tree.Shorten(namespace.Text()))
	}
}
