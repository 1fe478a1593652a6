package incident

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/rules"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

const (
	// A past moment is judged with an hour of history, as by check. A group with more than manyCommits
	// in that time gets shortHistory, which still holds a trend and the calm between two episodes.
	usualHistory, shortHistory = time.Hour, 13 * time.Minute
	manyCommits                = 200_000
	// judgedCommits bounds the work of a timeline: the commits that all of its moments read together.
	// A partition costs as much as partitionCost of them. However large the group, leastMoments are judged.
	judgedCommits, partitionCost = 16_000_000, 60
	leastMoments, mostMoments    = 12, 600
	// evenMoments are spread over the span, for the findings that leave no gap in commits and no rebalance.
	evenMoments = 7
	// sameMoment joins the moments that one event gives on several partitions.
	sameMoment = time.Second
	// passingState is how long a restart can leave a group empty or uneven. A check waits that out before it speaks.
	passingState = 10 * time.Second
	// fewMembers is how many stalled members are told one by one.
	fewMembers = 3
)

// moment is a time at which the rules are asked. Weight is how much trouble it may show, and is 0 for a routine one.
type moment struct {
	at     snapshot.Time
	weight time.Duration
}

// episode is a finding with the period in which it held.
type episode struct {
	measure.Period
	report.Entry
	// mayPass says that it is a state of the group which a rebalance may only have passed through.
	mayPass bool
}

// tellFindings judges the moments that matter by the rules of check, and joins their findings into episodes.
func (t teller) tellFindings() {
	history, most := t.budget()
	times, left := t.moments(most)
	if left > 0 {
		t.incident.Notes = append(t.incident.Notes, fmt.Sprintf("The rules were asked at the %d moments that mattered most and not at %s more, so a "+
			"brief finding may be missing; a shorter span would show it.", len(times), words.Number(left)))
	}
	places := make([]int, len(times))
	for i := range places {
		places[i] = i
	}
	found := checks.InParallel(places, func(i int) []episode {
		between := measure.Period{From: t.covered.From, Until: times[i]}
		if i > 0 {
			between.From = times[i-1]
		}
		if i+1 < len(times) {
			between.Until = times[i+1]
		}
		d := t.present
		if times[i] < t.past.Now {
			snap, subject := t.past.SnapshotAt(times[i], history)
			d = checks.Diagnose(snap, subject, t.options)
		}
		return t.episodesAt(d, between)
	})
	for _, e := range t.causesAmong(joinEpisodes(slices.Concat(found...))) {
		t.add(e.Period, e.Entry)
	}
}

// budget gives the history with which each moment is judged, and how many moments that allows.
func (t teller) budget() (history time.Duration, moments int) {
	commitsIn := func(history time.Duration) (commits int) {
		for _, p := range t.past.Partitions {
			commits += partitionCost + len(p.Commits.Until(t.covered.Until).From(t.covered.Until.Add(-history)))
		}
		return commits + partitionCost*len(t.past.Log.Events)
	}
	if history = usualHistory; commitsIn(history) > manyCommits {
		history = shortHistory
	}
	return history, min(max(judgedCommits/max(1, commitsIn(history)), leastMoments), mostMoments)
}

// moments picks up to so many times, oldest first, and counts those that it leaves out. A pause in
// commits is at its worst just before it ends, or just before a rebalance takes the partition away.
func (t teller) moments(most int) (times []snapshot.Time, left int) {
	timeline := &t.past.Timeline
	all := []moment{{t.covered.Until, measure.Unbounded}}
	for _, d := range t.past.Delays {
		for _, pause := range d.Pauses {
			all = append(all, moment{pause.Until - 1, pause.Length()})
			if later := timeline.Since(pause.From.Add(t.past.LateAfter())); len(later) > 0 && later[0].At <= pause.Until {
				all = append(all, moment{later[0].At - 1, later[0].At.Sub(pause.From)})
			}
		}
	}
	for _, period := range t.behind() {
		// A group can also fall behind with no pause at all.
		steps := t.clip(period).Steps(evenMoments)
		all = append(all, moment{steps[evenMoments/2], period.Length() / 2})
		for _, at := range steps[1 : evenMoments-1] {
			all = append(all, moment{at, min(period.Length()/evenMoments, t.past.LateAfter())})
		}
	}
	for i, r := range timeline.Rebalances {
		all = append(all, moment{r.At, time.Duration(min(i+1, t.present.Thresholds.StormRebalances)) * time.Second})
	}
	for _, d := range timeline.DeparturesFor(measure.Reason.Blocked) {
		all = append(all, moment{d.At, max(d.Quiet, measure.SlowBatch)})
	}
	for _, p := range t.past.Whole.Partitions {
		if skip, found := t.past.Skip(p); found {
			all = append(all, moment{skip.At.Add(t.past.LateAfter()), measure.SlowBatch})
		}
	}
	for _, e := range t.past.Log.Events {
		if e.Dated() && e.Kind != snapshot.LogGeneration && e.Kind != snapshot.LogRebalance {
			all = append(all, moment{e.At, time.Second})
		}
	}
	for _, at := range t.covered.Steps(evenMoments)[1:] {
		all = append(all, moment{at: at})
	}

	// Moments on either side of a rebalance are never the same.
	slices.SortFunc(all, func(a, b moment) int { return cmp.Compare(a.at, b.at) })
	var distinct []moment
	for _, m := range slices.DeleteFunc(all, func(m moment) bool { return !t.covered.Holds(m.at) }) {
		n := len(distinct)
		if n > 0 && m.at.Sub(distinct[n-1].at) <= sameMoment && m.at < t.covered.Until && len(timeline.Since(m.at+1)) == len(timeline.Since(distinct[n-1].at+1)) {
			distinct[n-1].weight = max(distinct[n-1].weight, m.weight)
		} else if n == 0 || m.at > distinct[n-1].at {
			distinct = append(distinct, m)
		}
	}
	slices.SortStableFunc(distinct, func(a, b moment) int { return cmp.Compare(b.weight, a.weight) })
	for i, m := range distinct {
		if i < most {
			times = append(times, m.at)
		} else if m.weight > 0 {
			left++
		}
	}
	slices.Sort(times)
	return times, left
}

// episodesAt dates the causes that were found at one moment. Between runs from the moment before it to the one after.
func (t teller) episodesAt(d *checks.Diagnosis, between measure.Period) (episodes []episode) {
	for _, cause := range d.Findings {
		if cause.CausedBy != nil || cause.Severity == report.Info || cause.AboutConfig {
			continue
		}
		entry := report.Entry{Kind: report.FindingEntry, Rule: cause.Rule, Severity: cause.Severity, Subject: cause.Subject, Summary: cause.Summary}
		for _, f := range d.Findings {
			if f.CausedBy != nil && *f.CausedBy == cause.Fingerprint && f.Severity > report.Info {
				entry.Symptoms = append(entry.Symptoms, f.Rule)
			}
		}
		for _, part := range partsOf(d, entry) {
			if e, holds := t.date(d.Group, part, between); holds {
				episodes = append(episodes, e)
			}
		}
	}
	return episodes
}

// part is a finding with the partitions that it is about, as they stood at its moment.
type part struct {
	report.Entry
	scope []*measure.Partition
}

// partsOf gives a finding's scope. A stall of a few members is one part for each, since each began and ended by itself.
func partsOf(d *checks.Diagnosis, entry report.Entry) []part {
	whole := part{entry, d.Group.Whole.Partitions}
	if i := slices.IndexFunc(d.Found, func(f rules.Finding) bool { return f.Rule == entry.Rule && f.Subject == entry.Subject }); i >= 0 && len(d.Found[i].Scope) > 0 {
		whole.scope = d.Found[i].Scope
	}
	named := whole.scope
	if entry.Rule != "poll/stalled" || len(named) == 0 || named[0].Owner == nil {
		return []part{whole}
	}
	predicate, byName := strings.CutPrefix(entry.Summary, named[0].Owner.Name)
	var parts []part
	for i, p := range named {
		if i == 0 || p.Owner != named[i-1].Owner {
			entry.Subject, entry.Summary = subjectOf(&p.Owner.Member), p.Owner.Name+predicate
			parts = append(parts, part{Entry: entry})
		}
		parts[len(parts)-1].scope = append(parts[len(parts)-1].scope, p)
	}
	if !byName || len(parts) > fewMembers {
		return []part{whole}
	}
	return parts
}

// joinEpisodes joins the episodes of one finding that overlap. The worst of them words the result, and among equals the latest.
func joinEpisodes(found []episode) (joined []episode) {
	type key struct {
		rule, topic, member string
		partition           int32
	}
	latest := map[key]int{}
	for _, e := range found {
		k := key{rule: e.Rule, topic: e.Subject.Topic, partition: -1}
		if e.Subject.Partition != nil {
			k.partition = *e.Subject.Partition
		} else if e.Rule == "poll/stalled" {
			k.member = e.Subject.MemberID
		}
		i, seen := latest[k]
		if !seen || !joined[i].Overlaps(e.Period) {
			latest[k], joined = len(joined), append(joined, e)
			continue
		}
		earlier := &joined[i]
		symptoms := slices.Concat(earlier.Symptoms, e.Symptoms)
		slices.Sort(symptoms)
		if e.Severity >= earlier.Severity {
			earlier.Entry = e.Entry
		}
		earlier.mayPass = earlier.mayPass && e.mayPass
		earlier.Period, earlier.Symptoms = measure.Period{From: min(earlier.From, e.From), Until: max(earlier.Until, e.Until)}, slices.Compact(symptoms)
	}
	return joined
}

// causesAmong leaves out the states that passed at once, and the episodes that lie within
// a longer one which explains them, though at some moment it did not yet.
func (t teller) causesAmong(episodes []episode) (causes []episode) {
	evicted := map[string]bool{"": true}
	for _, d := range t.past.Timeline.DeparturesFor(measure.Reason.Blocked) {
		evicted[d.Member.ID] = true
	}
	slack := t.past.LateAfter()
	for _, e := range episodes {
		if e.mayPass && e.Length() <= max(passingState, slack) {
			continue
		}
		// A member that was never evicted may have had a fault of its own.
		if !evicted[e.Subject.MemberID] || !slices.ContainsFunc(episodes, func(cause episode) bool {
			return slices.Contains(cause.Symptoms, e.Rule) && cause.Severity >= e.Severity && cause.From.Add(-slack) <= e.From && e.Until <= cause.Until.Add(slack)
		}) {
			causes = append(causes, e)
		}
	}
	return causes
}
