package logs

import (
	"bytes"
	"regexp"

	"github.com/kdoctor/kdoctor/snapshot"
)

// message is a line that Kafka or one of its clients logs.
type message struct {
	origin snapshot.LogOrigin
	// text is the part to look for, with fields in braces. Its longest phrase
	// has at least shortestAnchor bytes, and should hold nothing that JSON escapes.
	text string
	// kind is empty for a line that is recognised and is no event.
	kind snapshot.LogKind
	role role
	// reason replaces the usual one of its kind.
	reason string
	cause  snapshot.LogCause
	key    string
	// labelled says that the client passes the group and the member to its logger
	// as named values, which the application's logger lays out; see labels.go.
	labelled bool
	// shared says that other clients have the same words, so origin is only a guess.
	shared bool
	// reminder says that Java's heartbeat has heard of a rebalance, which it logs each time at INFO.
	reminder bool
}

// role is what a message needs beyond being counted.
type role int

const (
	// echo repeats, perhaps much later, what another message has said. It
	// counts where that one is missing, as in an older version or at a higher log level.
	echo       role = iota + 1
	leave           // its detail says why a member left
	trigger         // its detail says what set off a rebalance
	badValue        // its detail starts with the key that has it
	takeover        // a static member is replaced; the line on its fencing will not name the group
	dumpStart       // a config dump follows
	dumpEnd         // the last setting of interest in Java's dump
	setting         // one line of librdkafka's dump; its detail is the value of key
	versionTag      // its detail is the client's version

	unsure      // it tells of a lost membership, but is also logged by a member in good standing during a rebalance
	bareLeave   // the member left, in the same words for a close and a poll timeout
	sentLeave   // the member has sent its leave, and may yet send a last commit, which is then refused
	carriesOn   // the member gives up partitions to join again, which one that was closed does not
	rebalancing // the member has learnt that it has to join again
	joining     // the member has asked to join
	joined      // the member is in the group, and the line has no generation
	sessionEnd  // the line names a generation only when the member is done with it
	discovery   // the client has found its coordinator

	assigns     // the consumer picks its partitions itself, and joins no group
	subscribes  // the consumer is going to join its group
	unloaded    // the group has gone to another coordinator
	sendFailed  // a producer has failed, so the exception that goes with the line is not a consumer's
	ofPartition // its topic has a partition's number after it
)

const (
	java        = snapshot.OriginJava
	librdkafka  = snapshot.OriginLibrdkafka
	franzGo     = snapshot.OriginFranzGo
	sarama      = snapshot.OriginSarama
	kafkaGo     = snapshot.OriginKafkaGo
	kafkaJS     = snapshot.OriginKafkaJS
	kafkaPython = snapshot.OriginKafkaPython
	aiokafka    = snapshot.OriginAiokafka
	broker      = snapshot.OriginBroker
)

// The ways in which a client learns that it was put out of its group, beside the usual reason.
const (
	commitRefused   = "its commit was refused because it was no longer a member"
	partitionsLost  = "it had to give up its partitions as lost"
	sessionTimedOut = "it had no answer from the coordinator within its session timeout"
)

// reasons says each kind of event in a clause.
var reasons = map[snapshot.LogKind]string{
	snapshot.LogPollTimeout:      "poll() was not called within max.poll.interval.ms",
	snapshot.LogSessionExpired:   "its heartbeats stopped for the session timeout",
	snapshot.LogCleanLeave:       "it was closed or unsubscribed",
	snapshot.LogUnexplainedLeave: "it left without giving a reason",
	snapshot.LogMissedJoin:       "it did not rejoin within the rebalance timeout",
	snapshot.LogMembershipLost:   "the coordinator had removed it",
	snapshot.LogRefusedAssignor:  "it has no assignor in common with the group",
	snapshot.LogRefusedSession:   "its session timeout is outside the broker's bounds",
	snapshot.LogRefusedSize:      "the group has reached its maximum size",
	snapshot.LogFenced:           "another process has its group.instance.id",
	snapshot.LogCoordinatorLost:  "the coordinator was unavailable",
	snapshot.LogCoordinatorLoop:  "it keeps finding and losing its coordinator",
	snapshot.LogCommitFailed:     "an offset commit failed",

	snapshot.LogRefusedTopic:      "it lacks a right on a topic",
	snapshot.LogRefusedGroup:      "it lacks a right on its group",
	snapshot.LogRebalanceIgnored:  "it was told of a rebalance and did not join",
	snapshot.LogRebalanceAwaited:  "it waited for a rebalance to end",
	snapshot.LogCommitFromOutside: "it had called assign(), and a group that has members takes commits only from them",
}

// triggers classifies the reason that is logged for a rebalance. A broker
// quotes the client's reason after its own, and the client's says more.
var triggers = []struct {
	phrase string
	cause  snapshot.LogCause
}{
	{"poll timeout has expired", snapshot.CausePollTimeout},
	{"Adding new member", snapshot.CauseJoin},
	{"on heartbeat expiration", snapshot.CauseSessionExpiry},
	{"LeaveGroup", snapshot.CauseLeave},
	{"pending sync request expiration", snapshot.CauseMissedJoin},
	{"re-join with the given member-id", snapshot.CauseJoin},
	{"need to revoke partitions", snapshot.CauseRevocation},
	{"metadata has changed", snapshot.CauseMetadata},
	{"Metadata for subscribed topic(s) has changed", snapshot.CauseMetadata},
	{"subscription has changed", snapshot.CauseSubscription},
	{"rebalance enforced", snapshot.CauseEnforced},
	{"Updating metadata for", snapshot.CauseRejoin},
	{"joining group during", snapshot.CauseRejoin},
	{"selectedProtocol will change", snapshot.CauseRejoin},
}

// answersGroup matches the reasons for which Java joins because of what the coordinator has told it, or after it has left.
var answersGroup = regexp.MustCompile(`rebalancing|failed|encountered|leaving|member.id|reset`)

func causeOf(reason []byte) snapshot.LogCause {
	for _, t := range triggers {
		if bytes.Contains(reason, []byte(t.phrase)) {
			return t.cause
		}
	}
	return snapshot.CauseUnknown
}

func kindOfLeave(reason []byte) snapshot.LogKind {
	switch {
	case bytes.Contains(reason, []byte("poll timeout has expired")):
		return snapshot.LogPollTimeout
	case bytes.Contains(reason, []byte("is being closed")), bytes.Contains(reason, []byte("unsubscribed from all topics")):
		return snapshot.LogCleanLeave
	}
	return snapshot.LogUnexplainedLeave
}
