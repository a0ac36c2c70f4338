// Package release tests what `make release` writes beside the programs.
package release

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const script = "../../../deploy/krew/manifest.sh"

// manifest has the fields of krew's that are used.
type manifest struct {
	APIVersion, Kind string
	Metadata         struct{ Name string }
	Spec             struct {
		Version, ShortDescription, Description, Caveats string
		Platforms                                       []struct {
			Selector         struct{ MatchLabels struct{ OS, Arch string } }
			URI, SHA256, Bin string
			Files            []struct{ From, To string }
		}
	}
}

func TestTheKrewManifestHasEachArchivesChecksum(t *testing.T) {
	if _, err := os.ReadFile(script); err != nil { // So that go test's cache sees it change.
		t.Fatal(err)
	}
	dir, programs := t.TempDir(), map[string]string{"linux_arm64": "kubectl-karp", "windows_amd64": "kubectl-karp.exe"}
	write := func(platforms ...string) ([]byte, error) {
		return exec.CommandContext(t.Context(), script, append([]string{"v1.2.3", "https://example.com/v1.2.3/", dir}, platforms...)...).Output()
	}
	for platform := range programs {
		if err := os.WriteFile(filepath.Join(dir, "karp_v1.2.3_"+platform+".tar.gz"), []byte(platform), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	text, err := write("linux_arm64", "windows_amd64")
	var m manifest
	if err == nil {
		err = yaml.UnmarshalStrict(text, &m)
	}
	if err != nil || m.Metadata.Name != "karp" || m.Spec.Version != "v1.2.3" || len(m.Spec.Platforms) != len(programs) {
		t.Fatalf("%v: %s", err, text)
	}
	for _, p := range m.Spec.Platforms {
		platform := strings.Join([]string{p.Selector.MatchLabels.OS, p.Selector.MatchLabels.Arch}, "_")
		if p.URI != "https://example.com/v1.2.3/karp_v1.2.3_"+platform+".tar.gz" || p.SHA256 != fmt.Sprintf("%x", sha256.Sum256([]byte(platform))) ||
			p.Bin != programs[platform] || p.Files[0].From != p.Bin {
			t.Errorf("got %+v", p)
		}
	}
	if _, err := write("darwin_arm64"); err == nil {
		t.Error("an archive that is not there was given a checksum")
	}
}
