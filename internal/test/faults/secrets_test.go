package faults

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/karp-sh/karp/internal/logio/journal"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/replay"
)

func TestSecretsStayOut(t *testing.T) {
	// Every planted value begins with the secret. The pool's name shows that an output was really searched.
	const secret, public = "hunter2", "well-known"
	given, err := scenario.Load("testdata/secrets.yaml")
	must(t, err)
	var lines, told strings.Builder
	result, err := sim.Run(t.Context(), given, sim.Options{
		LogDir: filepath.Join(t.TempDir(), "log"), Logger: slog.New(slog.NewTextHandler(&lines, &slog.HandlerOptions{Level: slog.LevelDebug})),
	})
	must(t, err)
	if len(result.Launches) < 2 || len(result.Evictions) == 0 {
		t.Fatalf("%d launches and %d evictions are too few to show anything", len(result.Launches), len(result.Evictions))
	}
	source := replay.Source{Paths: result.Logs}
	must(t, replay.Events(t.Context(), source, replay.Filter{}, func(event replay.Event) error {
		_, err := fmt.Fprintln(&told, event.Text, event.Objects)
		return err
	}))
	page := filepath.Join(t.TempDir(), "report.html")
	_, err = replay.Report(t.Context(), source, page)
	must(t, err)
	report, err := os.ReadFile(page)
	must(t, err)
	for name, text := range map[string]string{
		"the decoded log":    decode(t, result.Logs[0]),
		"the log lines":      lines.String(),
		"karp-replay events": told.String(),
		"karp-replay report": string(report),
		"Kubernetes Events":  fmt.Sprint(result.Events),
		"the pool's status":  fmt.Sprint(public, result.Cluster.Pools.Named(public).Status),
	} {
		if i := strings.Index(text, secret); i >= 0 {
			t.Errorf("a secret is in %s: %.60s", name, text[i:])
		}
		if !strings.Contains(text, public) {
			t.Errorf("the pool is not named in %s", name)
		}
	}
}

func decode(t *testing.T, log string) string {
	t.Helper()
	reader, err := journal.OpenReader(log)
	must(t, err)
	defer func() { must(t, reader.Close()) }()
	var text strings.Builder
	for {
		entry, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return text.String()
		}
		must(t, err)
		text.WriteString(prototext.Format(entry.Snapshot) + prototext.Format(entry.Event))
	}
}
