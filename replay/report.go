package replay

import (
	"context"
	"io"
	"path/filepath"
	"strings"

	"github.com/karp-sh/karp/internal/logio/newfile"
	"github.com/karp-sh/karp/replay/internal/report"
)

// Reported says what a report holds.
type Reported struct {
	Findings int `json:"findings"`
	Nodes    int `json:"nodes"`
}

// Report writes a self-contained HTML page about a log to a new file. If part of the log is damaged, it
// returns both an error and the report of the rest; after any other error there is no file.
func Report(ctx context.Context, source Source, file string) (*Reported, error) {
	log, err := source.open()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	var names []string
	for _, path := range source.Paths {
		names = append(names, filepath.Base(path))
	}
	var page *report.Page
	err = newfile.Write(file, func(out io.Writer) error {
		if page, err = report.Build(ctx, log, strings.Join(names, ", "), source.Progress); err != nil {
			return err
		}
		return page.Write(out)
	})
	if err != nil {
		return nil, err
	}
	return &Reported{Findings: len(page.Findings), Nodes: len(page.Chart.Nodes)}, page.Damage
}
