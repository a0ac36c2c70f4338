package main

import (
	"errors"
	"fmt"
	"html"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/logio/journal"
	"github.com/karp-sh/karp/internal/test/pinned"
	pb "github.com/karp-sh/karp/proto"
)

// The first release wrote these logs. testdata/first-release holds what this build answers about each.
const firstRelease = "../../replay/testdata/golden/reducer1-policy1/"

var firstReleaseLogs = map[string][]string{
	// With the moment to ask for the state at, and what to explain then.
	"merge":             {"+20m", "claim default-lkpsdjbm", "pool default"},
	"volume":            {"+20s", "pod default/db-0"},
	"t3a-churn":         {"+30m", "claim batch-xtlbnk2b", "decision 36"},
	"never-initializes": {"+10m", "pod default/web-6b67cbb987-n9mpb", "claim default-lkpsdjbm"},
	"expired-with-pdb":  {"end", "node node-73fa6b976ef7"},
}

// answersAbout asks every command about a log. Each must succeed, or find something, and name the log's build once.
func answersAbout(t *testing.T, log string, about []string) map[string]string {
	t.Helper()
	scratch := t.TempDir()
	at, page, redacted := about[0], filepath.Join(scratch, "report.html"), filepath.Join(scratch, "redacted.karp")
	ask := func(args ...string) string {
		status, out, errs := run(t, args...)
		if mentions := strings.Count(out+errs, "replays its decisions exactly"); status != 2 && mentions != 1 {
			t.Errorf("%v names the log's build %d times", args, mentions)
		}
		return strings.NewReplacer(log, "LOG", scratch, "SCRATCH").Replace(fmt.Sprintf("%s%s(exit status %d)\n", errs, out, status))
	}
	answers := map[string]string{
		"verify": ask("verify", log), "summary": ask("summary", log), "state": ask("state", log, "--at", at), "diagnose": ask("diagnose", log),
		"diff": ask("diff", log), "cost": ask("cost", log, "--by", "workload"),
		"whatif": ask("whatif", log, "--set", "guard=true"), "report": ask("report", log, "--out", page), "redact": ask("redact", log, "--out", redacted),
	}
	for _, subject := range about[1:] {
		answers["explain"] += ask(slices.Concat([]string{"explain", log}, strings.Fields(subject), []string{"--at", at})...)
	}
	answers["report"] += visibleText(t, page)
	answers["redact"] += ask("state", redacted, "--at", at) + ask("diagnose", redacted)
	return answers
}

// visibleText gives what a page says above its chart, without the log's name.
func visibleText(t *testing.T, path string) string {
	t.Helper()
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	_, text, _ := strings.Cut(string(page), "<dl")
	text, _, _ = strings.Cut("<dl"+text, `<h2 id="chart-title"`)
	text = html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(text, " "))
	return regexp.MustCompile(`\s*\n\s*`).ReplaceAllString(regexp.MustCompile(` +`).ReplaceAllString(text, " "), "\n")
}

func TestLogsOfTheFirstReleaseKeepAnswering(t *testing.T) {
	for name, about := range firstReleaseLogs {
		t.Run(name, func(t *testing.T) {
			answers := answersAbout(t, firstRelease+name, about)
			var text strings.Builder
			for _, command := range slices.Sorted(maps.Keys(answers)) {
				if strings.Contains(answers[command], "(exit status 2)") {
					t.Errorf("%s failed: %s", command, answers[command])
				}
				fmt.Fprintf(&text, "==== %s\n%s\n", command, answers[command])
			}
			pinned.Require(t, "testdata/first-release/"+name+".txt", text.String())
		})
	}
}

// A build that required one more kind of an old log would never find it in sync. So does this one, of a
// copy that lacks one kind's listing, and the pinned answers must show that.
func TestThePinnedAnswersShowALogThatIsNeverInSync(t *testing.T) {
	changed := map[string]bool{}
	for name, about := range firstReleaseLogs {
		sound, mute := answersAbout(t, firstRelease+name, about), answersAbout(t, withoutAListing(t, firstRelease+name), about)
		for command := range sound {
			changed[command] = changed[command] || sound[command] != mute[command]
		}
	}
	for _, command := range []string{"summary", "state", "diagnose", "explain", "whatif", "report", "redact"} {
		if !changed[command] {
			t.Errorf("no pinned answer of %s would change", command)
		}
	}
}

func withoutAListing(t *testing.T, log string) string {
	t.Helper()
	const dropped = pb.ObjectKind_OBJECT_KIND_LIMIT_RANGE
	dir := t.TempDir()
	r, readErr := journal.OpenReader(log)
	w, writeErr := journal.OpenWriter(dir, eventlog.Options{NoSync: true}, nil)
	if err := errors.Join(readErr, writeErr); err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	for entry, err := r.Next(); !errors.Is(err, io.EOF); entry, err = r.Next() {
		if sync := entry.Event.GetSync(); sync.GetKind() == dropped {
			sync.Lost = true
		}
		if memory := entry.Snapshot.GetMemory(); memory != nil {
			memory.Synced = slices.DeleteFunc(memory.Synced, func(kind pb.ObjectKind) bool { return kind == dropped })
		}
		switch {
		case err != nil:
		case entry.Snapshot != nil:
			err = w.StartSegment(entry.Snapshot)
		default:
			err = w.Append([]*pb.Event{entry.Event})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return dir
}
