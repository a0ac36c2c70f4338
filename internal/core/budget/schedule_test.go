package budget

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/robfig/cron/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/projection"
)

// The schedule has its own calendar, since the pure packages cannot use package time.
func TestWindowsAgreeWithTheCronLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	lines := []string{"0 7 * * *", "*/20 9-17 * * mon-fri", "30 4 1,15 * 5", "0 0 29 2 *", "@monthly", "45 23 31 * *", "0 22 * jan,jul sun"}
	open := 0
	for _, zone := range []string{"UTC", "America/New_York", "Asia/Kathmandu", "Australia/Sydney"} {
		for _, line := range lines {
			schedule, err := cron.ParseStandard("TZ=" + zone + " " + line)
			if err != nil {
				t.Fatal(err)
			}
			pool := &api.NodePool{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"karp.sh/budget-time-zone": zone}}}
			if err := yaml.Unmarshal([]byte(`{disruption: {budgets: [{nodes: "0", duration: 9h30m, schedule: "`+line+`"}]}}`), &pool.Spec); err != nil {
				t.Fatal(err)
			}
			projected := projection.Pool(pool).Object.GetPool()
			for i := range 400 {
				now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(random.Int64N(4*365*86400)) * time.Second)
				if i%2 == 0 {
					now = schedule.Next(now).Add(time.Duration(random.IntN(700)-60) * time.Minute)
				}
				want := !schedule.Next(now.Add(-570 * time.Minute)).After(now)
				if got := windowEndMs(projected.Budgets[0], projected.TimeZone, now.UnixMilli()) != 0; got != want {
					t.Fatalf("%q in %s at %v: in force = %v, want %v", line, zone, now, got, want)
				}
				if want {
					open++
				}
			}
		}
	}
	if open < 1000 {
		t.Errorf("only %d of the times fell in a window", open)
	}
}
