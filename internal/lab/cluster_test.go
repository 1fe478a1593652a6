package lab_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kdoctor/kdoctor/internal/lab"
)

var selfTest = flag.Bool("self-test", false, "test the harness itself, which other packages otherwise do by using it")

// TestInstall fetches the brokers ahead of the tests that need them.
func TestInstall(t *testing.T) {
	for _, version := range lab.Versions {
		if jars := version.ClassPath(t).String(); !strings.Contains(jars, "kafka_2.13-"+string(version)) {
			t.Errorf("no broker of %s in %s", version, jars)
		}
	}
}

func TestClusterKeepsRecordsOverARestart(t *testing.T) {
	if !*selfTest {
		t.Skip("needs -self-test")
	}
	for _, options := range []lab.Options{{Version: lab.Newest}, {Version: lab.Oldest}, {Version: lab.Newest, Brokers: 3}} {
		t.Run(fmt.Sprintf("%s/%d", options.Version, max(options.Brokers, 1)), func(t *testing.T) {
			began := time.Now()
			cluster := lab.Start(t, options)
			t.Logf("started in %s", time.Since(began))
			cluster.CreateTopic(t, "orders", 2, nil)
			cluster.Fill(t, lab.Traffic{Topic: "orders", Weights: []float64{3, 1}}, 400)
			var start kadm.Offsets
			start.AddOffset("orders", 0, 23, -1)
			cluster.Commit(t, "billing", start)

			cluster.Brokers[0].Stop()
			cluster.Brokers[0].Restart(t)

			cluster.WaitForPartitions(t, "orders", 2)
			table := lab.MustRun(t, cluster.Version.ConsumerGroups(t, "--bootstrap-server", cluster.Addr(), "--describe", "--group", "billing"))
			if want := "billing orders 0 23 300 277"; !strings.Contains(strings.Join(strings.Fields(table), " "), want) {
				t.Errorf("no row %q in:\n%s", want, table)
			}
		})
	}
}
