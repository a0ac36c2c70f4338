package phrase

import (
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
	valid := []string{"spec", "limits", "requirements", "In", "weight", "weights"}
	for name, want := range map[string]string{
		"requirments":              "requirements",
		"LIMITS":                   "limits",
		"sepc":                     "spec",
		"in":                       "In",
		"wieght":                   "weight",
		"Gt":                       "",
		"":                         "",
		"consolidation":            "",
		strings.Repeat("x", 1<<20): "",
	} {
		if got, ok := Nearest(name, valid); got != want || ok != (want != "") {
			t.Errorf("Nearest(%.20q) = %q, %v; want %q", name, got, ok, want)
		}
	}
}

func TestHint(t *testing.T) {
	if got, want := DidYouMean("limit", []string{"limits"}), `; did you mean "limits"?`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := DidYouMean("other", []string{"limits"}); got != "" {
		t.Errorf("got %q for a name that is not near", got)
	}
}
