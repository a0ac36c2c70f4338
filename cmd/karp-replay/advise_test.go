package main

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
)

// A shadow of the first release watched Karpenter evict 83 pods. That release would have evicted more, and this one fewer.
func TestAdviceOnAShadowLeadsWithKarpBesideKarpenter(t *testing.T) {
	status, out, errs := run(t, "advise", "../../replay/testdata/beside-karpenter.karp", "--skip", "policy,eviction-price,spot")
	lead := regexp.MustCompile(`^karp would have cost \$1\.\d+ and evicted [1-7]?\d pods, where Karpenter cost \$1\.72\d* and evicted 8\d\.\n`)
	if status != 0 || !lead.MatchString(out) {
		t.Errorf("status %d: %s%s", status, errs, out)
	}
	for _, want := range []string{"An estimate for", "1. Upgrade karp", "--set settings.evictionPrice=0.01", "changes of the kind spot, as asked"} {
		if !strings.Contains(out, want) {
			t.Errorf("%q is missing from %s", want, out)
		}
	}
}

func TestAdviceSaysWhenNothingHelps(t *testing.T) {
	args := []string{"advise", firstRelease + "volume", "--skip", "spot,requirements"}
	if status, out, errs := run(t, args...); status != 0 || !strings.Contains(out, "Nothing helps") || !strings.Contains(out, "SIMULATED, NO CHANGE") {
		t.Errorf("status %d: %s%s", status, errs, out)
	}
	_, out, _ := run(t, append(args, "-o", "json")...)
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(out), &fields); err != nil || string(fields["suggestions"]) != "[]" {
		t.Errorf("%v: %s", err, out)
	}
	for _, name := range strings.Fields("start end shadow evictionPrice recorded unchanged doubtful baseline rejected notTried assumptions simulations") {
		if value := string(fields[name]); value == "" || value == "null" {
			t.Errorf("%s is %q", name, value)
		}
	}
}
