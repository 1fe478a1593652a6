package rules

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/snapshot"
)

// inRebalance leaves the description as a broker gives it during a rebalance.
func inRebalance(snap *snapshot.Snapshot) {
	view := &snap.Groups[0].Views[0]
	view.State, view.Assignor = snapshot.StatePreparing, ""
}

func TestAssignorEager(t *testing.T) {
	evicting := func(g *measure.Group) { g.Churn.Evictions = measure.Episode{Count: 3, EndsIn: time.Minute} }
	hiddenEager := []string{"cooperative-sticky a", "cooperative-sticky a b"}
	checkVerdicts(t, &assignorEager, map[string]verdictCase{
		"calm on range":                 {deploy{rounds: onRange}, "info", "to [cooperative-sticky, range] and restart the members one by one"},
		"with churn":                    {deploy{rounds: onRange, adjust: evicting}, "warning", "End the rebalances first"},
		"during a rebalance":            {deploy{rounds: onRange, amend: inRebalance}, "info", "both members"},
		"librdkafka":                    {deploy{rounds: onRange, clientID: "rdkafka"}, "info", "Stop every member"},
		"old Java":                      {deploy{rounds: onRange, client: "java:2.5.0"}, "info", "3.5.2"},
		"kafka-go":                      {deploy{rounds: onRange, client: "kafka-go"}, "info", "cannot rebalance cooperatively"},
		"cooperative in name":           {deploy{rounds: hiddenEager}, "info", "to [cooperative-sticky] and restart"},
		"in name, by the log":           {deploy{rounds: hiddenEager[1:], dump: javaList("cooperative-sticky,range")}, "info", "every assignor on its list"},
		"in name, by one look":          {deploy{rounds: hiddenEager, noHistory: true, amend: eachMember(func(m *snapshot.Member) { m.Generation = 4 })}, "info", "no member still held"},
		"in name, by the file":          {deploy{file: javaList("cooperative-sticky,range")}, "info", "=org.apache.kafka.clients.consumer.CooperativeStickyAssignor}"},
		"the default, offline":          {deploy{file: "group.id=g"}, "info", "the default of the Java client"},
		"cured by the file":             {deploy{rounds: onRange, file: javaList("cooperative-sticky")}, "info", "The given config is cooperative"},
		".NET's own spelling":           {deploy{file: `{"Kafka": {"GroupId": "g"}}`}, "info", `"PartitionAssignmentStrategy": "CooperativeSticky"`},
		"cooperative":                   {deploy{rounds: onCooperative}, "passed", ""},
		"all new, so none kept":         {deploy{rounds: []string{"cooperative-sticky a b"}}, "passed", ""},
		"franz-go kept nothing":         {deploy{rounds: hiddenEager, clientID: "kgo"}, "passed", ""},
		"KIP-848 on range":              {deploy{rounds: onRange, amend: asConsumerGroup}, "passed", ""},
		"a custom assignor":             {deploy{file: javaList("com.example.Own")}, "skipped", "does not know"},
		"a variable":                    {deploy{file: "group.id=g;partition.assignment.strategy=${LIST}"}, "skipped", "LIST"},
		"a lone member":                 {deploy{rounds: []string{"range a"}}, "passed", ""},
		"a lone member, with a file":    {deploy{rounds: []string{"range a"}, file: javaList("range")}, "info", "every rebalance stops all members [The assignor is range"},
		"a lone cooperative one":        {deploy{rounds: []string{"own a"}}, "skipped", "not one that kdoctor knows"},
		"the other is evicted":          {deploy{rounds: []string{"range a b", "range a"}, adjust: evicting}, "warning", "stops all members"},
		"the other was stopped":         {deploy{rounds: []string{"range a b", "range a"}}, "passed", ""},
		"evictions in the first round":  {deploy{rounds: onRange, noHistory: true, amend: inRebalance, adjust: evicting}, "skipped", "during a rebalance"},
		"a stuck rebalance":             {deploy{rounds: onRange, amend: inRebalance, adjust: func(g *measure.Group) { g.RebalancingFor = time.Minute }}, "warning", "End the rebalances first"},
		"a log from before KIP-848":     {deploy{rounds: onRange, amend: asConsumerGroup, dump: javaList("range")}, "passed", ""},
		"a file that goes back from it": {deploy{rounds: onRange, amend: asConsumerGroup, file: javaList("range")}, "info", "The running members look cooperative"},
		"that group is empty":           {deploy{rounds: []string{"range a", "-"}, amend: asConsumerGroup, file: javaList("range")}, "info", "That costs little"},
		"it is, and has a log":          {deploy{rounds: []string{"range a", "-"}, amend: asConsumerGroup, dump: javaList("range")}, "info", "with this config"},
		"a log of an eager outsider":    {deploy{rounds: onCooperative, dump: javaList("cooperative-sticky,range")}, "info", "That costs little"},
		"a log is no cure":              {deploy{rounds: hiddenEager, clientID: "%s", dump: javaList("cooperative-sticky")}, "info", "restart the members"},
		"librdkafka with both kinds":    {deploy{file: "group.id=g;partition.assignment.strategy=range,cooperative-sticky"}, "skipped", "refuses this list"},
		"librdkafka, cooperative":       {deploy{file: "group.id=g;partition.assignment.strategy=cooperative-sticky"}, "passed", ""},
		"a missed sync": {deploy{rounds: []string{"cooperative-sticky a b", "cooperative-sticky A b c"}, amend: func(snap *snapshot.Snapshot) {
			generations := snap.Groups[0].History.Generations
			generations[0].At = generations[1].At.Add(-3 * time.Second)
		}}, "passed", ""},
	})
}

// givenFile makes a scene's config one that a file would give, and its client the one that --client names.
func givenFile(t *testing.T, text, client string) tweak {
	return func(s *scene) {
		s.subject.Config = new(readConfig(t, text))
		s.subject.Client, _ = clients.Parse(client)
	}
}

func TestTheWayToCooperativeRebalances(t *testing.T) {
	const both, makeSure, otherClients = "only if every assignor on its list is", "First make sure that every member", "Those steps are for Java"
	elected := func(assignor string) tweak {
		return inGroup(func(g *snapshot.Group) { g.Views[0].Assignor = assignor })
	}
	keeping := inMembers(func(m *snapshot.Member) { m.Owned = m.Assigned })
	unknownClient := inMembers(func(m *snapshot.Member) { m.ClientID, m.Generation = m.ID, 4 })
	checkScenes(t, &assignorEager, asItIs, []sceneCase{
		{"a list has both kinds", with(noCluster, givenFile(t, javaList("cooperative-sticky,range"), "")), "info", both + " | " + makeSure},
		{"it has two eager ones", with(noCluster, givenFile(t, javaList("range,roundrobin"), "")), "info", "!" + both + " | !" + makeSure},
		{"the client is eager under any assignor", with(noCluster, givenFile(t, javaList("cooperative-sticky"), "java:2.3")), "info", "!" + both},
		{"the group has elected cooperative-sticky already", with(elected(clients.CooperativeSticky), keeping, givenFile(t, javaList("cooperative-sticky,range"), "")), "info", "!" + makeSure},
		{"the group's assignor is not known to be cooperative", with(elected("own"), givenFile(t, javaList("range"), "")), "info", "That costs little"},
		{"the client is not known", unknownClient, "info", otherClients},
		{"it is", asItIs, "info", "!" + otherClients},
		{"an unknown client that has elected cooperative-sticky takes such a list", with(unknownClient, withoutHistory, elected(clients.CooperativeSticky)), "info", "!" + otherClients},
	})
}

func TestAnEagerGroupIsAboutItsConfigOnlyWhileThatDoesNoHarm(t *testing.T) {
	logged := inEvidence(func(snap *snapshot.Snapshot) {
		snap.Log.Groups[0].Configs = []snapshot.ConsumerConfig{readConfig(t, "key.deserializer=x;"+javaList("range"))}
	})
	checkAnswers(t, func(in Input) bool { return assignorEager.Run(in).Findings[0].AboutConfig }, asItIs, []answerCase[bool]{
		{"the file is eager, and the group calm", givenFile(t, javaList("range"), ""), true},
		{"its rebalances keep coming", with(givenFile(t, javaList("range"), ""), evictionsGoOn), false},
		{"the config is from a log", with(quietLog, logged), false},
	})
}

func TestWhetherAssignorsAreSetInCode(t *testing.T) {
	running := func(clientID string) tweak { return inMembers(func(m *snapshot.Member) { m.ClientID = clientID }) }
	checkAnswers(t, func(in Input) bool { return in.assignorsInCode(in.shipped()) }, asItIs, []answerCase[bool]{
		{"sarama runs, and its files name none", with(running("sarama"), givenFile(t, "KAFKA_GROUP_ID=g", "sarama")), true},
		{"they name one", with(running("sarama"), givenFile(t, "KAFKA_GROUP_ID=g;KAFKA_PARTITION_ASSIGNMENT_STRATEGY=range", "sarama")), false},
		{"sarama is to replace Java", givenFile(t, "KAFKA_GROUP_ID=g", "sarama"), false},
		{"Java has a property for them", givenFile(t, "KAFKA_GROUP_ID=g", "java"), false},
	})
}

func TestAssignorMismatchInTheGroup(t *testing.T) {
	anHourLater := func(g *measure.Group) { g.Now = g.Now.Add(time.Hour) }
	epochs := func(snap *snapshot.Snapshot) {
		epoch := &snap.Groups[0].History.Generations[1]
		epoch.Type, epoch.Assignor = snapshot.TypeConsumer, ""
	}
	checkVerdicts(t, &assignorMismatch, map[string]verdictCase{
		"mixed":                     {deploy{rounds: []string{"cooperative-sticky a b", "cooperative-sticky A b c"}}, "warning", "consumer-b-1 is eager"},
		"one newcomer flips it":     {deploy{rounds: []string{"range a b", "cooperative-sticky a b c"}}, "warning", "consumer-c-1 is cooperative"},
		"flipping":                  {deploy{rounds: []string{"range a", "roundrobin a b c", "range a"}}, "warning", "changed 2 times"},
		"refused":                   {deploy{rounds: onRange, logged: snapshot.LogRefusedAssignor}, "critical", "app.log:7"},
		"it flipped an hour ago":    {deploy{rounds: []string{"range a", "roundrobin a b c", "range a"}, adjust: anHourLater}, "passed", ""},
		"KIP-848 came in between":   {deploy{rounds: []string{"range a", "range a b", "range a"}, amend: epochs}, "passed", ""},
		"rounds under one assignor": {deploy{rounds: []string{"range a", "range a b", "range a"}}, "passed", ""},
		"one change":                {deploy{rounds: []string{"range a b", "range b c", "cooperative-sticky c d"}}, "passed", ""},
		"changed by full stops":     {deploy{rounds: []string{"range a", "roundrobin b", "range c"}}, "passed", ""},
		"eager, or newcomers":       {deploy{rounds: []string{"cooperative-sticky A b c"}, noHistory: true, amend: eachMember(func(m *snapshot.Member) { m.Generation = 4 })}, "info", "or joined together"},
		"a newcomer owns none":      {deploy{rounds: onCooperative}, "passed", ""},
	})
}

func TestAssignorMismatchOfADeploy(t *testing.T) {
	only, newProtocol := javaList("cooperative-sticky"), "group.id=g;group.protocol=consumer"
	asWorkers := func(snap *snapshot.Snapshot) { snap.Groups[0].ProtocolType = "connect" }
	asStreams := func(snap *snapshot.Snapshot) { snap.Groups[0].Type = snapshot.TypeStreams }
	noWayBack := func(snap *snapshot.Snapshot) {
		asConsumerGroup(snap)
		snap.Cluster.Settings.MigrationPolicy = "disabled"
	}
	classicMembers := func(mark func(*snapshot.Member)) func(*snapshot.Snapshot) {
		return func(snap *snapshot.Snapshot) { asConsumerGroup(snap); eachMember(mark)(snap) }
	}
	checkVerdicts(t, &assignorMismatch, map[string]verdictCase{
		"Range to cooperative":      {deploy{rounds: onRange, file: only, running: "range"}, "critical fatal", "CooperativeStickyAssignor,org.apache.kafka.clients.consumer.RangeAssignor"},
		"perhaps on Java's default": {deploy{rounds: onRange, file: only}, "info unknown", "--running-assignors, would settle it"},
		"perhaps on any default":    {deploy{rounds: onRange, clientID: "%s", file: only}, "info unknown", "the default of Java client"},
		"on no default of Java":     {deploy{rounds: onRange, file: javaList("sticky")}, "critical fatal", "has elected range"},
		"Java before that default":  {deploy{rounds: onRange, file: only, amend: eachMember(func(m *snapshot.Member) { m.SubscriptionVersion = 0 })}, "critical fatal", "has elected range"},
		"on librdkafka":             {deploy{rounds: onRange, clientID: "rdkafka", file: "group.id=g;partition.assignment.strategy=cooperative-sticky"}, "critical fatal", "Stop every member"},
		"away from kafkajs": {
			deploy{rounds: []string{"RoundRobinAssigner a"}, file: "group.id=g;partition.assignment.strategy=roundrobin"}, "critical fatal", "Stop every member",
		},
		"Streams into a plain group": {deploy{rounds: onRange, file: "application.id=g"}, "critical fatal", "Kafka Streams cannot"},
		"a default that lacks it":    {deploy{rounds: []string{"roundrobin a"}, file: "spring.kafka.consumer.group-id=g"}, "critical", "If code sets the list"},
		"the same, of any client":    {deploy{rounds: []string{"roundrobin a"}, clientID: "%s", file: "group.id=g"}, "warning", "do not set"},
		"offline, against a log":     {deploy{file: only, dump: javaList("range")}, "critical fatal", "offer [range]"},
		"the first step":             {deploy{rounds: onRange, file: javaList("cooperative-sticky,range")}, "passed", ""},
		"the second step":            {deploy{rounds: []string{"cooperative-sticky a b"}, file: only}, "passed", ""},
		"a log shows one in common":  {deploy{rounds: onRange, file: only, dump: javaList("range,cooperative-sticky")}, "passed", ""},
		"a log of the refused":       {deploy{rounds: onRange, file: only, dump: only}, "info unknown", ""},
		"a log of an early mover":    {deploy{rounds: onRange, file: only, dump: javaList("cooperative-sticky,range")}, "info unknown", ""},
		"the user shows it":          {deploy{rounds: onRange, file: only, running: "range,cooperative-sticky"}, "passed", ""},
		"the user is wrong":          {deploy{rounds: onRange, file: only, running: "cooperative-sticky"}, "unknown", "has elected range"},
		"history shows it":           {deploy{rounds: []string{"range a b c", "roundrobin a b"}, file: javaList("range")}, "passed", ""},
		"an empty group":             {deploy{rounds: []string{"range a", "-"}, file: only}, "passed", ""},
		"blind in a rebalance":       {deploy{rounds: onRange, file: only, noHistory: true, amend: inRebalance}, "unknown", "during a rebalance"},
		"a custom assignor":          {deploy{rounds: []string{"own a"}, file: javaList("com.example.Own")}, "skipped", "by its class"},
		"a group by a variable":      {deploy{rounds: onRange, file: "group.id=${GROUP}", adjust: func(g *measure.Group) { g.Name, g.Live = "", nil }}, "skipped", "depends on GROUP"},
		"offline":                    {deploy{file: only}, "skipped", "needs a cluster"},

		"an empty group of workers":    {deploy{rounds: []string{"range a", "-"}, file: "group.id=g", amend: asWorkers}, "skipped", "Connect worker group"},
		"a streams group":              {deploy{rounds: onRange, file: "group.id=g", amend: asStreams}, "critical fatal", "of its own"},
		"Streams into a streams group": {deploy{rounds: onRange, file: "application.id=g", amend: asStreams}, "skipped", "streams group"},
		"into a group of Streams":      {deploy{rounds: []string{"stream a"}, file: javaList("range")}, "critical fatal", "Kafka Streams cannot"},
		"the user names a class":       {deploy{rounds: []string{"own a"}, file: javaList("com.example.Own"), running: "com.example.Own"}, "passed", ""},
		"the user's word on KIP-848":   {deploy{rounds: onRange, amend: asConsumerGroup, file: only, running: "cooperative-sticky"}, "passed", ""},
		"the user's word, offline":     {deploy{file: only, running: "range"}, "critical fatal", "offer [range]"},
		"the user's word, once empty":  {deploy{rounds: []string{"range a", "-"}, file: only, running: "range"}, "passed", ""},
		"a log without a list":         {deploy{file: javaList("sticky"), dump: "max.poll.records=1"}, "skipped", "needs a cluster"},
		"a log with an empty list":     {deploy{file: only, dump: "partition.assignment.strategy="}, "skipped", "needs a cluster"},
		"a log of KIP-848":             {deploy{file: only, dump: javaList("range") + ";group.protocol=consumer"}, "skipped", "needs a cluster"},
		"range against a custom one":   {deploy{rounds: []string{"own a"}, file: javaList("range")}, "critical fatal", "has elected own"},
		"a custom one against range":   {deploy{rounds: onRange, file: javaList("com.example.Own")}, "critical fatal", "has elected range"},
		"Java's default is certain":    {deploy{rounds: onRange, file: only, dump: javaList("range")}, "critical fatal", "offer [range]"},
		"code sets it today":           {deploy{rounds: []string{"roundrobin a"}, file: "KAFKA_GROUP_ID=g", client: "java"}, "warning", "do not set"},
		"another client's code did":    {deploy{rounds: []string{"roundrobin a"}, clientID: "rdkafka", file: "KAFKA_GROUP_ID=g", client: "java"}, "critical", "If code sets the list"},

		"back, where migration is off":      {deploy{rounds: []string{"uniform a"}, amend: noWayBack, file: only}, "critical fatal", "migration.policy is disabled"},
		"that group is empty":               {deploy{rounds: []string{"uniform a", "-"}, amend: noWayBack, file: only}, "passed", ""},
		"beside a described classic member": {deploy{rounds: []string{"uniform a"}, amend: classicMembers(func(m *snapshot.Member) { m.Classic = true }), file: only}, "unknown", "only history"},
		"beside a recorded one":             {deploy{rounds: []string{"uniform a"}, amend: classicMembers(func(m *snapshot.Member) { m.Protocols = []string{"range"} }), file: only}, "critical fatal", "offer [range]"},

		"to the new protocol":        {deploy{rounds: onRange, file: newProtocol + ";group.remote.assignor=range"}, "passed", ""},
		"back from the new protocol": {deploy{rounds: []string{"uniform a"}, amend: asConsumerGroup, file: only}, "passed", ""},
		"an unknown server assignor": {deploy{rounds: onRange, file: newProtocol + ";group.remote.assignor=sticky"}, "critical fatal", "uniform and range"},
		"an old broker": {
			deploy{rounds: onRange, file: newProtocol, amend: func(snap *snapshot.Snapshot) { snap.Cluster.ConsumerProtocol = false }}, "critical fatal", "4.0",
		},
		"no migration": {
			deploy{rounds: onRange, file: newProtocol, amend: func(snap *snapshot.Snapshot) { snap.Cluster.Settings.MigrationPolicy = "disabled" }}, "critical fatal", "Stop every member",
		},
		"the group of Connect's workers": {
			deploy{rounds: onRange, file: "group.id=g", amend: asWorkers}, "critical fatal", "of its own",
		},
	})
}

func TestAdmissionByTheBrokers(t *testing.T) {
	const classic, newProtocol = "group.id=g", "group.id=g;group.protocol=consumer"
	broker := func(change func(*snapshot.BrokerSettings)) func(*snapshot.Snapshot) {
		return func(snap *snapshot.Snapshot) { change(&snap.Cluster.Settings) }
	}
	classicOnly := broker(func(s *snapshot.BrokerSettings) { s.RebalanceProtocols = []string{"classic"} })
	sizes := func(classic, consumer int) func(*snapshot.Snapshot) {
		return broker(func(s *snapshot.BrokerSettings) { s.MaxGroupSize, s.MaxConsumerGroupSize = classic, consumer })
	}
	allStatic := func(snap *snapshot.Snapshot) {
		sizes(2, 0)(snap)
		eachMember(func(m *snapshot.Member) { m.InstanceID = m.ID })(snap)
	}
	checkVerdicts(t, &assignorMismatch, map[string]verdictCase{
		"the protocol is off":    {deploy{rounds: onRange, file: newProtocol, amend: classicOnly}, "critical fatal", "rebalance.protocols"},
		"and not asked for":      {deploy{rounds: onRange, file: classic, amend: classicOnly}, "passed", ""},
		"settings are denied":    {deploy{rounds: onRange, file: newProtocol, amend: hideBrokerSettings}, "skipped", "needs DescribeConfigs"},
		"sarama's sticky":        {deploy{rounds: []string{"sticky a"}, clientID: "sarama", file: newProtocol}, "critical fatal", "user data"},
		"Streams' assignor":      {deploy{rounds: []string{"stream a"}, file: newProtocol}, "critical fatal", "user data"},
		"Java's sticky":          {deploy{rounds: []string{"sticky a"}, file: newProtocol}, "passed", ""},
		"a custom assignor":      {deploy{rounds: []string{"own a"}, file: newProtocol}, "unknown", "own may"},
		"a stopped group":        {deploy{rounds: []string{"own a", "-"}, file: newProtocol}, "passed", ""},
		"a full group":           {deploy{rounds: onRange, file: classic, amend: sizes(2, 0)}, "critical", "maxSurge"},
		"room for one":           {deploy{rounds: onRange, file: classic, amend: sizes(3, 1)}, "passed", ""},
		"full of static members": {deploy{rounds: onRange, file: classic + ";group.instance.id=${POD}", amend: allStatic}, "passed", ""},
		"too large to convert":   {deploy{rounds: onRange, file: newProtocol, amend: sizes(0, 1)}, "critical fatal", "group.consumer.max.size is 1"},
	})
}

func TestSessionOnAServiceWithoutKafkasBounds(t *testing.T) {
	answered := func(snap *snapshot.Snapshot) {
		snap.Cluster.Settings.MinSessionTimeout, snap.Cluster.Settings.MaxSessionTimeout = 0, 0
	}
	redpanda := func(snap *snapshot.Snapshot) {
		hideBrokerSettings(snap)
		snap.Cluster.ID = "redpanda.0faa"
	}
	const static = "group.id=g;group.instance.id=a;session.timeout.ms="
	checkVerdicts(t, &timeoutSession, map[string]verdictCase{
		"above 5 minutes": {deploy{rounds: onRange, file: static + "300001", amend: answered}, "warning unknown", "6000 to 300000"},
		"known by its id": {deploy{rounds: onRange, file: static + "300001", amend: redpanda}, "warning unknown", "group_max_session_timeout_ms"},
		"within them":     {deploy{rounds: onRange, file: static + "30000", amend: answered}, "skipped", "does not show its bounds"},
	})
}

func TestAssignorHandoffPause(t *testing.T) {
	only := javaList("cooperative-sticky")
	handoff := func(wait time.Duration) deploy {
		return deploy{rounds: []string{"cooperative-sticky a", "cooperative-sticky A b", "cooperative-sticky A b"}, amend: func(snap *snapshot.Snapshot) {
			generations := snap.Groups[0].History.Generations
			generations[1].At, generations[1].Members[1].Assigned = generations[2].At.Add(-wait), nil
		}}
	}
	checkVerdicts(t, &assignorHandoffPause, map[string]verdictCase{
		"the default heartbeat":  {deploy{file: only}, "info", "heartbeat.interval.ms=500"},
		"seen in history":        {handoff(3 * time.Second), "info", "waited 3s"},
		"a quick one in history": {handoff(500 * time.Millisecond), "passed", ""},
		"a quick heartbeat":      {deploy{file: only + ";heartbeat.interval.ms=500"}, "passed", ""},
		"franz-go":               {deploy{file: "group.id=g", client: "franz-go"}, "passed", ""},
		"eager":                  {deploy{file: "group.id=g"}, "passed", ""},
		"nothing has moved":      {deploy{rounds: onCooperative}, "skipped", "--consumer-config"},
		"Streams, which hands tasks over by itself": {deploy{file: "application.id=g;partition.assignment.strategy=" + clients.Client{Family: clients.Java}.Spell(clients.CooperativeSticky)}, "passed", ""},
	})
}

func TestWhichTwoRoundsAreAHandoff(t *testing.T) {
	cooperative := inGroup(func(g *snapshot.Group) {
		g.Views[0].Assignor = clients.CooperativeSticky
	})
	first, second := members(103, "a:0,1 b:2,3 c:4 d:"), members(100, "a:0,1 b:2,3 c:4 d:5")
	checkAnswers(t, Input.handoffPause, with(cooperative, first, second), []answerCase[time.Duration]{
		{"a newcomer gets what another gave up", asItIs, 3 * time.Second},
		{"nothing was given up", members(103, "a:0,1 b:2,3 c:4,5 d:"), 0},
		{"nobody had joined", members(200, "a:0,1 b:2,3 c:4,5 d:"), 0},
		{"the second round is that of another newcomer", members(100, "a:0,1 b:2,3 c:4 d:5 e:"), 0},
		{"a round between them was abandoned", inGroup(func(g *snapshot.Group) { g.History.Generations[2].Number++ }), 0},
		{"both are older than the history that was asked for", inEvidence(func(snap *snapshot.Snapshot) { snap.Since = time.Minute }), 0},
		{"samples are too far apart to time them", with(withoutHistory, watchedFor(120), inMeasures(func(in *Input) { in.Assignor = clients.CooperativeSticky })), 0},
		{"the group has since gone to KIP-848", ofType(snapshot.TypeConsumer), 0},
		{"the assignor is eager", inGroup(func(g *snapshot.Group) { g.Views[0].Assignor = clients.Range }), 0},
	})
}
