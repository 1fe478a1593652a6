package lab

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Result is what a finished command left behind.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
	Elapsed        time.Duration
	// PeakKiB is the largest resident set that the operating system recorded for the process.
	PeakKiB int64
}

// Run runs a command to its end. An exit code other than 0 does not fail the test.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	DieWithParent(cmd)
	began := time.Now()
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatalf("running %s: %v", cmd.Path, err)
	}
	return Result{
		Stdout: stdout.String(), Stderr: stderr.String(),
		ExitCode: cmd.ProcessState.ExitCode(), Elapsed: time.Since(began),
		PeakKiB: cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss,
	}
}

// MustRun runs a command that has to succeed and returns its standard output.
func MustRun(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	result := Run(t, cmd)
	if result.ExitCode != 0 {
		t.Fatalf("%s exited with %d:\n%s\n%s", cmd.Path, result.ExitCode, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// Process is a command that runs in the background until the test ends.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// tailLines is how much of each process's log a failed test shows.
const tailLines = 15

// StartProcess starts a command. Output that the caller has not redirected goes to the log.
func StartProcess(t testing.TB, name string, cmd *exec.Cmd) *Process {
	t.Helper()
	return startProcess(t, cmd, filepath.Join(t.TempDir(), name+".log"))
}

func startProcess(t testing.TB, cmd *exec.Cmd, logPath string) *Process {
	t.Helper()
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	Must(t, err)
	defer log.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	DieWithParent(cmd)
	ownSession(cmd)
	Must(t, cmd.Start())
	p := &Process{cmd: cmd, logPath: logPath, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Being killed is the usual end.
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			lines := strings.Split(strings.TrimSpace(p.Log(t)), "\n")
			t.Logf("end of %s:\n%s", filepath.Base(logPath), strings.Join(lines[max(0, len(lines)-tailLines):], "\n"))
		}
	})
	return p
}

// Signal sends a signal, such as SIGSTOP or SIGCONT, unless the process has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Pid is the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Kill ends the process with SIGKILL and waits until it is gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Stop asks the process to end with SIGTERM and waits until it has.
func (p *Process) Stop() {
	p.Signal(syscall.SIGTERM)
	<-p.exited
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// LogPath names the file that holds the process's output.
func (p *Process) LogPath() string { return p.logPath }

// Log returns the output so far.
func (p *Process) Log(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile(p.logPath)
	Must(t, err)
	return string(text)
}
