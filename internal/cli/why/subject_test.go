package why

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestSplitTakesKubectlsSpellings(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Mkdir("jobs", 0o700); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"po web-0":                     "[] {pod web-0}",
		"deploy/web":                   "[] {deployment web}",
		"Deployments.v1.apps shop/web": "[] {deployment shop/web}",
		"a.karp b.karp sts/shop/db":    "[a.karp b.karp] {statefulset shop/db}",
		"nodeclaims.karpenter.sh x":    "[] {claim x}",
		"pod deploy/web-0":             "[] {pod deploy/web-0}",
		"pod.karp node/n":              "[pod.karp] {node n}",
		"jobs pod/web-0":               "[jobs] {pod web-0}",
		"jobs nightly":                 "[] {job nightly}",
		"":                             "error",
		"pod":                          "error",
		"pod/":                         "error",
		"service web":                  "error",
	} {
		logs, subject, err := Split(strings.Fields(line))
		if got := fmt.Sprint(logs, subject); err == nil && got != want || err != nil && want != "error" {
			t.Errorf("%q gave %s, %v; want %s", line, got, err, want)
		}
	}
}
