// Package examples holds karp lint to the manifests that Karpenter publishes. They are read from the module cache.
package examples

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// slips are mistakes in the examples themselves, which an API server refuses too. lint must find each, and then nothing else.
var slips = []struct{ written, meant, finding string }{
	{"group: karpenter.k8s.aws/v1", "group: karpenter.k8s.aws", "has a version in it"},
	{"allowPrivilegedEscalation", "allowPrivilegeEscalation", `did you mean "allowPrivilegeEscalation"`},
}

// advisory is the one warning that the examples deserve.
const advisory = "burstable"

type finding struct{ Severity, Field, Message, Name string }

type report struct {
	Findings   []finding
	Objects    int
	PassedOver map[string]int
}

func TestKarpentersExamplesPassLint(t *testing.T) {
	karp := filepath.Join(t.TempDir(), "karp")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-C", "../..", "-o", karp, "./cmd/karp").CombinedOutput(); err != nil {
		t.Fatalf("building karp: %v\n%s", err, output)
	}
	paths := append(examplesOf(t, "github.com/aws/karpenter-provider-aws"), examplesOf(t, "sigs.k8s.io/karpenter")...)
	if len(paths) < 30 {
		t.Fatalf("found only %d examples: %v", len(paths), paths)
	}
	for _, path := range paths {
		t.Run(filepath.Base(filepath.Dir(path))+"/"+filepath.Base(path), func(t *testing.T) {
			written, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			got := lint(t, karp, mend(t, karp, substitute(string(written))))
			if got.Objects == 0 || len(got.PassedOver) > 0 {
				t.Errorf("read %d objects, and passed over %v", got.Objects, got.PassedOver)
			}
			for _, f := range got.Findings {
				if f.Name != advisory {
					t.Errorf("%s: %s: %s", f.Severity, f.Field, f.Message)
				}
			}
		})
	}
}

// examplesOf lists the manifests under a module's folder examples, if it has one.
func examplesOf(t *testing.T, module string) (paths []string) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", module).Output()
	var downloaded struct{ Dir string }
	if err := errors.Join(err, json.Unmarshal(output, &downloaded)); err != nil {
		t.Fatalf("downloading %s: %v\n%s", module, err, output)
	}
	err = filepath.WalkDir(filepath.Join(downloaded.Dir, "examples"), func(path string, _ fs.DirEntry, err error) error {
		if extension := filepath.Ext(path); extension == ".yaml" || extension == ".yml" || extension == ".json" {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	t.Logf("%s has %d examples", module, len(paths))
	return paths
}

var variable = regexp.MustCompile(`\$\{[A-Za-z_]\w*\}|\$[A-Za-z_]\w*`)

// substitute does what envsubst would with only CLUSTER_NAME set.
func substitute(text string) string {
	return variable.ReplaceAllStringFunc(text, func(reference string) string {
		return map[string]string{"CLUSTER_NAME": "example"}[strings.Trim(reference, "${}")]
	})
}

func mend(t *testing.T, karp, text string) string {
	t.Helper()
	for _, slip := range slips {
		if !strings.Contains(text, slip.written) {
			continue
		}
		if found := lint(t, karp, text).Findings; len(found) != 1 || !strings.Contains(found[0].Message, slip.finding) {
			t.Errorf("with %q: found %v, want only %q", slip.written, found, slip.finding)
		}
		text = strings.ReplaceAll(text, slip.written, slip.meant)
	}
	return text
}

func lint(t *testing.T, karp, text string) (got report) {
	t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), karp, "lint", "-f", "-", "-o", "json")
	command.Stdin, command.Stderr = strings.NewReader(text), &stderr
	// A finding that is an error makes the status 1, and still gives a report.
	output, status := command.Output()
	if err := json.Unmarshal(output, &got); err != nil {
		t.Fatalf("karp lint: %v: %v\n%s", status, err, &stderr)
	}
	return got
}
