//go:build e2e

package harness

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// Karp is one replica of the controller. It keeps its log and its ports across restarts.
type Karp struct {
	*Process
	Name   string
	LogDir string
	// Args follow the harness's own flags, and so override them. Both are read by Start.
	Args, Env []string
	// Program is the path of another build to run, if it is set.
	Program string

	cluster                 *Cluster
	metricsPort, healthPort string
	// mayExit is set once the test expects the process to end.
	mayExit bool
}

// NewKarp prepares a replica on the simulated cloud.
func (c *Cluster) NewKarp(name string, args ...string) *Karp {
	c.t.Helper()
	ports, err := FreePorts(2)
	c.Must(err)
	k := &Karp{Name: name, LogDir: filepath.Join(c.Dir, name), Args: args, cluster: c, metricsPort: ports[0], healthPort: ports[1]}
	c.karps = append(c.karps, k)
	c.t.Cleanup(func() {
		if k.Process == nil {
			return
		}
		k.Kill()
		if refused := refusals(k.Output()); len(refused) > 0 {
			c.t.Errorf("the chart's role lacks a right: %s", refused[0])
		}
		if c.t.Failed() {
			c.t.Logf("the output of %s ends:\n%s", k.output, k.tail())
		}
	})
	return k
}

// StartKarp is NewKarp and Start.
func (c *Cluster) StartKarp(name string, args ...string) *Karp {
	c.t.Helper()
	k := c.NewKarp(name, args...)
	k.Start()
	return k
}

// Start is Launch, and waits until the replica is ready.
func (k *Karp) Start() {
	k.cluster.t.Helper()
	k.Launch()
	k.mayExit = false
	k.cluster.Eventually(k.Name+" is ready", k.Probe("/readyz"))
}

// Launch runs the replica with the chart's account, arguments and variables. It may exit.
func (k *Karp) Launch() {
	c := k.cluster
	c.t.Helper()
	pod := c.chartPod(k.Args)
	args := slices.Concat(pod.Containers[0].Args, []string{
		"--log", k.LogDir, "--kubeconfig", c.AccountKubeconfig(KarpNamespace, pod.ServiceAccountName),
		"--bind-address", "127.0.0.1", "--metrics-port", k.metricsPort, "--health-probe-port", k.healthPort,
		"--replica", k.Name,
	}, k.Args)
	var err error
	k.Process, err = startProcess(k.LogDir+".out", slices.Concat(environment(pod.Containers[0]), c.Env, k.Env), cmp.Or(k.Program, built("karp")), args...)
	c.Must(err)
	k.mayExit = true
}

// Kill ends the replica with SIGKILL.
func (k *Karp) Kill() {
	k.mayExit = true
	k.Process.Kill()
}

// Stop ends the replica with SIGTERM, and requires a clean exit.
func (k *Karp) Stop() {
	k.cluster.t.Helper()
	k.signal(syscall.SIGTERM)
	if code := k.Wait(); code != 0 {
		k.cluster.t.Fatalf("%s exited with status %d", k.Name, code)
	}
}

// Wait returns the replica's exit status.
func (k *Karp) Wait() int {
	k.cluster.t.Helper()
	k.mayExit = true
	select {
	case <-k.exited:
	case <-time.After(patience):
		k.cluster.t.Fatalf("%s did not exit", k.Name)
	}
	code, _ := k.ExitCode()
	return code
}

func (k *Karp) alive() error {
	if k.Process == nil || k.mayExit {
		return nil
	}
	if code, exited := k.ExitCode(); exited {
		return fmt.Errorf("%s exited with status %d", k.Name, code)
	}
	return nil
}

// Probe checks that a health endpoint answers 200.
func (k *Karp) Probe(path string) func() error {
	return func() error {
		_, err := get("http://127.0.0.1:" + k.healthPort + path)
		return err
	}
}

// Metrics returns the text of the metrics endpoint.
func (k *Karp) Metrics() string {
	k.cluster.t.Helper()
	text, err := get("http://127.0.0.1:" + k.metricsPort + "/metrics")
	k.cluster.Must(err)
	return text
}

func get(url string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return "", err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", reply.Status, bytes.TrimSpace(body))
	}
	return string(body), err
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs `karp` or `karp-replay` to its end.
func (c *Cluster) Run(program string, args ...string) Result {
	c.t.Helper()
	return c.RunProgram(built(program), args...)
}

// RunProgram runs any program to its end.
func (c *Cluster) RunProgram(path string, args ...string) Result {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Stdout, cmd.Stderr, cmd.Env, cmd.Dir = &stdout, &stderr, append(sealedEnv(), c.Env...), c.Dir
	cmd.SysProcAttr = dieWithParent()
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		c.Must(err)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// RunJSON runs a command with `-o json`, requires it to succeed, and decodes its output.
func RunJSON[T any](c *Cluster, program string, args ...string) T {
	c.t.Helper()
	result := c.Run(program, append(args, "-o", "json")...)
	if result.Code != 0 {
		c.t.Fatalf("%s %v exited with status %d:\n%s%s", program, args, result.Code, result.Stdout, result.Stderr)
	}
	var decoded T
	c.Must(json.Unmarshal([]byte(result.Stdout), &decoded))
	return decoded
}

// Verify requires that logs hold decisions and replay exactly, and that each of several adds to the
// history. Their writers must have ended.
func (c *Cluster) Verify(logs ...string) {
	c.t.Helper()
	type counts struct{ Events, Decisions, Divergences int }
	all := RunJSON[counts](c, "karp-replay", append([]string{"verify"}, logs...)...)
	if all.Decisions == 0 || all.Divergences != 0 {
		c.t.Fatalf("verify: %+v", all)
	}
	c.t.Logf("verify: %+v", all)
	if len(logs) == 1 {
		return
	}
	for _, log := range logs {
		if own := RunJSON[counts](c, "karp-replay", "verify", log); own.Events >= all.Events || own.Decisions >= all.Decisions {
			c.t.Fatalf("the logs together give %+v, and %s alone %+v", all, log, own)
		}
	}
}
