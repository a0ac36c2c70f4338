//go:build e2e && !linux

package harness

import "syscall"

func dieWithParent() *syscall.SysProcAttr { return nil }
