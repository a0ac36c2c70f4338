//go:build e2e && linux

package eventlog

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func init() { *kills = 200 }

// The test mounts its disk in namespaces of its own, so it needs no privilege and leaves nothing behind.
func TestReallyFullDisk(t *testing.T) {
	dir := os.Getenv(childFolder)
	if dir == "" {
		cmd := child(t, t.TempDir())
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s\nThis test needs user namespaces (sysctl user.max_user_namespaces above 0).", err, out)
		}
		return
	}
	must(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=2m"))
	ballast, rest := filepath.Join(dir, "ballast"), filepath.Join(dir, "rest")
	must(t, os.WriteFile(ballast, make([]byte, 1<<20), 0o600))
	outlastFullDisk(t, filepath.Join(dir, "log"), "no space left on device",
		func() { _ = os.WriteFile(rest, make([]byte, 1<<20), 0o600) },
		func() { must(t, os.Remove(ballast)) })
}
