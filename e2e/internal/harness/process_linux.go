//go:build e2e

package harness

import "syscall"

// dieWithParent keeps a test that times out or panics from leaving servers behind.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
