package rules

import (
	"fmt"
	"testing"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

func TestTheCoordinatorAsSeen(t *testing.T) {
	// movedThrough has a broker for each step of so many seconds, the last of which lasts until now.
	movedThrough := func(step int, brokers ...int32) tweak {
		return inGroup(func(g *snapshot.Group) {
			g.Coordinators = nil
			for i, broker := range brokers {
				g.Coordinators = append(g.Coordinators, snapshot.Coordinator{At: sceneAgo(step * (len(brokers) - i)), Broker: broker})
			}
		})
	}
	const none = snapshot.NoCoordinator
	stored := func(leader int32, down ...int32) tweak {
		return offsetsPlacedSince(0, snapshot.Placement{Leader: leader, Offline: down}, 2)
	}
	lost := snapshot.LogEvent{Kind: snapshot.LogCoordinatorLost}
	described := func(access snapshot.Access) tweak { return inGroup(func(g *snapshot.Group) { g.Described = access }) }
	checkScenes(t, &groupCoordinator, asItIs, []sceneCase{
		{"it has been missing from the start", movedThrough(2, none), "critical pending", "no coordinator | !no coordinator:"},
		{"it went two seconds ago", movedThrough(2, 1, none), "unknown pending", "had just gone"},
		{"it went fifteen seconds ago", movedThrough(15, 1, none), "critical", ""},
		{"its partition's broker is down", with(movedThrough(15, none), stored(snapshot.NoLeader, 2)), "critical", "broker 2 is down"},
		{"only a follower of that partition is", with(movedThrough(15, none), stored(1, 2)), "critical", "!is down"},
		{"a restart moved it away and back", movedThrough(5, 1, none, 2, none, 1), "passed", ""},
		{"it moved three times", movedThrough(5, 1, 2, 3, 1), "warning", "moved 3 times"},
		{"it was never asked for", movedThrough(0), "passed", ""},
		{"the group does not exist", with(movedThrough(15, none), described(snapshot.Access{Status: snapshot.StatusAbsent})), "skipped", "does not exist yet"},
		{"a log tells of what the cluster shows", with(movedThrough(15, none), logs(400, lost), logs(300, lost), logs(200, lost), logs(100, lost)), "critical", ""},
		{"there is neither a cluster nor a log", noCluster, "skipped", "needs a cluster"},
		{"a log has four losses, minutes apart", with(logs(400, lost), logs(300, lost), logs(200, lost), logs(100, lost)), "warning", "keep losing their coordinator"},
		{"it has four lines of one loss", with(logs(104, lost), logs(103, lost), logs(102, lost), logs(100, lost)), "info", ""},
	})
}

func TestAnInstanceIdThatChangesHands(t *testing.T) {
	static := inMembers(func(m *snapshot.Member) { m.InstanceID = m.ID[:1] })
	turns := func(ages ...int) (all tweak) {
		all = static
		for i, age := range ages {
			all = with(all, members(age, fmt.Sprintf("a%d b c", i)))
		}
		return all
	}
	checkScenes(t, &groupFencedInstance, asItIs, []sceneCase{
		{"three times in the last minute", turns(50, 30, 10), "warning unknown", "a keeps changing hands | --log would say"},
		{"a log was given, and has no fencing", with(turns(50, 30, 10), quietLog), "warning", "a keeps changing hands"},
		{"a failover and its way back", turns(30, 10), "passed", ""},
		{"three times, ten minutes ago", turns(650, 630, 610), "passed", ""},
	})
}

func TestAnInstanceIdThatReplicasWouldShare(t *testing.T) {
	manifest := func(id string, replicas *snapshot.Replicas) tweak {
		return func(s *scene) {
			s.subject.Config = &snapshot.ConsumerConfig{Group: "g", SharedBy: replicas, Settings: map[string]snapshot.Setting{snapshot.KeyInstanceID: {Value: id}}}
		}
	}
	three := &snapshot.Replicas{Count: 3}
	checkScenes(t, &groupFencedInstance, noCluster, []sceneCase{
		{"three replicas get one literal id", manifest("billing", three), "critical", "would share group.instance.id billing"},
		{"there is one replica", manifest("billing", nil), "passed", ""},
		{"the id is left open", manifest("", three), "passed", ""},
		{"a template fills it in", manifest("billing-{{ .Pod }}", three), "passed", ""},
	})
}

func TestAMemberThatLacksARight(t *testing.T) {
	const producer = "a producer in the same process"
	refused := func(kind snapshot.LogKind, clientID, group string) tweak {
		e := snapshot.LogEvent{Kind: kind, ClientID: clientID, Group: group}
		if kind == snapshot.LogRefusedTopic {
			e.Topic = "orders"
		}
		return logs(5, e)
	}
	topic, group := snapshot.LogRefusedTopic, snapshot.LogRefusedGroup
	checkScenes(t, &groupNotAuthorized, asItIs, []sceneCase{
		{"a line that names nobody may be a producer's", refused(topic, "", ""), "critical", producer + " | --topic orders | !--group | Read on it."},
		{"it names a client", refused(topic, "billing-1", ""), "critical", "!" + producer},
		{"it names the group", refused(topic, "", "g"), "critical", "!" + producer},
		{"only a consumer is refused a group", refused(group, "", ""), "critical", "!" + producer + " | --group g | Read on the group" + report.CommandMark},
		{"it is refused both", with(refused(group, "", "g"), refused(topic, "", "g")), "critical", "Read on the group and on its topics"},
		{"the group's name is not known", with(refused(group, "", ""), groupCalled(""), noCluster), "critical", "!kafka-acls"},
		{"an exception follows the line that names the client", with(refused(topic, "billing-1", ""), refused(topic, "", "")), "critical", "billing-1 is not authorized"},
		{"two clients are refused", with(refused(topic, "billing-1", ""), refused(topic, "billing-2", ""), refused(topic, "", "")), "critical", "billing-2 is not authorized"},
	})
}

func TestWhatALogAloneShows(t *testing.T) {
	fenced := logs(60, snapshot.LogEvent{Kind: snapshot.LogFenced, InstanceID: "a"})
	timing := func(timing measure.Timing) tweak {
		return inMeasures(func(in *Input) { in.Log.Events[0].Timing = timing })
	}
	over := inMeasures(func(in *Input) { in.Log.Events[0].Present = false })
	checkScenes(t, &groupFencedInstance, asItIs, []sceneCase{
		{"there is no cluster", with(fenced, noCluster), "critical", "1m before the log ends"},
		{"there is no log either", noCluster, "skipped", "needs a cluster"},
		{"the line has a time and a zone", fenced, "critical", "(observed) | was 1m ago"},
		{"it has no zone", with(fenced, timing(measure.AtTheLatest)), "critical", "(inferred) | was at least 1m ago"},
		{"it has no time", with(fenced, timing(measure.Untimed)), "critical", "(inferred) | at a time that the log does not give"},
		{"that it happened in the past is sure without a zone", with(fenced, timing(measure.AtTheLatest), over), "info", "(observed)"},
	})
	if got := staged().when(sceneAgo(60), nil); got != "1m ago" {
		t.Errorf("what the cluster showed was %q", got)
	}
}

func TestALoggedEventIsMentionedUnlessItIsReported(t *testing.T) {
	const also = "The log also shows"
	topic, group := logs(5, snapshot.LogEvent{Kind: snapshot.LogRefusedTopic, ClientID: "x"}), logs(5, snapshot.LogEvent{Kind: snapshot.LogRefusedGroup, ClientID: "y"})
	checkScenes(t, &groupNotAuthorized, asItIs, []sceneCase{
		{"the finding is about its line", topic, "critical", "!" + also},
		{"it is about another line", with(topic, group), "critical", also + " that x"},
		{"it is about the same line of another file", with(topic, group, inMeasures(func(in *Input) { in.Log.Events[0].File, in.Log.Events[0].Line = "old.log", 2 })), "critical", also + " that x"},
	})
}

func TestWhereAThreadDumpIsAskedFor(t *testing.T) {
	const offer = "With --threads, kdoctor reads it"
	dumped := inEvidence(func(snap *snapshot.Snapshot) {
		snap.Dumps = []snapshot.Dump{{File: "other.txt", Runtime: "jvm", Groups: []string{"other"}}}
	})
	checkScenes(t, &pollStalled, asItIs, []sceneCase{
		{"a Java member has stalled", lastCommit(120, 0, 1), "critical", offer},
		{"a dump was given", with(lastCommit(120, 0, 1), dumped), "critical", "!" + offer},
		{"kdoctor cannot read the stacks of kafkajs", with(lastCommit(120, 0, 1), inMembers(func(m *snapshot.Member) { m.ClientID = "kafkajs" })), "critical", "!" + offer},
		{"a dump says nothing against a healthy group", dumped, "passed", ""},
		{"there is only a dump", with(dumped, noCluster), "unknown", "of other groups"},
		{"there is nothing", noCluster, "skipped", ""},
	})
	checkScenes(t, &lagGrowing, dumped, []sceneCase{{"no other rule judges a dump alone", noCluster, "skipped", ""}})
}
