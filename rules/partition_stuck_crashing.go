package rules

import (
	"slices"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// lostOwners is more owners than a deploy and its rollback take from one partition.
const lostOwners = 3

// crashingRecord finds a partition that alone stands still, while one owner after another leaves the group.
func (in Input) crashingRecord() (f Finding, found bool) {
	waiting := in.Whole.Backlogged()
	if len(in.Timeline.Departures) < lostOwners || len(waiting) == 0 {
		return f, false
	}
	p := measure.Oldest(waiting)
	lost, still := in.OwnersLostOn(p)
	alone := !slices.ContainsFunc(waiting, func(other *measure.Partition) bool { return other != p && other.Age > p.Age/clearlyOlder })
	stuck := still > in.Thresholds.StuckAfter && !in.heldBack(p)
	if !stuck || !alone || len(lost) < lostOwners {
		return f, false
	}
	last := lost[len(lost)-1]
	client := in.ClientOf(last.Member)
	f = newStuckFinding(stopped, p, p.Committed)
	f.Further, f.Summary = crashingRecord, f.Summary+", and each of its owners leaves the group"
	f.Subject = report.Subject{Topic: p.Topic.Name, Partition: new(p.ID)}
	_, names := tally(lost, func(d *measure.Departure) string { return d.Name })
	f.Evidence["silent_seconds"], f.Evidence["owners"] = report.Seconds(still), report.List(names)
	f.say("Its oldest unread record has waited %s, and the group's other partitions have moved on. In that time a member has left %d times while it held %s, most recently %s.",
		words.Duration(p.Age), len(lost), p.Name(), last.Name)
	f.say("So the record there probably crashes or closes whoever handles it.")
	in.adviseOnRecord(&f, p, p.Committed, last.Name, client)
	in.adviseSkipping(&f, p, p.Committed)
	f.WontHelp = []string{"Replacing a pod, more consumers or longer timeouts: the partition's next owner meets the same record."}
	return f, true
}
