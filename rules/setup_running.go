package rules

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// runningValue is what the members run with and how that is known, if they all agree.
func (in Input) runningValue(key string) (value, source string) {
	recorded := map[string]func(*measure.Member) time.Duration{snapshot.KeySession: sessionOf}
	if in.LiveClient.Facts().ShowsPollLimit() || (!in.LiveClient.Known() && in.Client.Facts().ShowsPollLimit()) {
		recorded[snapshot.KeyPollInterval] = rebalanceTimeoutOf
	}
	if of := recorded[key]; of != nil {
		if values := distinct(in.Members, of); len(values) == 1 {
			return strconv.FormatInt(values[0].Milliseconds(), 10), "history"
		}
	}
	if running := in.running(); running != nil && running.sets(key) {
		return running.value(key), running.Settings[key].Position()
	}
	return "", ""
}

// showRunning adds what the members run with, where the files say something else.
func (in Input) showRunning(f *Finding, s *setup, keys ...string) {
	for _, key := range keys {
		if value, source := in.runningValue(key); !s.logged && value != "" && value != s.value(key) {
			f.say("The running members have %s=%s, by %s.", key, value, source)
			f.Evidence["running_"+strings.ReplaceAll(key, ".", "_")] = numberOrText(value)
		}
	}
}

func numberOrText(value string) report.Value {
	if n, err := strconv.ParseInt(value, 10, 64); err == nil {
		return report.Count(n)
	}
	return report.Text(value)
}

func sessionOf(m *measure.Member) time.Duration          { return m.SessionTimeout }
func rebalanceTimeoutOf(m *measure.Member) time.Duration { return m.RebalanceTimeout }

// distinct lists the known values of a timeout among members, the shortest first.
func distinct(members []*measure.Member, of func(*measure.Member) time.Duration) []time.Duration {
	values := filter(mapped(members, of), func(d time.Duration) bool { return d > 0 })
	slices.Sort(values)
	return slices.Compact(values)
}

// lacksTimeouts is like lacks for the members' timeouts, which only history has.
func (in Input) lacksTimeouts(of func(*measure.Member) time.Duration) (Outcome, bool) {
	if out, lacking := in.lacks(Membership); lacking {
		return out, true
	}
	switch {
	case len(in.Members) == 0:
		return skip(noMembers), true
	case len(distinct(in.Members, of)) == 0:
		return skip("only history shows the members' timeouts"), true
	}
	return Outcome{}, false
}

// refusal is the finding for consumers that a log shows to be kept out, if there are any.
func (in Input) refusal(kind snapshot.LogKind, summary string) (Finding, bool) {
	events := in.Log.Recent(kind)
	if len(events) == 0 {
		return Finding{}, false
	}
	last := events[len(events)-1]
	f := loggedFinding(report.Critical, last, summary)
	f.Subject.Key = last.Key
	f.Cause = keptOut
	f.Evidence["logged"] = report.Count(len(events))
	f.Evidence["logged_at"] = report.Text(last.Position())
	f.say("The log shows it %s (%s). A broker keeps no trace of a consumer that never got in.", in.loggedTimes(len(events), last), last.Position())
	return f, true
}

// merged joins the outcomes of a rule's sides. It is skipped only if all of them are, for
// the first one's reason.
func merged(sides ...Outcome) Outcome {
	out := sides[0]
	if slices.ContainsFunc(sides, func(side Outcome) bool { return side.Status != report.Skipped }) {
		var findings []Finding
		for _, side := range sides {
			findings = append(findings, side.Findings...)
		}
		out = found(findings...)
	}
	for _, side := range sides {
		if out = out.pendingIf(side.Pending); side.Status == report.Unknown {
			out = out.butUnknown(side.Reason, side.AtStake)
		}
	}
	return out
}

// unlessOpen is merged for a rule whose first side judges the files. What they leave open
// must be named, and not covered by another side's pass.
func unlessOpen(s *setup, sides ...Outcome) Outcome {
	out := merged(sides...)
	filesLeftOpen := s != nil && !s.logged && sides[0].Status == report.Skipped
	if filesLeftOpen && out.Status == report.Passed {
		return sides[0].pendingIf(out.Pending)
	}
	return out
}
