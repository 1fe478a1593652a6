package incident

import (
	"fmt"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

// stop is a time in which the group could not work, for a reason that its members' commits do not show.
type stop struct {
	measure.Period
	entry report.Entry
	// wake is the period within which a member that stands still, or leaves, is not to blame.
	wake measure.Period
}

// findStops explains what it can of the group's silences, and of the brief pauses of its partitions.
func findStops(past *measure.Past, within measure.Period) (stops []stop, outages []measure.Outage) {
	if past.Kind == measure.NotSeen {
		return nil, nil
	}
	slack := past.LateAfter()
	for _, silence := range past.Silences(within) {
		if !past.Waited(silence) {
			continue
		}
		if outage, found := past.OutageIn(silence); found {
			stops, outages = append(stops, stop{outage.Period, outageEntry(outage), widened(outage.Wake(), slack)}), append(outages, outage)
		} else if halt, found := past.HaltIn(silence); found {
			stops = append(stops, stop{halt.Period, haltEntry(halt, past.Now), widened(halt.Period, slack)})
		}
	}
	for _, pause := range past.BriefPauses() {
		if slices.ContainsFunc(outages, func(o measure.Outage) bool { return o.Wake().Overlaps(pause) }) {
			continue
		}
		if outage, found := past.FailoverIn(pause); found {
			stops, outages = append(stops, stop{outage.Period, outageEntry(outage), widened(outage.Wake(), slack)}), append(outages, outage)
		}
	}
	return stops, outages
}

func widened(p measure.Period, by time.Duration) measure.Period {
	return measure.Period{From: p.From.Add(-by), Until: p.Until.Add(by)}
}

func outageEntry(o measure.Outage) report.Entry {
	entry := report.Entry{Kind: report.OutageEntry}
	switch {
	case !o.Total:
		entry.Summary = "several groups stop committing until their coordinator restarts or is replaced, so that broker was probably down"
	case o.NewLeader:
		entry.Summary = "no group commits until a broker restarts or is replaced, so the cluster was probably down"
	default:
		entry.Summary = "other groups stop committing too: the brokers were down or out of reach, or all waited for something else that they share"
	}
	return entry
}

func haltEntry(h measure.Halt, now snapshot.Time) report.Entry {
	entry, names := report.Entry{Kind: report.HaltEntry}, make([]string, len(h.Holders))
	for i, m := range h.Holders {
		names[i] = measure.NameOf(m)
	}
	if len(names) == 1 {
		entry.Subject = subjectOf(h.Holders[0])
	}
	until := "rejoin"
	if h.Left {
		until = "time out"
	} else if h.Until == now {
		until = "rejoin or time out"
	}
	entry.Summary = fmt.Sprintf("a rebalance halts %s, probably waiting for %s to %s", words.Count(h.Waiting, "working member"), words.List(names), until)
	return entry
}

// inOutage reports whether a time lies in an outage or its wake.
func (t teller) inOutage(at snapshot.Time) bool {
	return slices.ContainsFunc(t.outages, func(o measure.Outage) bool { return o.Wake().Holds(at) })
}

// explainedByStop reports whether an episode is only how the group looked during a stop. One that began earlier or
// lasted longer is a fault of its own, and records that were lost stay so whatever the cause.
func (t teller) explainedByStop(e episode) bool {
	return !slices.Contains(lossRules, e.Rule) && slices.ContainsFunc(t.stops, func(s stop) bool {
		cameAfterAndStays := e.From > s.Until && e.Until == t.past.Now
		return s.wake.Holds(e.From) && s.wake.Holds(e.Until) && !cameAfterAndStays
	})
}
