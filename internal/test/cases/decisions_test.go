package cases

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/test/pinned"
	"github.com/karp-sh/karp/replay"
)

// Each file of testdata/decisions is all that karp decides in a scenario, in words.
func TestDecisionsAreAsPinned(t *testing.T) {
	for _, path := range []string{
		"../../../examples/quickstart.yaml", incident("t3a-churn"),
		"testdata/lifecycle/merge.yaml", "testdata/lifecycle/replace.yaml", "testdata/lifecycle/roll-back.yaml",
		"testdata/lifecycle/drift-under-budget.yaml", "testdata/lifecycle/volume.yaml",
		"testdata/timed/crash-in-launch.yaml",
	} {
		name := strings.TrimSuffix(filepath.Base(path), ".yaml")
		t.Run(name, func(t *testing.T) {
			pinned.Require(t, "testdata/decisions/"+name+".txt", play(t, must(scenario.Load(path))(t)).transcript())
		})
	}
}

var machineName = regexp.MustCompile(`\b(node|i)-[0-9a-f]{12,}`)

// transcript numbers claims, machines and disruptions in order. Their own names come from sequence numbers,
// which one more event anywhere would change.
func (r *run) transcript() string {
	var text strings.Builder
	var renames []string
	claims, moves := 0, 0
	err := replay.Events(r.t.Context(), replay.Source{Paths: r.Logs}, replay.Filter{Kinds: []string{"decision"}}, func(e replay.Event) error {
		switch d := e.GetDecision(); {
		case d.GetCreateClaim() != nil:
			claims++
			renames = append(renames, d.GetCreateClaim().Claim.Name, fmt.Sprint("claim-", claims))
		case d.GetStartMove() != nil:
			moves++
			renames = append(renames, fmt.Sprintf("disruption %d", e.Seq), fmt.Sprint("disruption #", moves))
		}
		fmt.Fprintf(&text, "%s  %s\n", time.UnixMilli(e.Event.TimeMs).Sub(r.given.Start).Truncate(time.Second), e.Text)
		return nil
	})
	if err != nil {
		r.t.Fatal(err)
	}
	// The later of two numbers may begin with the earlier, so it is tried first.
	var laterFirst []string
	for i := len(renames) - 2; i >= 0; i -= 2 {
		laterFirst = append(laterFirst, renames[i:i+2]...)
	}
	numbers := map[string]int{}
	return machineName.ReplaceAllStringFunc(strings.NewReplacer(laterFirst...).Replace(text.String()), func(name string) string {
		if numbers[name] == 0 {
			numbers[name] = len(numbers) + 1
		}
		prefix, _, _ := strings.Cut(name, "-")
		return fmt.Sprint(prefix, "-", numbers[name])
	})
}
