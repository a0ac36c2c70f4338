package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/logio/live"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/test/livetest"
	"github.com/karp-sh/karp/replay"
)

func TestARunningCluster(t *testing.T) {
	r := record(t)
	for name, test := range map[string]func(*testing.T, recording){
		"answers as its logs do":              answersAsItsLogsDo,
		"is a source for every command":       isASourceForEveryCommand,
		"sends only what a question needs":    sendsOnlyWhatIsNeeded,
		"takes kubectl's flags":               takesKubectlsFlags,
		"answers without a replica":           answersWithoutAReplica,
		"is followed to another leader":       isFollowedToAnotherLeader,
		"is found with few rights":            isFoundWithFewRights,
		"is told from another karp beside it": isToldFromAnother,
	} {
		t.Run(name, func(t *testing.T) { test(t, r) })
	}
}

func TestTheLongerLogOfTwoShadowsIsReadToItsEnd(t *testing.T) {
	s, err := scenario.Load("testdata/cluster.yaml")
	require(t, err)
	s.Shadow = true
	dir := filepath.Join(t.TempDir(), "log")
	simulation, err := sim.New(t.Context(), s, sim.Options{LogDir: dir})
	require(t, err)
	simulation.RunUntil(s.Duration)
	result, err := simulation.Finish()
	require(t, err)
	shorter, longer := inHourlySegments(t, result.Logs[0]), inHourlySegments(t, result.Logs[0])
	segments, err := filepath.Glob(filepath.Join(shorter, "*.seg"))
	require(t, err)
	for _, segment := range segments[:len(segments)/2] {
		require(t, os.Remove(segment))
	}
	recording{logs: []string{shorter, longer}}.serve(t).says("why deploy/huge -n shop", 0, "1 pod is pending")
}

// logNames differ between a cluster and its folders, and a story within one log has none.
var logNames = regexp.MustCompile(`,?\s*"log": ?"[^"]*"`)

func answersAsItsLogsDo(t *testing.T, r recording) {
	c := r.serve(t)
	for _, line := range []string{
		"state", "state --at -3h", "state --at " + r.at(19*time.Hour+11*time.Minute), "state --at +5m", "state --at 12:20",
		"summary --since start", "diagnose --since start",
		"events --since -11h --until -10h", "events --since +19h --until +21h --kind decision", "events --since 12:00",
		"explain pod shop/" + r.pods["huge"], "explain pod shop/" + r.pods["export"], "explain pod shop/" + r.pods["cart"],
		"explain pod shop/" + r.pods["cart"] + " --at " + r.at(19*time.Hour+10*time.Minute+30*time.Second),
		"explain pod default/" + r.pods["web"] + " --since start",
		"explain node " + r.nodes["cart"], "explain node " + r.nodes["export"],
	} {
		got, _ := c.says(line+" -o json", 0)
		words := strings.Fields(strings.TrimSuffix(line, " --since start"))
		status, want, errs := run(t, slices.Concat(words[:1], r.logs, words[1:], []string{"-o", "json"})...)
		if diff := cmp.Diff(logNames.ReplaceAllString(want, ""), logNames.ReplaceAllString(got, "")); diff != "" || status != 0 || want == "" {
			t.Errorf("%s: %s%s", line, errs, diff)
		}
	}
	c.says("why node "+r.nodes["cart"], 0, " of karp-0 ")
	c.says("events --since -1h -o json", 0, `"log":"karp-1"`)
	c.says("state --at 2020-01-01", 2, "holds nothing up to 2020-01-01")
	if _, stderr := c.says("events --since 1m --until 2100-01-01", 0); !strings.Contains(stderr, "has not come yet") {
		t.Errorf("a time to come gives %q", stderr)
	}
	c.says("events --since 1h --until 2h", 2, "ends before it begins")
	c.says("summary --since yesterday", 2, `"yesterday" is not a time`)
}

func isASourceForEveryCommand(t *testing.T, r recording) {
	c, scratch, copies := r.serve(t), t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", copies)
	rest := map[string]string{
		"why": "pool general", "explain": "pool/general", "state": "--at -1m", "top": "--at -1m", "preview": "--new-image default",
		"report": "--out " + filepath.Join(scratch, "page.html"), "redact": "--out " + filepath.Join(scratch, "public.karp"),
	}
	for _, command := range commands() {
		line := command.Name() + " " + rest[command.Name()]
		if need := needs[command.Name()]; need != moment && need != lately {
			line += " --since 20m"
		}
		if c.says(line, 0); c.leader.Segments.Load() == 0 {
			t.Errorf("%s did not ask the leader", line)
		}
	}
	if left, _ := os.ReadDir(copies); len(left) > 0 {
		t.Errorf("%s was left behind", left[0].Name())
	}
}

func sendsOnlyWhatIsNeeded(t *testing.T, r recording) {
	c := r.serve(t)
	const cutShort = "--since goes further back"
	for _, want := range []struct {
		line string
		// The most segments from each replica, of about 30. Both send their newest first.
		leader, standby int64
		noted           bool
	}{
		{"top", 1, 1, false},
		{"why -n shop pod " + r.pods["huge"], 1, 1, false},
		{"why -n shop pod " + r.pods["export"], 1 + 2 + 5, 1, false},
		{"why node " + r.nodes["cart"], 1 + 12, 1 + 3, false},
		{"why pod " + r.pods["web"], 1 + 26, 1 + 17, true},
		{"state --at " + r.at(25*time.Hour+30*time.Minute), 2, 1, false},
		{"events --since " + r.at(26*time.Hour+30*time.Minute) + " --until " + r.at(27*time.Hour+30*time.Minute), 1 + 2, 1, false},
		{"preview --new-image default", 1 + 2, 1, false},
		{"summary", 1 + 26, 1 + 17, true},
	} {
		_, stderr := c.says(want.line, 0)
		leader, standby := c.leader.Segments.Load(), c.standby.Segments.Load()
		if leader == 0 || leader > want.leader || standby > want.standby || strings.Contains(stderr, cutShort) != want.noted {
			t.Errorf("%s took %d and %d segments, want %+v: %s", want.line, leader, standby, want, stderr)
		}
	}
}

func takesKubectlsFlags(t *testing.T, r recording) {
	c, cart := r.serve(t), r.pods["cart"]
	for _, line := range []string{"why po " + cart + " -n shop", "--context shop why pods/" + cart, "why Pod shop/" + cart, "-n shop explain pod/shop/" + cart} {
		c.says(line, 0, "Pod shop/"+cart)
	}
	c.says("why deployment.apps/huge -n shop", 0, "Deployment shop/huge")
	c.says("why ns shop", 0, "Namespace shop")
	c.says("why pod "+cart, 2, `no pod "default/`+cart)
	c.says("why pod "+cart+" --context shop -n default", 2, `no pod "default/`+cart)
	c.says("why pod shop/"+cart+" -n default", 2, "not in namespace default")
	c.says("why service web", 2, "name a log, a kind")
	c.says("top --context absent", 2, `"absent" does not exist`)
	c.says("summary "+r.logs[0], 2, "--kubeconfig is for asking a running cluster")
	if status, _, errs := run(t, "summary", r.logs[0], "--since", "1h"); status != 2 || !strings.Contains(errs, "--since is for asking a running cluster") {
		t.Errorf("status %d: %s", status, errs)
	}

	out, _ := c.says("top -o json", 0)
	var top struct {
		replay.State
		Replica string
	}
	require(t, json.Unmarshal([]byte(out), &top))
	if top.Replica != "karp-1" || len(top.Nodes) != 2 || top.Nodes[0].Node != r.nodes["cart"] || len(top.Pending) != 1 {
		t.Errorf("the dearest node is %s, and top gave %s", r.nodes["cart"], out)
	}
	c.says("top --pool genera", 2, `did you mean "general"`)
	c.says("top --replica karp-0", 0, "as the standby karp-0", "karp-0 is not the leader")
	c.says("top --replica karp-7", 2, "but has karp-0, karp-1")
}

func answersWithoutAReplica(t *testing.T, r recording) {
	c := r.serve(t)
	working := c.standby.Process
	for cause, broken := range map[string]livetest.Process{
		"no karp is running \\x1b[2J": func(_ context.Context, _ []string, _, stderr io.Writer) int {
			fmt.Fprintln(stderr, "karp: no karp is running \x1b[2J")
			return 2
		},
		"the connection closed before": func(_ context.Context, _ []string, stdout, _ io.Writer) int {
			fmt.Fprint(stdout, "karp capture 1\nN")
			return livetest.Dropped
		},
		"it lost its disk": func(ctx context.Context, command []string, stdout, stderr io.Writer) int {
			if slices.Contains(command, "0s") {
				return working(ctx, command, stdout, stderr)
			}
			fmt.Fprintln(stderr, "it lost its disk")
			return 2
		},
	} {
		c.standby.Process = broken
		c.says("why node "+r.nodes["cart"], 0, "note: karp-0 does not answer", cause, "Node "+r.nodes["cart"])
	}

	c.standby.Process = working
	c.leader.Pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "karp", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}}}
	c.says("top", 0, "karp-1 does not answer", "CrashLoopBackOff", "karp-0 is not the leader", r.nodes["cart"])
	c.standby.Process = func(ctx context.Context, _ []string, _, _ io.Writer) int {
		<-ctx.Done()
		return 0
	}
	c.says("top --replica-timeout 50ms", 2, "no replica in namespace kube-system answers", "karp-0: it sent nothing for 50ms", "CrashLoopBackOff")
}

// As top does between refreshes.
func isFollowedToAnotherLeader(t *testing.T, r recording) {
	c := r.serve(t)
	cluster, err := live.Connect(live.Options{Kubeconfig: c.Kubeconfig, Selector: live.DefaultSelector, Patience: time.Minute})
	require(t, err)
	log, err := cluster.Open(t.Context(), t.TempDir())
	require(t, err)
	require(t, log.Refresh(t.Context()))
	if leader, standby := c.leader.Segments.Load(), c.standby.Segments.Load(); log.Replica() != "karp-1" || leader != 2 || standby != 1 {
		t.Errorf("%s leads; karp-1 sent %d segments, and karp-0 %d", log.Replica(), leader, standby)
	}
	c.standby.Pod.Name, c.leader.Pod.Name = "karp-1", "karp-0"
	if require(t, log.Refresh(t.Context())); log.Replica() != "karp-0" || len(log.Notes()) > 0 {
		t.Errorf("after they changed places %s leads, with notes %q", log.Replica(), log.Notes())
	}
}

func isFoundWithFewRights(t *testing.T, r recording) {
	c := r.serve(t)
	c.Listable = []string{"kube-system"}
	c.says("top", 0, "as the leader karp-1")
	c.standby.Pod.Namespace, c.leader.Pod.Namespace, c.Listable = "scaling", "scaling", []string{"default", "scaling"}
	c.says("top", 2, "the right to list pods", "nor in kube-system, karp, karpenter; karp is not in default")
	c.says("top --karp-namespace scaling", 0, "as the leader karp-1")
	c.says("top -n scaling", 0, "as the leader karp-1")
	c.says("top --karp-namespace default", 2, "karp is not running in namespace default")
	c.says("top --karp-namespace shop", 2, "the right to list pods in namespace shop")
	t.Setenv("KARP_NAMESPACE", "scaling")
	c.says("top", 0, "as the leader karp-1")
}

func isToldFromAnother(t *testing.T, r recording) {
	c := r.serve(t)
	other := c.Add("kube-system", "trial-karp-0", r.logs[0])
	other.Pod.Labels["app.kubernetes.io/instance"] = "trial"
	const picksIt = "--karp-namespace kube-system --karp-selector app.kubernetes.io/instance=trial"
	c.says("top", 2, "the cluster has 2 karps", picksIt)
	c.says("top "+picksIt, 0, "trial-karp-0 sees it")
	other.Pod.Spec.Containers[1].Args = append(other.Pod.Spec.Containers[1].Args, "--shadow")
	c.says("top", 0, "as the leader karp-1", "for one in shadow mode, add "+picksIt)
}

func TestThePluginsHelpSaysKubectlKarp(t *testing.T) {
	var help strings.Builder
	root := newRoot(plugin)
	root.SetOut(&help)
	root.SetArgs([]string{"why", "--help"})
	require(t, root.Execute())
	if text := help.String(); !strings.Contains(text, "kubectl karp why KIND NAME") || strings.Contains(text, program) {
		t.Error(text)
	}
}
