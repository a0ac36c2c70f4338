package main

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/logio/journal"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/test/livetest"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
	"github.com/karp-sh/karp/replay"
)

// recording is the logs of karp-0 and karp-1 after testdata/cluster.yaml.
type recording struct {
	logs  []string
	start time.Time
	// pods and nodes are by the name of their Deployment.
	pods, nodes map[string]string
}

func require(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func record(t *testing.T) recording {
	t.Helper()
	s, err := scenario.Load("testdata/cluster.yaml")
	require(t, err)
	simulation, err := sim.New(t.Context(), s, sim.Options{LogDir: t.TempDir() + "/log", Standby: true})
	require(t, err)
	simulation.RunUntil(20 * time.Hour)
	simulation.FailOver()
	simulation.RunUntil(s.Duration)
	result, err := simulation.Finish()
	require(t, err)

	r := recording{start: s.Start, pods: map[string]string{}, nodes: map[string]string{}}
	for _, log := range result.Logs {
		r.logs = append(r.logs, inHourlySegments(t, log))
	}
	owners := map[uint64]string{}
	require(t, replay.Events(t.Context(), replay.Source{Paths: r.logs[1:]}, replay.Filter{Kinds: []string{"pod"}}, func(e replay.Event) error {
		pod := e.GetPod()
		if owner, _, named := strings.Cut(pod.GetName(), "-"); named {
			owners[pod.Id], r.pods[owner] = owner, pod.Name
		}
		if pod.GetNode() != "" {
			r.nodes[owners[pod.Id]] = pod.Node
		}
		return nil
	}))
	return r
}

// inHourlySegments copies a log with a segment for each hour and each epoch, so that a test can count them.
func inHourlySegments(t *testing.T, log string) string {
	t.Helper()
	dir := t.TempDir()
	r, readErr := journal.OpenReader(log)
	w, writeErr := journal.OpenWriter(dir, eventlog.Options{NoSync: true}, nil)
	require(t, errors.Join(readErr, writeErr))
	defer r.Close()
	var state reducer.State
	var hour int64
	for entry, err := r.Next(); !errors.Is(err, io.EOF); entry, err = r.Next() {
		require(t, err)
		if entry.Snapshot != nil {
			state, err = reducer.Restore(entry.Snapshot)
			require(t, err)
			continue
		}
		if now := entry.Event.TimeMs / time.Hour.Milliseconds(); now > hour || entry.Event.GetEpoch() != nil {
			snapshot := reducer.Snapshot(state)
			hour, snapshot.TimeMs = now, cmp.Or(snapshot.TimeMs, entry.Event.TimeMs)
			require(t, w.StartSegment(snapshot))
		}
		require(t, errors.Join(reducer.Apply(state, entry.Event), w.Append([]*pb.Event{entry.Event})))
	}
	require(t, w.Close())
	return dir
}

func (r recording) at(elapsed time.Duration) string { return r.start.Add(elapsed).Format(time.RFC3339) }

// running is a cluster in which both replicas still run.
type running struct {
	*livetest.Cluster
	t               *testing.T
	standby, leader *livetest.Replica
}

func (r recording) serve(t *testing.T) running {
	t.Helper()
	t.Setenv("KARP_NAMESPACE", "")
	c := livetest.Start(t)
	return running{c, t, c.Add("kube-system", "karp-0", r.logs[0]), c.Add("kube-system", "karp-1", r.logs[1])}
}

// says requires an exit status, and some words on either output.
func (c running) says(line string, status int, words ...string) (stdout, stderr string) {
	c.t.Helper()
	c.standby.Segments.Store(0)
	c.leader.Segments.Store(0)
	got, stdout, stderr := run(c.t, append(strings.Fields(line), "--kubeconfig", c.Kubeconfig)...)
	lacking := slices.DeleteFunc(words, func(word string) bool { return strings.Contains(stdout+stderr, word) })
	if got != status || len(lacking) > 0 {
		c.t.Errorf("%s gave status %d, want %d, and did not say %q:\n%s%s", line, got, status, lacking, stderr, stdout)
	}
	c.t.Logf("$ %s\n%s%s", line, stderr, stdout)
	return stdout, stderr
}
