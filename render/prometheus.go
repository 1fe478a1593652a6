package render

import (
	"bufio"
	"io"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/kdoctor/kdoctor/report"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("kdoctor_"+name, help, labels, nil)
}

var (
	upMetric       = describe("up", "1 if the latest attempt to examine the groups succeeded.")
	verdictMetric  = describe("verdict", "1 for the verdict over all groups.", "verdict")
	hiddenMetric   = describe("groups_may_be_hidden", "1 if brokers list only the groups that the login may describe.")
	lastGoodMetric = describe("last_good_sample_timestamp_seconds", "When the cluster last answered.")

	groupVerdictMetric = describe("group_verdict", "1 for the group's verdict.", "group", "verdict")
	infoMetric         = describe("group_info", "Always 1; the labels describe the group.", "group", "type", "state", "assignor")
	findingsMetric     = describe("group_findings", "Open findings. A symptom is explained by another finding.", "group", "rule", "severity", "symptom", "excused")
	unknownMetric      = describe("group_unknown_rules", "Rules that lacked the evidence to decide.", "group")
	membersMetric      = describe("group_members", "Members of the group.", "group")
	lagMetric          = describe("group_lag_records", "Unread records on subscribed topics.", "group")
	lagSecondsMetric   = describe("group_lag_seconds", "Estimated age of the oldest unread record.", "group")
	produceMetric      = describe("group_produce_records_per_second", "Records that arrive on subscribed topics.", "group")
	consumeMetric      = describe("group_consume_records_per_second", "Records that the group commits.", "group")
	catchUpMetric      = describe("group_catch_up_seconds", "Time until a shrinking backlog is gone, at the present rates.", "group")
	lossMetric         = describe("group_loss_seconds", "Time until retention starts to delete unread records, at the present rates.", "group")
	missingMetric      = describe("group_missing", "1 for a group that was named and does not exist.", "group")
	rebalancesMetric   = describe("group_rebalances", "Rebalances within kdoctor_group_rebalance_window_seconds; a lower bound without history.", "group")
	windowMetric       = describe("group_rebalance_window_seconds", "The span over which kdoctor_group_rebalances were counted.", "group")
	generationMetric   = describe("group_generation", "The classic generation or the KIP-848 group epoch.", "group")
)

// Metrics is a Prometheus collector that asks for the current report at each
// scrape. It keeps nothing, so a group that is gone leaves no series; nor does a
// figure that is unknown.
type Metrics func() *report.Report

// Describe sends nothing, which makes the collector an unchecked one: its
// series come and go with the groups.
func (Metrics) Describe(chan<- *prometheus.Desc) {}

// Collect sends the metrics of the current report.
func (m Metrics) Collect(ch chan<- prometheus.Metric) {
	r, out := m(), gauges(ch)
	out.flag(upMetric, r.Verdict != report.Error)
	for _, v := range report.Verdicts {
		out.flag(verdictMetric, r.Verdict == v, string(v))
	}
	if r.Time != nil {
		out.set(lastGoodMetric, float64(r.Time.UnixMilli())/1000)
	}

	if r.GroupsMayBeHidden {
		out.set(hiddenMetric, 1)
	}
	out.sharedCauses(r)

	// Several consumers in config files can belong to one group, or to none.
	entries := map[string][]*report.Group{}
	for i := range r.Groups {
		name := Safe(orZero(r.Groups[i].Name))
		entries[name] = append(entries[name], &r.Groups[i])
	}
	for name, groups := range entries {
		out.judgement(name, groups)
		out.figures(name, groups[0])
	}
}

// MissingGroups is a Prometheus collector that asks at each scrape for the names
// of the groups that should exist and do not. A report has no entry for them.
type MissingGroups func() []string

// Describe sends nothing, as that of [Metrics] does.
func (MissingGroups) Describe(chan<- *prometheus.Desc) {}

// Collect sends a series for each missing group.
func (m MissingGroups) Collect(ch chan<- prometheus.Metric) {
	for _, name := range m() {
		gauges(ch).set(missingMetric, 1, Safe(name))
	}
}

type gauges chan<- prometheus.Metric

func (out gauges) set(desc *prometheus.Desc, value float64, labels ...string) {
	out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (out gauges) flag(desc *prometheus.Desc, on bool, labels ...string) {
	if on {
		out.set(desc, 1, labels...)
	} else {
		out.set(desc, 0, labels...)
	}
}

func setIfKnown[T int | int32 | int64 | float64](out gauges, desc *prometheus.Desc, value *T, group string) {
	if value != nil {
		out.set(desc, float64(*value), group)
	}
}

func (out gauges) judgement(name string, entries []*report.Group) {
	type kind struct {
		rule             string
		severity         report.Severity
		symptom, excused bool
	}
	verdict, findings, unknown := report.Pass, map[kind]int{}, map[string]bool{}
	for _, g := range entries {
		verdict = verdict.Worse(g.Verdict)
		for _, f := range g.Findings {
			findings[kind{Safe(f.Rule), f.Severity, f.CausedBy != nil, f.Excused != nil}]++
		}
		for _, result := range g.Rules {
			if result.Status == report.Unknown {
				unknown[result.Rule] = true
			}
		}
	}
	for _, v := range []report.Verdict{report.Pass, report.Inconclusive, report.Fail} {
		out.flag(groupVerdictMetric, verdict == v, name, string(v))
	}
	for k, n := range findings {
		out.set(findingsMetric, float64(n), name, k.rule, k.severity.String(), strconv.FormatBool(k.symptom), strconv.FormatBool(k.excused))
	}
	out.set(unknownMetric, float64(len(unknown)), name)
}

func (out gauges) figures(name string, g *report.Group) {
	if g.Owner != "" || g.Runbook != "" {
		out.set(ownerMetric, 1, name, Safe(g.Owner), Safe(g.Runbook))
	}
	if g.State != nil {
		out.set(infoMetric, 1, name, Safe(orZero(g.Type)), Safe(*g.State), Safe(orZero(g.Assignor)))
		out.set(membersMetric, float64(len(g.Members)), name)
	}
	setIfKnown(out, lagMetric, g.Lag.Records, name)
	setIfKnown(out, lagSecondsMetric, g.Lag.Seconds, name)
	setIfKnown(out, produceMetric, g.Lag.ProduceRate, name)
	setIfKnown(out, consumeMetric, g.Lag.ConsumeRate, name)
	setIfKnown(out, catchUpMetric, g.Lag.CatchUpSeconds, name)
	setIfKnown(out, lossMetric, g.Lag.LossSeconds, name)
	setIfKnown(out, rebalancesMetric, g.Rebalances.Count, name)
	setIfKnown(out, windowMetric, g.Rebalances.WindowSeconds, name)
	setIfKnown(out, generationMetric, g.Generation, name)
}

func writePrometheus(w io.Writer, r *report.Report) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(Metrics(func() *report.Report { return r }))
	families, err := registry.Gather()
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	if r.Verdict == report.Error {
		_, _ = out.WriteString("# error: " + Safe(r.Error) + "\n")
	}
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(out, family); err != nil {
			return err
		}
	}
	return out.Flush()
}
