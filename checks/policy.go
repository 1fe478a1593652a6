package checks

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/rules"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

// Policy is a team's own thresholds, what it expects of its groups, and the
// findings that it has chosen to live with. A nil Policy excuses nothing.
type Policy struct {
	// Thresholds are the defaults with the file's changes.
	Thresholds rules.Thresholds

	path         string
	waivers      []waiver
	expectations []expectation
	// read is when the file was. Waivers expire by it, so that an old snapshot does not revive them.
	read time.Time
}

// waiver keeps some findings from failing the gate. They are still shown.
type waiver struct {
	line int
	// rule is an id or a glob, and ids what it stands for.
	rule string
	ids  []string
	// Those that are nil or empty match anything.
	group, topic *regexp.Regexp
	partition    *int32
	key          string

	reason string
	// expires is as it was written, and until the first moment that it no longer covers.
	expires string
	until   time.Time
}

// Glob matches whole names, with * for any text and ? for one character.
func Glob(pattern string) *regexp.Regexp {
	return regexp.MustCompile(`(?s)^` + strings.NewReplacer(`\*`, `.*`, `\?`, `.`).Replace(regexp.QuoteMeta(pattern)) + `$`)
}

func (w *waiver) isFor(group, rule string) bool {
	return slices.Contains(w.ids, rule) && (w.group == nil || w.group.MatchString(group))
}

func (w *waiver) matches(group string, f *report.Finding) bool {
	s := f.Subject
	// A consumer that cannot start or join is never what a glob was written for.
	return w.isFor(group, f.Rule) && (!f.Fatal || w.rule == f.Rule) &&
		(w.topic == nil || s.Topic != "" && w.topic.MatchString(s.Topic)) &&
		(w.partition == nil || s.Partition != nil && *s.Partition == *w.partition) &&
		(w.key == "" || w.key == s.Key)
}

func (p *Policy) expired(w *waiver, taken snapshot.Time) bool {
	return w.expires != "" && max(snapshot.At(p.read), taken) >= snapshot.At(w.until)
}

// waive excuses a finding that a waiver in force matches.
func (p *Policy) waive(group string, f *report.Finding, taken snapshot.Time) {
	if p == nil {
		return
	}
	for i := range p.waivers {
		if w := &p.waivers[i]; w.matches(group, f) && !p.expired(w, taken) {
			until := ""
			if w.expires != "" {
				until = " until " + w.expires
			}
			f.Excused = new(fmt.Sprintf("waived%s by %s:%d: %s", until, p.path, w.line, w.reason))
			return
		}
	}
}

// notes reports the waivers that have expired or excuse nothing, and changed thresholds.
func (p *Policy) notes(groups []report.Group, taken snapshot.Time) []string {
	if p == nil {
		return nil
	}
	var notes, unjudged []string
	if p.Thresholds != rules.DefaultThresholds() {
		notes = append(notes, "Some thresholds are those of "+p.path+".")
	}
	for i := range p.waivers {
		w := &p.waivers[i]
		judged, matched := false, false
		for j := range groups {
			g, name := &groups[j], nameOf(&groups[j])
			matched = matched || slices.ContainsFunc(g.Findings, func(f report.Finding) bool { return w.matches(name, &f) })
			judged = judged || slices.ContainsFunc(g.Rules, func(r report.RuleResult) bool {
				return w.isFor(name, r.Rule) && (r.Status == report.Passed || r.Status == report.Failed)
			})
		}
		about := fmt.Sprintf("The waiver for %s at %s:%d", w.rule, p.path, w.line)
		switch {
		case p.expired(w, taken):
			notes = append(notes, about+" has expired ("+w.expires+"); renew it or remove it.")
		case matched:
		case judged:
			notes = append(notes, about+" matches no finding; remove it if the trouble is over.")
		default:
			unjudged = append(unjudged, strconv.Itoa(w.line))
		}
	}
	// One file often serves many groups, so these may be in use elsewhere.
	if n := len(unjudged); n > 0 {
		notes = append(notes, fmt.Sprintf("The %s %s of %s %s for a group or rule that this run did not judge.",
			words.Agree(n, "waiver on line", "waivers on lines"), words.List(unjudged), p.path, words.Agree(n, "is", "are")))
	}
	return notes
}
