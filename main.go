// Kdoctor diagnoses Kafka consumer groups: it says why one is unwell, which
// member is at fault, and what to change.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/kdoctor/kdoctor/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a tidy end; a second one is not caught.
	context.AfterFunc(ctx, stop)
	// A closed pipe is then a failed write, so that the exit code stays the verdict.
	signal.Ignore(syscall.SIGPIPE)
	os.Exit(cli.Run(ctx, os.Args[1:], cli.System()))
}
