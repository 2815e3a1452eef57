// Package process runs programs that must not outlive the one that started them.
package process

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// Process is a running program.
type Process struct {
	command *exec.Cmd
	done    chan struct{}
	// Log is the file that gets all its output.
	Log string
}

// Start runs a program with only these environment variables, and appends its output to a file. The program gets
// its own process group, so Ctrl-C reaches only the parent, which can then stop its children in order.
func Start(log string, env []string, program string, args ...string) (*Process, error) {
	output, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	command := exec.Command(program, args...)
	command.Env, command.Stdout, command.Stderr = append([]string{}, env...), output, output
	command.SysProcAttr = attributes()
	if err := command.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", filepath.Base(program), err)
	}
	p := &Process{command: command, done: make(chan struct{}), Log: log}
	go func() {
		_ = command.Wait() // ExitCode has the result.
		close(p.done)
	}()
	return p, nil
}

// PID is the process's ID.
func (p *Process) PID() int { return p.command.Process.Pid }

// Done is closed when the program has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// ExitCode is valid once the program has ended. For a program killed by a signal, it is 128 plus the signal
// number.
func (p *Process) ExitCode() int {
	if status, ok := p.command.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return p.command.ProcessState.ExitCode()
}

// Stop asks the program to end, kills it after the grace period, and waits for it.
func (p *Process) Stop(grace time.Duration) {
	if grace > 0 {
		_ = p.command.Process.Signal(syscall.SIGTERM) // It may have ended already.
	}
	select {
	case <-p.done:
	case <-time.After(grace):
		_ = p.command.Process.Kill()
		<-p.done
	}
}

// Tail returns the end of the program's output.
func (p *Process) Tail() string {
	const length = 2000
	data, err := os.ReadFile(p.Log)
	if err != nil {
		return err.Error()
	}
	return string(data[max(0, len(data)-length):])
}
