//go:build e2e

package harness

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// Process is a program that a test started, with its output in a file.
type Process struct {
	cmd    *exec.Cmd
	output string
	exited chan struct{}
}

// startProcess appends the program's output to a file, so that a restart keeps what came before.
func startProcess(output string, env []string, program string, args ...string) (*Process, error) {
	file, err := os.OpenFile(output, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Stdout, cmd.Stderr = file, file
	cmd.Env = append(sealedEnv(), env...)
	cmd.SysProcAttr = dieWithParent()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, output: output, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // ExitCode gives the result.
		close(p.exited)
	}()
	return p, nil
}

// sealedEnv passes on nothing that could lead a program to a real cluster or account.
func sealedEnv() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + session.dir,
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_ENDPOINT_URL=http://127.0.0.1:1",
		"AWS_ACCESS_KEY_ID=test",
		"AWS_SECRET_ACCESS_KEY=test",
		"AWS_REGION=us-east-1",
	}
}

// Kill ends the process with SIGKILL and waits for it.
func (p *Process) Kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

// Freeze stops the process where it stands.
func (p *Process) Freeze() { p.signal(syscall.SIGSTOP) }

// Thaw lets a frozen process go on.
func (p *Process) Thaw() { p.signal(syscall.SIGCONT) }

func (p *Process) signal(s syscall.Signal) {
	_ = p.cmd.Process.Signal(s) // It fails only if the process has ended.
}

// ExitCode reports whether the process has ended, and how. A signal gives -1.
func (p *Process) ExitCode() (code int, exited bool) {
	select {
	case <-p.exited:
		return p.cmd.ProcessState.ExitCode(), true
	default:
		return 0, false
	}
}

// Output returns all that the process has printed.
func (p *Process) Output() string {
	data, err := os.ReadFile(p.output)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

func (p *Process) tail() string {
	lines := strings.Split(strings.TrimSpace(p.Output()), "\n")
	return strings.Join(lines[max(0, len(lines)-15):], "\n")
}

// FreePorts returns distinct loopback ports that were free a moment ago.
func FreePorts(n int) ([]string, error) {
	var ports []string
	for range n {
		listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, fmt.Errorf("finding a free port: %w", err)
		}
		defer listener.Close()
		ports = append(ports, strconv.Itoa(int(listener.Addr().(*net.TCPAddr).AddrPort().Port())))
	}
	return ports, nil
}
