package checks_test

import (
	"slices"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

const silentFor = 20 * minute

// silentAfter stops the traffic, and gives the topic a past in which the next record came within some wait.
// The collector's tests show how it is read from a log.
func silentAfter(past, wait time.Duration, edits ...func(*snapshot.Topic)) func(*model) {
	return func(w *model) {
		w.topics[0].rate = quietSince(-silentFor, 5)
		w.amend = func(s *snapshot.Snapshot) {
			last := epoch.Add(-silentFor)
			s.Topics[0].Silence = &snapshot.Silence{Access: readable, First: last.Add(-past), Last: last, LastHour: 144_000, Lookups: 50, LongestWait: wait}
			for _, edit := range edits {
				edit(&s.Topics[0])
			}
		}
	}
}

func TestASilentTopic(t *testing.T) {
	const day, rule = 24 * time.Hour, "traffic/stopped"
	stopped := want{first: rule, says: []string{"orders has had no record for 20m", "it had 40 records/s"}}
	quiet, tooShort := want{never: []string{rule}}, want{also: []string{rule}, says: []string{"too short to tell"}}
	trimmed := func(t *snapshot.Topic) { t.Partitions[0].Start = snapshot.Series{{At: epoch, Offset: 10}} }
	for _, s := range []situation{
		{name: "after a day of steady traffic", want: stopped, stage: silentAfter(day, second)},
		{name: "on a broker whose clock is ahead", want: stopped, stage: func(w *model) { silentAfter(day, second)(w); w.brokerAhead = 7 * minute }},
		{name: "after a record every few minutes", want: stopped, stage: silentAfter(day, 3*minute)},
		{name: "after pauses of a quarter of this one", want: quiet, stage: silentAfter(day, 5*minute)},
		{name: "after eight hours, which are all that it had", want: stopped, stage: silentAfter(8*time.Hour, second)},
		{name: "after eight hours, which are all that it keeps", want: tooShort, stage: silentAfter(8*time.Hour, second, trimmed)},
		{name: "after a week, which is all that it keeps", want: stopped, stage: silentAfter(7*day, second, trimmed)},
		{name: "after what may be its first load", want: tooShort, stage: silentAfter(2*time.Hour, second)},
		{name: "after half an hour", want: quiet, stage: silentAfter(30*minute, second)},
		{name: "whose last day was not looked at", want: quiet, stage: silentAfter(day, second, func(t *snapshot.Topic) { t.Silence.LastHour = 0 })},
		{
			name: "whose past cannot be read", want: want{never: []string{rule}, says: []string{"the past of the silent topic orders was not read: no answer"}},
			stage: silentAfter(day, second, func(t *snapshot.Topic) {
				t.Silence = &snapshot.Silence{Access: snapshot.Access{Status: snapshot.StatusFailed, Reason: "no answer"}}
			}),
		},
		{
			name: "in a snapshot of an earlier release", want: want{says: []string{`"status":"skipped","reason":"the snapshot does not have the past`}},
			stage: silentAfter(day, second, func(t *snapshot.Topic) { t.Silence = nil }),
		},
	} {
		t.Run(s.name, s.test)
	}
}

// Producers whose clock is behind leave the same timestamps, until their next record. The commits tell them apart at once.
func TestOneSampleNeedsHistoryToShowThatTrafficHasStopped(t *testing.T) {
	t.Parallel()
	w := newModel()
	silentAfter(24*time.Hour, second)(w)
	w.run()
	for history, want := range map[bool]report.RuleStatus{false: report.Unknown, true: report.Failed} {
		results := examine(t, w, history, checks.Options{Window: new(time.Duration(0))}).Groups[0].Rules
		if got := results[slices.IndexFunc(results, func(r report.RuleResult) bool { return r.Rule == "traffic/stopped" })]; got.Status != want {
			t.Errorf("with history=%t it is %+v, want %s", history, got, want)
		}
	}
}
