package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var timeoutDrift = Rule{
	ID:       "timeout/drift",
	Title:    "Members of one group run different timeouts",
	Severity: "warning; info during a deploy, and where only the given files differ from what runs",
	Worst:    report.Warning,
	Reads:    []Source{History, ConsumerConfig, Log},
	Why: "Members that should be alike and are not come from a deploy that stopped half way, a forgotten host, or a mix of " +
		"client versions. They fail differently, and the longest poll interval among them is how long every rebalance can be " +
		"held up.",
	Cure: "Find the odd members by their host and redeploy them. Brokers before 3.3.2 keep showing the old timeouts of a " +
		"static member that was restarted.",
	Detection: "Where the given files differ from what runs, kdoctor shows both: that is either the change about to ship, or code " +
		"that overrides the file.",
	Judge: func(in Input) Outcome {
		s := in.shipped()
		if s == nil {
			return in.liveDrift()
		}
		return merged(in.liveDrift(), in.fileDrift(s))
	},
}

// deployPause is the longest that a rolling deploy usually waits between two members.
const deployPause = 2 * time.Minute

func (in Input) liveDrift() Outcome {
	if out, lacking := in.lacksTimeouts(rebalanceTimeoutOf); lacking {
		return out
	}
	f := newFinding(report.Warning, report.Observed, report.Subject{}, "")
	var differing []string
	for _, timeout := range []struct {
		name, evidence string
		of             func(*measure.Member) time.Duration
	}{
		{"session timeout", "session_timeouts_ms", sessionOf},
		{in.pollLimitName(), "rebalance_timeouts_ms", rebalanceTimeoutOf},
	} {
		values := distinct(in.Members, timeout.of)
		if len(values) < 2 {
			continue
		}
		differing = append(differing, timeout.name+"s")
		f.Evidence[timeout.evidence] = report.List(mapped(values, func(d time.Duration) string { return fmt.Sprint(d.Milliseconds()) }))
		camps := mapped(values, func(d time.Duration) []*measure.Member {
			return filter(in.Members, func(m *measure.Member) bool { return timeout.of(m) == d })
		})
		slices.SortStableFunc(camps, func(a, b []*measure.Member) int { return len(b) - len(a) })
		f.Subject = aboutMember(&camps[len(camps)-1][0].Member)
		f.say("The %s is %s.", timeout.name, words.List(mapped(camps, func(camp []*measure.Member) string {
			return fmt.Sprintf("%d ms for %s", timeout.of(camp[0]).Milliseconds(), nameCamp(camp))
		})))
	}
	if len(differing) == 0 {
		return pass()
	}
	f.Summary = "the members run different " + words.List(differing)
	if in.deploying() {
		f.Severity = report.Info
		f.say("Members are being replaced, so a deploy is probably under way.")
	}
	f.advise("Finish the deploy, or redeploy the odd members with the config of the others.")
	return found(f)
}

func nameCamp(members []*measure.Member) string {
	if len(members) == 1 {
		return members[0].Name
	}
	return words.Count(len(members), "member")
}

func (in Input) pollLimitName() string {
	if in.LiveClient.Facts().ShowsPollLimit() {
		return "poll interval"
	}
	return "rebalance timeout"
}

// deploying reports whether a member has just been stopped on purpose, or without a sign of trouble.
func (in Input) deploying() bool {
	return !in.churning() && slices.ContainsFunc(in.Timeline.Departures, func(d *measure.Departure) bool {
		return in.Ago(d.At) < deployPause && (d.Reason == measure.Clean || d.Reason == measure.Unexplained)
	})
}

// fileDrift shows where the files and the running members disagree.
func (in Input) fileDrift(s *setup) Outcome {
	keys := []string{snapshot.KeyPollInterval, snapshot.KeyPollRecords}
	if !s.newProtocol() {
		keys = append(keys, snapshot.KeySession, snapshot.KeyHeartbeat, snapshot.KeyAssignors)
	}
	var differing, sentences []string
	compared := false
	for _, key := range keys {
		planned := s.value(key)
		value, source := in.runningValue(key)
		if key == snapshot.KeyAssignors && value != "" && planned != "" {
			planned, value = bracketed(s.assignors()), bracketed(clients.Protocols(value))
		}
		if guessed := s.client.Unfounded && !s.sets(key); guessed || value == "" || planned == "" {
			continue
		}
		if compared = true; value != planned {
			differing = append(differing, key)
			sentences = append(sentences, fmt.Sprintf("%s, but the members run with %s, by %s.", s.describe(key), value, source))
		}
	}
	switch {
	case !compared:
		return skip("needs history, or a --log with the consumer's start")
	case len(differing) == 0:
		return pass()
	}
	f := s.finding(report.Info, "the files differ from what runs in "+strings.Join(differing, ", "), differing...)
	f.Evidence["keys"] = report.List(differing)
	f.Details = sentences
	f.advise("If this deploy is not meant to change that, code or another file sets it, and kdoctor has judged the wrong value: pass that file too.")
	return found(f)
}
