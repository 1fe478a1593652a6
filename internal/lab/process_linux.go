package lab

import (
	"os/exec"
	"syscall"
)

// DieWithParent makes the command end with the test process, even if that is killed or times out.
func DieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
