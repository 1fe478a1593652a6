package rules

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/snapshot"
)

func withSession(d time.Duration) func(*snapshot.Snapshot) {
	return eachMember(func(m *snapshot.Member) { m.SessionTimeout = d })
}

func withPollLimit(d time.Duration) func(*snapshot.Snapshot) {
	return eachMember(func(m *snapshot.Member) { m.RebalanceTimeout = d })
}

func TestTimeoutHeartbeat(t *testing.T) {
	const slow = "group.id=g;heartbeat.interval.ms=10000"
	before3 := eachMember(func(m *snapshot.Member) { m.SubscriptionVersion, m.SessionTimeout = 1, 10*time.Second })
	checkVerdicts(t, &timeoutHeartbeat, map[string]verdictCase{
		"a third":                                   {deploy{file: slow + ";session.timeout.ms=30000"}, "passed", ""},
		"just above":                                {deploy{file: slow + ";session.timeout.ms=29999"}, "warning", "heartbeat.interval.ms=3000"},
		"equal":                                     {deploy{file: slow + ";session.timeout.ms=10000", client: "java"}, "critical fatal", "will not start"},
		"equal, on librdkafka":                      {deploy{file: slow + ";session.timeout.ms=10000", client: "librdkafka"}, "critical fatal", "again and again"},
		"today's default":                           {deploy{file: slow}, "passed", ""},
		"an old default":                            {deploy{file: slow, client: "java:2.5.0"}, "critical fatal", "the default of the Java client 2.5.0"},
		"an old default, unnamed":                   {deploy{file: slow, rounds: onRange, amend: before3}, "critical fatal", ""},
		"only the session set":                      {deploy{file: "spring.kafka:;  consumer.properties.session.timeout.ms: 6000"}, "warning", "# under spring.kafka.consumer.properties\nheartbeat.interval.ms: 2000"},
		"history disagrees":                         {deploy{file: slow + ";session.timeout.ms=20000", rounds: onRange}, "warning", "session.timeout.ms=45000, by history"},
		"from a log":                                {deploy{dump: "heartbeat.interval.ms=5000;session.timeout.ms=10000"}, "warning", "logged at"},
		"a variable":                                {deploy{file: slow + ";session.timeout.ms=${SESSION}"}, "skipped", "SESSION"},
		"the new protocol":                          {deploy{dump: "group.protocol=consumer;heartbeat.interval.ms=45000"}, "skipped", "the broker sets"},
		"any client may read it":                    {deploy{file: slow + ";session.timeout.ms=10000"}, "critical fatal", "either refuses"},
		"no session to hold it against":             {deploy{file: slow + ";session.timeout.ms=0", client: "java"}, "passed", ""},
		"an application's own names":                {deploy{file: "KAFKA_GROUP_ID=g;KAFKA_HEARTBEAT_INTERVAL_MS=5000"}, "skipped", "clients differ"},
		"and a heartbeat that fits any client":      {deploy{file: "KAFKA_GROUP_ID=g;KAFKA_HEARTBEAT_INTERVAL_MS=3000"}, "passed", ""},
		"and its client is named":                   {deploy{file: "KAFKA_GROUP_ID=g;KAFKA_HEARTBEAT_INTERVAL_MS=5000", client: "java"}, "passed", ""},
		"and it sets the session":                   {deploy{file: "KAFKA_GROUP_ID=g;KAFKA_HEARTBEAT_INTERVAL_MS=5000;KAFKA_SESSION_TIMEOUT_MS=30000"}, "passed", ""},
		"a number that Kafka cannot hold":           {deploy{file: "group.id=g;heartbeat.interval.ms=99999999999"}, "skipped", "no usable value"},
		"an empty protocol":                         {deploy{file: slow + ";group.protocol="}, "skipped", "no usable value"},
		"a log agrees with the file":                {deploy{file: slow + ";session.timeout.ms=20000", dump: "session.timeout.ms=20000"}, "warning", "!running members"},
		"a log is not held against history":         {deploy{dump: javaList("range") + ";heartbeat.interval.ms=5000;session.timeout.ms=10000", rounds: onRange}, "warning", "!running members"},
		"an ignored key has nothing to do with it":  {deploy{file: "spring.kafka.consumer.heartbeat-interval=20s;spring.kafka.consumer.session-timeout=30s"}, "warning", "!settled too"},
		"an ignored key would cure it":              {deploy{file: "spring.kafka.consumer.heartbeat-interval=20s;spring.kafka.consumer.session-timeout=1m"}, "warning", "settled too"},
		"an ignored key of unknown value would not": {deploy{file: "spring.kafka.consumer.heartbeat-interval=20s;spring.kafka.consumer.session-timeout=${S}"}, "warning", "!settled too"},
		"nothing to read it from":                   {deploy{rounds: onRange}, "skipped", "--consumer-config"},
	})
}

func TestTimeoutSession(t *testing.T) {
	const session = "group.id=g;session.timeout.ms="
	runsShortUnseen := func(snap *snapshot.Snapshot) { hideBrokerSettings(snap); withSession(3 * time.Second)(snap) }
	onEventHubs := func(snap *snapshot.Snapshot) {
		hideBrokerSettings(snap)
		snap.Cluster.ID = "shop.servicebus.windows.net"
	}
	checkVerdicts(t, &timeoutSession, map[string]verdictCase{
		"at the broker's least":   {deploy{rounds: onRange, file: session + "8000"}, "passed", ""},
		"below it":                {deploy{rounds: onRange, file: session + "7999"}, "critical fatal", "8000 to 1200000"},
		"above the broker's most": {deploy{rounds: onRange, file: session + "1200001"}, "critical fatal", "session.timeout.ms=45000"},
		"at the most":             {deploy{rounds: onRange, file: session + "1200000"}, "warning", "for 20m"},
		"two minutes":             {deploy{rounds: onRange, file: session + "120000"}, "passed", ""},
		"a static member":         {deploy{rounds: onRange, file: session + "300000;group.instance.id=${POD}"}, "passed", ""},
		"bounds hidden":           {deploy{rounds: onRange, file: session + "3000", amend: hideBrokerSettings}, "warning unknown", "needs DescribeConfigs"},
		"hidden, but it runs":     {deploy{rounds: onRange, file: session + "3000", amend: runsShortUnseen}, "passed", ""},
		"hidden, and usual":       {deploy{rounds: onRange, file: session + "30000", amend: hideBrokerSettings}, "skipped", "were not read"},
		"long in the group":       {deploy{rounds: onRange, amend: withSession(10 * time.Minute)}, "warning", "consumer-a-1 and consumer-b-1"},
		"long in both":            {deploy{rounds: onRange, file: session + "600000", amend: withSession(10 * time.Minute)}, "warning", ""},
		"refused":                 {deploy{logged: snapshot.LogRefusedSession}, "critical", "app.log:7"},
		"without history":         {deploy{rounds: onRange, noHistory: true}, "skipped", "only history"},
		"no broker allows 0":      {deploy{rounds: onRange, file: session + "0", amend: hideBrokerSettings}, "critical fatal", ""},
		"a logged value has run":  {deploy{rounds: onRange, noHistory: true, dump: javaList("range") + ";session.timeout.ms=7000"}, "passed", ""},
		"history beats a log":     {deploy{rounds: onRange, dump: javaList("range") + ";session.timeout.ms=600000"}, "passed", ""},
		"the file beats a log":    {deploy{file: session + "30000", dump: "session.timeout.ms=600000"}, "skipped", "needs a cluster"},
		"the default, offline":    {deploy{file: "group.id=g"}, "passed", ""},
		"hidden, and the default": {deploy{rounds: onRange, noHistory: true, file: "group.id=g", amend: hideBrokerSettings}, "passed", ""},
		"Event Hubs by its id":    {deploy{rounds: onRange, file: session + "400000", amend: onEventHubs}, "warning unknown", "6000 to 300000"},
		"librdkafka's is capped by its poll interval":   {deploy{rounds: onRange, client: "librdkafka", file: session + "7000;max.poll.interval.ms=20000"}, "critical fatal", "to 20000"},
		"so is that of a client that may be librdkafka": {deploy{rounds: onRange, clientID: "%s", file: session + "7000;max.poll.interval.ms=20000"}, "critical fatal", "to 20000"},
		"Java's is not": {deploy{rounds: onRange, client: "java", file: session + "7000;max.poll.interval.ms=20000"}, "critical fatal", "to 45000"},
		"nor is it by an interval that is left open": {deploy{rounds: onRange, client: "librdkafka", file: session + "7000;max.poll.interval.ms=${P}"}, "critical fatal", "to 45000"},
	})
}

func TestTimeoutPollInterval(t *testing.T) {
	const records = "group.id=g;max.poll.records="
	working := func(perSecond float64, caughtUp bool) func(*measure.Group) {
		return func(g *measure.Group) {
			for _, m := range g.Members {
				m.Trend = measure.Trend{Consume: perSecond, Span: time.Minute, Proven: true, CaughtUp: caughtUp}
			}
		}
	}
	committingEvery := func(d time.Duration) func(*measure.Group) {
		return func(g *measure.Group) {
			g.Members[0].CommitInterval = measure.CommitInterval{Usual: d, Longest: d, Basis: measure.Own}
			g.Members[0].Partitions, g.Members[0].Trend = []*measure.Partition{{Backlog: 1000}}, measure.Trend{Direction: measure.Steady}
		}
	}
	thenFirst := func(adjust func(*measure.Group), change func(*measure.Member)) func(*measure.Group) {
		return func(g *measure.Group) { adjust(g); change(g.Members[0]) }
	}
	justInTime := func(change func(*measure.Member)) deploy {
		return deploy{rounds: onRange, adjust: thenFirst(committingEvery(4*time.Minute), change)}
	}
	// besideFast has one member at a record a second, in some state, beside one that keeps up with a hundred.
	besideFast := func(trend measure.Trend) deploy {
		return deploy{rounds: onRange, file: records + "3000", adjust: thenFirst(working(100, true), func(m *measure.Member) { m.Trend = trend })}
	}
	streams := func(version int16) deploy {
		return deploy{rounds: []string{"stream a"}, amend: eachMember(func(m *snapshot.Member) { m.RebalanceTimeout, m.SubscriptionVersion = time.Hour, version })}
	}
	checkVerdicts(t, &timeoutPollInterval, map[string]verdictCase{
		"overruns":             {deploy{rounds: onRange, file: records + "3000", adjust: working(10, false)}, "critical", "max.poll.records=1000"},
		"tight":                {deploy{rounds: onRange, file: records + "1501", adjust: working(10, false)}, "warning", "half its speed"},
		"fits":                 {deploy{rounds: onRange, file: records + "1500", adjust: working(10, false)}, "passed", ""},
		"fits even when idle":  {deploy{rounds: onRange, file: records + "1500", adjust: working(10, true)}, "passed", ""},
		"quiet is not slow":    {deploy{rounds: onRange, file: records + "3000", adjust: working(1, true)}, "skipped", "backlog"},
		"slow on the defaults": {deploy{rounds: onRange, file: "group.id=g", adjust: working(1, false)}, "passed", ""},
		"one record is too slow": {
			deploy{rounds: onRange, client: "librdkafka", file: "group.id=g;max.poll.interval.ms=60000", adjust: working(0.01, false)}, "critical", "max.poll.interval.ms=300000",
		},
		"a variable":                                        {deploy{rounds: onRange, file: records + "${BATCH}"}, "skipped", "BATCH"},
		"long in the file":                                  {deploy{file: "group.id=g;max.poll.interval.ms=900000"}, "warning", "for 15m"},
		"long in the group":                                 {deploy{rounds: onRange, amend: withPollLimit(15 * time.Minute)}, "warning", "for 15m"},
		"ten minutes":                                       {deploy{rounds: onRange, amend: withPollLimit(10 * time.Minute)}, "passed", ""},
		"no poll limit":                                     {deploy{rounds: onRange, clientID: "kgo", amend: withPollLimit(time.Hour)}, "skipped", "franz-go has no"},
		"commits only just in time":                         {deploy{rounds: onRange, adjust: committingEvery(4 * time.Minute)}, "warning", "takes 4m"},
		"commits slowly":                                    {deploy{rounds: onRange, adjust: committingEvery(2 * time.Minute)}, "passed", ""},
		"a member behind gives the speed":                   {besideFast(measure.Trend{Consume: 1, Span: leastSpeedSpan}), "critical", ""},
		"so does one whose trend is proven":                 {besideFast(measure.Trend{Consume: 1, Proven: true}), "critical", ""},
		"one seen for a moment does not":                    {besideFast(measure.Trend{Consume: 1, Span: time.Second}), "passed", ""},
		"nor one that has stopped":                          {besideFast(measure.Trend{Consume: 1, Proven: true, Frozen: true}), "passed", ""},
		"nor one without a speed":                           {besideFast(measure.Trend{Proven: true}), "passed", ""},
		"a config that ran is judged by its evictions":      {deploy{rounds: onRange, dump: javaList("range") + ";max.poll.records=3000", adjust: working(10, false)}, "passed", ""},
		"an interval of 0 is for config/illegal":            {deploy{rounds: onRange, file: "group.id=g;max.poll.interval.ms=0", adjust: working(10, false)}, "passed", ""},
		"too short for a batch, though long":                {deploy{rounds: onRange, file: records + "30000;max.poll.interval.ms=900000", adjust: working(10, false)}, "critical", "a batch of 30,000"},
		"librdkafka has no batches, whatever its file says": {deploy{rounds: onRange, client: "librdkafka:2.14", file: records + "3000", adjust: working(10, false)}, "passed", ""},
		"a log of an unknown client":                        {deploy{dump: "max.poll.interval.ms=900000", adjust: func(g *measure.Group) { g.Log.Configs[0].Client = "" }}, "warning", "for 15m"},
		"one Java record is too slow":                       {deploy{rounds: onRange, file: records + "5", adjust: working(0.005, false)}, "critical", "poll one at a time"},
		"a file for a client without one":                   {deploy{file: "group.id=g;max.poll.interval.ms=900000", client: "franz-go"}, "skipped", "franz-go has no"},
		"an unknown client may have one":                    {deploy{rounds: onRange, clientID: "%s", amend: withPollLimit(time.Hour)}, "warning", "for 1h"},
		"aiokafka does not send it":                         {deploy{rounds: onRange, client: "aiokafka", amend: withPollLimit(time.Hour)}, "skipped", "does not tell"},
		"old Streams had no limit":                          {streams(0), "passed", ""},
		"new Streams has":                                   {streams(1), "warning", "for 1h"},
		"an old plain consumer has too":                     {deploy{rounds: onRange, amend: eachMember(func(m *snapshot.Member) { m.RebalanceTimeout, m.SubscriptionVersion = time.Hour, 0 })}, "warning", "for 1h"},
		"just in time, with nothing waiting":                {justInTime(func(m *measure.Member) { m.Partitions = nil }), "passed", ""},
		"just in time, and caught up":                       {justInTime(func(m *measure.Member) { m.Trend.CaughtUp = true }), "passed", ""},
		"just in time, with no trend yet":                   {justInTime(func(m *measure.Member) { m.Trend.Direction = measure.Undecided }), "passed", ""},
		"that is the interval of its peers":                 {justInTime(func(m *measure.Member) { m.CommitInterval.Basis = measure.Peers }), "passed", ""},
		"it was once late, and not evicted":                 {justInTime(func(m *measure.Member) { m.CommitInterval.Longest = 6 * time.Minute }), "passed", ""},
		"Streams commits on a timer of its own":             {deploy{rounds: []string{"stream a"}, adjust: committingEvery(4 * time.Minute)}, "passed", ""},
		"an unknown client may too":                         {deploy{rounds: onRange, clientID: "%s", adjust: committingEvery(4 * time.Minute)}, "passed", ""},
		"commits on a timer":                                {deploy{rounds: onRange, amend: withPollLimit(6 * time.Second), adjust: committingEvery(5 * time.Second)}, "passed", ""},
	})
}

func TestTimeoutDrift(t *testing.T) {
	oddOne := eachMember(func(m *snapshot.Member) {
		if m.ID == "c" {
			m.SessionTimeout = 10 * time.Second
		}
	})
	leftAs := func(reason measure.Reason) func(*measure.Group) {
		return func(g *measure.Group) { g.Timeline.Departures[0].Reason = reason }
	}
	checkVerdicts(t, &timeoutDrift, map[string]verdictCase{
		"one differs":                                           {deploy{rounds: []string{"range a b c"}, amend: oddOne}, "warning", "45000 ms for 2 members and 10000 ms for consumer-c-1"},
		"during a deploy":                                       {deploy{rounds: []string{"range a b", "range a c"}, amend: oddOne}, "info", "under way"},
		"the deploy ended minutes ago":                          {deploy{rounds: []string{"range a b", "range a c", "range a c", "range a c"}, amend: oddOne}, "warning", ""},
		"a member was closed":                                   {deploy{rounds: []string{"range a b", "range a c"}, amend: oddOne, adjust: leftAs(measure.Clean)}, "info", ""},
		"a member died":                                         {deploy{rounds: []string{"range a b", "range a c"}, amend: oddOne, adjust: leftAs(measure.Expired)}, "warning", ""},
		"a crash loop is no deploy":                             {deploy{rounds: []string{"range a b", "range a d", "range a e", "range a c"}, amend: oddOne}, "warning", ""},
		"the list is alike":                                     {deploy{dump: javaList("range"), file: javaList("range")}, "passed", ""},
		"the list differs":                                      {deploy{file: javaList("cooperative-sticky"), dump: javaList("range")}, "info", "run with [range]"},
		"a variable is not compared":                            {deploy{file: "group.id=g;max.poll.records=${N};partition.assignment.strategy=${A}", dump: javaList("range") + ";max.poll.records=5", client: "java"}, "skipped", ""},
		"a guessed client's default is not":                     {deploy{rounds: onRange, clientID: "%s", file: "group.id=g", amend: withSession(10 * time.Second)}, "passed", ""},
		"what its file sets is":                                 {deploy{rounds: onRange, clientID: "%s", file: "group.id=g;max.poll.interval.ms=60000"}, "info", "run with 300000"},
		"a known client's default is":                           {deploy{rounds: onRange, file: "group.id=g", amend: withSession(10 * time.Second)}, "info", "run with 10000"},
		"franz-go's rebalance timeout is no poll interval":      {deploy{rounds: onRange, clientID: "kgo", client: "java", file: "group.id=g;max.poll.interval.ms=60000"}, "passed", ""},
		"nor is an unknown member's, beside files for franz-go": {deploy{rounds: onRange, clientID: "%s", client: "franz-go", file: "group.id=g;max.poll.interval.ms=60000"}, "passed", ""},
		"Java's is, also beside those":                          {deploy{rounds: onRange, client: "franz-go", file: "group.id=g;max.poll.interval.ms=60000"}, "info", "run with 300000"},
		"it has left":                                           {deploy{rounds: []string{"range a c", "range a b"}, amend: oddOne}, "passed", ""},
		"the file differs":                                      {deploy{rounds: onRange, file: "group.id=g;session.timeout.ms=30000"}, "info", "is 30000 (line 2), but the members run with 45000"},
		"a log differs":                                         {deploy{file: "group.id=g;max.poll.records=10", dump: "max.poll.records=500"}, "info", "run with 500"},
		"the file is alike":                                     {deploy{rounds: onRange, file: "group.id=g;session.timeout.ms=45000"}, "passed", ""},
		"without history":                                       {deploy{rounds: onRange, noHistory: true}, "skipped", "only history"},
	})
}

func TestABatchIsTimedOnlyWhileThatCanSucceed(t *testing.T) {
	for name, test := range map[string]struct {
		trend   measure.Trend
		backlog int64
		pending bool
	}{
		"a member has begun on a backlog": {measure.Trend{Span: time.Second}, 1000, true},
		"it has no backlog":               {measure.Trend{Span: time.Second}, 0, false},
		"it was seen to keep up":          {measure.Trend{Span: time.Minute, CaughtUp: true}, 1000, false},
	} {
		in := deploy{rounds: onRange, file: "group.id=g;max.poll.records=3000"}.input(t)
		in.Members[0].Trend, in.Members[0].Partitions = test.trend, []*measure.Partition{{Backlog: test.backlog}}
		if got := timeoutPollInterval.Run(in).Pending; got != test.pending {
			t.Errorf("%s: pending is %t", name, got)
		}
	}
}
