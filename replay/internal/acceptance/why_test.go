//go:build unix

package acceptance

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/test/livetest"
	"github.com/karp-sh/karp/replay"
)

// BenchmarkWhy runs the real plugin against a leader that holds the day's log, and a standby. Its CPU is the
// plugin's whole process, and that of the stand-in which captures and sends.
func BenchmarkWhy(b *testing.B) {
	source, ctx := dayLog(b), b.Context()
	plugin := filepath.Join(b.TempDir(), "kubectl-karp")
	must(exec.CommandContext(ctx, "go", "build", "-o", plugin, "../../../cmd/karp-replay").Output())(b)
	cluster := livetest.Start(b)
	leader := cluster.Add("kube-system", "karp-0", source.Paths[0])
	// A standby is asked only for its newest segment, which is as large as the leader's.
	segments, standby := must(filepath.Glob(filepath.Join(source.Paths[0], "*.seg")))(b), b.TempDir()
	newest := segments[len(segments)-1]
	must(0, os.WriteFile(filepath.Join(standby, filepath.Base(newest)), must(os.ReadFile(newest))(b), 0o600))(b)
	cluster.Add("kube-system", "karp-1", standby)

	end := must(replay.StateAt(ctx, source, ""))(b)
	if end.Pods < 40_000 {
		b.Fatalf("the day has only %d pods", end.Pods)
	}
	podMadeAt := func(since, until string) (pod string) {
		must(0, replay.Events(ctx, source, replay.Filter{Since: since, Until: until, Kinds: []string{"pod"}}, func(e replay.Event) error {
			pod = cmp.Or(e.GetPod().GetName(), pod)
			return nil
		}))(b)
		return pod
	}
	questions := map[string][]string{
		"top":             {"top"},
		"why-new-pod":     {"why", "pod", podMadeAt("-15m", "")},
		"why-first-pod":   {"why", "pod", podMadeAt("", "+5m")},
		"why-oldest-node": {"why", "node", end.Nodes[0].Node},
		"why-deployment":  {"why", "deployment", "s0"},
		"why-namespace":   {"why", "namespace", "default"},
	}
	ask := func(args ...string) time.Duration {
		cmd := exec.CommandContext(ctx, plugin, args...)
		cmd.Env = []string{"KUBECONFIG=" + cluster.Kubeconfig, "TMPDIR=" + os.TempDir()}
		sending := cpuOf(b, func() {
			if output, err := cmd.CombinedOutput(); err != nil {
				b.Fatalf("%v: %v: %s", args, err, output)
			}
		})
		return sending + cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}

	for b.Loop() {
		verifying := ask("verify", source.Paths[0])
		b.ReportMetric(verifying.Seconds(), "verify-cpu-s")
		for name, args := range questions {
			leader.Bytes.Store(0)
			b.ReportMetric(float64(ask(args...))/float64(verifying), name+"/verify")
			b.ReportMetric(float64(leader.Bytes.Load())/(1<<20), name+"-MiB")
		}
	}
}
