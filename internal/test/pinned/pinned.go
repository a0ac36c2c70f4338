// Package pinned compares text with a file in testdata, so that a change of behaviour is a diff that one can read.
package pinned

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "write the pinned files again")

// Require fails the test unless a file holds the text. With -update it writes the file instead.
func Require(t *testing.T, path, text string) {
	t.Helper()
	if *update {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
		return
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatalf("%v: run `make pin`", err)
	}
	if diff := cmp.Diff(strings.Split(string(want), "\n"), strings.Split(text, "\n")); diff != "" {
		t.Errorf("%s has changed. If that is meant, run `make pin` and read git's diff (-pinned +now):\n%s", path, diff)
	}
}
