package checks

import (
	"math"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/rules"
	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// plotPoints is enough for a chart, and keeps a report on many groups small.
	plotPoints = 40
	// mostEvents is how many of the latest events a timeline keeps.
	mostEvents = 500
)

// report writes the diagnosis down as plain data.
func (d *diagnosis) report() report.Group {
	g := d.group
	times := g.PlotTimes(plotPoints)
	plot, memberPlots := g.Plots(times)
	group := report.Group{
		Name: orNull(g.Name), Type: orNull(string(g.Kind)), State: orNull(string(g.State)), Assignor: orNull(g.Assignor),
		Rebalancing: orNull(g.RebalanceProtocol().String()),
		Generation:  orNull(g.Generation), Client: describeClient(g.Client), Lag: describeLag(g, times, plot),
		LongestCommitIntervalSeconds: when(g.CommitInterval.Basis == measure.Peers, rounded(g.CommitInterval.Longest.Seconds())),
		Members:                      describeMembers(g, memberPlots), Partitions: describePartitions(g), Config: describeConfig(g.Config),
		Timeline: timeline(g), Findings: d.findings, Sources: sources(g), Notes: append(notes(g), dumpNotes(g, d.findings)...),
	}
	contact := d.options.Policy.contactOf(g.Name)
	group.Owner, group.Runbook = contact.owner, contact.runbook
	rules.LeadWithLoss(group.Findings)
	group.Rebalances = countRebalances(g)
	group.Rules = make([]report.RuleResult, len(d.outcomes))
	for i, out := range d.outcomes {
		if out.Status == report.Unknown && out.Pending && d.solved {
			out.Status, out.Reason = report.Skipped, "not waited for, as the cause was already found"
			if len(out.Findings) > 0 {
				out.Status, out.Reason = report.Failed, ""
			}
		}
		group.Rules[i] = report.RuleResult{Rule: d.options.Rules[i].ID, Status: out.Status, Reason: out.Reason}
	}
	d.gate(&group)
	return group
}

// orNull is null for the zero value, which stands for "unknown".
func orNull[T comparable](value T) *T {
	var zero T
	return when(value != zero, value)
}

// when is null unless the value is known.
func when[T any](known bool, value T) *T {
	if !known {
		return nil
	}
	return new(value)
}

func rounded(figure float64) float64 { return math.Round(figure*1000) / 1000 }

func seconds(d time.Duration) *float64 { return new(rounded(d.Seconds())) }

func describeClient(guess measure.Guess) *report.Client {
	return when(guess.Known(), report.Client{
		Name: string(guess.Family), Version: when(guess.Version != clients.Version{}, guess.Version.String()),
		Assumed: guess.Assumed, Basis: guess.Basis,
	})
}

func describeLag(g *measure.Group, times []snapshot.Time, plot []int64) report.Lag {
	lag := report.Lag{
		Records: when(g.Lag.Known, g.Lag.Records), Seconds: when(g.Lag.Dated, rounded(g.Lag.Age.Seconds())),
		Partial: len(leftOutOfLag(g)) > 0, Trend: orNull(report.Trend(g.Lag.Direction)),
		ProduceRate: when(g.Lag.ProduceKnown, rounded(g.Lag.ProduceRate)), ConsumeRate: when(g.Lag.ConsumeKnown, rounded(g.Lag.ConsumeRate)),
		CatchUpSeconds: orNull(rounded(g.Lag.CatchUp.Seconds())),
	}
	if loss, inSight := g.SoonestLoss(g.Whole.Partitions); inSight {
		lag.LossSeconds = seconds(loss.In.AtLeast)
	}
	if len(times) > 0 {
		lag.Plot = report.Plot{StepSeconds: times[1].Sub(times[0]).Seconds(), Records: plot}
	}
	return lag
}

// leftOutOfLag names the partitions that hold records, and that a known lag leaves out because they have no commit.
func leftOutOfLag(g *measure.Group) (names []string) {
	for _, p := range g.Whole.Partitions {
		if g.Lag.Known && p.Committed == snapshot.NoOffset && p.End > p.Start {
			names = append(names, p.Name())
		}
	}
	return names
}

func describeMembers(g *measure.Group, plots [][]int64) []report.Member {
	members := make([]report.Member, len(g.Members))
	for i, m := range g.Members {
		lag, known := m.Lag()
		known = known && !slices.ContainsFunc(m.Partitions, func(p *measure.Partition) bool { return p.Log == nil })
		session := m.SessionTimeout
		if session == 0 && !m.Classic {
			session = g.SessionTimeout()
		}
		members[i] = report.Member{
			MemberID: m.ID, InstanceID: orNull(m.InstanceID), ClientID: m.ClientID, Host: m.Host, Placement: rules.PlacementOf(&m.Member), Topics: m.Topics,
			Partitions: measure.Count(m.Assigned) + measure.Count(m.Shared), Lag: when(known, lag), LagPlot: plots[i],
			SessionTimeoutMs: orNull(session.Milliseconds()), RebalanceTimeoutMs: orNull(m.RebalanceTimeout.Milliseconds()),
			CommitIntervalSeconds: when(m.CommitInterval.Basis == measure.Own, rounded(m.CommitInterval.Usual.Seconds())),
		}
	}
	return members
}

func describePartitions(g *measure.Group) []report.Partition {
	partitions := make([]report.Partition, len(g.Partitions))
	owners := make(map[*measure.Member]*string, len(g.Members))
	for _, m := range g.Members {
		owners[m] = new(m.ID)
	}
	var offsets, starts, lags figures[int64]
	var ages figures[float64]
	for i, p := range g.Partitions {
		out := &partitions[i]
		out.Topic, out.Partition, out.Leftover, out.MemberID = p.Topic.Name, p.ID, p.Leftover, owners[p.Owner]
		if p.Committed != snapshot.NoOffset {
			out.Committed = offsets.point(p.Committed)
		}
		if p.Log != nil {
			out.Start, out.End = starts.point(p.Start), offsets.point(p.End)
		}
		if p.LagKnown() {
			out.Lag = lags.point(p.Lag)
		}
		if p.LagKnown() && p.Dated {
			age := 0.0
			if p.Waits() {
				age = rounded(p.Age.Seconds())
			}
			out.LagSeconds = ages.point(age)
		}
	}
	return partitions
}

// figures holds the numbers that partitions point to, of which a fleet has millions. They are
// allocated many at a time, and one that repeats the last, as a lag of 0 does, is held once.
type figures[T comparable] []T

func (f *figures[T]) point(figure T) *T {
	const mostAtOnce = 64
	if n := len(*f); n == 0 || (*f)[n-1] != figure {
		if n == cap(*f) {
			*f = make([]T, 0, min(4*n+1, mostAtOnce))
		}
		*f = append(*f, figure)
	}
	return &(*f)[len(*f)-1]
}

func describeConfig(config *snapshot.ConsumerConfig) map[string]report.Setting {
	settings := map[string]report.Setting{}
	if config != nil {
		for key, s := range config.Settings {
			settings[key] = report.Setting{Value: when(s.Unresolved == "", s.Value), File: s.File, Line: s.Line}
		}
	}
	return settings
}

// countRebalances counts those of the timeline or, if it reaches further back, since the baseline.
func countRebalances(g *measure.Group) report.Rebalances {
	if since, span, known := g.SinceEarlier(); known {
		return report.Rebalances{Count: new(since), WindowSeconds: seconds(span), Exact: g.Kind == measure.Consumer}
	}
	t := &g.Timeline
	if !g.HasMembers() && len(t.Rebalances) == 0 {
		return report.Rebalances{}
	}
	return report.Rebalances{Count: new(t.Count()), WindowSeconds: seconds(g.Ago(t.From)), Exact: t.Exact}
}

// timeline lists the latest changes of membership. What only a log without dates shows is left out.
func timeline(g *measure.Group) []report.Event {
	t := &g.Timeline
	events := slices.Grow([]report.Event(nil), len(t.Departures)+len(t.Joins)+len(t.Rebalances))
	add := func(at snapshot.Time, onlyLogged *measure.LogEvent, event report.Event) {
		if event.Time = at.UTC(); at >= t.From && (onlyLogged == nil || onlyLogged.Dated()) {
			events = append(events, event)
		}
	}
	for _, d := range t.Departures {
		event, onlyLogged := report.Event{Kind: report.Left, Generation: orNull(d.Generation), ClientID: d.Member.ClientID, Host: d.Member.Host}, d.Logged
		event.Placement = rules.PlacementOf(d.Member)
		if d.Reason == measure.Evicted {
			event.Kind = report.Evicted
		}
		if d.Logged != nil {
			event.Reason = d.Logged.Reason
		}
		if d.GroupSize > 0 {
			onlyLogged = nil
		}
		add(d.At, onlyLogged, event)
	}
	for _, j := range t.Joins {
		add(j.At, j.Logged, report.Event{Kind: report.Joined, Generation: orNull(j.Generation), ClientID: j.Member.ClientID, Host: j.Member.Host, Placement: rules.PlacementOf(j.Member)})
	}
	for _, r := range t.Rebalances {
		add(r.At, r.Logged, report.Event{Kind: report.Rebalanced, Generation: orNull(r.Number), Reason: r.Trigger.AsTrigger()})
	}
	slices.SortStableFunc(events, func(a, b report.Event) int { return a.Time.Compare(b.Time) })
	return events[max(0, len(events)-mostEvents):]
}
