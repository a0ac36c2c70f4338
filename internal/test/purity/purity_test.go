// Package purity tests that the code which decides can be replayed: its results depend on its
// arguments alone, on every machine.
package purity

import (
	"fmt"
	"go/ast"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/go/packages"
)

const (
	module = "github.com/karp-sh/karp/"
	root   = "../../.."
)

// pureFolders are checked with all the folders below them. They may import one another.
var pureFolders = []string{"internal/core", "reducer", "scheduler"}

var allowedImports = []string{
	"bytes", "cmp", "container/heap", "crypto/sha256", "encoding/binary", "encoding/hex", "errors", "fmt", "hash/fnv", "iter",
	"maps", "math", "math/bits", "runtime/debug", "slices", "sort", "strconv", "strings", "time", "unicode", "unicode/utf8",
	"google.golang.org/protobuf/proto", "google.golang.org/protobuf/reflect/protoreflect", module + "proto",
}

// bannedNames are the impure parts of allowed packages. Protobuf's bytes differ between builds.
var bannedNames = regexp.MustCompile(`^(maps\.(All|Keys|Values)|fmt\.(Print|Scan).*|encoding/binary\.NativeEndian|.*/protobuf/proto\.Marshal.*)$`)

func TestDecidingCodeIsPure(t *testing.T) {
	var folders []string
	for _, top := range pureFolders {
		// Walking the folders here, and not through a pattern, lets go test's cache see a new file.
		err := filepath.WalkDir(filepath.Join(root, top), func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") && !strings.Contains(path, "testdata") {
				folders = append(folders, filepath.Dir(path))
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, breach := range breaches(t, folders...) {
		t.Errorf("%s:%d: %s", breach.file, breach.line, breach.rule)
	}
}

func TestEachBreachIsCaught(t *testing.T) {
	source, err := os.ReadFile("testdata/impure/impure.go")
	if err != nil {
		t.Fatal(err)
	}
	var want, got []string
	for i, line := range strings.Split(string(source), "\n") {
		if _, rule, marked := strings.Cut(line, "// want: "); marked {
			want = append(want, fmt.Sprintf("%d: %s", i+1, rule))
		}
	}
	for _, breach := range breaches(t, "./testdata/impure") {
		got = append(got, fmt.Sprintf("%d: %s", breach.line, breach.rule))
	}
	if diff := cmp.Diff(want, got); diff != "" || len(got) == 0 {
		t.Errorf("breaches (-want +got):\n%s", diff)
	}
}

type breach struct {
	file string
	line int
	rule string
}

func breaches(t *testing.T, folders ...string) []breach {
	t.Helper()
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo}, folders...)
	if err != nil || len(loaded) == 0 || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("cannot load %v: %v", folders, err)
	}
	var found []breach
	for _, pkg := range loaded {
		for _, file := range pkg.Syntax {
			for node := range ast.Preorder(file) {
				if rule := brokenRule(pkg.TypesInfo, node); rule != "" {
					at := pkg.Fset.Position(node.Pos())
					found = append(found, breach{at.Filename, at.Line, rule})
				}
			}
		}
	}
	return slices.Compact(found)
}

func brokenRule(info *types.Info, node ast.Node) string {
	switch node := node.(type) {
	case *ast.ImportSpec:
		if path := strings.Trim(node.Path.Value, `"`); !isAllowed(path) {
			return "imports " + path
		}
	case *ast.GoStmt:
		return "starts a goroutine"
	case *ast.ChanType, *ast.SelectStmt:
		return "uses a channel"
	case *ast.RangeStmt:
		if mayBeMap(info.TypeOf(node.X)) {
			return "ranges over a map"
		}
	case ast.Expr:
		if name := importedName(info, node); isBanned(name) {
			return "uses " + name
		}
		if isFloat(info.Types[node]) {
			return "uses floating point"
		}
	}
	return ""
}

func isAllowed(path string) bool {
	return slices.Contains(allowedImports, path) ||
		slices.ContainsFunc(pureFolders, func(folder string) bool { return strings.HasPrefix(path+"/", module+folder+"/") })
}

// pureParts are all that may be used of these packages: a stack for the report of a panic, and the calendar.
var pureParts = map[string][]string{"runtime/debug": {"Stack"}, "time": {"UnixMilli", "UTC", "Day", "Weekday", "Month"}}

func isBanned(name string) bool {
	path, member, _ := strings.Cut(name, ".")
	allowed, restricted := pureParts[path]
	return bannedNames.MatchString(name) || restricted && !slices.Contains(allowed, member)
}

func importedName(info *types.Info, expr ast.Expr) string {
	ident, ok := expr.(*ast.Ident)
	if !ok || info.Uses[ident] == nil || info.Uses[ident].Pkg() == nil {
		return ""
	}
	return info.Uses[ident].Pkg().Path() + "." + ident.Name
}

// mayBeMap also sees through a type parameter such as M ~map[K]V.
func mayBeMap(t types.Type) bool {
	switch t := t.Underlying().(type) {
	case *types.Map:
		return true
	case *types.Interface:
		return slices.ContainsFunc(slices.Collect(t.EmbeddedTypes()), mayBeMap)
	case *types.Union:
		return mayBeMap(t.Term(0).Type())
	default:
		return false
	}
}

// isFloat passes constants such as 1e6, which the compiler works out exactly.
func isFloat(value types.TypeAndValue) bool {
	if value.Type == nil {
		return false
	}
	basic, ok := value.Type.Underlying().(*types.Basic)
	return ok && basic.Info()&(types.IsFloat|types.IsComplex) != 0 && basic.Info()&types.IsUntyped == 0
}
