package acceptance

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/logio/journal"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay"
)

// run is a simulation that has ended, and its log.
type run struct {
	*sim.Result
	t      testing.TB
	source replay.Source
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func simulate(t testing.TB, s *scenario.Scenario, guard bool) run {
	t.Helper()
	dir := t.TempDir()
	result := must(sim.Run(t.Context(), s, sim.Options{LogDir: dir, Override: scenario.Settings{"guard": fmt.Sprint(guard)}}))(t)
	return run{result, t, replay.Source{Paths: []string{dir}}}
}

// watched gives the log that a shadow would have kept of the same run: what was observed, and of the
// decisions only the refusals, which a shadow makes too.
func (r run) watched() run {
	r.t.Helper()
	reader := must(journal.OpenReader(r.source.Paths[0]))(r.t)
	defer reader.Close()
	var events []*pb.Event
	for entry, err := reader.Next(); !errors.Is(err, io.EOF); entry, err = reader.Next() {
		event := must(entry, err)(r.t).Event
		if event == nil || event.GetPass() != nil || event.GetOutcome() != nil || event.GetDecision() != nil && event.GetDecision().GetRefuse() == nil {
			continue
		}
		if epoch := event.GetEpoch(); epoch != nil {
			epoch.Role = pb.Epoch_ROLE_SHADOW
		}
		if claim := event.GetClaim(); claim != nil {
			claim.Planned, claim.Reserved, claim.Launch = nil, nil, nil
		}
		event.Seq = uint64(len(events) + 1)
		events = append(events, event)
	}
	return r.holding(events)
}

// holding gives the run another log.
func (r run) holding(events []*pb.Event) run {
	r.t.Helper()
	dir := r.t.TempDir()
	writer := must(journal.OpenWriter(dir, eventlog.Options{NoSync: true}, nil))(r.t)
	must(0, errors.Join(writer.StartSegment(&pb.Snapshot{}), writer.Append(events), writer.Close()))(r.t)
	return run{r.Result, r.t, replay.Source{Paths: []string{dir}}}
}

// variant is the examples as they are, or under another seed with other names, types and codes.
type variant struct {
	seed    uint64
	renamed *strings.Replacer
}

func eachVariant(t *testing.T, test func(*testing.T, variant)) {
	t.Helper()
	t.Run("as shipped", func(t *testing.T) { test(t, variant{1, strings.NewReplacer()}) })
	t.Run("renamed", func(t *testing.T) {
		test(t, variant{77, strings.NewReplacer(
			"batch/v1", "batch/v1", "batch", "crunch", "report", "nightly", "t3a.large", "m5a.large", "m5a.large", "t3a.large", "132", "7",
			"node-health-agent", "fixer", "services", "apps", "small-workers", "minions", "name: api}", "name: shop}", "default/api", "default/shop",
			"name: stable", "name: steady", "name: web", "name: front", "default/web", "default/front", "deployment/web", "deployment/front", "name: burst", "name: flood", "nodepool: burst", "nodepool: flood",
			"NodePool burst", "NodePool flood",
		)})
	})
}

// load reads an example, with the variant's names and any further changes to its text.
func (v variant) load(t *testing.T, name string, changes ...string) *scenario.Scenario {
	t.Helper()
	dir, examples := t.TempDir(), os.DirFS("../../../examples")
	err := fs.WalkDir(examples, ".", func(path string, entry fs.DirEntry, err error) error {
		to := filepath.Join(dir, v.renamed.Replace(path))
		if err != nil || entry.IsDir() {
			return os.MkdirAll(to, 0o700)
		}
		text := strings.NewReplacer(changes...).Replace(string(must(fs.ReadFile(examples, path))(t)))
		return os.WriteFile(to, []byte(v.renamed.Replace(text)), 0o600)
	})
	s := must(scenario.Load(filepath.Join(must(dir, err)(t), name+".yaml")))(t)
	s.Seed = v.seed
	return s
}

func (v variant) names(texts ...string) []string {
	for i := range texts {
		texts[i] = v.renamed.Replace(texts[i])
	}
	return texts
}

const nodeClass = `
  - apiVersion: karpenter.k8s.aws/v1
    kind: EC2NodeClass
    metadata: {name: default}
    spec:
      role: node
      amiSelectorTerms: [{alias: al2023@latest}]
      subnetSelectorTerms: [{tags: {cluster: test}}]
      securityGroupSelectorTerms: [{tags: {cluster: test}}]`

// pool takes more keys for its spec, each with a comma after it.
func pool(spec, types string) string {
	return `
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: main}
    spec: {` + spec + ` template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [
      {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}, {key: node.kubernetes.io/instance-type, operator: In, values: [` + types + `]}]}}}`
}

func deployment(name string, replicas int, cpu string) string {
	return fmt.Sprintf(`
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: %[2]d, selector: {matchLabels: {app: %[1]s}}, template: {
      metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: main, image: app, resources: {requests: {cpu: %[3]q, memory: 256Mi}}}]}}}}`, name, replicas, cpu)
}

func parse(t *testing.T, text string, manifests ...string) *scenario.Scenario {
	t.Helper()
	path := filepath.Join(t.TempDir(), "scenario.yaml")
	text += "\nmanifests:" + nodeClass + strings.Join(manifests, "") + "\n"
	return must(scenario.Load(must(path, os.WriteFile(path, []byte(text), 0o600))(t)))(t)
}

// diagnose requires exactly these kinds, in order.
func (r run) diagnose(kinds ...string) []replay.Finding {
	r.t.Helper()
	findings := r.findings()
	if got := phrase.Each(findings, func(f replay.Finding) string { return string(f.Kind) }); !slices.Equal(got, kinds) {
		r.t.Fatalf("found %v, want %v:\n%+v", got, kinds, findings)
	}
	return findings
}

// findings requires that each has evidence that is in the log, and that they claim no money that was not spent.
func (r run) findings() []replay.Finding {
	r.t.Helper()
	findings := must(replay.Diagnose(r.t.Context(), r.source))(r.t)
	if len(findings) > 0 {
		r.checkDollars(findings)
	}
	for _, f := range findings {
		if len(f.Evidence) == 0 || f.Cause == "." || f.Remedy == "." || f.End.Before(f.Start) {
			r.t.Errorf("a finding is not whole: %+v", f)
		}
		for _, fact := range []replay.Line{f.Facts[0], f.Facts[len(f.Facts)-1]} {
			found := false
			err := replay.Events(r.t.Context(), r.source, replay.Filter{FirstSeq: fact.Seq, LastSeq: fact.Seq}, func(e replay.Event) error {
				found = e.TimeMs == fact.Time.UnixMilli()
				return nil
			})
			if err != nil || !found {
				r.t.Errorf("the log has no such event (%v): %+v", err, fact)
			}
		}
	}
	return findings
}

// explain gives an explanation as text, a line for each of its lines.
func (r run) explain(kind, name, at string) string {
	r.t.Helper()
	return textOf(must(replay.Explain(r.t.Context(), r.source, kind, name, at))(r.t))
}

func textOf(e *replay.Explanation) string {
	text := e.Summary
	for _, section := range e.Sections {
		text += "\n" + section.Question
		for _, line := range section.Lines {
			text += fmt.Sprintf("\n%s #%d %s", line.Time.Format("15:04"), line.Seq, line.Text)
		}
	}
	return text
}

// decisions returns the sequence numbers of one kind of decision whose words hold a text.
func (r run) decisions(kind, text string) (seqs []string) {
	r.t.Helper()
	err := replay.Events(r.t.Context(), r.source, replay.Filter{Kinds: []string{kind}}, func(e replay.Event) error {
		if strings.Contains(e.Text, text) {
			seqs = append(seqs, fmt.Sprint(e.Seq))
		}
		return nil
	})
	if err != nil || len(seqs) == 0 {
		r.t.Fatalf("no %s with %q: %v", kind, text, err)
	}
	return seqs
}

// says requires that the text holds the parts, in this order.
func says(t testing.TB, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", part, text)
		}
	}
}
