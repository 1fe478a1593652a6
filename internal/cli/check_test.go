package cli_test

import (
	"context"
	"io"
	"testing"

	"github.com/kdoctor/kdoctor/internal/cli"
)

func TestCtrlCEndsAWaitForAConfig(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	stdin, typed := io.Pipe()
	defer typed.Close()
	go func() {
		_, _ = io.WriteString(typed, "group.id=") // returns once kdoctor has read it
		interrupt()
	}()
	env := cli.Environment{Stdin: stdin, Stdout: io.Discard, Stderr: io.Discard, Getenv: func(string) string { return "" }}
	if code := cli.Run(ctx, []string{"check", "--offline", "--consumer-config", "-"}, env); code != 130 {
		t.Errorf("exit %d, want 130", code)
	}
}
