package watch

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// The gate asks more than these two rules do, and only of groups that they were
// run on. So --ignore and --only switch its demands off with the rules.
const (
	trendRule      = "lag/growing"
	membershipRule = "rebalance/frequent"
)

// An obstacle is what keeps a report from counting as healthy at the gate.
type obstacle struct {
	// verdict is pass if nothing does.
	verdict report.Verdict
	// reason is a clause for people. Its figures move, while subject stays the
	// same for as long as the obstacle does.
	reason, subject string
}

// obstacleIn gives the worst obstacle that one report shows.
func obstacleIn(r *report.Report) obstacle {
	worst, others := obstacle{verdict: report.Pass, subject: "health"}, 0
	if reason := strings.TrimSuffix(overallDoubt(r), "."); reason != "" {
		return obstacle{r.Verdict, reason, "the cluster"}
	}
	for i := range r.Groups {
		switch in := obstacleOf(&r.Groups[i]); {
		case in.verdict.Rank() > worst.verdict.Rank():
			worst, others = in, 0
		case in.verdict == worst.verdict && in.verdict != report.Pass:
			others++
		}
	}
	if others > 0 {
		worst.reason += " (and " + words.Count(others, "more group") + ")"
	}
	return worst
}

func obstacleOf(g *report.Group) obstacle {
	if i := slices.IndexFunc(g.Findings, func(f report.Finding) bool { return f.Gating }); i >= 0 {
		f := &g.Findings[i]
		return obstacle{report.Fail, *g.Name + ": " + f.Rule + ": " + f.Summary, f.Fingerprint}
	}
	if reason := cmp.Or(doubt(g), trendDoubt(g)); reason != "" {
		return obstacle{report.Inconclusive, *g.Name + " cannot be judged yet: " + strings.TrimSuffix(reason, "."), *g.Name}
	}
	return obstacle{verdict: g.Verdict}
}

// trendDoubt says why a group that passes has not been seen to keep up. One that
// has been seen to fall behind has a finding, which fails it unless it is excused.
func trendDoubt(g *report.Group) string {
	switch result := resultOf(g, trendRule); {
	case result.Status == report.Unknown:
		return trendRule + ": " + result.Reason
	case result.Status != report.Passed || g.Lag.Records == nil || *g.Lag.Records == 0:
		return ""
	case g.Lag.Trend == nil:
		return "it has not committed often enough to show whether it keeps up"
	case *g.Lag.Trend == report.Growing:
		return "its lag is growing, which may yet be a burst"
	default:
		return ""
	}
}

// resultOf gives the zero value for a rule that was not run.
func resultOf(g *report.Group, rule string) report.RuleResult {
	if i := slices.IndexFunc(g.Rules, func(result report.RuleResult) bool { return result.Rule == rule }); i >= 0 {
		return g.Rules[i]
	}
	return report.RuleResult{}
}

// slowestCatchUp gives the group whose shrinking backlog will last longest.
func slowestCatchUp(r *report.Report) (name string, left time.Duration) {
	for i := range r.Groups {
		if g := &r.Groups[i]; g.Lag.CatchUpSeconds != nil && *g.Lag.CatchUpSeconds > left.Seconds() {
			name, left = *g.Name, time.Duration(*g.Lag.CatchUpSeconds*float64(time.Second))
		}
	}
	return name, left
}

// membership is each group's members as they were last described. A release that
// crashes and restarts can keep up with its traffic, and takes minutes to add up
// to a critical finding. So a member that leaves is an obstacle by itself.
type membership map[string][]report.Member

// follow takes the next report, and gives an obstacle if a member has left.
func (known membership) follow(r *report.Report) obstacle {
	left := obstacle{verdict: report.Pass}
	for i := range r.Groups {
		g := &r.Groups[i]
		if g.State == nil || resultOf(g, membershipRule).Status == "" {
			continue
		}
		present := make(map[string]bool, len(g.Members))
		for _, m := range g.Members {
			present[m.MemberID] = true
		}
		for _, m := range known[*g.Name] {
			if !present[m.MemberID] {
				left = obstacle{report.Fail, *g.Name + ": " + cmp.Or(m.ClientID, m.MemberID) + m.Where(m.Host) + " has left", m.MemberID}
			}
		}
		known[*g.Name] = g.Members
	}
	return left
}
