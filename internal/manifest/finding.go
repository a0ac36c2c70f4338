package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/manifest/internal/tree"
	"github.com/karp-sh/karp/internal/text/describe"
)

// Severity says whether a finding stops a plan.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Finding is one mistake, with its cause and likely fix.
type Finding struct {
	Severity Severity `json:"severity"`
	File     string   `json:"file"`
	Line     int      `json:"line"`
	Field    string   `json:"field"`
	Message  string   `json:"message"`
	// Name is a warning's, if its object can silence it.
	Name model.Warning `json:"name,omitempty"`
}

// String gives the finding as one line, in the form that editors jump to.
func (f Finding) String() string {
	text := fmt.Sprintf("%s:%d: %s: ", f.File, f.Line, f.Severity)
	if f.Field != "" {
		text += f.Field + ": "
	}
	return describe.Clean(text + f.Name.Tag(f.Message))
}

func findingOf(file string, problem tree.Problem) Finding {
	severity := Error
	if problem.Warning {
		severity = Warning
	}
	return Finding{severity, file, problem.Line, problem.Field, problem.Message, problem.Name}
}

// Findings is a list of findings.
type Findings []Finding

func (f Findings) of(severity Severity) Findings {
	return slices.DeleteFunc(slices.Clone(f), func(finding Finding) bool { return finding.Severity != severity })
}

// Errors returns the findings that are errors.
func (f Findings) Errors() Findings { return f.of(Error) }

// Warnings returns the findings that are not errors.
func (f Findings) Warnings() Findings { return f.of(Warning) }

// Err is nil unless there are errors, and then has a line for each.
func (f Findings) Err() error {
	if errs := f.Errors(); len(errs) > 0 {
		return &InputError{errs}
	}
	return nil
}

// InputError refuses input for the errors that were found in it.
type InputError struct{ Findings Findings }

func (e *InputError) Error() string {
	lines := make([]string, len(e.Findings))
	for i, finding := range e.Findings {
		lines[i] = finding.String()
	}
	return strings.Join(lines, "\n")
}

// Sort orders the findings by file and line.
func (f Findings) Sort() {
	slices.SortStableFunc(f, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
}
