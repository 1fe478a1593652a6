package incident

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// glance is how long the present is watched: for long enough to set the clocks.
	glance = time.Second
	// pastLookups bounds the lookups by time of one run, each of which makes a broker read from its
	// log. A log gets at least leastLookups, and no more than the chart has points.
	pastLookups, leastLookups = 20_000, 6
	// mostMarks bounds the lookups in each partition of __consumer_offsets. It is enough for some 25 silences.
	mostMarks = 200
)

// PastSampler is a Sampler that can also show where the logs ended in the past.
type PastSampler interface {
	checks.Sampler
	LookUpTimes(ctx context.Context, times func(topic string, partition int32) []snapshot.Time) error
	LookUpCommits(ctx context.Context, times []snapshot.Time) error
}

// logName names a partition.
type logName struct {
	topic     string
	partition int32
}

// wanted is what one group's timeline needs to have looked up.
type wanted struct {
	subject measure.Subject
	within  measure.Period
	times   map[logName][]snapshot.Time
	err     error
}

// ExaminePast takes the snapshot for a timeline of each selected group: two samples, which set the clocks, lookups by
// time over the span, and lookups in __consumer_offsets around the times at which commits stood still.
func ExaminePast(ctx context.Context, sampler PastSampler, options checks.Options, asked AskedSpan) (*snapshot.Snapshot, error) {
	options.Window = new(glance)
	snap, _, err := checks.Examine(ctx, sampler, options)
	if err != nil {
		return nil, err
	}
	subjects, err := checks.Groups(snap)
	if err != nil {
		return nil, err
	}
	logs := 0
	for i := range snap.Groups {
		logs += len(snap.Groups[i].Commits)
	}
	each := min(max(pastLookups/max(1, logs), leastLookups), chartPoints)
	groups := checks.InParallel(subjects, func(subject measure.Subject) wanted { return wantedFor(snap, subject, asked, each) })
	times := map[logName][]snapshot.Time{}
	for _, w := range groups {
		if w.err != nil {
			return nil, w.err
		}
		for log, more := range w.times {
			times[log] = append(times[log], more...)
		}
	}
	for log, all := range times {
		slices.Sort(all)
		times[log] = slices.Compact(all)
	}
	if err := sampler.LookUpTimes(ctx, func(topic string, partition int32) []snapshot.Time { return times[logName{topic, partition}] }); err != nil {
		return nil, err
	}
	snap = options.Given.AddTo(sampler.Snapshot())
	dropLadders(snap, times)
	if marks := marksFor(snap, groups); len(marks) > 0 {
		err = sampler.LookUpCommits(ctx, marks)
	}
	return options.Given.AddTo(sampler.Snapshot()), err
}

func wantedFor(snap *snapshot.Snapshot, subject measure.Subject, asked AskedSpan, each int) wanted {
	g := measure.Derive(snap, subject)
	span, err := asked(g.Now.UTC())
	if err != nil || g.Kind == measure.NotSeen {
		return wanted{err: err}
	}
	w := wanted{subject: subject, within: periodOf(span), times: map[logName][]snapshot.Time{}}
	w.within = measure.Period{From: max(w.within.From, g.ActiveFrom()), Until: min(w.within.Until, g.Started())}
	if w.within.Length() <= 0 {
		return w
	}
	for _, p := range g.Whole.Partitions {
		if p.LagKnown() {
			w.times[logName{p.Topic.Name, p.ID}] = g.PastLookups(p, w.within, each)
		}
	}
	return w
}

func periodOf(span report.Span) measure.Period {
	return measure.Period{From: snapshot.At(span.From), Until: snapshot.At(span.Until)}
}

// dropLadders removes the lookups that the samples made, where those for the span have taken their
// place. They were made at fixed ages, so each run would have others, and count a few records more or less.
func dropLadders(snap *snapshot.Snapshot, asked map[logName][]snapshot.Time) {
	for _, topic := range snap.Topics {
		for i := range topic.Partitions {
			log := &topic.Partitions[i]
			times := asked[logName{topic.Name, log.ID}]
			var answered []snapshot.TimeIndexEntry
			for _, entry := range log.TimeIndex {
				if _, found := slices.BinarySearch(times, entry.Asked); found {
					answered = append(answered, entry)
				}
			}
			if n := len(answered); n > 0 {
				first, last := slices.Index(log.TimeIndex, answered[0]), slices.Index(log.TimeIndex, answered[n-1])
				log.TimeIndex = slices.Replace(log.TimeIndex, first, last+1, answered...)
			}
		}
	}
}

// marksFor gives the times to look up in __consumer_offsets, for the longest of the silences and brief pauses in which records waited.
func marksFor(snap *snapshot.Snapshot, groups []wanted) (marks []snapshot.Time) {
	silences := slices.Concat(checks.InParallel(groups, func(w wanted) []measure.Period {
		if len(w.times) == 0 {
			return nil
		}
		past := measure.Derive(snap, w.subject).PastOver(w.within)
		return append(slices.DeleteFunc(past.Silences(w.within), func(s measure.Period) bool { return !past.Waited(s) }), past.BriefPauses()...)
	})...)
	slices.SortStableFunc(silences, func(a, b measure.Period) int { return cmp.Compare(b.Length(), a.Length()) })
	for _, silence := range silences {
		more := slices.Compact(slices.Sorted(slices.Values(slices.Concat(marks, measure.MarkTimes(silence)))))
		if len(more) <= mostMarks {
			marks = more
		}
	}
	return marks
}
