package loss

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/report"
)

// Under this traffic a segment spans about 5 s, and either limit holds about 20 s.
const perSecond = 200

var (
	byAge  = lab.Properties{"retention.ms": "20000", "segment.ms": "5000"}
	bySize = lab.Properties{"retention.bytes": "4194304", "segment.bytes": "1048576"}
	// A group that still reads is said to fall behind only after 30 s, so its limits are twice as wide.
	longer = lab.Properties{"retention.ms": "40000"}
	larger = lab.Properties{"retention.bytes": "8388608"}
)

func kilobyte(_ int, record *kgo.Record) { record.Value = make([]byte, 1000) }

// fallBehind stages a group that reads a share of the traffic. At 0 it stops in the middle of a segment.
func (s *site) fallBehind(t *testing.T, name string, limit lab.Properties, pace float64) {
	s.CreateTopic(t, name, 1, limit)
	s.Produce(t, lab.Traffic{Topic: name, PerSecond: perSecond, Edit: kilobyte})
	backlog := int64(10 * perSecond)
	if pace == 0 {
		s.readAndStop(t, name, name, 2*perSecond)
	} else {
		s.consume(t, name, name, int(pace*perSecond*tick.Seconds()))
		backlog = 26 * perSecond
	}
	// A forecast is made with half of the limit used, or more.
	lab.WaitFor(t, "a backlog", func() bool { return s.EndOffsets(t, name)[name][0].At-s.commitOn(t, name, name, 0) > backlog })
}

// forecast gives the first and the last time at which the report expects a loss.
func (s *site) forecast(t *testing.T, name string) (g report.Group, first, last time.Time) {
	result := s.kdoctor(t, "", "--group", name, "--window", "1s").Report(t)
	g = result.Groups[0]
	f := lab.Finding(g, "lag/retention-risk")
	if f == nil || f.Severity != report.Critical || !strings.Contains(g.Findings[0].Summary, f.Summary) {
		t.Fatalf("no critical loss in the headline of %+v", g.Findings)
	}
	if left := figure(t, *f, "retention_in_seconds"); g.Lag.LossSeconds == nil || *g.Lag.LossSeconds != left || left == 0 {
		t.Fatalf("the finding gives %v s and the lag %v, want one figure above 0", left, g.Lag.LossSeconds)
	}
	at := func(name string) time.Time {
		return result.Time.Add(time.Duration(figure(t, *f, name) * float64(time.Second)))
	}
	return g, at("retention_in_seconds"), at("retention_in_at_most_seconds")
}

func (s *site) hasLost(t *testing.T, name string) bool {
	starts, err := s.Admin.ListStartOffsets(t.Context(), name)
	lab.Must(t, err)
	return starts[name][0].Offset > s.commitOn(t, name, name, 0)
}

func (s *site) testForecast(t *testing.T, name string, limit lab.Properties, pace float64) {
	s.fallBehind(t, name, limit, pace)
	_, first, last := s.forecast(t, name)
	// The loss came after the last look that did not find it, and before the one that did.
	var intact time.Time
	lab.WaitFor(t, "the loss", func() bool {
		asked, lost := time.Now(), s.hasLost(t, name)
		if !lost {
			intact = asked
		}
		return lost
	})
	t.Logf("the range was %.1f s wide, and records went %.1f s into it", last.Sub(first).Seconds(), time.Since(first).Seconds())
	if time.Now().Before(first) || intact.After(last.Add(retentionCheck)) {
		t.Error("records went outside the range")
	}
}

func (s *site) testRaisedRetention(t *testing.T) {
	const name = "raised"
	s.fallBehind(t, name, byAge.With(bySize), 0)
	g, _, last := s.forecast(t, name)
	s.run(t, report.Finding{Commands: []string{g.Findings[0].Steps()[0].Command}}, "retention.ms=40000,retention.bytes=8388608")
	time.Sleep(time.Until(last.Add(2 * retentionCheck)))
	if s.hasLost(t, name) {
		t.Error("records went although the retention was raised")
	}
}

func (s *site) testSizeDenied(t *testing.T) {
	const name = "size-denied"
	s.fallBehind(t, name, bySize.With(lab.Properties{"retention.bytes": "16777216"}), 0)
	g, _ := s.await(t, name, "auditor", "group/no-consumers")
	wantNote(t, g, "The size limit of size-denied (retention.bytes) could not be judged: needs Describe on the cluster.")
}
