package incident

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/rules"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

// passingState is how long a restart can leave a group empty or uneven. A check waits that out before it speaks.
const passingState = 10 * time.Second

// lossRules find records that will never be read.
var lossRules = []string{"lag/data-loss", "lag/skipped"}

// part is a finding with the partitions that it is about, as they stood at its moment.
type part struct {
	report.Entry
	scope []*measure.Partition
	// lasted is how long before its moment the trouble began, if its rule knows.
	lasted time.Duration
	// holdsBack says that it is a cause of lag.
	holdsBack bool
	// countsRebalances says that its summary has the count up to its moment.
	countsRebalances bool
}

// episode is a finding with the period in which it held.
type episode struct {
	measure.Period
	part
	// at is the moment whose words it has, and groupSize the number of members then.
	at        snapshot.Time
	groupSize int
	// mayPass says that it is a state of the group which a rebalance may only have passed through.
	mayPass bool
}

// episodesAt dates the causes that were found at one moment. Between runs from the moment before it to the one after.
func (t teller) episodesAt(d *checks.Diagnosis, between measure.Period) (episodes []episode) {
	for _, cause := range d.Findings {
		if cause.CausedBy != nil || cause.Severity == report.Info || cause.AboutConfig {
			continue
		}
		for _, part := range partsOf(d, cause) {
			if e, holds := t.date(d.Group, part, between); holds {
				episodes = append(episodes, e)
			}
		}
	}
	return episodes
}

func partsOf(d *checks.Diagnosis, cause report.Finding) []part {
	whole := part{Entry: entryOf(cause), scope: d.Group.Whole.Partitions}
	for _, f := range d.Findings {
		if f.CausedBy != nil && *f.CausedBy == cause.Fingerprint && f.Severity > report.Info {
			whole.Symptoms = union(whole.Symptoms, []string{f.Rule})
		}
	}
	_, counted := cause.Evidence["rebalances"]
	whole.countsRebalances = counted && cause.Rule == frequentRule
	i := slices.IndexFunc(d.Found, func(f rules.Finding) bool { return f.Rule == cause.Rule && f.Subject == cause.Subject })
	if i >= 0 {
		whole.lasted, whole.holdsBack = d.Found[i].Lasted, d.Found[i].HoldsBack() || slices.Contains(riseRules, cause.Rule)
	}
	if i < 0 || len(d.Found[i].Scope) == 0 {
		return []part{whole}
	}
	if whole.scope = d.Found[i].Scope; cause.Rule == stalledRule {
		return stallsOf(d, whole)
	}
	return []part{whole}
}

func entryOf(f report.Finding) report.Entry {
	return report.Entry{Kind: report.FindingEntry, Rule: f.Rule, Severity: f.Severity, Subject: f.Subject, Summary: f.Summary}
}

// topic is what a finding is about. A new row begins when that changes.
type topic struct {
	rule, topic, member string
	partition, broker   int32
}

func topicOf(e report.Entry) topic {
	about := topic{rule: e.Rule, topic: e.Subject.Topic, member: namedMember(e), partition: -1, broker: -1}
	if e.Subject.Partition != nil {
		about.partition, about.member = *e.Subject.Partition, "" // a partition stays stuck whoever owns it
	}
	if e.Subject.Broker != nil {
		about.broker = *e.Subject.Broker
	}
	switch e.Rule {
	case stalledRule:
		about.topic, about.member = "", e.Subject.MemberID
	case frequentRule:
		about.member = "" // the rows of restarts say who
	}
	return about
}

// namedMember is the name of a finding's subject, if its summary is about that member and not about several.
func namedMember(e report.Entry) string {
	m := snapshot.Member{ID: e.Subject.MemberID, ClientID: e.Subject.ClientID, Host: e.Subject.Host}
	if e.Subject.Pod != "" {
		m.Pod = &snapshot.Pod{Name: e.Subject.Pod}
	}
	name := measure.NameOf(&m)
	if !strings.Contains(e.Summary, name) {
		return ""
	}
	return name
}

// joinEpisodes joins the episodes of one finding that overlap. The worst of them words the result, and among equals the latest.
func (t teller) joinEpisodes(found []episode) (joined []episode) {
	latest := map[topic]int{}
	for _, e := range found {
		about := topicOf(e.Entry)
		i, seen := latest[about]
		if !seen || !joined[i].Overlaps(e.Period) {
			latest[about], joined = len(joined), append(joined, e)
			continue
		}
		earlier, worded := joined[i], &joined[i]
		if e.Severity >= earlier.Severity {
			*worded = e
		}
		if earlier.AsOf != nil || figuresOf(earlier.Summary) != figuresOf(e.Summary) {
			worded.AsOf = new(worded.at.UTC())
		}
		if e.countsRebalances && (e.Subject.ClientID != earlier.Subject.ClientID || e.Subject.Host != earlier.Subject.Host) {
			worded.Subject = report.Subject{}
		}
		worded.mayPass, worded.Symptoms = earlier.mayPass && e.mayPass, union(earlier.Symptoms, e.Symptoms)
		worded.Period = measure.Period{From: min(earlier.From, e.From), Until: max(earlier.Until, e.Until)}
	}
	for i := range joined {
		if e := &joined[i]; e.countsRebalances && t.rebalancesIn(e.Period) > 0 {
			e.Summary, e.AsOf = "the group keeps rebalancing ("+words.Count(t.rebalancesIn(e.Period), "rebalance")+")", nil
		}
	}
	return joined
}

func figuresOf(summary string) string {
	return strings.Join(strings.FieldsFunc(summary, func(r rune) bool { return !unicode.IsDigit(r) }), " ")
}

// causesAmong leaves out the states that passed at once, and the episodes that lie within
// a stop or a longer episode which explains them, though at some moment it did not yet.
func (t teller) causesAmong(episodes []episode) (causes []episode) {
	evicted := map[string]bool{}
	for _, d := range t.past.Timeline.DeparturesFor(measure.Reason.Blocked) {
		evicted[d.Member.ID] = true
	}
	slack := t.past.LateAfter()
	episodes = slices.DeleteFunc(episodes, func(e episode) bool {
		return (e.mayPass && e.Length() <= max(passingState, slack)) || t.explainedByStop(e)
	})
	for _, e := range episodes {
		mayBeItsOwnFault := topicOf(e.Entry).member != "" && !evicted[e.Subject.MemberID]
		if mayBeItsOwnFault || !slices.ContainsFunc(episodes, func(cause episode) bool {
			around := widened(cause.Period, slack)
			return cause.explains(e, slack) && around.Holds(e.From) && around.Holds(e.Until)
		}) {
			causes = append(causes, e)
		}
	}
	return causes
}

// explains reports whether an episode's finding can be the cause of another's.
func (e episode) explains(other episode, slack time.Duration) bool {
	if other.Rule == "slowdown/shared" && e.Rule == stalledRule {
		return together(e.Period, other.Period, slack) // the first commit after a stall makes it look like slow work
	}
	if other.Rule == behindRule && e.Rule != behindRule && e.holdsBack {
		return true
	}
	// A stall that ends in an eviction is over by the time that the eviction is found.
	endedInEviction := e.Rule == evictionsRule && other.Rule == stalledRule
	return (slices.Contains(e.Symptoms, other.Rule) || endedInEviction) && e.Severity >= other.Severity
}

// together reports whether two periods began and ended within so long of each other.
func together(a, b measure.Period, slack time.Duration) bool {
	return a.Overlaps(b) && a.From.Sub(b.From).Abs() <= slack && a.Until.Sub(b.Until).Abs() <= slack
}

// union gives the strings of two lists, sorted and each once.
func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
