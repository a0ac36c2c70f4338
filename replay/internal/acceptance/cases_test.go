package acceptance

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/replay"
)

const cases = "../../../internal/test/cases/testdata/"

// firstRelease is a log that testdata/first-release/record.sh wrote.
func firstRelease(t *testing.T, name string) run {
	return run{t: t, source: replay.Source{Paths: []string{filepath.Join("testdata", "first-release", name)}}}
}

// asRecorded loads a case as record.sh does, for as long as a log lasts.
func asRecorded(t *testing.T, path string, log run) *scenario.Scenario {
	t.Helper()
	s, summary := must(scenario.Load(path+".yaml"))(t), must(replay.Summarize(t.Context(), log.source))(t)
	s.Duration = summary.End.Sub(summary.Start).Round(10 * time.Minute)
	s.Timeline = slices.DeleteFunc(s.Timeline, func(step scenario.Step) bool { return step.At >= s.Duration })
	if s.Catalog == nil {
		s.Catalog = parse(t, "duration: 1m\ncatalog: "+must(filepath.Abs("testdata/catalog.yaml"))(t)).Catalog
	}
	return s
}

// harmful has what the first release's log of each case shows, and what is left after an upgrade.
var harmful = []struct {
	path            string
	kinds, upgraded string
	says            []string
}{
	{"testdata/night", "pool-lost", "pool-lost", []string{
		"lost 4 nodes at once, with 60 of its 60 pods", "6 workloads had no ready pod", "Deployment default/svc0 for 1m2s", "Deployment default/svc5 for 1m2s", "on-demand"}},
	{"testdata/stuck-eats-budget", "stuck-drain", "stuck-drain", []string{"PodDisruptionBudget default/db", "8 nodes left idle", "stood empty for up to 1h5", "disruption budget"}},
	{cases + "harm/bad-rollout", "roll-broke-pods", "roll-broke-pods", []string{"the roll went on", "kubernetes.io/arch", "18 pods kept crashing", "default/web had no ready pod for 20m", "Revert"}},
	{cases + "harm/slow-boot", "moves-called-off long-pending", "long-pending", []string{"8 of 8 disruptions", "timed out after 10m", "8 replacements launched for nothing", "Upgrade"}},
	{cases + "harm/daemon-added", "daemon-cannot-run", "", []string{"DaemonSet default/agent", "3 nodes", "too little cpu", "Upgrade"}},
	{cases + "harm/last-replica-downtime", "no-ready-pod", "", []string{"replace a drifted node", "default/pair for 47.1s", "default/solo for 47.1s", "Upgrade"}},
	{cases + "harm/limit-deadlock", "stuck-drain", "", []string{"PodDisruptionBudget default/web", "nowhere to go", "limit on cpu", "pods waited 57m", "Raise spec.limits.cpu"}},
	{cases + "harm/zone-shortage", "guard-cost capacity-errors unpaid-consolidation", "capacity-errors", []string{"40 pods", "1h59m", "Upgrade"}},
	{cases + "harm/bad-config-reverted", "guard-cost never-joined", "never-joined", []string{"barred g5.xlarge", "g5.12xlarge", "$6.2", "Upgrade"}},
	{cases + "harm/bad-config-3h", "never-joined guard-cost", "never-joined", []string{"never joined", "20 pods", "55m19s", "Upgrade"}},
	{cases + "harm/ci-red-hour", "guard-cost churn-pods-failed", "", []string{"3 pods", "18m45s", "Upgrade"}},
	{cases + "living/wiggle", "churn-consolidated", "", []string{"swaps back and forth", "evictions", "evicted again and again", "Upgrade"}},
	{cases + "living/called-off", "repeated-evictions", "", []string{"Deployment default/hpa 3 times", "consolidate", "Upgrade"}},
	{cases + "living/rollout-churn", "repeated-evictions", "", []string{"Deployment default/web 3 times", "Upgrade"}},
	{cases + "living/steady", "unpaid-consolidation", "", []string{"2 of 2", "18 evictions", "Upgrade"}},
	{cases + "living/protected-jobs", "idle-nodes", "", []string{"3 nodes (s8)", "nearly empty", "do-not-disrupt", "$2.3", "Upgrade"}},
	{cases + "living/hostname-spread-shrink", "idle-nodes", "", []string{"2 nodes (s4)", "spread by hostname", "Upgrade"}},
}

// karpsOwn matches what only karp has.
var karpsOwn = regexp.MustCompile(`karp's|karp\.sh/|Upgrade|--[a-z]`)

func TestWhatTheFirstReleaseDidIsFoundAndAnUpgradeMendsIt(t *testing.T) {
	for _, c := range harmful {
		t.Run(filepath.Base(c.path), func(t *testing.T) {
			old := firstRelease(t, filepath.Base(c.path))
			findings, text := old.diagnose(strings.Fields(c.kinds)...), ""
			for _, f := range findings {
				if text += wordsOf(f) + "\n"; len(f.Claims) == 0 {
					t.Errorf("%s names no claim", f.Kind)
				}
			}
			says(t, text, c.says...)

			upgraded := simulate(t, asRecorded(t, c.path, old), true).diagnose(strings.Fields(c.upgraded)...)
			for _, f := range findings {
				if strings.HasPrefix(f.Remedy, "Upgrade") && slices.ContainsFunc(upgraded, func(left replay.Finding) bool { return left.Kind == f.Kind }) {
					t.Errorf("an upgrade does not mend %s", f.Kind)
				}
			}
			for _, f := range old.watched().findings() {
				if karpsOwn.MatchString(f.Remedy) {
					t.Errorf("another autoscaler's %s has the remedy: %s", f.Kind, f.Remedy)
				}
			}
		})
	}
}

func TestAnotherAutoscalersHarmIsFoundToo(t *testing.T) {
	for name, kinds := range map[string]string{
		"night": "pool-lost", "stuck-eats-budget": "stuck-drain", "slow-boot": "moves-called-off long-pending", "daemon-added": "daemon-cannot-run",
		"last-replica-downtime": "no-ready-pod", "protected-jobs": "idle-nodes", "wiggle": "churn-consolidated", "bad-rollout": "roll-broke-pods",
	} {
		t.Run(name, func(t *testing.T) { firstRelease(t, name).watched().diagnose(strings.Fields(kinds)...) })
	}
}

func TestALostPoolListsItsWorkloads(t *testing.T) {
	f := firstRelease(t, "night").diagnose("pool-lost")[0]
	if len(f.Workloads) != 6 || f.Workloads[0].DownSeconds != 62 || len(f.Claims) != 4 || !slices.Equal(f.Includes, []replay.FindingKind{"no-ready-pod"}) {
		t.Errorf("got %+v", f)
	}
}

func TestIdleNodesAreTheLossOfTheDrainThatUsesTheBudgetUp(t *testing.T) {
	for _, r := range []run{firstRelease(t, "stuck-eats-budget"), firstRelease(t, "stuck-eats-budget").watched()} {
		// One node is held for two and a half hours and eight are empty for two, at $0.3456 an hour.
		const want = (2.5 + 8*2) * 0.3456
		if f := r.diagnose("stuck-drain")[0]; f.Cost < 0.95*want || f.Cost > want || len(f.Claims) != 9 || !f.Ongoing {
			t.Errorf("want $%.2f: %+v", want, f)
		}
	}
}

func TestKarpenterIsNotBlamedForTheNodesOfARollout(t *testing.T) {
	run{t: t, source: replay.Source{Paths: []string{"../../testdata/beside-karpenter.karp"}}}.diagnose()
}

func TestTheGoldenLogsLoseNoMoreThanTheyCost(t *testing.T) {
	logs := must(filepath.Glob("../../testdata/golden/*/*/0000000001*.seg"))(t)
	if len(logs) == 0 {
		t.Fatal("there are no golden logs")
	}
	for _, segment := range logs {
		run{t: t, source: replay.Source{Paths: []string{filepath.Dir(segment)}}}.findings()
	}
}
