package watch

import (
	"cmp"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/report"
)

// A share is the cause that an open finding has in common with those of other groups.
//
// A shared cause ends as soon as too few groups show it, while their findings stay
// open for the hold. Without this, each of them would then page on its own.
type share struct {
	// shared is nil if the finding is the group's own.
	shared *report.SharedCause
	// apart is for how long it has since been found without that cause.
	apart streak
}

// sharedByFingerprint gives the shared cause of each finding that has one.
func sharedByFingerprint(r *report.Report) map[string]*report.SharedCause {
	causes := map[string]*report.SharedCause{}
	for i := range r.SharedCauses {
		for _, fingerprint := range r.SharedCauses[i].Fingerprints {
			causes[fingerprint] = &r.SharedCauses[i]
		}
	}
	return causes
}

// noteShares takes a group's latest findings.
func (tracked *trackedGroup) noteShares(g *report.Group, causes map[string]*report.SharedCause, step, hold time.Duration) {
	for _, known := range tracked.open {
		f := findingOf(g, known.told.Fingerprint)
		if f == nil {
			continue
		}
		if cause := causes[*cmp.Or(f.CausedBy, &f.Fingerprint)]; cause != nil {
			known.share = share{shared: cause}
		} else if known.shared != nil && known.apart.extend(step) >= hold {
			known.share = share{}
		}
	}
}

// shareWithForerunners gives a shared cause to the findings whose place one of its own has taken.
// They were the same fault, seen sooner. It needs the roles of the latest report.
func (tracked *trackedGroup) shareWithForerunners(g *report.Group, causes map[string]*report.SharedCause) {
	for _, later := range tracked.open {
		cause := causes[later.told.Fingerprint]
		if cause == nil {
			continue
		}
		for _, known := range tracked.open {
			if !later.beside[known.told.Fingerprint] && findingOf(g, known.told.Fingerprint) == nil {
				known.share = share{shared: cause}
			}
		}
	}
}

// sharedCauses gives those that some open finding still has, each with just those findings.
func (t *tracker) sharedCauses(groups []report.Group) (open []report.SharedCause) {
	for _, g := range groups {
		for _, known := range t.groups[*g.Name].open {
			if known.shared == nil {
				continue
			}
			i := slices.IndexFunc(open, func(c report.SharedCause) bool { return c.Key == known.shared.Key })
			if i < 0 {
				i, open = len(open), append(open, *known.shared)
				open[i].Groups, open[i].Fingerprints = nil, nil
			}
			c := &open[i]
			if c.Fingerprints = append(c.Fingerprints, known.told.Fingerprint); len(c.Groups) == 0 || c.Groups[len(c.Groups)-1] != *g.Name {
				c.Groups = append(c.Groups, *g.Name)
			}
		}
	}
	return open
}
