package tree

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/karp-sh/karp/internal/text/phrase"
)

// reportSyntax words an error of the YAML parser, which says what it expected and not what is wrong.
func (s *splitter) reportSyntax(err error, text []byte, firstLine int) error {
	message, line := strings.TrimPrefix(err.Error(), "yaml: "), 1
	if rest, found := strings.CutPrefix(message, "line "); found {
		number, cause, _ := strings.Cut(rest, ": ")
		if n, err := strconv.Atoi(number); err == nil {
			message, line = cause, n
		}
	}
	if strings.Contains(message, "exceeded max depth") {
		return &FatalError{firstLine + line - 1, errTooDeep.Error()}
	}
	lines := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
	line = min(max(line, 1), len(lines))
	at, cause := likelyCause(lines, line-1)
	if cause == "" {
		at, cause = line-1, s.generalCause(message)
	}
	s.sink.Syntax(Problem{Line: firstLine + at, Message: fmt.Sprintf("not valid YAML (%s): %s", message, cause)})
	return nil
}

// likelyCause looks near the line that the parser names, which may be that of the enclosing block.
func likelyCause(lines []string, from int) (int, string) {
	const reach = 3
	for i := max(from-2, 0); i < min(from+reach, len(lines)); i++ {
		content := strings.TrimLeft(lines[i], " ")
		switch {
		case strings.HasPrefix(content, "#"):
		case Placeholder(content) != "":
			return i, Unrendered(Placeholder(content))
		case strings.HasPrefix(content, "\t"):
			return i, "the line is indented with a tab; use spaces"
		case strings.Contains(content, "\u00a0"):
			return i, "the line has a no-break space, as text copied from a web page does; use plain spaces"
		case strings.HasPrefix(content, "```"):
			return i, "the line is a Markdown fence; remove it"
		case strings.HasPrefix(content, "//"), strings.HasPrefix(content, "/*"):
			return i, "neither JSON nor YAML has such comments; remove it, or begin it with #"
		case strings.HasPrefix(content, "<<<<<<<"):
			return i, "the line is a merge conflict marker; resolve the conflict"
		}
	}
	return 0, ""
}

func (s *splitter) generalCause(message string) string {
	switch {
	case strings.Contains(message, "unknown anchor") && s.streaming:
		return fmt.Sprintf("in a List of more than %d MiB, an alias must be in the same item as its anchor", wholeListBytes>>20)
	case strings.Contains(message, "unknown anchor"):
		return "an alias must come after its anchor, in the same document"
	case strings.Contains(message, "document start"):
		return "a line is indented less than the first of its document, or --- is missing"
	case strings.Contains(message, "expected key"), strings.Contains(message, "mapping values"), strings.Contains(message, "'-' indicator"):
		return "check the indentation from here on, and quote any value that holds \": \""
	case strings.Contains(message, "end of stream"), strings.Contains(message, "expected ','"):
		return "a quote or bracket is not closed, a comma is missing, or the file is cut short"
	default:
		return "check this line and the next"
	}
}

// Placeholder returns the first `${...}` or `{{ ... }}` in text, or "".
func Placeholder(text string) string {
	brace := strings.IndexByte(text, '{')
	if brace < 0 {
		return ""
	}
	for _, marks := range [][2]string{{"${", "}"}, {"{{", "}}"}} {
		if _, rest, found := strings.Cut(text, marks[0]); found {
			if name, _, closed := strings.Cut(rest, marks[1]); closed {
				return marks[0] + Shorten(name) + marks[1]
			}
		}
	}
	return ""
}

// Unrendered is the message for a placeholder.
func Unrendered(placeholder string) string {
	tool := "helm template"
	if strings.HasPrefix(placeholder, "$") {
		tool = "envsubst"
	}
	return fmt.Sprintf("%s is an unrendered template; fill it in first, with %s or the like", placeholder, tool)
}

// Shorten cuts a user's text to a length that fits in a message.
func Shorten(text string) string {
	const most = 80
	if len(text) <= most {
		return text
	}
	return phrase.Clip(text, most) + "..."
}
