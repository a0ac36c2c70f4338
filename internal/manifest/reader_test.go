package manifest

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
)

const web = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: main
          image: example.com/web
          args: ["${HOME}", "{{ .Name }}"]
          resources:
            requests: {cpu: 500m}
`

const webJSON = `{"kind": "Deployment", "apiVersion": "apps/v1", "metadata": {"name": "web"},
	"spec": {"replicas": 3, "selector": {"matchLabels": {"app": "web"}}, "template": {"metadata": {"labels": {"app": "web"}},
	"spec": {"containers": [{"name": "main", "image": "example.com\/web", "args": ["${HOME}", "{{ .Name }}"], "resources": {"requests": {"cpu": 0.5}}}]}}}}`

func readText(t *testing.T, text string) *Set {
	t.Helper()
	var r Reader
	if err := r.ReadPaths([]string{"-"}, strings.NewReader(text)); err != nil {
		t.Fatal(err)
	}
	return r.Finish()
}

func indent(text, by string) string {
	return by + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+by) + "\n"
}

func asItem(text string) string { return "-" + indent(text, "  ")[1:] }

func inUTF16(t *testing.T, text string, order unicode.Endianness) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestEveryWayOfSavingGivesTheSameObject(t *testing.T) {
	const service = "apiVersion: v1\nkind: Service\nmetadata: {name: \"{{ x }}\"}\n"
	want := All[*appsv1.Deployment](readText(t, web))
	if len(want) != 1 || want[0].Namespace != "default" || *want[0].Spec.Replicas != 3 {
		t.Fatalf("read %v", want)
	}
	for name, text := range map[string]string{
		"CRLF":                 strings.ReplaceAll(service+"---\n"+web, "\n", "\r\n"),
		"CR":                   strings.ReplaceAll(service+"---\n"+web, "\n", "\r"),
		"BOM":                  "\ufeff" + web,
		"joined with BOMs":     "\ufeff" + service + "---\n\ufeff" + web,
		"UTF-16 LE":            inUTF16(t, web, unicode.LittleEndian),
		"UTF-16 BE JSON":       inUTF16(t, webJSON, unicode.BigEndian),
		"Latin-1 in a comment": "# caf\xe9\n" + web,
		"no last line end":     strings.TrimSpace(web),
		"indented paste":       indent(service+"---\n"+web, "    "),
		"empty documents":      "---\n---\n# Source: chart/templates/none.yaml\n--- # next\n" + web + "...\n---\nnull\n",
		"directive":            "%YAML 1.1\n---\n" + web,
		"tab on a blank line":  "\t\n" + web,
		"List":                 "apiVersion: v1\nitems:\n" + asItem(service) + asItem(web) + "kind: List\nmetadata: {}\n",
		"sequence":             asItem(web),
		"anchors":              strings.Replace(strings.Replace(web, "matchLabels: {", "matchLabels: &l {", 1), " labels: {app: web}", " labels: {<<: *l}", 1),
		"twice":                web + "---\n" + web,
		"JSON":                 webJSON,
		"JSON array":           "[" + webJSON + "]",
		"JSON stream":          `{"apiVersion": "v1", "kind": "Secret"}` + "\n" + webJSON,
		"JSON List":            `{"apiVersion": "v1", "items": [` + webJSON + `], "kind": "List"}`,
		"JSON with separators": strings.NewReplacer("\t", " ", `\/`, "/").Replace(`{"kind": "Secret"}` + "\n---\n" + webJSON),
	} {
		set := readText(t, text)
		if diff := cmp.Diff(want, All[*appsv1.Deployment](set)); diff != "" || len(set.Findings) > 0 {
			t.Errorf("%s: %v\n%s", name, set.Findings, diff)
		}
	}
}

func TestItemsOfATypedListNeedNoKind(t *testing.T) {
	set := readText(t, `{"kind": "NamespaceList", "apiVersion": "v1", "items": [{"metadata": {"name": "a"}}]}`)
	if len(set.Objects) != 1 || set.Objects[0].Kind != "Namespace" || len(set.Findings) > 0 {
		t.Errorf("read %v, %v", set.Objects, set.Findings)
	}
}

func TestFolders(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"app/web.YML": web, "values.yaml": "replicas: 3\n", "README.md": "# no", ".git/x.yaml": "[",
		"other.json": `{"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job"}`,
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var r Reader
	if err := r.ReadPaths([]string{dir, filepath.Join(dir, "app/web.YML")}, nil); err != nil {
		t.Fatal(err)
	}
	if set := r.Finish(); set.Summary() != "1 object; passed over 1 Helm values, 1 Job" || len(set.Findings) > 0 {
		t.Errorf("read %s, %v", set.Summary(), set.Findings)
	}
	for path, want := range map[string]string{t.TempDir(): "has no .yaml", filepath.Join(dir, "absent"): "no such file"} {
		if err := r.ReadPaths([]string{path}, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

// endless repeats a text for ever.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(buffer []byte) (int, error) {
	for i := range buffer {
		buffer[i] = e.text[e.at%len(e.text)]
		e.at++
	}
	return len(buffer), nil
}

func TestLimits(t *testing.T) {
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		laughs += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for name, c := range map[string]struct {
		in   io.Reader
		want string
	}{
		"aliases":         {strings.NewReader(laughs), "aliases expand to more than"},
		"cycle":           {strings.NewReader("a: &a [*a]"), "contains it"},
		"YAML nesting":    {strings.NewReader("a: " + strings.Repeat("[", 200) + strings.Repeat("]", 200)), "nesting is deeper"},
		"JSON nesting":    {strings.NewReader(strings.Repeat(`{"a":`, 200) + "1" + strings.Repeat("}", 200)), "nesting is deeper"},
		"endless nesting": {strings.NewReader(strings.Repeat("[", 100_000)), "nesting is deeper"},
		"endless line":    {&endless{text: "x"}, "larger than the limit of 8 MiB"},
		"endless lines":   {&endless{text: "key: value\n"}, "larger than the limit of 8 MiB"},
		"endless string":  {io.MultiReader(strings.NewReader(`{"a": "`), &endless{text: "x"}), "larger than the limit of 8 MiB"},
		"endless stream":  {&endless{text: "---\n"}, "limit of 2000000 documents"},
		"binary":          {&endless{text: "\x00"}, "NUL byte"},
	} {
		var r Reader
		if err := r.ReadPaths([]string{"-"}, c.in); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestALargeListIsReadAnItemAtATime(t *testing.T) {
	const items = 3000
	filler := strings.Repeat("x", 4000)
	for name, form := range map[string][4]string{
		"YAML": {"apiVersion: v1\nitems:\n", "- apiVersion: v1\n  kind: Namespace\n  metadata:\n    name: n%d\n    annotations: {a: %s}\n", "- kind: Pod\n", "kind: List\n"},
		"JSON": {"{\"apiVersion\": \"v1\",\n\"items\": [\n", "{\"apiVersion\": \"v1\",\n\"kind\": \"Namespace\",\n\"metadata\": {\n\"name\": \"n%d\",\n\"annotations\": {\"a\": \"%s\"}}},\n", `{"kind": "Pod"}`, `], "kind": "List"}`},
	} {
		in, out := io.Pipe()
		go func() {
			_, _ = io.WriteString(out, form[0])
			for i := range items {
				_, _ = fmt.Fprintf(out, form[1], i, filler)
			}
			_, _ = io.WriteString(out, form[2]+form[3])
			_ = out.Close()
		}()
		var before, late runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		taken := 0
		r := Reader{Take: func(object *Object) bool {
			if object.Kind == "Namespace" && object.Line != 3+5*taken {
				t.Fatalf("%s: item %d is on line %d", name, taken, object.Line)
			}
			if taken++; taken == items-100 {
				runtime.GC()
				runtime.ReadMemStats(&late)
			}
			return true
		}}
		if err := r.ReadPaths([]string{"-"}, in); err != nil {
			t.Fatal(err)
		}
		if set := r.Finish(); taken != items || len(set.Findings) == 0 || set.Findings[0].Line != 3+5*items {
			t.Errorf("%s: took %d, found %v", name, taken, set.Findings)
		}
		if held := int64(late.HeapAlloc) - int64(before.HeapAlloc); held > items*int64(len(filler))*3/4 {
			t.Errorf("%s: %d bytes are held", name, held)
		}
	}
}

func TestDecodeFileAndInlineManifests(t *testing.T) {
	type step struct {
		Line  int           `manifest:"line"`
		After time.Duration `json:"after"`
		Apply yaml.Node     `json:"apply"`
	}
	decode := func(text string) ([]step, error) {
		path := filepath.Join(t.TempDir(), "s.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		var into struct {
			Steps []step `yaml:"steps"`
		}
		err := DecodeFile(path, &into)
		return into.Steps, err
	}
	steps, err := decode("steps:\n- after: 90s\n  apply: |\n" + indent(strings.Replace(web, "replicas", "replica", 1), "    "))
	if err != nil || len(steps) != 1 || steps[0].Line != 2 || steps[0].After != 90*time.Second {
		t.Fatalf("decoded %v, %v", steps, err)
	}
	var r Reader
	if err := r.ReadNode("s.yaml", &steps[0].Apply); err != nil {
		t.Fatal(err)
	}
	if err := r.Finish().Findings.Err(); err == nil || !strings.HasPrefix(err.Error(), "s.yaml:9: error: spec.replica:") {
		t.Errorf("inline text gave %v", err)
	}
	if _, err = decode("steps:\n- aftre: 1s\n- after: 2d\n"); err == nil || !strings.Contains(err.Error(), `did you mean "after"`) || !strings.Contains(err.Error(), "write 48h") {
		t.Errorf("mistakes gave %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(web)
	f.Add(`{"items": [` + webJSON + `]}`)
	for _, text := range []string{pool, class, provisioner, nodeTemplate, betaPool} {
		f.Add(text + "---\n" + nodeTemplate)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var r Reader
		if r.ReadPaths([]string{"-"}, strings.NewReader(text)) != nil {
			return
		}
		set := r.Finish()
		for _, finding := range set.Findings {
			if finding.Line < 1 || finding.Message == "" || strings.ContainsAny(finding.String(), "\n\x1b") {
				t.Errorf("a finding that cannot be used: %#v", finding)
			}
		}
		if set.Findings.Err() != nil {
			return
		}
		// What was accepted, written as v1, is accepted again and means the same.
		for _, object := range set.Objects {
			if object.Kind != api.KindNodePool && object.Kind != api.KindEC2NodeClass {
				continue
			}
			written, err := yaml.Marshal(object.Document())
			if err != nil {
				t.Fatal(err)
			}
			again := readText(t, string(written))
			if err := again.Findings.Err(); err != nil || len(again.Objects) != 1 {
				t.Fatalf("%v in\n%s", err, written)
			}
			if diff := cmp.Diff(specOf(object.Value), specOf(again.Objects[0].Value)); diff != "" {
				t.Errorf("%s in\n%s", diff, written)
			}
		}
	})
}

func specOf(object metav1.Object) any {
	if pool, ok := object.(*api.NodePool); ok {
		return pool.Spec
	}
	return object.(*api.EC2NodeClass).Spec
}
