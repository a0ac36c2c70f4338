package main

import (
	"strings"
	"testing"

	pb "github.com/karp-sh/karp/proto"
)

func TestStateDiagnoseAndExplain(t *testing.T) {
	flaw := &pb.Flaw{Kind: pb.Flaw_KIND_DROPPED_KEY, Field: "spec.x", Message: "\x1b[2Jgone"}
	flawed := fileWith(t, captureOf(t, &pb.Event{Kind: &pb.Event_Pool{Pool: &pb.Pool{Name: "main", Flaws: []*pb.Flaw{flaw}}}}))
	sound := fileWith(t, captureOf(t, &pb.Event{Kind: &pb.Event_Pool{Pool: &pb.Pool{Name: "main"}}}))
	for _, c := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{"diagnose", sound}, 0, "No findings."},
		{[]string{"diagnose", sound, "-o", "json"}, 0, `"findings": []`},
		{[]string{"diagnose", flawed}, 0, `\x1b[2Jgone`},
		{[]string{"diagnose", flawed, "-o", "json"}, 0, `"kind": "dropped-key"`},
		{[]string{"explain", flawed, "pool", "main"}, 0, `\x1b[2Jgone`},
		{[]string{"explain", flawed, "NodePool/main", "-o", "json"}, 0, `"sections"`},
		{[]string{"explain", flawed, "main"}, 2, "name a log, a kind"},
		{[]string{"explain", flawed, "pod", "web-0"}, 2, `no pod "web-0"`},
		{[]string{"state", sound}, 0, "may be incomplete"},
		{[]string{"state", sound, "--manifests"}, 0, "kind: NodePool"},
		{[]string{"state", sound, "--at", "+2h"}, 2, "outside the log"},
	} {
		status, stdout, stderr := run(t, c.args...)
		if all := stdout + stderr; status != c.status || !strings.Contains(all, c.want) || strings.Contains(all, "\x1b") {
			t.Errorf("%v: status %d: %q", c.args, status, all)
		}
	}
}
