package whatif

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/manifest"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/text/phrase"
	"github.com/karp-sh/karp/replay"
)

const shop, shopManifests = "testdata/shop.yaml", "testdata/shop-manifests.yaml"

// shopWith returns the shop's manifests with pairs of texts replaced.
func shopWith(t *testing.T, pairs ...string) string {
	t.Helper()
	file, err := os.ReadFile(shopManifests)
	if err != nil {
		t.Fatal(err)
	}
	text := string(file)
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(text, pair[0]) {
			t.Fatalf("the manifests have no %q", pair[0])
		}
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	return text
}

func editOf(text string) Edit { return Edit{Manifests: []string{"-"}, Stdin: strings.NewReader(text)} }

func objectsIn(t *testing.T, text string) *scenario.Manifests {
	t.Helper()
	set, err := manifest.ReadSound([]string{"-"}, strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return scenario.Objects(manifest.All[metav1.Object](set)...)
}

func applying(t *testing.T, at time.Duration, text string) func(*scenario.Scenario) {
	return func(s *scenario.Scenario) {
		s.Timeline = append(s.Timeline, scenario.Step{At: at, Apply: objectsIn(t, text)})
	}
}

func preview(t *testing.T, source replay.Source, edit Edit) *Forecast {
	t.Helper()
	f, err := Preview(t.Context(), source, edit)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func namesOf(nodes []Node) []string {
	return slices.Sorted(slices.Values(phrase.Each(nodes, func(n Node) string { return n.Name })))
}

func mentions(texts []string, part string) bool {
	return strings.Contains(strings.Join(texts, "\n"), part)
}

func TestAPreviewListsEveryNodeThatAnEditDrifts(t *testing.T) {
	const file = "testdata/preview-edit.yaml"
	edit, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	// This build prefers the sixth generation from the start, so it takes one more to drift its nodes.
	today := logOf(t, "testdata/preview-before.yaml")
	if f := preview(t, today, Edit{Manifests: []string{file}}); len(f.Changes) != 1 || f.With.Removals != 0 {
		t.Errorf("got %+v", f)
	}
	for generation, c := range map[string]struct {
		source replay.Source
		edit   string
	}{
		"5": {replay.Source{Paths: []string{"testdata/preview-before-first-release"}}, string(edit)},
		"6": {today, strings.Replace(string(edit), "'5'", "'6'", 1)},
	} {
		f := preview(t, c.source, editOf(c.edit))
		if f.NodesNow != 3 || f.NodesReplaced != 3 || len(f.Replaced) != 3 || f.Evictions != 6 || !f.Settled || f.Without.Removals != 0 || f.MonthlyCostBefore != f.MonthlyCostNow {
			t.Fatalf("got %+v", f)
		}
		for _, node := range f.Replaced {
			if !strings.Contains(node.Why, "instance-generation="+generation) || !slices.Equal(node.Fields, []string{"spec.template.spec.requirements"}) {
				t.Errorf("got %+v", node)
			}
		}
	}
}

func TestWhatIfAndDiffTellOfDriftAndOfATimePastTheEnd(t *testing.T) {
	source := replay.Source{Paths: []string{"testdata/preview-before-first-release"}}
	question := Question{Manifests: []string{"testdata/preview-edit.yaml"}, Since: "3h", Until: "+3h"}
	e := estimate(t, source, question, "")
	d, err := Diff(t.Context(), source, question, 0)
	if err != nil || e.NodesDrifted != 3 || d.NodesDrifted != 3 {
		t.Fatalf("whatif has %+v, and diff %+v, %v", e, d, err)
	}
	for _, notes := range [][]string{e.Notes, d.Notes} {
		if !mentions(notes, "replace 3 of 3 nodes") || !mentions(notes, "the log ends at") || !mentions(notes, "the log begins at") {
			t.Errorf("got %q", notes)
		}
	}
}

func TestUnchangedManifestsChangeNothing(t *testing.T) {
	source := logOf(t, shop)
	same := editOf(shopWith(t))
	same.Settings = map[string]string{"guard": "false"}
	// An HPA's Deployment gives no replicas. The log cannot show an image.
	for _, edit := range []Edit{same, editOf(shopWith(t, "  replicas: 10\n", "", "web:1", "web:2"))} {
		f := preview(t, source, edit)
		if len(f.Changes)+f.With.Launches+f.With.Removals+f.With.Evictions+f.With.PendingPods != 0 || f.With.Seconds > 1 || f.MonthlyCostAfter != f.MonthlyCostNow {
			t.Errorf("got %+v", f)
		}
		if !mentions(f.Warnings, "--new-image") || !mentions(f.Warnings, "default/web") {
			t.Errorf("the warnings are %q", f.Warnings)
		}
	}
}

// The truth is the recorded scenario, run on with the edit applied at the log's end.
func TestAPreviewMatchesTheEditApplied(t *testing.T) {
	source := logOf(t, shop)
	for field, c := range map[string]struct {
		pairs    []string
		replaced int
	}{
		"spec.template.metadata.labels":           {[]string{"release: one", "release: two"}, 4},
		"spec.template.spec.requirements":         {[]string{"[m5.xlarge]", "[c6i.xlarge]"}, 4},
		"spec.role":                               {[]string{"role: node", "role: other"}, 4},
		"image":                                   {[]string{"v20250101", "v20250202"}, 4},
		"spec.securityGroupSelectorTerms":         {[]string{"securityGroupSelectorTerms: [{tags: {use: test}}]", "securityGroupSelectorTerms: [{id: sg-0123}]"}, 4},
		"spec.replicas (10 to 20)":                {[]string{"replicas: 10", "replicas: 20"}, 0},
		"spec.replicas (2 to 5)":                  {[]string{"replicas: 2", "replicas: 5"}, 0},
		"spec.template.spec.containers.resources": {[]string{"cpu: 100m", "cpu: 1200m"}, 4},
		"spec.limits":                             {[]string{"cpu: 1000}", "cpu: 2000}"}, 0},
	} {
		t.Run(field, func(t *testing.T) {
			edit := editOf(shopWith(t, c.pairs...))
			edit.Base = []string{shopManifests}
			f := preview(t, source, edit)
			if len(f.Changes) != 1 || !slices.Equal(f.Changes[0].Fields, []string{field}) || f.NodesReplaced != c.replaced || !f.Settled {
				t.Errorf("got %+v", f)
			}
			s, err := scenario.Load(shop)
			if err != nil {
				t.Fatal(err)
			}
			start := s.Duration
			applying(t, start, shopWith(t, c.pairs...))(s)
			s.Duration += time.Duration(f.With.Seconds)*time.Second + 30*time.Minute
			truth, err := sim.Run(t.Context(), s, sim.Options{})
			if err != nil {
				t.Fatal(err)
			}
			var gone []string
			var took time.Duration
			for _, instance := range truth.Terminations {
				if instance.Launched < start && instance.Stopped > start {
					gone, took = append(gone, instance.Node), instance.Stopped-start
				}
			}
			slices.Sort(gone)
			near := func(got, want float64) bool { return math.Abs(got-want) <= 0.15*want }
			if !slices.Equal(namesOf(f.Replaced), gone) || !near(float64(f.Evictions), float64(len(truth.Evictions))) || !near(f.MonthlyCostAfter, monthly(truth.PriceMicros())) {
				t.Errorf("applied, it replaces %v with %d evictions and costs %v; the preview has %+v", gone, len(truth.Evictions), monthly(truth.PriceMicros()), f)
			}
			if got := time.Duration(f.Seconds) * time.Second; took > 0 && (got-took).Abs() > took/4 {
				t.Errorf("applied, it takes %v, and the preview has %v", took, got)
			}
		})
	}
}

func TestAPreviewNamesWhatBlocks(t *testing.T) {
	source := logOf(t, shop)
	for name, c := range map[string]struct {
		pairs []string
		kind  ObstacleKind
		text  string
	}{
		"a PodDisruptionBudget": {[]string{"minAvailable: 9", "minAvailable: 10"}, podBudget, "default/web"},
		"do-not-disrupt":        {[]string{"{labels: {app: db}}", `{labels: {app: db}, annotations: {karpenter.sh/do-not-disrupt: "true"}}`}, doNotDisrupt, "default/db-"},
		"a budget":              {[]string{`nodes: "1"`, `nodes: "0"`}, poolBudget, "allows no node"},
		"a limit":               {[]string{"cpu: 1000}", "cpu: 16}"}, limit, "limit on cpu"},
		"a taint":               {[]string{"      requirements:", "      taints: [{key: special, effect: NoSchedule}]\n      requirements:"}, noRoom, "does not tolerate"},
	} {
		t.Run(name, func(t *testing.T) {
			edit := editOf(shopWith(t, append(c.pairs, "release: one", "release: two")...))
			edit.Limits.NodesReplaced = new(3)
			f := preview(t, source, edit)
			blocks := func(o Obstacle) bool { return o.Kind == c.kind && o.Lasting && strings.Contains(o.Text, c.text) }
			if f.NodesBlocked == 0 || f.NodesBlocked+f.NodesReplaced != 4 || !f.Settled || !slices.ContainsFunc(f.Obstacles, blocks) || len(f.Blocked[0].BlockedBy) == 0 {
				t.Errorf("got %+v", f)
			}
			if !mentions(f.Breaches, "4 nodes would have to go") {
				t.Errorf("the breaches are %q", f.Breaches)
			}
		})
	}
}

func TestAPreviewWaitsForABudgetsWindow(t *testing.T) {
	// The log ends on a Monday morning.
	source := logOf(t, shop)
	text := shopWith(t, "release: one", "release: two", `{nodes: "1"}`, `{nodes: "1"}, {nodes: "0", schedule: "0 0 * * mon", duration: 48h}`)
	const untilWednesday = 38*3600 + 1800
	if f := preview(t, source, editOf(text)); f.NodesReplaced != 4 || !f.Settled || f.Seconds < untilWednesday || f.Seconds > untilWednesday+3600 || !strings.Contains(f.Obstacles[0].Text, "0 0 * * mon") {
		t.Errorf("got %+v", f)
	}
	short := editOf(text)
	short.Horizon, short.Limits.Evictions = 2*time.Hour, new(5)
	if f := preview(t, source, short); f.NodesBlocked != 4 || f.Settled || !mentions(f.Breaches, "has not settled after 2h") {
		t.Errorf("got %+v", f)
	}
}

func TestAPreviewOfWorkloads(t *testing.T) {
	source := logOf(t, shop)
	huge := preview(t, source, editOf(shopWith(t, "cpu: 1000m", "cpu: 9")))
	if len(huge.Pending) != 1 || huge.Pending[0].Workload != "Deployment default/web" || huge.PodsPending != 5 || !strings.Contains(huge.Pending[0].Why, "cpu 9") {
		t.Errorf("a rollout of pods that fit nowhere gives %+v", huge)
	}
	job := preview(t, source, editOf(shopWith(t, "{name: report}\nspec:", "{name: other}\nspec:\n  parallelism: 2", "cpu: 10m", "cpu: 3")))
	if len(job.Changes) != 1 || !job.Changes[0].Added || job.With.Launches != 2 || job.MonthlyCostIncrease <= 0 || job.Seconds == 0 {
		t.Errorf("a new Job gives %+v", job)
	}
	image := editOf(shopWith(t, "web:1", "web:2"))
	image.Base = []string{shopManifests}
	if f := preview(t, source, image); len(f.Changes) != 1 || f.With.Launches == 0 || f.Seconds < 80 || len(f.Warnings) != 0 {
		t.Errorf("a rollout for an image gives %+v", f)
	}
	if f := preview(t, source, editOf(shopWith(t, "replicas: 10", "replicas: 1", "minAvailable: 9", "minAvailable: 0"))); f.NodesReplaced < 2 || f.MonthlyCostIncrease >= 0 {
		t.Errorf("a scale-down gives %+v", f)
	}
}

func TestWhatHappensAnywayIsNotTheEdits(t *testing.T) {
	rolling := []string{"release: one", "release: two"}
	source := logOf(t, shop, applying(t, 29*time.Minute, shopWith(t, rolling...)))
	f := preview(t, source, editOf(shopWith(t, append(rolling, "cpu: 1000}", "cpu: 2000}")...)))
	if f.NodesReplaced+f.NodesBlocked+f.Evictions != 0 || len(f.Anyway) != 4 || f.With.Evictions < 10 || f.MonthlyCostIncrease != 0 {
		t.Errorf("another limit in mid roll gives %+v", f)
	}
	if f := preview(t, source, editOf(shopWith(t))); len(f.Spared) < 3 {
		t.Errorf("a revert gives %+v", f)
	}
}

func TestASavingCountsOnlyIfItIsDueSoon(t *testing.T) {
	// c5.xlarge saves $0.022 an hour, which pays for three evictions and a launch only after hours.
	source, cheaper := logOf(t, shop), shopWith(t, "[m5.xlarge]", "[m5.xlarge, c5.xlarge]")
	if f := preview(t, source, editOf(cheaper)); f.With.Removals != 0 || !f.Settled {
		t.Errorf("got %+v", f)
	}
	eager := editOf(cheaper)
	eager.Settings = map[string]string{"eviction-price": "0"}
	if f := preview(t, source, eager); f.NodesReplaced != 4 || f.Replaced[0].Reason != "underutilized" || f.MonthlyCostIncrease >= 0 {
		t.Errorf("got %+v", f)
	}
}

func TestAHaltedRollGoesOnOnlyAfterAnEditOfItsTemplate(t *testing.T) {
	broken := []string{"release: one", "release: two"}
	source := logOf(t, shop, applying(t, 5*time.Minute, shopWith(t, broken...)), func(s *scenario.Scenario) {
		crash := scenario.PodRule{Name: "web", Node: scenario.NodeFilter{Labels: map[string]string{"release": "two"}}, RunFor: time.Second, ExitCode: 1}
		s.World.Pods = []scenario.PodRule{crash}
	})
	free := slices.Concat(broken, []string{"minAvailable: 9", "minAvailable: 1"})
	if f := preview(t, source, editOf(shopWith(t, free...))); len(f.Anyway) != 3 || !mentions(f.Anyway[0].BlockedBy, "has halted") {
		t.Errorf("got %+v", f)
	}
	resumed := slices.Concat(free, []string{`graceful-expiry: "true"`, `graceful-expiry: "true", karp.sh/resume-roll: "1"`})
	for _, pairs := range [][]string{resumed, slices.Concat(free, []string{"release: two", "release: three"})} {
		if f := preview(t, source, editOf(shopWith(t, pairs...))); f.NodesReplaced < 3 || f.NodesBlocked > 0 {
			t.Errorf("%q gives %+v", pairs, f)
		}
	}
}

func TestAPreviewOfSettingsAndImages(t *testing.T) {
	lone := shopWith(t, "replicas: 10", "replicas: 1", "minAvailable: 9", "minAvailable: 0", "replicas: 2", "replicas: 0")
	source := logOf(t, shop, func(s *scenario.Scenario) { s.Manifests = objectsIn(t, lone) })
	image := Edit{NewImages: []string{"default"}}
	plain := preview(t, source, image)
	if plain.NodesReplaced != 1 || !strings.Contains(plain.Replaced[0].Why, "a new image") || len(plain.Obstacles) != 0 {
		t.Fatalf("got %+v", plain)
	}
	image.Settings = map[string]string{"start-before-evict": "true"}
	if f := preview(t, source, image); len(f.Changes) != 2 || f.Seconds < plain.Seconds+30 || f.Seconds > plain.Seconds+120 || f.Obstacles[0].Kind != lastReplica {
		t.Errorf("got %+v, and without the setting %d s", f, plain.Seconds)
	}
}

func TestOnAShadowLogKarpTakesKarpentersPlace(t *testing.T) {
	source := replay.Source{Paths: []string{"../testdata/beside-karpenter.karp"}}
	if e := estimate(t, source, Question{Since: "-1m"}, ""); !e.Shadow || !mentions(e.Notes, "Karpenter's place") {
		t.Errorf("got %+v", e)
	}
	// Karpenter's claims have none of karp's hashes.
	class, _, _ := strings.Cut(shopWith(t), "---")
	f := preview(t, source, editOf(class+"  tags: {new: tag}\n"))
	if f.NodesReplaced+len(f.Anyway) != f.NodesNow || !slices.Contains(f.Replaced[0].Fields, "spec.tags") || !mentions(f.Assumptions, "Karpenter's place") {
		t.Errorf("got %+v", f)
	}
}

func TestAPreviewReadsOnlyTheEndOfALog(t *testing.T) {
	source := logOf(t, shop, func(s *scenario.Scenario) {
		s.Duration = 3 * time.Hour
		s.Timeline = []scenario.Step{{At: 20 * time.Minute, Every: 20 * time.Minute, Times: 3, Restart: &scenario.Restart{}}}
	})
	if err := os.Truncate(filepath.Join(source.Paths[0], "0000000002.seg"), 100); err != nil {
		t.Fatal(err)
	}
	if _, err := Fork(t.Context(), source, Question{}, ""); err == nil {
		t.Error("whatif does not meet the damage")
	}
	if f := preview(t, source, Edit{NewImages: []string{"default"}}); f.NodesReplaced != 4 {
		t.Errorf("got %+v", f)
	}
}

func TestABadEditNamesItsCause(t *testing.T) {
	source := replay.Source{Paths: []string{"testdata/preview-before-first-release"}}
	for want, edit := range map[string]Edit{
		"no edit":              {},
		`did you mean "defaul`: {NewImages: []string{"defaultt"}},
		"horizon":              {NewImages: []string{"default"}, Horizon: -time.Hour},
		"not both":             {Manifests: []string{"-"}, Base: []string{"-"}},
		"absent.yaml":          {NewImages: []string{"default"}, Base: []string{"absent.yaml"}},
		"budgets":              editOf(shopWith(t, `nodes: "1"`, `nodes: "many"`)),
	} {
		if _, err := Preview(t.Context(), source, edit); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAPodThatIsNotDrainedCountsAsEvicted(t *testing.T) {
	tolerant := []string{"      restartPolicy: Never\n", "      restartPolicy: Never\n      tolerations: [{operator: Exists}]\n"}
	source := logOf(t, shop, func(s *scenario.Scenario) { s.Manifests = objectsIn(t, shopWith(t, tolerant...)) })
	f := preview(t, source, editOf(shopWith(t, append(tolerant, "release: one", "release: two")...)))
	undrained := slices.DeleteFunc(slices.Clone(f.Evicted), func(e Eviction) bool { return !e.Undrained })
	if f.Evictions != f.With.Evictions+1 || len(undrained) != 1 || undrained[0].Workload != "Job default/report" || undrained[0].Seconds == 0 {
		t.Errorf("got %+v", f)
	}
}

func TestAPreviewWarnsOfHarmThatComesLater(t *testing.T) {
	source := logOf(t, shop)
	for warning, pairs := range map[string][]string{
		"NodePool general will have cpu 16 against a limit of 4": {"cpu: 1000}", "cpu: 4}"},
		"PodDisruptionBudget default/web will allow no eviction": {"minAvailable: 9", "minAvailable: 10"},
		"": {"cpu: 1000}", "cpu: 20}", "minAvailable: 9", "minAvailable: 8"},
	} {
		edit := editOf(shopWith(t, pairs...))
		edit.Base = []string{shopManifests}
		if f := preview(t, source, edit); len(f.Warnings) != min(len(warning), 1) || !mentions(f.Warnings, warning) {
			t.Errorf("want %q, got %q", warning, f.Warnings)
		}
	}
}
