package diagnose

import (
	"fmt"
	"testing"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/replay/internal/tell"
)

func episode(kind Kind, hour int64, name string) *incident {
	i := &incident{kind: kind, pool: "main", word: func(*incident) wording { return wording{summary: "It broke"} }}
	at := tell.Mark{Seq: uint64(hour), TimeMs: hour * model.Hour}
	i.span(at.TimeMs, at.TimeMs+model.Minute)
	i.cite(at.Say("It began"))
	i.concerns(fmt.Sprint("claim-", hour))
	if name != "" {
		i.victims.add(victim{name: name, downMs: model.Minute})
	}
	return i
}

func TestYearsOfIncidentsTakeBoundedRoomAndAreAllCounted(t *testing.T) {
	const hours = 3 * episodesKept
	var c casebook
	for hour := int64(1); hour <= hours; hour++ {
		// Every tenth outage has a cause, which is known only after it.
		if c.report(episode(NoReadyPod, hour, "Deployment shop/web")); hour%10 == 0 {
			c.report(episode(PoolLost, hour, ""))
		}
		if len(c.episodes) > episodesKept || c.alike.Len() > 2 {
			t.Fatalf("%d episodes and %d merged ones are kept", len(c.episodes), c.alike.Len())
		}
	}
	findings := c.findings()
	if len(findings) != 2 {
		t.Fatalf("got %+v", findings)
	}
	for n, want := range []int64{hours - hours/10, hours / 10} {
		f := findings[n]
		if f.Summary != fmt.Sprintf("It broke. It happened %d times.", want) || f.Workloads[0].DownSeconds != 60*want ||
			len(f.Claims) != min(int(want), ClaimsKept) || len(f.Facts) != firstFacts+lastFacts {
			t.Errorf("want %d times: %+v", want, f)
		}
	}
}
