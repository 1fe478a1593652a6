package incident

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

const (
	// chartPoints is enough for a chart that fills a page.
	chartPoints = 120
	// finestStep is the least time between two points of a chart.
	finestStep = 500 * time.Millisecond
)

// behind lists the periods in which any partition was behind.
func (t teller) behind() []measure.Period {
	periods := make([]measure.Period, len(t.past.Delays))
	for i, d := range t.past.Delays {
		periods[i] = d.Period
	}
	return measure.Union(periods, t.past.LateAfter())
}

func (t teller) clip(period measure.Period) measure.Period {
	return measure.Period{From: max(period.From, t.covered.From), Until: min(period.Until, t.covered.Until)}
}

// tellImpact gives the lag over time, the periods in which the group was behind, and their sum.
func (t teller) tellImpact() {
	past, all := t.past, t.past.Whole.Partitions
	if !slices.ContainsFunc(all, (*measure.Partition).LagKnown) || past.ActiveFrom() >= t.covered.Until {
		return
	}
	known := t.clip(measure.Period{From: past.ActiveFrom(), Until: past.Now})
	impact := &report.Impact{From: max(t.covered.From, past.CommitsFrom()).UTC(), ThresholdSeconds: rounded(past.LateAfter().Seconds()), PeakAt: known.Until.UTC()}
	t.incident.Impact = impact
	notePeak := func(at snapshot.Time, lag int64) {
		if lag > impact.PeakLag {
			impact.PeakLag, impact.PeakAt = lag, at.UTC()
		}
	}
	times := known.Steps(min(chartPoints, int(known.Length()/finestStep)+1))
	t.incident.Lag = report.Plot{StepSeconds: times[1].Sub(times[0]).Seconds(), Records: checks.InParallel(times, func(at snapshot.Time) int64 { return past.LagAt(all, at) })}
	// The chart's steps move with the end of the span, so they set the peak only where no delay does.
	for i, lag := range t.incident.Lag.Records {
		if len(past.Delays) == 0 {
			notePeak(times[i], lag)
		}
	}

	delays := slices.SortedFunc(slices.Values(past.Delays), func(a, b measure.Delay) int { return cmp.Compare(a.From, b.From) })
	var waited float64
	var longest time.Duration
	everBehind := map[*measure.Partition]bool{}
	for _, period := range t.behind() {
		var partitions []*measure.Partition
		var records int64
		listed := map[*measure.Partition]bool{}
		for ; len(delays) > 0 && delays[0].From <= period.Until; delays = delays[1:] {
			d := delays[0]
			records, waited, longest = records+d.Records, waited+d.Seconds, max(longest, d.Longest)
			if !listed[d.Partition] {
				partitions, listed[d.Partition], everBehind[d.Partition] = append(partitions, d.Partition), true, true
			}
		}
		impact.DelayedRecords, impact.BehindSeconds = impact.DelayedRecords+records, rounded(impact.BehindSeconds+t.clip(period).Length().Seconds())
		where := words.Count(len(partitions), "partition")
		if len(partitions) == 1 {
			where = partitions[0].Name()
		}
		t.add(period, report.Entry{Kind: report.BehindEntry, Summary: fmt.Sprintf("the group falls behind on %s, which delays %s", where, words.Count(records, "record"))})
		peak, _ := past.Peak(partitions, t.clip(period))
		notePeak(peak, past.LagAt(all, peak))
		if impact.CaughtUp = nil; period.Until < past.Now && period.Until <= t.covered.Until {
			impact.CaughtUp = new(period.Until.UTC())
			t.add(instant(period.Until), report.Entry{Kind: report.CaughtUpEntry, Summary: "the group has caught up"})
		}
	}
	if impact.Partitions = len(everBehind); impact.DelayedRecords > 0 {
		impact.MeanDelaySeconds, impact.LongestDelaySeconds = new(rounded(waited/float64(impact.DelayedRecords))), seconds(longest)
		t.add(instant(snapshot.At(impact.PeakAt)), report.Entry{Kind: report.PeakEntry, Summary: "lag peaks at " + words.Count(impact.PeakLag, "record")})
	}
	if tooShortToShow := past.Ago(past.CommitsFrom()) <= past.LateAfter(); tooShortToShow && impact.DelayedRecords == 0 {
		t.incident.Impact = nil
	}
	if past.Doubtful > 0 {
		t.incident.Notes = append(t.incident.Notes, "Commits paused on "+words.Count(past.Doubtful, "partition")+", but too few past log ends are known to tell whether "+
			"records waited. Such pauses are left out; a timeline of a shorter span, read from the cluster, would settle them.")
	}
}
