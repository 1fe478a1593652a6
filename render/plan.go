package render

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// PlanFormats lists the formats of a plan, the default first.
var PlanFormats = []Format{Text, Markdown, JSON}

// WritePlan writes a plan.
func WritePlan(w io.Writer, f Format, plan *report.Plan, o Options) error {
	if f == JSON {
		return indentedJSON(w, plan)
	}
	facts := []Styled{Plain(words.Count(plan.Members, "member")), Plain(words.Count(plan.Partitions, "partition"))}
	if plan.Assignor != nil {
		facts = append(facts, Plain(*plan.Assignor))
	}
	if plan.Lag.Records != nil {
		facts = append(facts, Plain(strings.TrimSpace("lag "+number(plan.Lag.Records)+" "+string(orZero(plan.Lag.Trend)))))
	}
	if plan.Cluster != "" {
		facts = append(facts, Plain("cluster "+plan.Cluster))
	}
	p := NewPrinter(w, o)
	if f == Markdown {
		d := document{text: page{Printer: p}}
		d.block("## Plan for " + MarkdownCode(plan.Group))
		d.block(dotted(facts))
		d.paragraph(speeds(plan))
		d.block(MarkdownTable(optionTable(plan))...)
		d.notes(plan.Notes)
		return p.Flush()
	}
	p.flow(Bold(plan.Group)+"  ", "", facts, dot())
	if p.Blank(); plan.MemberRate != nil {
		p.Hang("", Plain(speeds(plan)))
	}
	p.Blank()
	p.Table(optionTable(plan))
	p.Blank()
	page{Printer: p}.notes(plan.Notes)
	return p.Flush()
}

// speeds says what the options are worked out from, and whether any meets the target.
func speeds(plan *report.Plan) string {
	if plan.MemberRate == nil {
		return ""
	}
	least, most := "", ""
	if plan.MemberRateAtLeast {
		least, most = "at least ", "at most "
	}
	meets := "The options marked * catch up"
	if !slices.ContainsFunc(plan.Options, func(o report.Option) bool { return o.MeetsTarget }) {
		meets = "No option catches up"
	}
	return fmt.Sprintf("One member handles %s%s records/s and %s arrive, so keeping up takes %s%s if the traffic is spread evenly. %s within %s.",
		least, words.Rate(*plan.MemberRate), words.Rate(orZero(plan.ProduceRate)), most, words.Count(orZero(plan.MembersNeeded), "member"), meets, seconds(&plan.TargetSeconds))
}

func optionTable(plan *report.Plan) Table {
	t := Table{Columns: []Column{{Title: "OPTION"}, {Title: "MEMBERS", Right: true}, {Title: "PARTITIONS", Right: true}, {Title: "CATCHES UP"}, {Wrap: true}}}
	for _, option := range plan.Options {
		name, remarks := strings.ReplaceAll(string(option.Kind), "-", " "), option.Remarks
		if option.Kind == report.ByKey {
			remarks = append([]string{fmt.Sprintf("Each member handles %d times as many records at once.", option.Workers)}, remarks...)
		}
		if option.RetentionWins {
			remarks = append([]string{"Retention would delete unread records."}, remarks...)
		}
		took := Bad("never")
		if option.CatchUpSeconds != nil {
			text := "in " + seconds(option.CatchUpSeconds)
			if *option.CatchUpSeconds == 0 {
				text = "it keeps up"
			}
			if took = Caution(text); option.MeetsTarget {
				took = Good(text + " *")
			}
		}
		t.Add(Plain(name), Plain(words.Number(option.Members)), Plain(words.Number(option.Partitions)), took, Plain(strings.Join(remarks, " ")))
	}
	return t
}
