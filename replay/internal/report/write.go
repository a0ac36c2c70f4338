package report

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/replay/internal/explain"
	"github.com/karp-sh/karp/replay/internal/tell"
)

var (
	//go:embed page/page.html
	layout string
	//go:embed page/page.css
	style string
	//go:embed page/*.js
	scriptFiles embed.FS
)

// scripts make up one script, in this order.
var scripts = []string{"base", "search", "pen", "curves", "lanes", "address", "panel", "view", "input"}

// storiesInBundle is how many explanations the page unpacks to show one.
const storiesInBundle = 200

// data is what the script reads. Each part is gzipped JSON.
type data struct {
	Chart      []byte   `json:"chart"`
	Pods       []byte   `json:"pods"`
	Stories    [][]byte `json:"stories"`
	BundleSize int      `json:"bundleSize"`
}

// Write gives the page. Its content security policy lets only its own script run, and nothing be fetched.
func (p *Page) Write(out io.Writer) error {
	parsed, err := template.New("page").Funcs(template.FuncMap{
		"time":     timeText,
		"duration": func(fromMs, toMs int64) string { return describe.Duration(toMs - fromMs) },
		"next":     func(i int) int { return i + 1 },
	}).Parse(layout)
	if err != nil {
		return err
	}
	packed, packErr := p.data()
	script, scriptErr := wholeScript()
	if err := errors.Join(packErr, scriptErr); err != nil {
		return err
	}
	return parsed.Execute(out, struct {
		*Page
		Data   data
		Policy string
		Style  template.CSS
		Script template.JS
	}{
		Page: p, Data: packed, Style: template.CSS(style), Script: template.JS(script),
		Policy: "default-src 'none'; base-uri 'none'; form-action 'none'; style-src " + digest(style) + "; script-src " + digest(script),
	})
}

func timeText(ms int64) string { return tell.Time(ms).Format(time.DateTime) }

func wholeScript() (string, error) {
	var whole strings.Builder
	for _, name := range scripts {
		text, err := scriptFiles.ReadFile("page/" + name + ".js")
		if err != nil {
			return "", err
		}
		whole.Write(text)
	}
	return whole.String(), nil
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func (p *Page) data() (data, error) {
	var failure error
	d := data{Chart: pack(p.Chart, &failure), Pods: pack(p.pods, &failure), BundleSize: storiesInBundle}
	for bundle := range slices.Chunk(p.stories, storiesInBundle) {
		d.Stories = append(d.Stories, pack(bundle, &failure))
	}
	return d, failure
}

func pack[T *chart | *podColumns | []*explain.Explanation](value T, failure *error) []byte {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	*failure = errors.Join(*failure, json.NewEncoder(zip).Encode(value), zip.Close())
	return packed.Bytes()
}
