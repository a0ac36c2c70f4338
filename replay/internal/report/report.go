// Package report makes one HTML page of a log, which needs no other file and no network.
package report

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	_ "embed" // For the page's parts.
	"encoding/base64"
	"encoding/json"
	"errors"
	"html/template"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/replay/internal/diagnose"
	"github.com/karp-sh/karp/replay/internal/explain"
	"github.com/karp-sh/karp/replay/internal/meter"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/walk"
)

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	style string
	//go:embed draw.js
	drawScript string
	//go:embed page.js
	pageScript string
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
	// stories has the explanation of each of Chart.Nodes, or nil.
	stories []*explain.Explanation
}

type total struct{ Name, Value string }

// Build reads a log three times: for the chart, the findings and the explanations.
func Build(ctx context.Context, log *walk.Log, title string, progress func(done, total int64)) (*Page, error) {
	stage := func(n int64) func(done, total int64) {
		if progress == nil {
			return nil
		}
		return func(done, total int64) { progress(n*total+done, 3*total) }
	}
	p, damage, err := plot(ctx, log, stage(0))
	if err != nil || log.State().Seq == 0 && damage != nil {
		return nil, cmp.Or(err, damage)
	}
	page := &Page{Title: title, Chart: &p.chart, Totals: totalsOf(p.meter), Damage: damage, OtherBuilds: log.OtherBuilds()}
	// Both meet the same damage again, and give what they can.
	if page.Findings, err = diagnose.Find(ctx, log, stage(1)); err != nil && damage == nil {
		return nil, err
	}
	stories, err := explain.Nodes(ctx, log, stage(2))
	if err != nil && damage == nil {
		return nil, err
	}
	page.link(stories)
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

// link gives each node its explanation and its finding. A name that is used again has them in order.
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
	findingOf := map[string]int{}
	for i, finding := range slices.Backward(p.Findings) {
		for _, claim := range finding.Claims {
			findingOf[claim] = i + 1
		}
	}
	for _, finding := range p.Findings {
		p.Chart.Findings = append(p.Chart.Findings, [2]int64{finding.Start.UnixMilli(), finding.End.UnixMilli()})
	}
	p.stories = make([]*explain.Explanation, len(p.Chart.Nodes))
	for i, n := range p.Chart.Nodes {
		n.Finding = findingOf[n.Claim]
		if key := keyOf(n.Claim, n.Node); len(queues[key]) > 0 {
			p.stories[i], queues[key] = queues[key][0], queues[key][1:]
		}
	}
}

// Write gives the page. Its content security policy lets only its own script run, and nothing be fetched.
func (p *Page) Write(out io.Writer) error {
	parsed, err := template.New("page").Funcs(template.FuncMap{
		"time":     func(ms int64) string { return tell.Time(ms).Format(time.DateTime) },
		"duration": func(fromMs, toMs int64) string { return describe.Duration(toMs - fromMs) },
		"next":     func(i int) int { return i + 1 },
	}).Parse(layout)
	if err != nil {
		return err
	}
	stories, err := p.packedStories()
	if err != nil {
		return err
	}
	script := drawScript + pageScript
	return parsed.Execute(out, struct {
		*Page
		Policy, Stories string
		Style           template.CSS
		Script          template.JS
	}{
		Page: p, Stories: stories, Style: template.CSS(style), Script: template.JS(script),
		Policy: "default-src 'none'; base-uri 'none'; form-action 'none'; style-src " + digest(style) + "; script-src " + digest(script),
	})
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// packedStories compresses the explanations, which would otherwise be nearly all of the file.
func (p *Page) packedStories() (string, error) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(zip).Encode(p.stories), zip.Close())
	return base64.StdEncoding.EncodeToString(packed.Bytes()), err
}
