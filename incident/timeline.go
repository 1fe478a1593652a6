package incident

import (
	"runtime/debug"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// heapGrowth is the garbage, in percent of the live heap, that judging one moment after
	// another may leave. Go's default of 100 would double the memory that a large group takes.
	heapGrowth = 30
	// leastCovered is the share of the span that the evidence must reach for a timeline to be conclusive.
	leastCovered = 0.5
	// wholeLog is longer than any log that is given, so that none of it is left out.
	wholeLog = 10 * 365 * 24 * time.Hour
)

// AskedSpan gives the span of a timeline, once the broker's present time is known.
// A zero From stands for as far back as the evidence goes.
type AskedSpan func(now time.Time) (report.Span, error)

// Timeline tells what happened to the snapshot's only group within a span.
func Timeline(snap *snapshot.Snapshot, options checks.Options, asked AskedSpan) (*report.Incident, error) {
	subject, err := onlySubject(snap)
	if err != nil {
		return nil, err
	}
	defer debug.SetGCPercent(debug.SetGCPercent(heapGrowth))
	incident, _, err := tell(snap, subject, options, asked, judgedCommits)
	return incident, err
}

// tell gives one group's timeline, and its measures. Work is its share of judgedCommits.
func tell(snap *snapshot.Snapshot, subject measure.Subject, options checks.Options, asked AskedSpan, work int) (*report.Incident, *measure.Group, error) {
	whole := *snap
	whole.Since = wholeLog
	present := checks.Diagnose(&whole, subject, options)
	g := present.Group
	span, err := asked(g.Now.UTC())
	if err != nil {
		return nil, nil, err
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
		return incident, g, nil
	}
	incident.Covered = &report.Span{From: covered.From.UTC(), Until: covered.Until.UTC()}
	// A glance at a cluster covers all of its own span, and shows nothing.
	onlyGlanced := g.Kind != measure.NotSeen && g.Ago(first) < measure.SlowBatch
	incident.Conclusive = !onlyGlanced && covered.Length().Seconds() >= leastCovered*min(snapshot.At(span.Until), g.Now).Sub(snapshot.At(span.From)).Seconds()

	t := teller{past: steadyPast(g, covered), covered: covered, present: present, options: options, work: work, incident: incident}
	if t.stops, t.outages = findStops(t.past, covered); len(t.outages) > 0 {
		// An outage changes why members are taken to have left, and all that follows from that.
		subject.Outages = t.outages
		t.present = checks.Diagnose(&whole, subject, options)
		t.past = steadyPast(t.present.Group, covered)
	}
	t.loops = findLoops(t.departures(), g.Now)
	for _, s := range t.stops {
		t.add(s.Period, s.entry)
	}
	t.tellImpact()
	t.tellMembership()
	t.tellFindings()
	slices.SortStableFunc(incident.Entries, func(a, b report.Entry) int { return a.Began.Compare(b.Began) })
	return incident, g, nil
}

func steadyPast(g *measure.Group, within measure.Period) *measure.Past {
	holdIntervals(g, within.Until)
	return g.PastOver(within)
}

// holdIntervals gives a group the commit intervals that it had at the end of a span, in whole seconds.
// They decide which records count as late, which would otherwise change with each new commit.
func holdIntervals(g *measure.Group, until snapshot.Time) {
	if g.Kind == measure.NotSeen {
		return
	}
	then := g
	if until < g.Started() {
		if earlier := measure.Derive(g.PastOver(instant(until)).SnapshotAt(until, shortHistory)); earlier.CommitInterval.Known() {
			then = earlier
		}
	}
	own := map[string]time.Duration{}
	for _, m := range then.Members {
		own[m.ID] = m.CommitInterval.Usual.Round(time.Second)
	}
	g.CommitInterval.Usual = then.CommitInterval.Usual.Round(time.Second)
	g.Unowned.CommitInterval.Usual = then.Unowned.CommitInterval.Usual.Round(time.Second)
	for _, m := range g.Members {
		m.CommitInterval.Usual = own[m.ID]
	}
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
	work     int
	outages  []measure.Outage
	stops    []stop
	loops    []loop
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
