package phrase

import "testing"

func TestClipNeverSplitsACharacter(t *testing.T) {
	for bytes, want := range []string{"", "a", "a", "aé", "aé", "aéb", "aéb"} {
		if got := Clip("aé\xffb", bytes); got != want {
			t.Errorf("%d bytes: got %q, want %q", bytes, got, want)
		}
	}
}
