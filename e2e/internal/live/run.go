//go:build e2e

package live

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/karp-sh/karp/e2e/internal/demand"
)

// Run plays some demands at once, each to every autoscaler. Each leaves its files in a new folder under out.
func Run(t testing.TB, programs Programs, out string, demands ...demand.Demand) []Outcome {
	t.Helper()
	outcomes, sides := make([]Outcome, len(demands)), make([][]*side, len(demands))
	for i, d := range demands {
		dir := filepath.Join(out, string(d.Name))
		if err := os.Mkdir(dir, 0o750); err != nil {
			t.Fatal(err)
		}
		for _, autoscaler := range autoscalers() {
			sides[i] = append(sides[i], newSide(t, autoscaler, programs, dir))
		}
		// Before the start, so that it takes no CPU from the others, and a mistake shows at once.
		simulated := simulate(sides[i][0].Cluster, programs.Karp, d, dir)
		outcomes[i] = Outcome{Demand: d.Name, Seed: d.Seed, Seconds: d.Duration.Seconds(), Simulated: simulated}
	}
	players, ctx := errgroup.WithContext(t.Context())
	start := time.Now()
	for i, d := range demands {
		t.Logf("playing %s until %s", d.Name, start.Add(d.Duration).Format(time.TimeOnly))
		for _, s := range sides[i] {
			players.Go(func() error {
				figures, err := s.play(ctx, d, start)
				// Its log should end with its figures, though another demand goes on.
				s.process.Kill()
				if err == nil && (figures.Forbidden > 0 || figures.Launches == 0) {
					t.Errorf("the comparison is void: %s launched %d instances, and %d of its requests were forbidden", s.files, figures.Launches, figures.Forbidden)
				}
				*outcomes[i].of(s.autoscaler) = figures
				return err
			})
		}
	}
	if err := players.Wait(); err != nil {
		t.Fatal(err)
	}
	return outcomes
}
