package api

import (
	"encoding/json"
	"testing"
	"time"
)

// An API server refuses a claim whose spec differs in any way from the stored one.
func TestClaimSpecIsWrittenAsItWasRead(t *testing.T) {
	const head = `{"requirements":[],"nodeClassRef":{"group":"g","kind":"k","name":"n"}`
	for _, rest := range []string{`}`, `,"expireAfter":"Never"}`, `,"terminationGracePeriod":"90m0s","expireAfter":"720h"}`} {
		var spec NodeClaimSpec
		if err := json.Unmarshal([]byte(head+rest), &spec); err != nil {
			t.Fatal(err)
		}
		if written, err := json.Marshal(spec.DeepCopy()); err != nil || string(written) != head+rest {
			t.Errorf("read %s, wrote %s (%v)", head+rest, written, err)
		}
	}
}

// An empty list means no budget, whereas a missing one gets the default.
func TestEmptyBudgetsStayEmpty(t *testing.T) {
	written, err := json.Marshal((&Disruption{Budgets: []Budget{}}).DeepCopy())
	if err != nil || string(written) != `{"budgets":[]}` {
		t.Errorf("wrote %s (%v)", written, err)
	}
}

func TestDurations(t *testing.T) {
	for text, duration := range map[Duration]time.Duration{
		"0s": 0, "10s": 10 * time.Second, "10m": 10 * time.Minute, "720h": 720 * time.Hour, "1h10m": 70 * time.Minute, "1h0m5s": 3605 * time.Second,
	} {
		if parsed, err := text.Parse(); err != nil || parsed != duration || DurationOf(duration) != text {
			t.Errorf("%s parses as %v (%v), and %v is written %s", text, parsed, err, duration, DurationOf(duration))
		}
	}
	for _, text := range []Duration{"", Never, "-1h", "30d"} {
		if _, err := text.Parse(); err == nil {
			t.Errorf("%q parses", text)
		}
	}
}
