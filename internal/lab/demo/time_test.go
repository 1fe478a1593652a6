package demo_test

import (
	"slices"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/internal/lab"
)

// BenchmarkDemo holds every run of the README's demo to the time that it gives. Use -benchtime 20x.
func BenchmarkDemo(b *testing.B) {
	const promised = 30 * time.Second
	lab.Binary(b)
	var times []time.Duration
	for b.Loop() {
		result := lab.Kdoctor(b, "demo")
		if times = append(times, result.Elapsed); result.ExitCode != 0 || result.Elapsed > promised {
			b.Errorf("the demo exited with %d after %s:\n%s%s", result.ExitCode, result.Elapsed, result.Stdout, result.Stderr)
		}
	}
	b.ReportMetric(slices.Min(times).Seconds(), "shortest-s")
	b.ReportMetric(slices.Max(times).Seconds(), "longest-s")
	b.Log(times)
}
