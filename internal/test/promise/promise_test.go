// Package promise tests that what a release has offered to other programs is still there: the
// exported Go names, and the names and numbers of the log's schema.
package promise

import (
	"flag"
	"fmt"
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	_ "github.com/karp-sh/karp/proto"
)

const module = "github.com/karp-sh/karp/"

var add = flag.Bool("add", false, "add the new names to the lists in testdata")

func TestExportedGoNames(t *testing.T) {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedFiles}, module+"...")
	if err != nil {
		t.Fatal(err)
	}
	var public []string
	for _, p := range loaded {
		if p.Name != "main" && !strings.Contains(p.PkgPath, "/internal/") && p.PkgPath != module+"proto" {
			public = append(public, p.PkgPath)
			// go test's cache sees only the files that the test itself has read.
			if _, err := os.ReadDir(p.Dir); err != nil {
				t.Fatal(err)
			}
		}
	}
	if loaded, err = packages.Load(&packages.Config{Mode: packages.NeedTypes}, public...); err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatal("loading the packages failed: ", err)
	}
	var lines []string
	for _, p := range loaded {
		for _, name := range p.Types.Scope().Names() {
			if object := p.Types.Scope().Lookup(name); object.Exported() {
				lines = append(lines, declared(object)...)
			}
		}
	}
	keep(t, "testdata/go.txt", lines)
}

// declared gives a line for a name, and for each field and method of a type.
func declared(object types.Object) []string {
	text := func(of types.Type) string { return types.TypeString(of, (*types.Package).Name) }
	name := object.Pkg().Name() + "." + object.Name()
	if _, isType := object.(*types.TypeName); !isType {
		return []string{name + " " + text(object.Type())}
	}
	lines, holder := []string{name}, object.Type()
	if fields, ok := holder.Underlying().(*types.Struct); ok {
		for i := range fields.NumFields() {
			if field := fields.Field(i); field.Exported() {
				lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s.%s %s %s", name, field.Name(), text(field.Type()), fields.Tag(i))))
			}
		}
	}
	if !types.IsInterface(holder) {
		holder = types.NewPointer(holder)
	}
	for method := range types.NewMethodSet(holder).Methods() {
		if method.Obj().Exported() {
			lines = append(lines, name+"."+method.Obj().Name()+" "+text(method.Type()))
		}
	}
	return lines
}

func TestTheLogsSchema(t *testing.T) {
	var lines []string
	protoregistry.GlobalFiles.RangeFilesByPackage("karp.v1", func(file protoreflect.FileDescriptor) bool {
		lines = append(lines, schemaOf(file)...)
		return true
	})
	keep(t, "testdata/schema.txt", lines)
}

type scope interface {
	Enums() protoreflect.EnumDescriptors
	Messages() protoreflect.MessageDescriptors
}

func schemaOf(in scope) (lines []string) {
	for i := range in.Enums().Len() {
		values := in.Enums().Get(i).Values()
		for j := range values.Len() {
			lines = append(lines, fmt.Sprintf("%s %d", values.Get(j).FullName(), values.Get(j).Number()))
		}
	}
	for i := range in.Messages().Len() {
		message := in.Messages().Get(i)
		for j := range message.Fields().Len() {
			field := message.Fields().Get(j)
			lines = append(lines, fmt.Sprintf("%s %d %s %s", field.FullName(), field.Number(), field.Cardinality(), typeOf(field)))
		}
		lines = append(lines, schemaOf(message)...)
	}
	return lines
}

func typeOf(field protoreflect.FieldDescriptor) string {
	switch {
	case field.Message() != nil:
		return string(field.Message().FullName())
	case field.Enum() != nil:
		return string(field.Enum().FullName())
	default:
		return field.Kind().String()
	}
}

// keep compares what is offered with a list, to which -add only ever adds.
func keep(t *testing.T, path string, offered []string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	for _, line := range promised {
		if !slices.Contains(offered, line) {
			t.Errorf("a promise is broken: %s", line)
		}
	}
	added := slices.DeleteFunc(offered, func(line string) bool { return slices.Contains(promised, line) })
	if *add {
		all := slices.Sorted(slices.Values(append(promised, added...)))
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if len(added) > 0 {
		t.Errorf("these would be promised for ever. If that is meant, run `go test ./internal/test/promise -add`:\n%s", strings.Join(added, "\n"))
	}
}
