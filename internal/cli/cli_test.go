package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func runCheck(ctx context.Context, result error, args ...string) (status int, stdout, stderr string) {
	check := &cobra.Command{Use: "check FILE", Args: cobra.ExactArgs(1), RunE: func(*cobra.Command, []string) error { return result }}
	OutputFlag(check)
	root := &cobra.Command{Use: "tool"}
	root.AddCommand(check)
	var out, errOut bytes.Buffer
	root.SetOut(&out)
	root.SetErr(&errOut)
	return Run(ctx, root, args), out.String(), errOut.String()
}

func TestErrorsAreOneLineWithTheRightStatus(t *testing.T) {
	for _, c := range []struct {
		name, args string
		result     error
		status     int
		says       string
	}{
		{"done", "check f", nil, 0, ""},
		{"found", "check f", fmt.Errorf("f: %w", Found("%d errors", 2)), 1, "tool: f: 2 errors"},
		{"found in silence", "check f", &FoundError{}, 1, ""},
		{"failure", "check f", errors.New("first\nsecond \x1b[2J"), 2, `tool: first second \x1b[2J`},
		{"unknown flag", "check f --nope", nil, 2, "--nope (see tool check --help)"},
		{"unknown format", "check f -o xml", nil, 2, "use table or json"},
		{"missing argument", "check", nil, 2, "usage: tool check FILE"},
		{"misspelled command", "chekc", nil, 2, "Did you mean this? check"},
	} {
		t.Run(c.name, func(t *testing.T) {
			status, stdout, stderr := runCheck(t.Context(), c.result, strings.Fields(c.args)...)
			lines := min(len(c.says), 1)
			if status != c.status || stdout != "" || !strings.Contains(stderr, c.says) || strings.Count(stderr, "\n") != lines {
				t.Errorf("status %d, stdout %q, stderr %q; want status %d and %d line with %q", status, stdout, stderr, c.status, lines, c.says)
			}
		})
	}
}

func TestInterruptionIsNamed(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if status, _, stderr := runCheck(ctx, ctx.Err(), "check", "f"); status != 2 || stderr != "tool: interrupted\n" {
		t.Errorf("status %d, stderr %q", status, stderr)
	}
}

func TestVersionAsJSON(t *testing.T) {
	status, stdout, _ := runCheck(t.Context(), nil, "version", "-o", "json")
	if status != 0 || !strings.Contains(stdout, `"version": "`+Version()+`"`) {
		t.Errorf("status %d, stdout %q", status, stdout)
	}
}

func TestTableKeepsTextAsText(t *testing.T) {
	var out bytes.Buffer
	table := NewTable(&out, "NAME", "NOTE")
	table.Row("a\tb\n", "\x1b]0;x\a")
	table.Row("zürich\xff", "\u202egnp.exe")
	if err := table.Flush(); err != nil {
		t.Fatal(err)
	}
	want := "NAME          NOTE\n" + `a\tb\n        \x1b]0;x\a` + "\n" + `zürich\ufffd  \u202egnp.exe` + "\n"
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", out.String(), want)
	}
}

func TestProgressDrawsOnlyOnATerminal(t *testing.T) {
	var out bytes.Buffer
	piped := NewProgress(&out, "work")
	piped.nextDraw = piped.nextDraw.Add(-firstDraw)
	piped.Set(1, 2)
	piped.Done()
	if out.Len() > 0 {
		t.Errorf("drew %q on a pipe", out.String())
	}

	shown := &Progress{terminal: &out, label: "work"}
	shown.Set(1, 2)
	shown.Done()
	shown.Done()
	if want := clearLine + "work [===============               ]  50%" + clearLine; out.String() != want {
		t.Errorf("drew %q, want %q", out.String(), want)
	}
}
