// Command weigh runs a program with its standard output sent to a file, and
// prints its exit code, wall and CPU nanoseconds and peak resident KiB.
//
//	weigh FILE PROGRAM [ARGUMENT...]
//
// Linux starts a child's peak at its parent's, so a large test process cannot
// measure a small child itself.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"syscall"
	"time"
)

func main() {
	output, err := os.Create(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	cmd := exec.Command(os.Args[2], os.Args[3:]...)
	cmd.Stdout, cmd.Stderr = output, os.Stderr
	began := time.Now()
	err = cmd.Run()
	elapsed, state := time.Since(began), cmd.ProcessState
	if state == nil {
		log.Fatal(err)
	}
	fmt.Println(state.ExitCode(), int64(elapsed), int64(state.UserTime()+state.SystemTime()), state.SysUsage().(*syscall.Rusage).Maxrss)
}
