package convert

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

func converted(t *testing.T, input string) string {
	t.Helper()
	result, err := Read([]string{"-"}, strings.NewReader(input), nil)
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	if err := result.WriteYAML(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestJSONLosesOnlyTheQuotesThatMeanNothing(t *testing.T) {
	data := map[string]string{}
	for _, text := range []string{
		"plain", "100m", "yes", "N", "off", "true", "null", "~", "", "20", "1e3", "0x1f", "0o7", ".inf", "1:30", "2026-01-01T00:00:00Z", "<<",
		"a: b", "a #b", "*a", "- a", " a", "a ", "a\nb\n", "a\n  b", "\n a", "a\n\tb", "a \nb", "a\r\nb", "a\u2028b", "é",
	} {
		data[text] = text
	}
	input, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]string{"name": "c"}, "data": data})
	if err != nil {
		t.Fatal(err)
	}
	text := converted(t, string(input))
	var got struct{ Data map[string]any }
	if err := yaml.Unmarshal([]byte(text), &got); err != nil || !strings.Contains(text, "\nkind: ConfigMap\n") || !strings.Contains(text, " 100m: 100m\n") {
		t.Fatalf("%v in:\n%s", err, text)
	}
	want := map[string]any{}
	for key, value := range data {
		want[key] = value
	}
	if diff := cmp.Diff(want, got.Data); diff != "" {
		t.Error(diff)
	}
}

func TestQuotesInYAMLStay(t *testing.T) {
	const input = "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: \"c\"\n"
	if got := converted(t, input); got != input {
		t.Errorf("got %s", got)
	}
}
