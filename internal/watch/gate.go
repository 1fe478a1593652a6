package watch

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// remindEvery is how often a gate says that it still waits for the same thing.
// It is well below the silence after which CI runners end a job.
const remindEvery = 15 * time.Second

// Gate ends a watch once every group has been healthy for a time, or gives up.
type Gate struct {
	For, GiveUp time.Duration
	// FailAfter, if set, is how long a group may fail with a critical finding before the gate does.
	FailAfter time.Duration
	// Waiting, if set, is told what the gate waits for and about how long:
	// whenever that changes, and now and then in between.
	Waiting func(string)
}

// Outcome is how a gate ended. The report's verdict gives the exit code.
type Outcome struct {
	Report *report.Report
	Reason string
}

func (o Outcome) event(now time.Time) Event {
	e := newEvent(now, Ended, nil)
	e.Verdict, e.Reason = o.Report.Verdict, o.Reason
	return e
}

// A gateKeeper counts the time between reports that show health. A failure, a
// member that leaves or an outage starts the count again. Doubt only pauses it,
// since a rule may be waiting for the next commit.
type gateKeeper struct {
	Gate
	started time.Time
	healthy time.Duration
	// passed is when the report before was taken, if it showed health.
	passed  time.Time
	members membership
	// failures has the last report that each cause has failed, the most recent
	// last, and departure is the last in which a member was gone.
	failures  []setback
	departure setback
	critical  criticalRuns

	// waiting says what the gate waits for after the latest report.
	waiting string
	// saidOf is the subject of what Waiting was last told, and said when.
	saidOf string
	said   time.Time
}

// A setback is a report that started the count again. The zero value is none.
type setback struct {
	at     time.Time
	report *report.Report
	obstacle
	// reports is how many have had the same subject.
	reports int
}

func newGateKeeper(g Gate, started time.Time) *gateKeeper {
	return &gateKeeper{Gate: g, started: started, members: membership{}, critical: criticalRuns{}}
}

// observe takes the next report, and returns an outcome once there is one.
func (k *gateKeeper) observe(now time.Time, r *report.Report) *Outcome {
	in := obstacleIn(r)
	if left := k.members.follow(r); left.verdict == report.Fail && r.Verdict != report.Fail {
		in = left
	}
	previous := k.passed
	k.passed = time.Time{}
	switch {
	case in.verdict == report.Pass:
		if k.passed = now; !previous.IsZero() {
			k.healthy += now.Sub(previous)
		}
		if k.healthy >= k.For {
			return &Outcome{r, "healthy for " + words.Duration(k.healthy)}
		}
	case r.Verdict == report.Fail:
		k.healthy = 0
		k.noteFailure(setback{now, r, in, 1})
	case in.verdict == report.Fail:
		k.healthy, k.departure = 0, setback{now, r, in, 1}
	case in.verdict == report.Error:
		k.healthy = 0
	}
	worst, lasted := k.critical.follow(now, r)
	if k.FailAfter > 0 && lasted >= k.FailAfter {
		return &Outcome{r, "critical for " + words.Duration(lasted) + ": " + worst}
	}
	if now.Sub(k.started) >= k.GiveUp {
		return k.giveUp(now, r, in)
	}

	k.waiting = k.outlook(now, r, in)
	if k.FailAfter > 0 && worst != "" {
		k.waiting += " It fails in " + about(k.FailAfter-lasted) + " if the critical finding lasts."
	}
	if k.Waiting != nil && (in.subject != k.saidOf || now.Sub(k.said) >= remindEvery) {
		k.saidOf, k.said = in.subject, now
		k.Waiting(k.waiting)
	}
	return nil
}

func (k *gateKeeper) noteFailure(latest setback) {
	if i := slices.IndexFunc(k.failures, func(s setback) bool { return s.subject == latest.subject }); i >= 0 {
		latest.reports += k.failures[i].reports
		k.failures = slices.Delete(k.failures, i, i+1)
	}
	k.failures = append(k.failures, latest)
}

// outlook says what the gate waits for, and about how long it will.
func (k *gateKeeper) outlook(now time.Time, r *report.Report, in obstacle) string {
	needed, left := k.For-k.healthy, k.GiveUp-now.Sub(k.started)
	text := in.reason + ". The gate needs " + about(needed) + " of health, and gives up in " + about(left) + "."
	if in.verdict == report.Pass {
		text = "healthy for " + about(k.healthy) + " of " + about(k.For) + ". The gate passes in about " + about(needed) + " if that lasts."
		if needed > left {
			text = "healthy for " + about(k.healthy) + " of " + about(k.For) + ", which is too late. The gate gives up in " + about(left) + "."
		}
	}
	if name, catchUp := slowestCatchUp(r); catchUp >= time.Second {
		text += " The backlog of " + name + " is shrinking and should be gone in about " + about(catchUp) + "."
	}
	return text
}

func about(d time.Duration) string {
	if d >= time.Second {
		d = d.Round(time.Second)
	}
	return words.Duration(d)
}

func (k *gateKeeper) giveUp(now time.Time, r *report.Report, in obstacle) *Outcome {
	gaveUp := "gave up after " + words.Duration(k.GiveUp) + ": "
	// A fault that comes and goes fails the gate, and has the same cause, wherever in its
	// cycle the time runs out. So of the recent causes, the one seen most often is named.
	recent := func(s setback) bool { return s.report != nil && now.Sub(s.at) <= k.For }
	var usual setback
	for _, s := range k.failures {
		if recent(s) && s.reports >= usual.reports {
			usual = s
		}
	}
	switch {
	case r.Verdict == report.Error:
		return &Outcome{r, gaveUp + r.Error}
	case usual.at.Equal(now):
		return &Outcome{r, gaveUp + "still failing: " + in.reason}
	case recent(usual):
		reason := gaveUp + "failing as late as " + words.Duration(now.Sub(usual.at)) + " ago: " + usual.reason
		if r.Verdict == report.Fail {
			reason += ". Now it is " + in.reason
		}
		return ruled(usual.report, report.Fail, reason)
	case recent(k.departure):
		return ruled(r, report.Fail, gaveUp+"the members have not settled: "+k.departure.reason)
	}
	reason := gaveUp + "seen healthy for only " + words.Duration(k.healthy) + " of " + words.Duration(k.For)
	if in.verdict != report.Pass {
		reason += ": " + in.reason
	}
	return ruled(r, report.Inconclusive, reason)
}

// ruled gives a report the gate's verdict, with a note that says why.
func ruled(r *report.Report, verdict report.Verdict, reason string) *Outcome {
	copied := *r
	copied.Verdict, copied.Notes = verdict, append([]string{"The gate " + reason + "."}, r.Notes...)
	return &Outcome{&copied, reason}
}
