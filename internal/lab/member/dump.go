package member

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/kdoctor/kdoctor/internal/lab"
)

// Dump gives the stacks of the driver's threads, from the tool that kdoctor advises for its language.
func (d *Driver) Dump(t testing.TB) string {
	t.Helper()
	switch d.Client {
	case Librdkafka, KafkaPython, Aiokafka:
		return d.PySpy(t, "--native")
	case FranzGo, Sarama, KafkaGo, Ordered:
		return d.logAfter(t, syscall.SIGUSR1, "end of the dump")
	default:
		return lab.MustRun(t, exec.Command("jcmd", "-J-XX:TieredStopAtLevel=1", strconv.Itoa(d.Pid()), "Thread.print", "-l"))
	}
}

// PySpy runs py-spy dump on a Python driver.
func (d *Driver) PySpy(t testing.TB, flags ...string) string {
	t.Helper()
	tool := filepath.Join(filepath.Dir(lab.Python(t, "py-spy==0.4.4")), "py-spy")
	return lab.MustRun(t, exec.Command(tool, append([]string{"dump", "--pid", strconv.Itoa(d.Pid())}, flags...)...))
}

// DumpInLog sends a JVM SIGQUIT, as kill -3 does, and gives what its log gains.
func (d *Driver) DumpInLog(t testing.TB) string {
	t.Helper()
	return d.logAfter(t, syscall.SIGQUIT, "Metaspace")
}

func (d *Driver) logAfter(t testing.TB, signal syscall.Signal, end string) (added string) {
	t.Helper()
	before := len(d.Log(t))
	d.Signal(signal)
	lab.WaitFor(t, "a dump in the log", func() bool {
		added = d.Log(t)[before:]
		return strings.Contains(added, end)
	})
	return added
}
