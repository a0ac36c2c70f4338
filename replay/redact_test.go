package replay

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/diagnose"
	"github.com/karp-sh/karp/replay/internal/recorded"
	"github.com/karp-sh/karp/replay/internal/walk"
)

func redactedCopy(t *testing.T, log string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "public.karp")
	if _, err := Redact(t.Context(), Source{Paths: []string{log}}, file); err != nil {
		t.Fatal(err)
	}
	if v, err := Verify(t.Context(), Source{Paths: []string{file}}); err != nil || v.Divergences != 0 || v.Decisions == 0 {
		t.Fatalf("the copy verifies as %+v, %v", v, err)
	}
	return file
}

func openForTest(t *testing.T, path string) *walk.Log {
	t.Helper()
	log, err := walk.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(log.Close)
	return log
}

func decodedBytes(t *testing.T, path string) (all []byte) {
	t.Helper()
	add := func(m proto.Message) (err error) {
		all, err = proto.MarshalOptions{}.MarshalAppend(all, m)
		return err
	}
	err := openForTest(t, path).Walk(t.Context(), walk.From{}, walk.Visitor{
		Before: func(event *pb.Event) error { return add(event) }, BeforeRestore: func(r walk.Restore) error { return add(r.Snapshot) },
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestARedactedLogHoldsNoPlantedName(t *testing.T) {
	log := recorded.Unguarded(t, "testdata/private.yaml")
	before, after := decodedBytes(t, log), decodedBytes(t, redactedCopy(t, log))
	for _, planted := range []string{`secret`, `123456789012`, `192\.0\.2\.77`, `i-0[0-9a-f]{16}`, `subnet-0[0-9a-f]{16}`, `ami-0[0-9a-f]{16}`, `sg-0[0-9a-f]{16}`} {
		pattern := regexp.MustCompile(planted)
		if !pattern.Match(before) {
			t.Errorf("the original lacks %s", planted)
		}
		if at := pattern.FindIndex(after); at != nil {
			t.Errorf("the copy has %q", after[max(0, at[0]-30):min(len(after), at[1]+30)])
		}
	}
}

func TestARedactedLogNamesNoReservationOverlayOrBuffer(t *testing.T) {
	after := decodedBytes(t, redactedCopy(t, recorded.Unguarded(t, "testdata/private-capacity.yaml")))
	if at := bytes.Index(after, []byte("secret")); at >= 0 {
		t.Errorf("the copy has %q", after[max(0, at-30):min(len(after), at+30)])
	}
}

func TestARedactedLogGivesTheSameFindings(t *testing.T) {
	findings := func(t *testing.T, path string) (texts []string) {
		found, err := diagnose.Find(t.Context(), openForTest(t, path), nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, f := range found {
			texts = append(texts, fmt.Sprint(f.Kind, f.Evidence, f.Start, f.End, f.Cost, f.WaitSeconds))
		}
		return texts
	}
	paths := []string{"testdata/private.yaml", "testdata/private-capacity.yaml"}
	for _, name := range []string{"t3a-churn", "t3a-cordon", "short-jobs", "spot-to-spot", "dropped-requirements"} {
		paths = append(paths, "../examples/incidents/"+name+".yaml")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			log := recorded.Unguarded(t, path)
			if want, got := findings(t, log), findings(t, redactedCopy(t, log)); len(want) == 0 || !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestWritersNeverOverwrite(t *testing.T) {
	source := Source{Paths: []string{recorded.Unguarded(t, "../examples/incidents/runaway-launch.yaml")}}
	file := filepath.Join(t.TempDir(), "kept")
	if err := os.WriteFile(file, []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, redactErr := Redact(t.Context(), source, file)
	_, reportErr := Report(t.Context(), source, file)
	if data, _ := os.ReadFile(file); redactErr == nil || reportErr == nil || string(data) != "mine" {
		t.Errorf("got %v and %v, and the file holds %.20q", redactErr, reportErr, data)
	}
}
