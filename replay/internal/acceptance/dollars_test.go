package acceptance

import (
	"regexp"
	"strconv"

	"github.com/karp-sh/karp/internal/text/units"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay"
	"github.com/karp-sh/karp/replay/internal/meter"
	"github.com/karp-sh/karp/replay/internal/walk"
)

var dollars = regexp.MustCompile(`\$([0-9]+\.[0-9]+)(/h)?`)

// checkDollars holds the findings together to the bill, and each figure in their words to the bill or the highest price.
func (r run) checkDollars(findings []replay.Finding) {
	r.t.Helper()
	const rounding = 0.005
	bill, peak, lost := must(replay.Summarize(r.t.Context(), r.source))(r.t).Cost, r.peakPrice(), 0.0
	for _, f := range findings {
		lost += f.Cost
		for _, figure := range dollars.FindAllStringSubmatch(wordsOf(f), -1) {
			if amount := must(strconv.ParseFloat(figure[1], 64))(r.t); figure[2] == "" && amount > bill+rounding || figure[2] != "" && amount > peak+rounding {
				r.t.Errorf("%s claims %s, of a cluster that cost $%v and at most $%v/h", f.Kind, figure[0], bill, peak)
			}
		}
	}
	if lost > bill+1e-4 {
		r.t.Errorf("the findings lose $%v of $%v: %+v", lost, bill, findings)
	}
}

func (r run) peakPrice() float64 {
	r.t.Helper()
	log, m := must(walk.Open(r.source.Paths...))(r.t), meter.New()
	defer log.Close()
	var peakMicros int64
	must(0, log.Walk(r.t.Context(), walk.From{}, walk.Visitor{
		AfterRestore: func(walk.Restore) error { m.Restored(log.State()); return nil },
		Before:       func(event *pb.Event) error { m.Before(log.State(), event); return nil },
		After: func(event *pb.Event) error {
			m.After(log.State(), event)
			peakMicros = max(peakMicros, m.PriceMicros)
			return nil
		},
	}))(r.t)
	return units.Dollars(peakMicros)
}
