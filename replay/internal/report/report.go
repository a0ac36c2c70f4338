// Package report makes one HTML page of a log, which needs no other file and no network.
package report

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/replay/internal/diagnose"
	"github.com/karp-sh/karp/replay/internal/explain"
	"github.com/karp-sh/karp/replay/internal/meter"
	"github.com/karp-sh/karp/replay/internal/walk"
)

// Page is a report that is ready to be written.
type Page struct {
	Title    string
	Findings []diagnose.Finding
	Chart    *chart
	Totals   []total
	// OtherBuilds names the versions, other than this build's, that wrote the log.
	OtherBuilds []string
	// Damage says what could not be read.
	Damage error
	// LeftOut says which pods the page has no room for.
	LeftOut string

	pods *podColumns
	// stories has the explanation of each of Chart.Nodes, or nil.
	stories []*explain.Explanation
}

type total struct{ Name, Value string }

// Build reads a log three times: for the chart, the findings and the explanations.
func Build(ctx context.Context, log *walk.Log, title string, progress func(done, total int64)) (*Page, error) {
	return build(ctx, log, title, endedPodsKept, progress)
}

func build(ctx context.Context, log *walk.Log, title string, podLimit int, progress func(done, total int64)) (*Page, error) {
	stage := func(n int64) func(done, total int64) {
		if progress == nil {
			return nil
		}
		return func(done, total int64) { progress(n*total+done, 3*total) }
	}
	p, damage, err := plot(ctx, log, podLimit, stage(0))
	if err != nil || log.State().Seq == 0 && damage != nil {
		return nil, cmp.Or(err, damage)
	}
	page := &Page{Title: title, Chart: &p.chart, Totals: totalsOf(p.spend.Meter), Damage: damage, OtherBuilds: log.OtherBuilds(), pods: p.roster.columns(&p.chart)}
	if r := p.roster; r.leftOut > 0 {
		page.LeftOut = fmt.Sprintf("A report holds the last %d pods that ended. Its lists, its search and its curve of evictions lack %s, which ended by %s. "+
			"For those, use karp-replay explain.", r.limit, describe.Count(r.leftOut, "pod"), timeText(r.leftOutUntilMs))
	}
	// Both meet the same damage again, and give what they can.
	if page.Findings, err = diagnose.FindWithClaims(ctx, log, stage(1)); err != nil && damage == nil {
		return nil, err
	}
	stories, err := explain.Nodes(ctx, log, stage(2))
	if err != nil && damage == nil {
		return nil, err
	}
	page.link(stories)
	page.mark()
	return page, ctx.Err()
}

func totalsOf(m *meter.Meter) []total {
	return []total{
		{"Launches", strconv.Itoa(meter.Total(m.Launches))},
		{"Removals", strconv.Itoa(meter.Total(m.Removals))},
		{"Evictions", strconv.Itoa(m.Evictions)},
		{"Most nodes", strconv.Itoa(m.PeakNodes)},
		{"Pods waited", describe.Duration(m.WaitMs)},
		{"Cost", describe.Dollars(int64(math.Round(m.CostMicros)))},
	}
}

// link gives each node its explanation. A name that is used again has them in order.
func (p *Page) link(stories []*explain.Explanation) {
	keyOf := func(claim, node string) hostKey {
		if claim != "" {
			return hostKey{claim: claim}
		}
		return hostKey{node: node}
	}
	queues := map[hostKey][]*explain.Explanation{}
	for _, story := range stories {
		key := keyOf(story.Claim, story.Node)
		queues[key] = append(queues[key], story)
	}
	p.stories = make([]*explain.Explanation, len(p.Chart.Nodes))
	for i, n := range p.Chart.Nodes {
		if key := keyOf(n.Claim, n.Node); len(queues[key]) > 0 {
			p.stories[i], queues[key] = queues[key][0], queues[key][1:]
		}
	}
}

// mark gives each finding its nodes: those of its claims, and any that its evidence names.
func (p *Page) mark() {
	byName := map[string][]*node{}
	for _, n := range p.Chart.Nodes {
		for _, name := range slices.Compact([]string{n.Claim, n.Node}) {
			byName[name] = append(byName[name], n)
		}
	}
	delete(byName, "")
	for _, f := range p.Findings {
		marked := finding{Kind: f.Kind, Summary: f.Summary, FromMs: f.Start.UnixMilli(), ToMs: f.End.UnixMilli(), More: len(f.Claims) >= diagnose.ClaimsKept}
		add := func(names []string, atMs int64) {
			for _, name := range names {
				if n := bearerAt(byName[name], atMs); n != nil {
					marked.Nodes = append(marked.Nodes, n.index)
				}
			}
		}
		add(f.Claims, marked.ToMs)
		for _, fact := range f.Facts {
			add(nameLike.FindAllString(fact.Text, -1), fact.Time.UnixMilli())
		}
		slices.Sort(marked.Nodes)
		marked.Nodes = slices.Compact(marked.Nodes)
		p.Chart.Findings = append(p.Chart.Findings, marked)
	}
}

var nameLike = regexp.MustCompile(`\w([\w./-]*\w)?`)

// bearerAt picks, of the nodes that have had one name, the last to appear by a time, or else the first.
func bearerAt(namesakes []*node, ms int64) (bearer *node) {
	for _, n := range namesakes {
		if bearer == nil || n.FromMs <= ms {
			bearer = n
		}
	}
	return bearer
}
