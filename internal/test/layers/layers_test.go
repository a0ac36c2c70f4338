// Package layers tests that imports run the way that the picture in docs/architecture.md shows.
package layers

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const (
	module = "github.com/karp-sh/karp/"
	root   = "../../.."
)

// A box is some folders, with all below them, that may import one another and those of the rows beneath.
type box struct {
	row     int
	folders []string
}

// picture reads the rows of the code block under the heading Layers, top first.
func picture(t *testing.T) (boxes []box) {
	t.Helper()
	page, err := os.ReadFile(root + "/docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "## Layers")
	for row, line := range strings.Split(strings.Split(section, "```")[1], "\n") {
		for _, match := range regexp.MustCompile(`\[(.*?)\]`).FindAllStringSubmatch(line, -1) {
			boxes = append(boxes, box{row, strings.Fields(match[1])})
		}
	}
	return boxes
}

// boxOf returns the box that names the longest part of a package's path, or -1.
func boxOf(boxes []box, path string) int {
	for folder := strings.TrimPrefix(path, module); folder != "."; folder = filepath.Dir(folder) {
		if i := slices.IndexFunc(boxes, func(b box) bool { return slices.Contains(b.folders, folder) }); i >= 0 {
			return i
		}
	}
	return -1
}

func allowed(boxes []box, from, to string) bool {
	a, b := boxOf(boxes, from), boxOf(boxes, to)
	return a >= 0 && b >= 0 && (a == b || boxes[a].row < boxes[b].row)
}

func TestImportsRunDownwards(t *testing.T) {
	boxes := picture(t)
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedFiles | packages.NeedImports}, module+"...")
	if err != nil || len(loaded) == 0 {
		t.Fatal("loading the packages failed: ", err)
	}
	for _, p := range loaded {
		// go test's cache sees only the files that the test itself has read.
		if _, err := os.ReadDir(p.Dir); err != nil {
			t.Fatal(err)
		}
		if boxOf(boxes, p.PkgPath) < 0 {
			t.Errorf("%s is not in the picture", p.PkgPath)
		}
		for imported := range p.Imports {
			if strings.HasPrefix(imported, module) && !allowed(boxes, p.PkgPath, imported) {
				t.Errorf("%s imports %s, which is not below it", p.PkgPath, imported)
			}
		}
	}
}

func TestThePictureForbidsImportsUpwardsAndSideways(t *testing.T) {
	boxes := picture(t)
	for from, to := range map[string]string{
		"internal/controller": "internal/sim/scenario", "internal/core/state": "internal/text/describe", "replay": "internal/cli",
		"internal/logio/journal": "cloud/catalog", "internal/engine": "internal/test/indexes", "internal/api": "internal/new",
	} {
		if allowed(boxes, module+from, module+to) {
			t.Errorf("%s may import %s", from, to)
		}
	}
}

func TestThePictureShowsEachEntryOfInternal(t *testing.T) {
	const mostEntries = 14
	boxes := picture(t)
	entries, err := os.ReadDir(root + "/internal")
	if err != nil || len(entries) > mostEntries {
		t.Fatalf("internal/ has %d entries, and may have %d: %v", len(entries), mostEntries, err)
	}
	for _, entry := range entries {
		if boxOf(boxes, "internal/"+entry.Name()) < 0 {
			t.Errorf("internal/%s is not in the picture", entry.Name())
		}
	}
	for _, b := range boxes {
		for _, folder := range b.folders {
			if _, err := os.Stat(filepath.Join(root, folder)); err != nil {
				t.Errorf("the picture is out of date: %v", err)
			}
		}
	}
}
