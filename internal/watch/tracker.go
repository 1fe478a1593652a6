package watch

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/report"
)

// A tracker follows findings from report to report, by their fingerprints.
//
// Bad news is told at once: a finding opens or worsens with the first report
// that says so, as it would fail a check. Good news has to last for the hold,
// and only time in which the rule could see counts. So a fault that comes and
// goes is one finding, and an outage closes nothing.
//
// Just after an outage every group looks stalled, since nobody could commit. So
// bad news then waits for as long as the outage lasted, up to the hold.
type tracker struct {
	hold   time.Duration
	groups map[string]*trackedGroup
	whole  visibility
	// previous is when the last good report was taken, and lost says that the
	// cluster has failed to answer since.
	previous time.Time
	lost     bool
	// recovered is when the groups have had time to get over the last outage.
	recovered time.Time
}

type trackedGroup struct {
	// open is in the order of opening.
	open       []*trackedFinding
	visibility visibility
	// owner and runbook are kept for the events of a group that is gone.
	owner, runbook string
}

// addressed gives a group's events its owner and runbook.
func (tracked *trackedGroup) addressed(events ...Event) []Event {
	for i := range events {
		events[i].Owner, events[i].Runbook = tracked.owner, tracked.runbook
	}
	return events
}

type trackedFinding struct {
	// told is the finding as last seen while it matched what was told of it.
	told   report.Finding
	opened time.Time
	// gone is for how long its rule has looked and not found it.
	gone streak
	// altered is for how long it has differed from what was told, and no worse.
	altered streak
	role
	share
}

// A streak adds up the time from the first of a run of like observations.
type streak struct {
	running bool
	length  time.Duration
}

func (s *streak) extend(step time.Duration) time.Duration {
	if s.running {
		s.length += step
	}
	s.running = true
	return s.length
}

// standing is what makes a change worth telling. The figures in a summary move
// with every sample, and a member's id with every eviction.
type standing struct {
	severity              report.Severity
	gating, excused       bool
	cause, clientID, host string
}

func standingOf(f *report.Finding) standing {
	s := standing{f.Severity, f.Gating, f.Excused != nil, "", f.Subject.ClientID, f.Subject.Host}
	if f.CausedBy != nil {
		s.cause = *f.CausedBy
	}
	return s
}

func newTracker(hold time.Duration) *tracker {
	return &tracker{hold: hold, groups: map[string]*trackedGroup{}}
}

// observe takes the next report, which is a failure if the cluster did not answer.
func (t *tracker) observe(now time.Time, r *report.Report) []Event {
	events := t.whole.observe(now, nil, overallDoubt(r), 0, t.hold)
	if r.Verdict == report.Error {
		t.lost = true
		return events
	}
	var step time.Duration
	if t.lost {
		t.recovered = now.Add(min(now.Sub(t.previous), t.hold))
	} else if !t.previous.IsZero() {
		step = now.Sub(t.previous)
	}
	t.previous, t.lost = now, false

	missing, shared := t.groups, sharedByFingerprint(r)
	t.groups = make(map[string]*trackedGroup, len(missing))
	for i := range r.Groups {
		g := &r.Groups[i]
		name := g.Name
		tracked := missing[*name]
		if tracked == nil {
			tracked = &trackedGroup{}
		}
		delete(missing, *name)
		t.groups[*name] = tracked
		tracked.owner, tracked.runbook = g.Owner, g.Runbook
		events = append(events, tracked.addressed(t.follow(tracked, g, shared, now, step)...)...)
		events = append(events, tracked.addressed(tracked.visibility.observe(now, name, doubt(g), t.hold, t.hold)...)...)
	}
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		for _, f := range missing[name].open {
			events = append(events, missing[name].addressed(f.event(now, Closed, &name, "the group is gone"))...)
		}
	}
	return events
}

func (t *tracker) follow(tracked *trackedGroup, g *report.Group, shared map[string]*report.SharedCause, now time.Time, step time.Duration) []Event {
	name, fresh := g.Name, map[string]*report.Finding{}
	for i := range slices.Backward(g.Findings) {
		fresh[g.Findings[i].Fingerprint] = &g.Findings[i]
	}

	var events []Event
	tracked.noteShares(g, shared, step, t.hold)
	recovering := now.Before(t.recovered)
	tracked.open = slices.DeleteFunc(tracked.open, func(known *trackedFinding) (closed bool) {
		f := fresh[known.told.Fingerprint]
		delete(fresh, known.told.Fingerprint)
		switch {
		case f != nil && recovering:
			known.gone = streak{}
		case f != nil:
			if known.update(f, step, t.hold) {
				events = append(events, known.event(now, Changed, name, ""))
			}
		case couldSee(g, known.told.Rule) && known.gone.extend(step) >= t.hold:
			events = append(events, known.event(now, Closed, name, "it is no longer found"))
			return true
		}
		return false
	})
	for i := range g.Findings {
		if f := &g.Findings[i]; fresh[f.Fingerprint] == f && !recovering {
			opened := &trackedFinding{told: *f, opened: now, share: share{shared: shared[*cmp.Or(f.CausedBy, &f.Fingerprint)]}}
			tracked.open = append(tracked.open, opened)
			events = append(events, opened.event(now, Opened, name, ""))
		}
	}
	tracked.noteRoles(g, now)
	tracked.shareWithForerunners(g, shared)
	return events
}

// update takes a new sighting, and reports whether it is a change to tell.
func (known *trackedFinding) update(f *report.Finding, step, hold time.Duration) bool {
	known.gone = streak{}
	was, is := standingOf(&known.told), standingOf(f)
	worse := is.severity > was.severity || is.gating && !was.gating
	if is != was && !worse && known.altered.extend(step) < hold {
		return false
	}
	known.told, known.altered = *f, streak{}
	return is != was
}

func (known *trackedFinding) event(now time.Time, kind Kind, group *string, reason string) Event {
	e := newEvent(now, kind, group)
	e.Since, e.Reason, e.Finding = new(stamp(known.opened)), reason, new(known.told)
	if known.shared != nil {
		e.SharedCause = known.shared.Key
	}
	return e
}

// couldSee says whether a rule's silence means that its finding is gone. A rule
// is also skipped when an optional source, such as history, has just failed.
func couldSee(g *report.Group, rule string) bool {
	status := resultOf(g, rule).Status
	if status == "" || status == report.Unknown {
		return false
	}
	return status != report.Skipped || !slices.ContainsFunc(g.Sources, func(s report.Source) bool { return s.Status == "failed" })
}

// settled is the report r with the open findings in place of its own. While the
// cluster does not answer, the groups of the last good report stay, without
// their figures and with no verdict better than inconclusive.
func (t *tracker) settled(r, lastGood *report.Report) *report.Report {
	settled := *r
	settled.Time, settled.Groups = lastGood.Time, nil
	if r.Verdict == report.Fail {
		settled.Verdict = report.Inconclusive // until a group says otherwise
	}
	for _, g := range lastGood.Groups {
		if r.Verdict == report.Error {
			g = report.Group{Name: g.Name, Verdict: report.Inconclusive, Owner: g.Owner, Runbook: g.Runbook}
		}
		if g.Verdict == report.Fail {
			g.Verdict = report.Inconclusive // unless what fails it has been told
		}
		g.Findings = t.groups[*g.Name].faults(t.previous, t.hold)
		if slices.ContainsFunc(g.Findings, func(f report.Finding) bool { return f.Gating }) {
			g.Verdict = report.Fail
		}
		settled.Verdict = settled.Verdict.Worse(g.Verdict)
		settled.Groups = append(settled.Groups, g)
	}
	settled.SharedCauses, settled.GroupsMayBeHidden = t.sharedCauses(settled.Groups), lastGood.GroupsMayBeHidden
	return &settled
}
