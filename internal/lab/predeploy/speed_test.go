package predeploy

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/internal/lab"
)

// BenchmarkOfflineCheck times the whole process on one file, beside that of "kdoctor version",
// which is what starting the program costs.
func BenchmarkOfflineCheck(b *testing.B) {
	lab.Binary(b)
	for _, file := range []string{"plain/consumer.properties", "spring-bom/application.yml", "kubernetes/deploy.yaml"} {
		b.Run(filepath.Dir(file), func(b *testing.B) {
			path := filepath.Join(lab.Root(), "collect", "clientconf", "testdata", "cases", file)
			var checks, starts []time.Duration
			for b.Loop() {
				result := lab.Kdoctor(b, "check", "--offline", "--consumer-config", path)
				if result.ExitCode > 1 {
					b.Fatal(result.Stderr)
				}
				checks, starts = append(checks, result.Elapsed), append(starts, lab.Kdoctor(b, "version").Elapsed)
			}
			slices.Sort(checks)
			slices.Sort(starts)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(checks[len(checks)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(checks[len(checks)-1].Seconds()*1000, "slowest-ms")
			b.ReportMetric(float64(checks[len(checks)/2])/float64(starts[len(starts)/2]), "x-version")
		})
	}
}
