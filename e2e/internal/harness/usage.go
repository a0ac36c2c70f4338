//go:build e2e

package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// StartAlone runs karp with no control plane of the harness's, until the test ends.
func StartAlone(t testing.TB, env []string, args ...string) *Process {
	t.Helper()
	process, err := startProcess(filepath.Join(t.TempDir(), "karp.out"), env, built("karp"), args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if process.Kill(); t.Failed() {
			t.Logf("karp's output ends:\n%s", process.tail())
		}
	})
	return process
}

// StartProgram runs any program with its output in a file, until the test ends.
func (c *Cluster) StartProgram(output string, env []string, program string, args ...string) *Process {
	c.t.Helper()
	process, err := startProcess(output, env, program, args...)
	c.Must(err)
	c.t.Cleanup(process.Kill)
	return process
}

// Usage is what a process has taken so far.
type Usage struct {
	CPU time.Duration
	// PeakResidentBytes includes the program's own pages and mapped files.
	PeakResidentBytes int64
}

// Usage asks Linux about a process that runs.
func (p *Process) Usage() (Usage, error) {
	stat, statErr := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	status, statusErr := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err := errors.Join(statErr, statusErr); err != nil {
		return Usage{}, err
	}
	const userField, systemField, tick = 13, 14, 10 * time.Millisecond
	fields := strings.Fields(string(stat))
	user, userErr := strconv.ParseInt(fields[userField], 10, 64)
	system, systemErr := strconv.ParseInt(fields[systemField], 10, 64)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int64
	_, peakErr := fmt.Sscan(peak, &kibibytes)
	return Usage{CPU: time.Duration(user+system) * tick, PeakResidentBytes: kibibytes << 10}, errors.Join(userErr, systemErr, peakErr)
}
