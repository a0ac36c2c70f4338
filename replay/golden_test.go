package replay

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

// Each folder of testdata/golden holds logs as one build wrote them, and what verify then said of each.
// They are never written again: a change in behaviour needs a new version, and `make golden`.
func TestEveryGoldenLogReadsWholeAndThoseOfThisVersionReplayExactly(t *testing.T) {
	results, err := filepath.Glob("testdata/golden/*/*.json")
	if err != nil {
		t.Fatal(err)
	}
	current := 0
	for _, path := range results {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		var then Verification
		if err := json.Unmarshal(text, &then); err != nil {
			t.Fatal(err)
		}
		log := path[:len(path)-len(".json")]
		now, err := Verify(t.Context(), Source{Paths: []string{log}})
		if err != nil {
			t.Fatalf("%s: %v", log, err)
		}
		if now.Events != then.Events || now.Decisions != then.Decisions || now.Decisions == 0 {
			t.Errorf("%s: read %d events and %d decisions of %d and %d", log, now.Events, now.Decisions, then.Events, then.Decisions)
		}
		if len(now.VersionDifferences) > 0 {
			continue
		}
		if current++; now.Divergences > 0 {
			t.Errorf("%s: behaviour has changed; raise reducer.Version or scheduler.Version and run `make golden`. First: %+v", log, now.First[0])
		}
	}
	if current == 0 {
		t.Error("no golden log has this build's versions: run `make golden`")
	}
}
