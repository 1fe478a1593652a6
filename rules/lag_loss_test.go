package rules

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// The log of each partition ends at 72000, and ended at 66000 ten minutes ago.
func TestACommitBelowTheLogStart(t *testing.T) {
	policy := func(deletes, compacts bool) tweak {
		return ordersSetTo(func(s *snapshot.TopicSettings) { s.Deletes, s.Compacts = deletes, compacts })
	}
	checkScenes(t, &lagDataLoss, with(lastCommit(600, 0), logStartsAt(67000, 0), watchedFor(2)), []sceneCase{
		{"its owner is still there", asItIs, "critical", "1,000 records of orders were deleted unread | Its owner consumer-a-1"},
		{"one sample cannot tell it from a deletion after reading", watchedFor(0), "critical pending", ""},
		{"nobody is there to have read them", with(watchedFor(0), members(600, "")), "critical", "!Its owner"},
		{"the topic is only compacted", policy(false, true), "info", "nothing may be lost"},
		{"it is compacted, and deletes too", policy(true, true), "critical", ""},
		{"its policy is not known", policy(false, false), "critical", ""},
		{"the partition never had a commit", lastCommit(sceneBorn, 0), "passed", ""},
		{"an owned partition jumped, and an unowned one is still below the start", with(members(600, "a:1 b:2,3 c:4,5"), pausedBetween(600, 60, 1), logStartsAt(67000, 1)), "critical", "!Its owner"},
	})
}

// pausedBetween leaves out the commits between two ages.
func pausedBetween(from, until int, partitions ...int) tweak {
	return onLogs(partitions, func(l *sceneLog) {
		usual := l.position
		l.position = func(age int) int64 {
			if age < from && age > until {
				return snapshot.NoOffset
			}
			return usual(age)
		}
	})
}

func TestACommitThatJumpedOverDeletedRecords(t *testing.T) {
	set := ordersSetTo
	sized := func(access snapshot.Access, bytes int64) tweak {
		return ofOrders(func(p *snapshot.Partition) { p.Size = &snapshot.Size{Access: access, Bytes: bytes} })
	}
	retention := func(d time.Duration) tweak { return set(func(s *snapshot.TopicSettings) { s.Retention = d }) }
	limited, paused := set(func(s *snapshot.TopicSettings) { s.RetentionBytes = 1 << 30 }), pausedBetween(600, 300, 0)
	emptied := func(from, until int) tweak { return with(members(from, ""), members(until, "a b c")) }
	checkScenes(t, &lagDataLoss, with(logStartsAt(67000, 0), watchedFor(2)), []sceneCase{
		{"the records were read, and deleted later", asItIs, "passed", ""},
		{"the commit had stood still for five minutes", paused, "critical", "1,000 records | (inferred) | jumped over"},
		{"it had, at an interval that is not known", with(paused, inMeasures(func(in *Input) { in.CommitInterval.Basis = measure.Presumed })), "passed", ""},
		{"the group was empty for a moment", with(emptied(504, 501), logStartsAt(66980, 0)), "critical", ""},
		{"it was empty before that commit", emptied(900, 890), "passed", ""},
		{"it was empty after it", emptied(200, 190), "passed", ""},
		{"it only rebalanced", with(members(502, "a b c"), logStartsAt(66980, 0)), "passed", ""},
		{"only a transaction marker is missing", with(paused, logStartsAt(66001, 0)), "passed", ""},
		{"the application deletes up to its own commit", with(paused, logStartsAt(69000, 0)), "passed", ""},
		{"an empty group was reset to the log start", with(emptied(599, 301), logStartsAt(69000, 0)), "critical", ""},
		{"Streams purges what it has read", with(paused, ordersRenamed("app-repartition")), "passed", ""},
		{"the topic is compacted too", with(paused, set(func(s *snapshot.TopicSettings) { s.Compacts = true })), "passed", ""},
		{"its settings are not known", with(paused, set(func(s *snapshot.TopicSettings) { *s = snapshot.TopicSettings{Access: wasDenied} })), "passed", ""},
		{"the records may have expired since they were read", with(paused, retention(8*time.Minute)), "passed", ""},
		{"they expired during the pause", with(paused, retention(2*time.Minute)), "critical", ""},

		{"a size limit may have deleted them since", with(paused, limited), "passed", ""},
		{"the log is far below that limit", with(paused, limited, sized(wasRead, 1<<20)), "critical", ""},
		{"its size was refused", with(paused, limited, sized(wasDenied, 0)), "passed", ""},
		{"most of it is in remote storage", with(paused, limited, sized(wasRead, 1<<20), set(func(s *snapshot.TopicSettings) { s.Tiered = true })), "passed", ""},
	})
}

func TestACommitPastTheLogEnd(t *testing.T) {
	ahead := func(by int64) tweak { return committedAs(sceneBorn, func(usual int64) int64 { return usual + by }, 0) }
	checkScenes(t, &lagOffsetAhead, asItIs, []sceneCase{
		{"a new leader may only be catching up", ahead(500), "critical pending", ""},
		{"it has had the time to", with(ahead(500), watchedFor(3)), "critical", ""},
		{"no leader trails by several times its log", ahead(500_000), "critical", ""},
		{"nobody runs the group", with(longAbandoned, inMeasures(func(in *Input) { in.Partitions[0].Committed = in.Partitions[0].End + 500 })), "info", ""},
		{"a commit at the log end needs no second look", asItIs, "passed", ""},
	})
}

func TestRetentionThatNearsUnreadRecords(t *testing.T) {
	keeps := func(d time.Duration, bytes int64) tweak {
		return ordersSetTo(func(s *snapshot.TopicSettings) { s.Retention, s.RetentionBytes = d, bytes })
	}
	// A record takes 1,000 bytes, so that a partition is sent 36 MB an hour.
	sized := ofOrders(func(p *snapshot.Partition) { p.Size = &snapshot.Size{Access: wasRead, Bytes: 72e6, End: 72000} })
	stopped := func(age int) tweak { return with(named, members(age, "")) }
	unproven := with(handled(1000, 2, 0, 1), ofMember(0, func(m *measure.Member) { m.Trend.Proven = false }))
	share := func(s float64) tweak { return inMeasures(func(in *Input) { in.Thresholds.RetentionShare = s }) }
	hidden := ordersSetTo(func(s *snapshot.TopicSettings) { s.Access = wasDenied; s.Deletes = false })
	checkScenes(t, &lagRetentionRisk, asItIs, []sceneCase{
		{"a tenth of the retention is used, and the rest is under an hour", with(stopped(300), keeps(50*time.Minute, 0)), "critical", "retention.ms="},
		{"over half is used, and over an hour is left", with(stopped(6000), keeps(3*time.Hour, 0)), "warning", ""},
		{"less than half is used", with(stopped(3000), keeps(3*time.Hour, 0)), "passed", ""},
		{"the last tenth of a long retention is left", with(stopped(3000), keeps(100*time.Hour, 0), ofOrders(func(p *snapshot.Partition) {
			p.TimeIndex = []snapshot.TimeIndexEntry{{Asked: sceneAgo(95 * 3600), Offset: 42000, Stamp: sceneAgo(95 * 3600)}, p.TimeIndex[len(p.TimeIndex)-1]}
		})), "critical", ""},
		{"over half of a size limit is used", with(stopped(6000), keeps(0, 110e6), sized), "warning", "retention.bytes="},
		{"less than half of it is", with(stopped(3000), keeps(0, 110e6), sized), "passed", ""},
		{"a rise that is not proven may be a burst", with(unproven, keeps(50*time.Minute, 0)), "warning pending", ""},
		{"it has used the share that the policy allows", with(unproven, keeps(50*time.Minute, 0), share(0.2)), "critical pending", ""},

		{"the retention is not known", with(stopped(300), hidden), "skipped", "needs the topics' retention"},
		{"it need not be while nothing waits", hidden, "passed", ""},
		{"nor where nothing was ever committed", with(lastCommit(sceneBorn, 0), hidden), "passed", ""},
		{"another topic's is known, and near", with(secondTopic("refunds", 1), stopped(300), hidden, inEvidence(func(snap *snapshot.Snapshot) { snap.Topics[1].Settings.Retention = time.Hour })), "critical", "of refunds"},
	})
}

func TestANearLossLeadsTheFindingThatItFoldsUnder(t *testing.T) {
	symptom := func(rule *Rule, severity report.Severity, summary string) report.Finding {
		return report.Finding{Rule: rule.ID, Severity: severity, Summary: summary, CausedBy: new("stall"), Fix: []string{"Buy time."}}
	}
	near, waived := symptom(&lagRetentionRisk, report.Critical, "loss"), symptom(&lagRetentionRisk, report.Critical, "loss")
	waived.Excused = new("waived")
	for name, test := range map[string]struct {
		symptoms []report.Finding
		want     string
	}{
		"a near loss":      {[]report.Finding{near}, "stall; loss"},
		"the first of two": {[]report.Finding{near, symptom(&lagRetentionRisk, report.Critical, "later loss")}, "stall; loss"},
		"a distant one":    {[]report.Finding{symptom(&lagRetentionRisk, report.Warning, "loss")}, "stall"},
		"a waived one":     {[]report.Finding{waived}, "stall"},
		"critical lag":     {[]report.Finding{symptom(&lagGrowing, report.Critical, "lag")}, "stall"},
	} {
		findings := append([]report.Finding{{Summary: "stall"}}, test.symptoms...)
		if LeadWithLoss(findings); findings[0].Summary != test.want {
			t.Errorf("%s: got %q, want %q", name, findings[0].Summary, test.want)
		}
	}
}
