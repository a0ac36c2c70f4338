package preflight

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/text/describe"
)

// Topic is what one check is about.
type Topic string

// The checks, in the order in which they are shown.
const (
	KubernetesRights Topic = "kubernetes-rights"
	AWSRights        Topic = "aws-rights"
	Karpenter        Topic = "karpenter"
	Classes          Topic = "classes"
	Pools            Topic = "pools"
	UserData         Topic = "user-data"
	DryRun           Topic = "dry-run"
	Nodes            Topic = "nodes"
	Pods             Topic = "pods"
)

// Result is how a check ended, and how grave a finding is.
type Result string

// The results. A finding is a Warning or an Error.
const (
	NotRun  Result = "not-run"
	Passed  Result = "ok"
	Warning Result = "warning"
	Error   Result = "error"
)

// Report is the answer.
type Report struct {
	// Ready means that there is no error.
	Ready    bool      `json:"ready"`
	Checks   []*Check  `json:"checks"`
	Findings []Finding `json:"findings"`
}

// Check sums one topic up.
type Check struct {
	Name   Topic  `json:"name"`
	Result Result `json:"result"`
	// Covered says what was looked at, or why nothing was.
	Covered string `json:"covered"`
}

// Finding is one obstacle or doubt, with all the objects that it holds for.
type Finding struct {
	Severity Result   `json:"severity"`
	Check    Topic    `json:"check"`
	Objects  []string `json:"objects"`
	Message  string   `json:"message"`
}

func newReport() *Report {
	r := &Report{Ready: true, Findings: []Finding{}}
	for _, topic := range []Topic{KubernetesRights, AWSRights, Karpenter, Classes, Pools, UserData, DryRun, Nodes, Pods} {
		r.Checks = append(r.Checks, &Check{topic, NotRun, "an error of another check is in the way"})
	}
	return r
}

func (r *Report) order(topic Topic) int {
	return slices.IndexFunc(r.Checks, func(c *Check) bool { return c.Name == topic })
}

// ran notes that a check was made.
func (r *Report) ran(topic Topic, covered string) {
	check := r.Checks[r.order(topic)]
	if check.Covered = covered; check.Result == NotRun {
		check.Result = Passed
	}
}

func (r *Report) skip(topic Topic, why string) { r.Checks[r.order(topic)].Covered = why }

// add joins a finding to any that says the same of other objects. The object may be empty.
func (r *Report) add(severity Result, topic Topic, object, message string) {
	if check := r.Checks[r.order(topic)]; check.Result != Error {
		check.Result = severity
	}
	r.Ready = r.Ready && severity != Error
	i := slices.IndexFunc(r.Findings, func(f Finding) bool { return f.Message == message && f.Check == topic && f.Severity == severity })
	if i < 0 {
		i, r.Findings = len(r.Findings), append(r.Findings, Finding{severity, topic, []string{}, message})
	}
	if f := &r.Findings[i]; object != "" && !slices.Contains(f.Objects, object) {
		f.Objects = append(f.Objects, object)
	}
}

// sort puts errors first, since "error" is before "warning".
func (r *Report) sort() {
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		if a.Severity != b.Severity {
			return strings.Compare(string(a.Severity), string(b.Severity))
		}
		return r.order(a.Check) - r.order(b.Check)
	})
}

// WriteTable writes the checks, the findings and the verdict.
func (r *Report) WriteTable(w io.Writer) error {
	table := cli.NewTable(w, "CHECK", "RESULT", "COVERED")
	for _, check := range r.Checks {
		table.Row(string(check.Name), string(check.Result), check.Covered)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	text, counts := "\n", map[Result]int{}
	for _, f := range r.Findings {
		counts[f.Severity]++
		parts := slices.DeleteFunc([]string{string(f.Severity), string(f.Check), describe.List(f.Objects), f.Message}, func(part string) bool { return part == "" })
		text += describe.Clean(strings.Join(parts, ": ")) + "\n"
	}
	verdict := "karp can lead this cluster"
	if !r.Ready {
		verdict = "Do not hand this cluster over yet"
	}
	_, err := fmt.Fprintf(w, "%s%s: %s and %s.\n", text, verdict, describe.Count(counts[Error], "error"), describe.Count(counts[Warning], "warning"))
	return err
}
