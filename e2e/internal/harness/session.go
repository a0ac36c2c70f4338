//go:build e2e

// Package harness runs karp's real programs against a real control plane on loopback.
package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const binVariable = "KARP_E2E_BIN"

// session is what the tests of one run share.
var session struct {
	dir    string
	repo   string
	shared *plane
}

// Main builds the programs and runs the tests. It keeps every log if one of them fails.
func Main(m *testing.M) int {
	if err := prepare(); err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		return 1
	}
	code := m.Run()
	if session.shared != nil {
		session.shared.stop()
	}
	if code != 0 || os.Getenv("KARP_E2E_KEEP") != "" {
		fmt.Fprintln(os.Stderr, "e2e: the logs are in", session.dir)
		return code
	}
	if err := os.RemoveAll(session.dir); err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		return 1
	}
	return 0
}

func prepare() error {
	for _, name := range []string{"etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager"} {
		if _, err := Program(name); err != nil {
			return err
		}
	}
	if _, err := helmProgram(); err != nil {
		return err
	}
	ctx := context.Background()
	module, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return fmt.Errorf("finding the repository: %w", err)
	}
	session.repo = filepath.Dir(strings.TrimSpace(string(module)))
	if session.dir, err = os.MkdirTemp("", "karp-e2e-"); err != nil {
		return err
	}
	build := exec.CommandContext(ctx, "go", "build", "-o", built("")+"/", "./cmd/...")
	build.Dir = session.repo
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the programs: %w\n%s", err, output)
	}
	return os.Symlink("karp-replay", built("kubectl-karp"))
}

// Program returns the path of an installed program, or says how to get it.
func Program(name string) (string, error) {
	dir := os.Getenv(binVariable)
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); dir == "" || err != nil {
		return "", fmt.Errorf("%s is missing: run `make e2e`, which installs it, or set %s to a folder that holds it", name, binVariable)
	}
	return filepath.Abs(path)
}

// RepoPath returns the path of a file in the repository.
func RepoPath(name string) string { return filepath.Join(session.repo, name) }

func built(program string) string { return filepath.Join(session.dir, "bin", program) }
