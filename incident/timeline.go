package incident

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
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
	// glance is how long the present is watched: for long enough to set the clocks.
	glance = time.Second
	// pastLookups bounds the lookups by time of one timeline, each of which makes a broker read from its
	// log. A log gets at least leastLookups, and no more than the chart has points.
	pastLookups, leastLookups = 20_000, 6
	// heapGrowth is the garbage, in percent of the live heap, that judging one moment after
	// another may leave. Go's default of 100 would double the memory that a large group takes.
	heapGrowth = 30
	// wholeLog is longer than any log that is given, so that none of it is left out.
	wholeLog = 10 * 365 * 24 * time.Hour
)

// AskedSpan gives the span of a timeline, once the broker's present time is known.
// A zero From stands for as far back as the evidence goes.
type AskedSpan func(now time.Time) (report.Span, error)

// PastSampler is a Sampler that can also show where the logs ended in the past.
type PastSampler interface {
	checks.Sampler
	LookUpTimes(ctx context.Context, times func(topic string, partition int32) []snapshot.Time) error
}

// ExaminePast takes the snapshot for a timeline: two samples, which set the clocks, and lookups by time over the span.
func ExaminePast(ctx context.Context, sampler PastSampler, options checks.Options, asked AskedSpan) (*snapshot.Snapshot, error) {
	options.Window = new(glance)
	snap, _, err := checks.Examine(ctx, sampler, options)
	if err != nil {
		return nil, err
	}
	subject, err := onlySubject(snap)
	if err != nil {
		return nil, err
	}
	g := measure.Derive(snap, subject)
	span, err := asked(g.Now.UTC())
	if err != nil || g.Kind == measure.NotSeen {
		return snap, err
	}
	within := measure.Period{From: max(snapshot.At(span.From).Add(-g.LateAfter()), g.ActiveFrom()), Until: min(snapshot.At(span.Until), g.Started())}
	if within.Length() <= 0 {
		return snap, nil
	}
	each := min(max(pastLookups/max(1, len(g.Partitions)), leastLookups), chartPoints)
	err = sampler.LookUpTimes(ctx, func(topic string, partition int32) []snapshot.Time {
		for _, p := range g.PartitionsOf([]snapshot.TopicPartitions{{Topic: topic, Partitions: []int32{partition}}}) {
			if p.LagKnown() && !p.Leftover {
				return g.LookupTimes(p, within, each)
			}
		}
		return nil
	})
	return options.Given.AddTo(sampler.Snapshot()), err
}

// Timeline tells what happened to the snapshot's only group within a span.
func Timeline(snap *snapshot.Snapshot, options checks.Options, asked AskedSpan) (*report.Incident, error) {
	subject, err := onlySubject(snap)
	if err != nil {
		return nil, err
	}
	defer debug.SetGCPercent(debug.SetGCPercent(heapGrowth))
	whole := *snap
	whole.Since = wholeLog
	present := checks.Diagnose(&whole, subject, options)
	g := present.Group
	span, err := asked(g.Now.UTC())
	if err != nil {
		return nil, err
	}
	first, known := earliestEvidence(g)
	if span.From.IsZero() {
		span.From = min(first, snapshot.At(span.Until)).UTC()
		if g.Kind != measure.NotSeen && first == g.CommitsFrom() && g.ActiveFrom() < snapshot.At(span.Until) {
			span.From = g.ActiveFrom().UTC()
		}
	}
	incident := &report.Incident{
		Schema: report.IncidentSchema, Group: orNull(g.Name), Asked: report.Span{From: span.From.UTC(), Until: span.Until.UTC()},
		Entries: []report.Entry{}, Lag: report.Plot{Records: []int64{}}, Sources: present.Sources(), Notes: present.NotesOnThePast(),
	}
	covered := measure.Period{From: max(snapshot.At(span.From), first), Until: min(snapshot.At(span.Until), g.Now)}
	if !known || covered.Length() <= 0 {
		return incident, nil
	}
	incident.Covered = &report.Span{From: covered.From.UTC(), Until: covered.Until.UTC()}

	t := teller{past: g.PastOver(covered), covered: covered, present: present, options: options, incident: incident}
	t.tellImpact()
	t.tellMembership()
	t.tellFindings()
	slices.SortStableFunc(incident.Entries, func(a, b report.Entry) int { return a.Began.Compare(b.Began) })
	return incident, nil
}

// earliestEvidence is the first time of which the cluster or a dated line of a log tells.
func earliestEvidence(g *measure.Group) (first snapshot.Time, known bool) {
	if first, known = g.Now, g.Kind != measure.NotSeen; known {
		first = g.CommitsFrom()
	}
	if i := slices.IndexFunc(g.Log.Events, func(e measure.LogEvent) bool { return e.Dated() }); i >= 0 {
		return max(g.Timeline.From, min(first, g.Log.Events[i].At.Add(-time.Second))), true
	}
	return first, known
}

// teller fills in the entries of an incident.
type teller struct {
	past     *measure.Past
	covered  measure.Period
	present  *checks.Diagnosis
	options  checks.Options
	incident *report.Incident
}

// add takes in an entry if its period touches the covered span.
func (t teller) add(period measure.Period, entry report.Entry) {
	if entry.Began = period.From.UTC(); period.Until < t.past.Now || (period.Length() == 0 && entry.Kind != report.FindingEntry) {
		entry.Ended = new(period.Until.UTC())
	}
	if period.Overlaps(t.covered) {
		t.incident.Entries = append(t.incident.Entries, entry)
	}
}

func instant(at snapshot.Time) measure.Period { return measure.Period{From: at, Until: at} }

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
	for i, lag := range t.incident.Lag.Records {
		notePeak(times[i], lag)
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
	if past.Doubtful > 0 {
		t.incident.Notes = append(t.incident.Notes, "Commits paused on "+words.Count(past.Doubtful, "partition")+", but too few past log ends are known to tell whether "+
			"records waited. Such pauses are left out; a timeline of a shorter span, read from the cluster, would settle them.")
	}
}
