//go:build e2e

package e2e

import (
	"bytes"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/karp-sh/karp/e2e/internal/demand"
	"github.com/karp-sh/karp/e2e/internal/live"
	"github.com/karp-sh/karp/e2e/internal/site"
	"github.com/karp-sh/karp/internal/cli"
)

var (
	liveDemands   = flag.String("live.demands", "", "the demands to play, with spaces between")
	liveSeed      = flag.Uint64("live.seed", 1, "the demands' seed")
	liveLength    = flag.Duration("live.length", 0, "cut each demand short (0: do not)")
	liveTogether  = flag.Bool("live.together", false, "play the demands at once")
	liveKarp      = flag.String("live.karp", "", "the karp to measure")
	liveKarpenter = flag.String("live.karpenter", "", "the program that bench/cmd/karpenter builds")
	liveProvider  = flag.String("live.provider", "", "the folder of the module of Karpenter's AWS provider")
	liveOut       = flag.String("live.out", "", "an empty folder for the result and the logs")
)

// BenchmarkLive compares karp with a running Karpenter. `make bench-live` runs it.
func BenchmarkLive(b *testing.B) {
	if slices.Contains([]string{*liveDemands, *liveKarp, *liveKarpenter, *liveProvider, *liveOut}, "") {
		b.Fatal("a -live flag is missing: run make bench-live")
	}
	demands, atOnce := chosenDemands(b), 1
	if *liveTogether {
		atOnce = len(demands)
	}
	programs := live.Programs{Karp: *liveKarp, Karpenter: site.Karpenter{Program: *liveKarpenter, ProviderModule: *liveProvider}}
	var result live.Result
	for round := range slices.Chunk(demands, atOnce) {
		// A benchmark of its own, so that its clusters are gone before the next round.
		passed := b.Run(string(round[0].Name), func(b *testing.B) {
			for _, outcome := range live.Run(b, programs, *liveOut, round...) {
				result.Add(outcome)
			}
		})
		if !passed {
			break
		}
	}
	if len(result.Demands) < len(demands) {
		b.Fatal("not every demand was played to its end, so there is no result")
	}
	var text bytes.Buffer
	err := cli.WriteJSON(&text, result)
	if err := errors.Join(err, os.WriteFile(filepath.Join(*liveOut, "result.json"), text.Bytes(), 0o600), result.WriteText(os.Stdout)); err != nil {
		b.Fatal(err)
	}
}

func chosenDemands(b *testing.B) (demands []demand.Demand) {
	for name := range strings.FieldsSeq(*liveDemands) {
		d, err := demand.New(demand.Name(name), *liveSeed)
		if err != nil {
			b.Fatal(err)
		}
		if *liveLength > 0 {
			d = d.Cut(*liveLength)
		}
		demands = append(demands, d)
	}
	if len(demands) == 0 {
		b.Fatal("no demand is named")
	}
	return demands
}
