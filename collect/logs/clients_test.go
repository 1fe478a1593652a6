package logs

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// trouble lists the events that a healthy log has none of, as "kind group".
func trouble(log snapshot.Log) []string {
	var found []string
	for _, g := range log.Groups {
		for _, e := range g.Events {
			if !slices.Contains(routine, e.Kind) {
				found = append(found, strings.TrimSpace(string(e.Kind)+" "+e.Group))
			}
		}
	}
	return found
}

var routine = []snapshot.LogKind{snapshot.LogGeneration, snapshot.LogJoined, snapshot.LogRebalance, snapshot.LogCooperative, snapshot.LogCleanLeave, snapshot.LogCoordinatorLost}

func readFile(t testing.TB, path string) snapshot.Log {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return read(t, string(text))
}

// TestEveryClientTellsAnEvictionFromADeploy reads logs that the test in internal/lab/logs
// saved, without the lines on other matters. Each group has the name of its file.
func TestEveryClientTellsAnEvictionFromADeploy(t *testing.T) {
	paths, _ := filepath.Glob("testdata/clients/*.log")
	if len(paths) == 0 {
		t.Fatal("no logs")
	}
	for _, path := range paths {
		group := strings.TrimSuffix(filepath.Base(path), ".log")
		var want string
		switch {
		case strings.HasSuffix(group, "-paused"), group == "kafkajs-blocked": // Its heartbeats stop with its handler.
			want = "membership-lost " + group
		case strings.HasSuffix(group, "-blocked"):
			want = "poll-timeout " + group
		}
		log := readFile(t, path)
		// librdkafka's warnings name no group.
		if strings.HasPrefix(group, "rd") && log.Files[0].Lines == 1 {
			want = strings.TrimSuffix(want, " "+group)
		} else if !slices.Equal(log.Named(), []string{group}) {
			t.Errorf("%s names the groups %q", path, log.Named())
		}
		for _, e := range log.Group(group).Of(routine...) {
			if e.InstanceID != "" {
				t.Errorf("%s has no static member, but %+v", path, e)
			}
		}
		if got := strings.Join(trouble(log), ", "); got != want {
			t.Errorf("%s tells of %q, want %q", path, got, want)
		}
	}
}

func TestFieldCasesGiveTheirEvents(t *testing.T) {
	type events struct {
		count int
		what  string
	}
	want := map[string]events{
		"export-newest-first":      {3, "poll-timeout refund-batch"},
		"export-prefix-hides-time": {3, "poll-timeout"},
		"export-time-in-front":     {4, "poll-timeout night-reindex"},
		"log-aiokafka":             {3, "membership-lost chat-moderation"},
		"log-commit-failed":        {3, "membership-lost"},
		"log-coordinator-loop":     {1, "coordinator-loop gift-cards"},
		"log-commit-by-non-member": {1, "commit-from-outside stock-view"},
		"log-expiry-unreported":    {2, "session-expired tide-alerts"},
		"log-not-authorized":       {2, "refused-topic acl-java"},
		"log-stuck-rebalance":      {1, "rebalance-ignored refund-router"},
		"log-franz-go":             {3, "membership-lost fraud-score"},
		"log-group-invented":       {3, "poll-timeout seat-holds"},
		"log-group-missed":         {2, "poll-timeout wallet-topup"},
		"log-kafka-go":             {3, "membership-lost price-watch"},
		"log-kafka-python":         {2, "poll-timeout ocr-batch"},
		"log-kafkajs":              {3, "membership-lost pdf-export"},
		"log-librdkafka-maxpoll":   {3, "poll-timeout"},
		"log-librdkafka-session":   {3, "membership-lost"},
		"log-sarama":               {3, "membership-lost sms-dispatch"},
		"log-session-lost":         {3, "membership-lost badge-sync"},
	}
	paths, _ := filepath.Glob("testdata/field/*/*")
	for _, path := range paths {
		w := want[filepath.Base(filepath.Dir(path))]
		if got := trouble(readFile(t, path)); !slices.Equal(got, slices.Repeat([]string{w.what}, w.count)) {
			t.Errorf("%s tells of %q, want %d times %q", path, got, w.count, w.what)
		}
	}
	if len(paths) <= len(want) {
		t.Errorf("only %d files", len(paths))
	}
}

// timed writes lines of the form "SECONDS text" as a log.
func timed(lines ...string) string {
	var text strings.Builder
	for _, line := range lines {
		seconds, message, _ := strings.Cut(line, " ")
		after, _ := time.ParseDuration(seconds + "s")
		text.WriteString(start.Add(after).Format("2006-01-02 15:04:05.000 ") + message + "\n")
	}
	return text.String()
}

func TestWhatCountsAsTrouble(t *testing.T) {
	const (
		join      = prefix + "Successfully joined group with generation 7"
		rejoining = prefix + "(Re-)joining group"
		lost      = prefix + "Lost previously assigned partitions orders-0"
		unknown   = prefix + "Offset commit failed on partition orders-0 at offset 1: The coordinator is not aware of this member."
		kicked    = "CommitFailedException: Offset commit cannot be completed since the consumer is not part of an active group"
		found     = prefix + "Discovered group coordinator k:9092"
		gone      = prefix + "Group coordinator k:9092 is unavailable or invalid, will attempt rediscovery"
		closed    = prefix + "Member m sending LeaveGroup request to coordinator k:9092 due to the consumer is being closed"
		aioLeft   = "LeaveGroup request succeeded"
		rdLeft    = `LEAVE|app#consumer-4| [thrd:main]: Group "g": leave (in state up)`
		rdRefused = "COMMIT|app#consumer-4| [thrd:main]: GroupCoordinator/1: OffsetCommit for 2 partition(s) in join-state init: returned: Broker: Unknown member"
		aioRevoke = "Revoking previously assigned partitions frozenset({TopicPartition(topic='t', partition=0)}) for group g"
		pyCommit  = "aiokafka.errors.CommitFailedError: CommitFailedError: Commit cannot be completed since the group has already"
	)
	var loop []string
	for i := range loopLosses {
		loop = append(loop, fmt.Sprint(i, " ", found), fmt.Sprint(i, ".01 ", gone))
	}
	for name, test := range map[string]struct {
		lines []string
		want  string
	}{
		"lost partitions":                        {[]string{"0 " + join, "60 " + lost}, "membership-lost billing"},
		"closed during a rebalance":              {[]string{"0 " + join, "60 " + lost, "60.2 " + closed}, ""},
		"a static member closed in a rebalance":  {[]string{"0 " + join, "59 " + rejoining, "60 " + lost}, ""},
		"a commit after the close":               {[]string{"0 " + closed, "1 " + kicked}, ""},
		"each commit of one slow batch":          {[]string{"0 " + join, "60 " + unknown, "100 " + unknown, "140 " + kicked}, "membership-lost billing"},
		"two losses with a join between":         {[]string{"0 " + unknown, "2 " + join, "12 " + unknown}, "membership-lost billing, membership-lost billing"},
		"the exception before the client's line": {[]string{"0 " + kicked, "0.1 " + unknown}, "membership-lost billing"},
		"an exception long after a poll timeout": {[]string{"0 " + prefix + pollWarning, "900 " + kicked}, "poll-timeout billing"},
		"a commit that timed out":                {[]string{"0 " + prefix + "Offset commit failed on partition t-0 at offset 1: The request timed out."}, "commit-failed billing"},
		"a commit that met a rebalance":          {[]string{"0 Offset commit (manual) failed for 1/1 partition(s) in join-state steady: Broker: Group rebalance in progress"}, ""},

		"librdkafka commits after its leave":  {[]string{"0 " + rdLeft, "0.04 " + rdRefused}, ""},
		"librdkafka leaves after it was lost": {[]string{"0 " + rdRefused, "0.04 " + rdLeft}, "membership-lost g"},
		"librdkafka is lost long after one":   {[]string{"0 " + rdLeft, "60 " + rdRefused}, "membership-lost g"},

		"kafkajs fails to leave": {[]string{`0 {"message":"[Connection] Response LeaveGroup(key: 13, version: 2)","error":"The coordinator is not aware of this member"}`}, ""},
		"kafkajs crashes":        {[]string{`0 {"message":"[Consumer] Crash: KafkaJSNumberOfRetriesExceeded: The coordinator is not aware of this member","groupId":"g"}`}, "membership-lost g"},

		"a loop":                             {loop, "coordinator-loop billing"},
		"a loop that ends in a join":         {slices.Concat(loop, []string{"9 " + join}), ""},
		"a loop that ends with a find":       {slices.Concat(loop, []string{"9 " + found, "99 handled an order"}), ""},
		"a loop that ends without a find":    {slices.Concat(loop, []string{"99 handled a request"}), "coordinator-loop billing"},
		"a coordinator that moves":           {loop[:6], ""},
		"idle connections that are closed":   {[]string{"0 " + gone, "540 " + gone, "1080 " + gone, "1620 " + gone, "2160 " + gone}, ""},
		"aiokafka leaves and carries on":     {[]string{"0 " + aioLeft, "0.001 " + aioRevoke}, "poll-timeout g"},
		"another aiokafka member answers":    {[]string{"0 " + aioLeft, "0.2 Heartbeat failed for group g because it is rebalancing", "0.2 " + aioRevoke}, ""},
		"Python's exception alone":           {[]string{"0 " + pyCommit}, "membership-lost"},
		"Python's exception for a rebalance": {[]string{"0 OffsetCommit failed for group g due to group error ([Error 27] RebalanceInProgressError), will rejoin", "0 " + pyCommit}, ""},
	} {
		if got := strings.Join(trouble(read(t, timed(test.lines...))), ", "); got != test.want {
			t.Errorf("%s: the log tells of %q, want %q", name, got, test.want)
		}
	}
}

func TestTheGroupComesFromKafkasOwnText(t *testing.T) {
	const (
		unknown = "UNKNOWN_MEMBER_ID: The coordinator is not aware of this member."
		kicked  = "Offset commit cannot be completed since the consumer is not part of an active group"
		runner  = "[Runner] The coordinator is not aware of this member, re-joining the group"
	)
	kafkajs := `{"groupId":"4471","message":"` + runner + `","groupId":"billing","memberId":"m"}`
	for line, want := range map[string]string{
		"[clientId=web, groupId=4471] " + prefix + kicked:                                                         "billing",
		prefix + kicked + " [clientId=web, groupId=4471] ":                                                        "billing",
		"[Consumer pool] [clientId=web, groupId=4471] " + kicked:                                                  "",
		`{"groupId":"4471","message":"` + kicked + `"}`:                                                           "",
		"[INFO] heartbeat errored; group: billing, err: " + unknown:                                               "billing",
		`level=INFO msg="heartbeat errored" group=eu group=billing err="` + unknown + `"`:                         "billing",
		`level=info msg="heartbeat errored" err="` + unknown + `" group="billing and more"`:                       "billing and more",
		`{"msg":"heartbeat errored","group":"billing","err":"` + unknown + `","group":"eu"}`:                      "billing",
		"INFO\theartbeat errored\t" + `{"user_group": "eu", "group": "billing", "err": "` + unknown + `"}`:        "billing",
		`{"msg":"fetch failed","group":"eu","err":"` + unknown + `"}`:                                             "",
		`{"message":"Response Heartbeat","groupId":"4471","error":"The coordinator is not aware of this member"}`: "",
		kafkajs:                           "billing",
		`{"log":` + quoted(kafkajs) + `}`: "billing",
		`"a cell","` + strings.ReplaceAll(kafkajs, `"`, `""`) + `"`:                                                "billing",
		`{"log":` + quoted(`Group "billing": current assignment of 4 partition(s) lost: illegal generation`) + `}`: "billing",
	} {
		log := read(t, line)
		if len(log.Groups) != 1 || log.Groups[0].Name != want || log.Groups[0].Totals[snapshot.LogMembershipLost] != 1 {
			t.Errorf("%s\ngives %+v, want one loss in the group %q", line, log.Groups, want)
		}
	}
}

func TestEveryClientsRefusalsAreItsOwn(t *testing.T) {
	const incompatible = "The group member's supported protocols are incompatible with those of existing members"
	for origin, lines := range map[snapshot.LogOrigin][]string{
		franzGo:  {"0 [ERROR] group manage loop errored; group: g, err: INCONSISTENT_GROUP_PROTOCOL: " + incompatible},
		kafkaJS:  {`0 {"message":"[Consumer] Starting","groupId":"g"}`, `1 {"message":"[Connection] Response JoinGroup","error":"` + incompatible + `"}`},
		sarama:   {"0 client/coordinator coordinator for g is #1 (k:9092)", "1 kafka server: The provider group protocol type is incompatible with the other members"},
		kafkaGo:  {"0 Failed to join group g: [23] Inconsistent Group Protocol: the member provided a protocol type"},
		aiokafka: {"0 Joined group 'g' (generation 1) with member_id m", "9 Attempt to join group failed due to fatal error: [Error 23] InconsistentGroupProtocolError"},
	} {
		log := read(t, timed(lines...))
		if events := log.Group("g").Of(snapshot.LogRefusedAssignor); len(events) != 1 || events[0].Origin != origin || log.Group("g").Client != string(origin) {
			t.Errorf("%s: %+v, want one refusal", origin, log.Groups)
		}
	}
}

// kafka-python may finish a join while it is being closed, and then finds that it has left.
func TestALeaversLastJoinIsNoLoss(t *testing.T) {
	const joined = "Successfully joined group billing <Generation 4 (member_id: %s, protocol: range)>"
	for joiner, want := range map[string]int{"app1": 0, "app2": 1} {
		var text strings.Builder
		for i, line := range []string{
			"Leaving consumer group billing (member app1).", fmt.Sprintf(joined, joiner),
			"SyncGroup for group billing failed due to [Error 25] UnknownMemberIdError; reseting generation.",
		} {
			text.WriteString(log4j(start.Add(time.Duration(i)*300*time.Millisecond), line) + "\n")
		}
		if got := trouble(read(t, text.String())); len(got) != want {
			t.Errorf("after a join of %s the log tells of %q", joiner, got)
		}
	}
}
