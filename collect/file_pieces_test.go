package collect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/collect"
	"github.com/kdoctor/kdoctor/snapshot"
)

// A large file is decoded in pieces, and its commits by a reader of our own. Whatever
// stands in its middle, the result must be the standard library's.
func TestLoadReadsALargeFileAsTheStandardLibraryDoes(t *testing.T) {
	fleet := fleetSnapshot(3)
	for i := range fleet.Groups {
		g := &fleet.Groups[i]
		g.Commits, g.History = g.Commits[:3], snapshot.History{}
		g.Fetched.Reason = strings.Repeat("x", 260<<10) // so that each is a piece
	}
	fleet.Topics = fleet.Topics[:1]
	fleet.Topics[0].Partitions = nil
	data, err := collect.Encode(fleet)
	must(t, err)

	const commit = `{"topic":"topic-1","partition":2,"offsets":[{"t":1800000000000,"o":60}]}`
	for _, test := range []struct{ name, old, new, problem string }{
		{name: "as it was saved"},
		{name: "several points", old: commit, new: `{"topic":"topic-1","partition":2,"offsets":[{"t":1,"o":0},{"t":2,"o":7}]}`},
		{name: "a second topic", old: commit, new: `{"topic":"topic-2","partition":0,"offsets":[{"t":1,"o":0}]}`},
		{name: "a topic with an escape", old: commit, new: `{"topic":"topic-\u0032","partition":0,"offsets":[{"t":1,"o":0}]}`},
		{name: "a rare field", old: commit, new: `{"topic":"topic-1","partition":2,"ordered":true,"offsets":[{"t":1,"o":0}]}`},
		{name: "the largest offset", old: commit, new: strings.Replace(commit, "60", "9223372036854775807", 1)},
		{name: "a blank between groups", old: `,{"name":"group-00001"`, new: `, {"name":"group-00001"`},
		{name: "a name that looks like a group's start", old: `"group-00001"`, new: `"group-00001,{\"name\":\"described\":"`},
		{name: "a pod before the description", old: `"name":"group-00001",`, new: `"name":"group-00001","pods":[{"name":"a"},{"name":"b"}],`},
		{name: "an offset that is too large", old: commit, new: strings.Replace(commit, "60", "9223372036854775808", 1), problem: "cannot be a JSON number"},
		{name: "a partition that is too large", old: commit, new: strings.Replace(commit, ":2,", ":4294967298,", 1), problem: "cannot be a JSON number"},
		{name: "a fraction", old: commit, new: strings.Replace(commit, "60", "6.5", 1), problem: "cannot be a JSON number"},
		{name: "a leading zero", old: commit, new: strings.Replace(commit, "60", "060", 1), problem: "damaged on line 1"},
		{name: "a negative offset", old: commit, new: strings.Replace(commit, "60", "-5", 1), problem: "an offset is negative"},
		{name: "an unknown field", old: commit, new: strings.Replace(commit, `"o"`, `"p"`, 1), problem: `unknown field "p"`},
	} {
		t.Run(test.name, func(t *testing.T) {
			if !strings.Contains(string(data), test.old) {
				t.Fatal("the snapshot lacks", test.old)
			}
			edited := []byte(strings.Replace(string(data), test.old, test.new, 1))
			got, err := load(t, edited)
			if test.problem != "" {
				wantError(t, err, test.problem)
				return
			}
			must(t, err)
			want, err := snapshot.Parse(edited)
			must(t, err)
			equal(t, fmt.Sprint(len(want.Groups), " groups"), got, want)
		})
	}
}
