package checks_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

func (j *journal) isTold(from, to, every time.Duration, name string) {
	for at := from; at <= to; at += every {
		j.client(at, name, "Request joining group due to: group is already rebalancing")
	}
}

func (j *journal) prepares(at time.Duration, generation int, reason string) {
	j.write(at, "Preparing to rebalance group order_group in state PreparingRebalance with old generation %d (reason: %s)", generation, reason)
}

func (j *journal) rebalances(at time.Duration, generation int, reason string) {
	j.prepares(at, generation, reason)
	j.write(at+time.Millisecond, "Stabilized group order_group generation %d", generation+1)
}

func judgeLog(t *testing.T, j *journal) report.Group {
	t.Helper()
	result, err := checks.Judge(&snapshot.Snapshot{Log: j.read(t)}, checks.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return result.Groups[0]
}

func TestLoggedTroubleAndItsLookAlikes(t *testing.T) {
	const rejoin, refusedTopic = "Updating metadata for member %s during Stable", "Not authorized to read from partition orders-0."
	const unknownMember = "Offset commit failed on partition orders-0 at offset 0: The coordinator is not aware of this member."
	for name, test := range map[string]struct {
		write func(*journal)
		want  string
	}{
		"one member keeps rejoining": {func(j *journal) {
			for i := range 20 {
				j.rebalances(time.Duration(i-20)*9*second, i+1, fmt.Sprintf(rejoin, "a"))
			}
		}, "rebalance/frequent critical"},
		"it did so an hour ago": {func(j *journal) {
			for i := range 20 {
				j.rebalances(time.Duration(i-20)*9*second-50*minute, i+1, fmt.Sprintf(rejoin, "a"))
			}
		}, "rebalance/frequent info"},
		"follow-up rounds of a scale-out": {func(j *journal) {
			for i := range 30 {
				reason := fmt.Sprintf(rejoin, "a")
				if i%3 == 0 {
					reason = fmt.Sprint("Adding new member m", i, " with group instance id None")
				}
				j.rebalances(time.Duration(i-30)*9*second, i+1, reason)
			}
		}, "rebalance/frequent info"},
		"static members restart in turn": {func(j *journal) {
			for i := range 20 {
				j.rebalances(time.Duration(i-20)*9*second, i+1, fmt.Sprintf(rejoin, fmt.Sprint("m", i)))
			}
		}, "rebalance/frequent info"},
		"a bystander of 200 rebalances": {func(j *journal) {
			for i := range 200 {
				j.joins(time.Duration(i-200)*3*second, "orders-1", i+1, "m")
			}
		}, "rebalance/frequent warning"},
		"a bystander of a deploy": {func(j *journal) {
			for i := range 32 {
				j.joins(time.Duration(i-32)*9*second, "orders-1", i+1, "m")
			}
		}, "rebalance/frequent info"},
		"only the lines that begin a rebalance": {func(j *journal) {
			for i := range 20 {
				j.prepares(time.Duration(i-19)*9*second, i+1, fmt.Sprintf(rejoin, "a"))
			}
		}, "rebalance/frequent critical"},
		"the application keeps asking for one": {func(j *journal) {
			for i := range 20 {
				j.client(time.Duration(i-20)*9*second, "orders-1", "Request joining group due to: tenants were reloaded")
				j.joins(time.Duration(i-20)*9*second, "orders-1", i+1, "m")
			}
		}, "rebalance/frequent critical"},
		"kafkajs joins 60 times": {func(j *journal) {
			for i := range 60 {
				j.write(time.Duration(i-60)*9*second, `{"message":"[ConsumerGroup] Consumer has joined the group","groupId":"order_group","memberId":"m"}`)
			}
		}, "rebalance/frequent warning"},
		"kafka-go is kept waiting": {func(j *journal) {
			for i := range 40 {
				j.write(time.Duration(i-40)*5*second, "Failed to join group order_group: [27] Rebalance In Progress")
			}
		}, "rebalance/stuck warning"},
		"Spring could not send": {func(j *journal) {
			j.joins(-2*minute, "orders-1", 2, "m")
			j.write(-minute, "Exception thrown when sending a message to topic audit:\nTopicAuthorizationException: Not authorized to access topics: [audit]")
		}, ""},
		"one generation again and again": {func(j *journal) {
			for i := range 10 {
				j.joins(time.Duration(i-10)*3*second, "orders-1", 7, "m")
			}
		}, "rebalance/frequent warning"},
		"ten members join one generation": {func(j *journal) {
			for i := range 10 {
				j.client(time.Duration(i)*time.Millisecond-second, "consumer-1", "Successfully joined group with generation 7")
			}
		}, ""},
		"told for 15 minutes":      {func(j *journal) { j.isTold(-15*minute, 0, 3*second, "orders-1") }, "rebalance/stuck critical"},
		"told at a slow heartbeat": {func(j *journal) { j.isTold(-2*minute, 0, 30*second, "orders-1") }, "rebalance/stuck warning"},
		"told until it joined": {func(j *journal) {
			j.isTold(-3*minute, -minute, 3*second, "orders-1")
			j.joins(-minute+second, "orders-1", 2, "m")
		}, "rebalance/stuck info"},
		"told until its log went quiet": {func(j *journal) { j.isTold(-5*minute, -3*minute, 3*second, "orders-1") }, "rebalance/stuck info"},
		"told of many short rebalances": {func(j *journal) {
			for i := range 4 {
				at := time.Duration(i-4) * 30 * second
				j.isTold(at, at+6*second, 3*second, "orders-1")
				j.joins(at+7*second, "orders-1", i+1, "m")
			}
		}, ""},
		"warnings of a deploy, without its joins": {func(j *journal) {
			for i := range 10 {
				j.write(time.Duration(i-10)*20*second, "Heartbeat failed for group order_group because it is rebalancing")
			}
		}, ""},
		"commits that meet the rebalances of a deploy": {func(j *journal) {
			for i := range 6 {
				j.client(time.Duration(i-6)*30*second, "orders-1", "Offset commit cannot be completed since the consumer is undergoing a rebalance")
			}
		}, ""},
		"kafkajs is refused its group, and then joins": {func(j *journal) {
			j.write(-2*minute, `{"message":"[Consumer] Crash: Not authorized to access group: Group authorization failed","groupId":"order_group"}`)
			j.write(-minute, `{"message":"[ConsumerGroup] Consumer has joined the group","groupId":"order_group","memberId":"m"}`)
		}, "group/not-authorized info"},
		"it asks and is not let in": {func(j *journal) { j.client(-2*minute, "orders-1", "(Re-)joining group") }, "rebalance/stuck warning"},
		"it asks and is killed, and the others get in": {func(j *journal) {
			j.client(-2*minute, "orders-1", "(Re-)joining group")
			j.joins(-110*second, "orders-2", 2, "m")
		}, ""},
		"the coordinator does not finish": {func(j *journal) {
			j.rebalances(-5*minute, 1, "Adding new member a with")
			j.prepares(-2*minute, 2, "Adding new member b with")
		}, "rebalance/stuck warning"},
		"the group goes to another coordinator": {func(j *journal) {
			j.rebalances(-5*minute, 1, "Adding new member a with")
			j.prepares(-2*minute, 2, "Adding new member b with")
			j.write(-119*second, "Unloading group metadata for order_group with generation 2")
		}, ""},
		"refused its topic, and ended": {func(j *journal) { j.client(-5*time.Hour, "orders-1", refusedTopic) }, "group/not-authorized critical"},
		"refused its topic, and has just joined again": {func(j *journal) {
			j.client(-minute, "orders-1", refusedTopic)
			j.joins(-second, "orders-1", 2, "m")
		}, "group/not-authorized critical"},
		"refused its topic, and then not": {func(j *journal) {
			j.client(-3*minute, "orders-1", refusedTopic)
			j.joins(-2*minute, "orders-1", 2, "m")
		}, "group/not-authorized info"},
		"its producer is refused": {func(j *journal) {
			j.joins(-2*minute, "orders-1", 2, "m")
			j.write(-minute, "[Producer clientId=producer-1] Topic authorization failed for topics [audit]")
			j.write(-minute, "org.apache.kafka.common.errors.TopicAuthorizationException: Not authorized to access topics: [audit]")
		}, ""},
		"both its producer and it are refused": {func(j *journal) {
			j.write(-minute, "[Producer clientId=producer-1] Topic authorization failed for topics [audit]")
			j.write(-minute, "org.apache.kafka.common.errors.TopicAuthorizationException: Not authorized to access topics: [orders]")
		}, "group/not-authorized critical"},
		"a tool commits from outside": {func(j *journal) {
			j.client(-minute, "tool", "Subscribed to partition(s): orders-0")
			j.client(-second, "tool", unknownMember)
			j.write(-second, "CommitFailedException: Commit cannot be completed since the group has already rebalanced")
		}, "lag/uncommitted info"},
		"a member is put out beside such a tool": {func(j *journal) {
			j.client(-minute, "tool", "Assigned to partition(s): orders-0")
			j.client(-second, "orders-1", unknownMember)
		}, "rebalance/frequent warning"},
		"members are killed together": {func(j *journal) {
			j.write(-minute, "Member a in group order_group has failed, removing it from the group")
			j.write(-minute, "Member b in group order_group has failed, removing it from the group")
			j.write(-minute, "Group order_group with generation 3 is now empty")
		}, "rebalance/frequent info"},
		"one session expired": {func(j *journal) { j.replaces(-40*minute, "a", "b", 1) }, "rebalance/frequent info"},
		"put out long ago":    {func(j *journal) { j.client(-3*time.Hour, "orders-1", unknownMember) }, "rebalance/frequent info"},
		"refused, then let in": {
			func(j *journal) { j.refused(-2*minute, "orders-3"); j.starts(-minute, "orders-3", 4) }, "assignor/mismatch info",
		},
		"the coordinator was lost once": {
			func(j *journal) { j.client(-minute, "orders-1", "Group coordinator k:9092 is unavailable or invalid") }, "group/coordinator info",
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachClock(t, func(t *testing.T, j *journal) {
				test.write(j)
				j.write(0, "still running")
				var got []string
				for _, f := range judgeLog(t, j).Findings {
					got = append(got, f.Rule+" "+f.Severity.String())
				}
				if strings.Join(got, ", ") != test.want {
					t.Errorf("findings: %q, want %q", got, test.want)
				}
			})
		})
	}
}

func TestCrashLoopFoldsUnderTheMissingRight(t *testing.T) {
	j := &journal{layout: zoned}
	for i := range 8 {
		j.starts(time.Duration(i-8)*minute, "orders-3", 1+2*i)
		j.client(time.Duration(i-8)*minute+second, "orders-3", "Not authorized to read from partition orders-0.")
	}
	findings := judgeLog(t, j).Findings
	if len(findings) != 2 || findings[0].Subject.Topic != "orders" || findings[1].Rule != "rebalance/frequent" || findings[1].CausedBy == nil {
		t.Errorf("the findings are %+v", findings)
	}
}

func TestShortLogDoesNotClearAGroup(t *testing.T) {
	for span, short := range map[time.Duration]bool{40 * second: true, time.Hour: false} {
		j := &journal{layout: zoned}
		j.joins(-span, "orders-1", 1, "m")
		j.write(0, "still running")
		notes := judgeLog(t, j).Notes
		if slices.ContainsFunc(notes, func(note string) bool { return strings.Contains(note, "too short to clear") }) != short {
			t.Errorf("a log of %s has the notes %q", span, notes)
		}
	}
}
