package rules

import (
	"fmt"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var trafficStopped = Rule{
	ID:       "traffic/stopped",
	Title:    "A topic that had steady traffic has had none for far longer than ever before",
	Severity: "warning; info where its past is too short to show a daily pause",
	Worst:    report.Warning,
	Needs:    Offsets,
	Reads:    []Source{Cluster},
	Why:      "When a producer stops, lag falls to 0 and the group looks healthier than ever, while nothing reaches it.",
	Cure: "Find the topic's producers: they have stopped, cannot reach the cluster, are refused, or get no input " +
		"themselves. The consumers are not the cause. If the topic is out of use, remove it from the subscription.",
	Detection: "A topic that has had no record for ten minutes is compared with its own past: the last day of its traffic, and the " +
		"same time on each day of the week before. So hourly and nightly loads, and weekends that the log still shows, are no " +
		"finding.",
	Judge: judgeTrafficStopped,
}

const (
	// farLonger is how many times the longest earlier wait for a record a silence must last. Lookups see only a part of a gap.
	farLonger = 5
	// leastSteadyPast is the shortest past in which traffic can be called steady.
	leastSteadyPast = time.Hour
	// longerThanALoad is a past that is no single load, if it is all that the topic ever had.
	// Where records have been deleted, only nearlyADay rules out a pause each night.
	longerThanALoad = 6 * time.Hour
	nearlyADay      = 20 * time.Hour
	// waitsToWatch is how many of its longest waits for a record a topic is watched. Producers whose
	// clock is behind leave the same timestamps as those that stopped, but their next record shows it.
	waitsToWatch = 2
)

func judgeTrafficStopped(in Input) Outcome {
	if in.abandoned() {
		return skip(noMembers)
	}
	var findings []Finding
	var doubt string
	older, pending := false, false
	for _, s := range in.SilentTopics() {
		topic := s.Partitions[0].Topic.Name
		switch watch := min(max(secondLook, waitsToWatch*s.LongestWait), measure.TrendProof); {
		case s.Access.Status == "":
			older = true
		case s.Access.Status == snapshot.StatusAbsent:
		case !s.Access.OK():
			doubt = "the past of the silent topic " + topic + " was not read: " + s.Access.Reason
		case !in.unusual(s):
		case in.Watched < watch && !s.Witnessed:
			doubt, pending = fmt.Sprintf("%s has only old timestamps; a --window of %s would show whether records still arrive", topic, words.Duration(watch)), true
		default:
			findings = append(findings, in.stoppedFinding(s))
		}
	}
	out := found(findings...)
	if doubt != "" {
		return out.butUnknown(doubt, report.Warning).pendingIf(pending)
	}
	if older && len(findings) == 0 {
		return skip("the snapshot does not have the past of its silent topics")
	}
	return out
}

// unusual reports whether a silence is far longer than any gap in a past that was long enough to show such gaps.
func (in Input) unusual(s measure.SilentTopic) bool {
	steady := s.Past >= max(leastSteadyPast, 2*farLonger*s.LongestWait) && s.Rate > 0
	return steady && in.Ago(s.Last) >= farLonger*s.LongestWait
}

func (in Input) stoppedFinding(s measure.SilentTopic) Finding {
	topic := s.Partitions[0].Topic.Name
	f := newFinding(report.Warning, report.Inferred, report.Subject{Topic: topic}, fmt.Sprintf("%s has had no record for %s", topic, words.Duration(in.Ago(s.Last))))
	f.Scope, f.Lasted = s.Partitions, in.Ago(s.Last)
	f.Evidence["silent_seconds"] = report.Seconds(in.Ago(s.Last))
	f.Evidence["produce_rate_before"] = report.Number(s.Rate)
	f.Evidence["longest_wait_seconds"] = report.Seconds(s.LongestWait)
	f.Evidence["past_seconds"] = report.Seconds(s.Past)
	f.say("Its last record is from about %s. In the hour before that it had %s records/s.", in.agoAndAt(s.Last), words.Rate(s.Rate))
	f.say("At %s over the %s before, the next record was never more than %s away.", words.Count(s.Lookups, "moment"), words.Duration(s.Past), words.Duration(s.LongestWait))
	if neverPaused := s.Whole && s.Past >= longerThanALoad; !neverPaused && s.Past < nearlyADay {
		f.Severity = report.Info
		f.say("Its log is too short to tell this from the end of a daily load.")
	}
	f.advise("Check the producers of %s: whether they run, whether their logs show errors in sending, and whether they still get input.", topic)
	f.WontHelp = []string{"Restarting the consumers: nothing arrives for them."}
	return f
}
