package watch

import (
	"slices"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/report"
)

// The rules that find the harm itself, and the one that finds a lack of records.
const (
	behindRule    = "lag/behind"
	noTrafficRule = "traffic/stopped"
)

// nearlyAsFar allows for the age of a backlog to dip with each commit.
const nearlyAsFar = 0.9

// A memory keeps a finding from closing, or from getting milder, only because it
// has grown old. Rules see a window of samples and of history. Once a fault's
// start has left that window they know less than the watch, which saw it.
type memory map[string]*groupMemory

type groupMemory struct {
	// keptUp says that the group was once seen to be neither behind nor falling behind.
	keptUp    bool
	sightings []*sighting
}

// A sighting is a warning or a critical finding as its rule last gave it.
type sighting struct {
	report.Finding
	at time.Time
	// position is where the group stood, and firstLag its lag when it came to stand there.
	position position
	firstLag int64
	// behind is the age of the group's oldest unread record, in seconds.
	behind float64
	// causes has the fingerprints of the causes in the same report.
	causes []string
	// held says that its rule has since let go of it.
	held bool
}

// amend gives the report with the findings that have only grown old put back.
// It changes nothing in the report that it is given.
func (m memory) amend(now time.Time, r *report.Report) *report.Report {
	amended, present := r, make(map[string]bool, len(r.Groups))
	for i := range r.Groups {
		g := &r.Groups[i]
		if present[*g.Name] = true; m[*g.Name] == nil {
			m[*g.Name] = &groupMemory{}
		}
		held := m[*g.Name].observe(now, g)
		if len(held) == 0 {
			continue
		}
		if amended == r {
			amended = new(*r)
			amended.Groups = slices.Clone(r.Groups)
		}
		putBack(&amended.Groups[i], held)
		amended.Verdict = amended.Verdict.Worse(amended.Groups[i].Verdict)
	}
	if amended != r {
		amended.SharedCauses = checks.SharedCauses(amended.Groups)
	}
	for name := range m {
		if !present[name] {
			delete(m, name)
		}
	}
	return amended
}

// observe takes a group's next entry, and gives the findings to put back into it.
func (m *groupMemory) observe(now time.Time, g *report.Group) (held []report.Finding) {
	if g.State == nil || g.Lag.Records == nil {
		return nil // nothing shows whether the harm goes on
	}
	unhurt := resultOf(g, behindRule).Status == report.Passed && resultOf(g, trendRule).Status == report.Passed
	m.keptUp = m.keptUp || unhurt && !slices.ContainsFunc(g.Findings, func(f report.Finding) bool { return f.Severity > report.Info })
	m.carryOverGrowth(g)

	earlier := m.sightings
	m.sightings = nil
	for _, s := range earlier {
		fresh := findingOf(g, s.Fingerprint)
		if (fresh == nil || fresh.Severity < s.Severity) && s.harmGoesOn(g, fresh) && !s.replacedIn(g) {
			s.held, m.sightings, held = true, append(m.sightings, s), append(held, s.asOf(fresh))
		}
	}
	for i := range g.Findings {
		f := &g.Findings[i]
		same := func(s *sighting) bool { return s.Fingerprint == f.Fingerprint }
		// What a rule only suspects, it may take back.
		if f.Severity == report.Info || resultOf(g, f.Rule).Status != report.Failed || slices.ContainsFunc(m.sightings, same) {
			continue
		}
		s := &sighting{Finding: *f, at: now, behind: secondsBehind(g), causes: causesOf(g)}
		s.position, s.firstLag = positionOf(g, f.Subject)
		if j := slices.IndexFunc(earlier, same); j >= 0 && earlier[j].position.sameWork(s.position) {
			s.firstLag = earlier[j].firstLag
		}
		m.sightings = append(m.sightings, s)
	}
	return held
}

// carryOverGrowth makes a backlog that has stopped growing as severe as its growth was,
// if the group once kept up. To the rules it now looks like that of a delay topic.
func (m *groupMemory) carryOverGrowth(g *report.Group) {
	behind := slices.IndexFunc(g.Findings, func(f report.Finding) bool { return f.Rule == behindRule })
	growth := slices.IndexFunc(m.sightings, func(s *sighting) bool { return s.Rule == trendRule })
	if m.keptUp && behind >= 0 && growth >= 0 && !slices.ContainsFunc(m.sightings, func(s *sighting) bool { return s.Rule == behindRule }) {
		s, was := *m.sightings[growth], m.sightings[growth]
		s.Finding = g.Findings[behind]
		s.Severity, s.Gating, s.Excused = was.Severity, was.Gating, was.Excused
		m.sightings = append(m.sightings, &s)
	}
}

// harmGoesOn reports whether the group is as it was at the sighting. Fresh is
// what the rule makes of the finding now, or nil.
func (s *sighting) harmGoesOn(g *report.Group, fresh *report.Finding) bool {
	now, lag := positionOf(g, s.Subject)
	catchingUp := g.Lag.Trend != nil && *g.Lag.Trend == report.Shrinking
	harm := gravestHarm(g)
	switch {
	case s.Rule == noTrafficRule:
		return now.ends == s.position.ends
	case s.Rule == behindRule:
		// The rule is silent beside a finding that is as severe as it now takes the harm to be.
		asFarBehind := s.behind > 0 && secondsBehind(g) >= s.behind*nearlyAsFar
		return !catchingUp && harm < s.Severity && (fresh != nil || asFarBehind)
	case datesAChange(s.Rule):
		return !catchingUp && harm > 0 && now.members == s.position.members
	case !now.sameWork(s.position):
		return false
	case len(g.Members) == 0:
		// A rule that passes has seen its fault end, such as a broker that is back.
		return lag > 0 && resultOf(g, s.Rule).Status != report.Passed
	default:
		// Lag that does not grow may be transaction markers, which nobody consumes.
		return lag > s.firstLag
	}
}

// replacedIn reports whether the rules have found another cause in its place. Once it is
// held, it gives way only to one that is as severe, as a later warning is another matter.
func (s *sighting) replacedIn(g *report.Group) bool {
	return slices.ContainsFunc(g.Findings, func(f report.Finding) bool {
		isNewCause := f.CausedBy == nil && !isHarm(&f) && f.Fingerprint != s.Fingerprint && !slices.Contains(s.causes, f.Fingerprint)
		return isNewCause && (f.Severity >= s.Severity || !s.held && f.Severity > report.Info)
	})
}

// asOf gives the finding at its old severity, with the latest figures that there are.
func (s *sighting) asOf(fresh *report.Finding) report.Finding {
	f, when := s.Finding, s.at.UTC().Format(time.DateTime)+" UTC"
	why := "These figures are of " + when + ". The evidence no longer shows how it began, but the group is no better, so it stays open."
	if fresh != nil {
		f.Summary, f.Details, f.Evidence, f.Subject = fresh.Summary, fresh.Details, fresh.Evidence, fresh.Subject
		why = "The evidence no longer shows how it began. It keeps the severity that it had at " + when + ", since the group is no better."
	}
	f.Details = append(slices.Clip(f.Details), why)
	return f
}

func isHarm(f *report.Finding) bool { return f.Rule == behindRule || f.Rule == trendRule }

// gravestHarm is 0 for a group without such a finding.
func gravestHarm(g *report.Group) (severity report.Severity) {
	for i := range g.Findings {
		if f := &g.Findings[i]; isHarm(f) {
			severity = max(severity, f.Severity)
		}
	}
	return severity
}

// secondsBehind is 0 if that is unknown.
func secondsBehind(g *report.Group) float64 {
	if g.Lag.Seconds == nil {
		return 0
	}
	return *g.Lag.Seconds
}

// datesAChange reports whether a rule compares a group with how it was before its trouble.
func datesAChange(rule string) bool {
	return strings.HasPrefix(rule, "traffic/") || strings.HasPrefix(rule, "slowdown/")
}

// findingOf gives nil if the group has no such finding.
func findingOf(g *report.Group, fingerprint string) *report.Finding {
	if i := slices.IndexFunc(g.Findings, func(f report.Finding) bool { return f.Fingerprint == fingerprint }); i >= 0 {
		return &g.Findings[i]
	}
	return nil
}

func causesOf(g *report.Group) (fingerprints []string) {
	for i := range g.Findings {
		if g.Findings[i].CausedBy == nil {
			fingerprints = append(fingerprints, g.Findings[i].Fingerprint)
		}
	}
	return fingerprints
}
