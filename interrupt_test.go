//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// A pipe that is open and silent holds a run where nothing looks out for a signal, as a long computation does.
func TestTheFirstSignalEndsAnyRun(t *testing.T) {
	for _, args := range [][]string{
		{"check", "--offline", "--consumer-config"}, {"check", "--from"}, {"check", "--offline", "--policy"}, {"timeline", "--from"},
	} {
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
			t.Run(args[len(args)-1]+"/"+signal.String(), func(t *testing.T) {
				t.Parallel()
				pipe := filepath.Join(t.TempDir(), "pipe")
				if err := syscall.Mkfifo(pipe, 0o600); err != nil {
					t.Fatal(err)
				}
				cmd := exec.CommandContext(t.Context(), "kdoctor", append(args[:len(args):len(args)], pipe)...)
				if err := cmd.Start(); err != nil {
					t.Fatal(err)
				}
				// This returns once kdoctor has opened the other end.
				writer, err := os.OpenFile(pipe, os.O_WRONLY, 0)
				if err != nil {
					t.Fatal(err)
				}
				defer writer.Close()
				if err := cmd.Process.Signal(signal); err != nil {
					t.Fatal(err)
				}
				if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 130 {
					t.Errorf("it ended with %v, want exit code 130", err)
				}
			})
		}
	}
}
