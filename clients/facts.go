package clients

import "time"

// Blocked is what a client does while the application's handler does not return.
type Blocked int

const (
	// BlockedUnknown is the behaviour of an unknown client.
	BlockedUnknown Blocked = iota
	// Leaves heartbeats until the poll limit, leaves the group, and returns under a new member id.
	Leaves
	// Stays heartbeats for ever: it has no poll limit, so it keeps its partitions.
	Stays
	// StopsHeartbeating sends heartbeats only between records, so its session expires.
	StopsHeartbeating
)

// MixedList is what a client makes of a list with both eager and cooperative assignors.
type MixedList int

const (
	// MixedIsEager rebalances eagerly, whichever name the group elects.
	MixedIsEager MixedList = iota
	// MixedIsRefused does not start.
	MixedIsRefused
	// MixedFollowsGroup is cooperative if the elected assignor is.
	MixedFollowsGroup
)

// SettingNames says what a client calls its settings. A name is empty if it has no such setting.
type SettingNames struct {
	Session, Heartbeat, PollLimit, BatchSize, Assignors string
	// The following are known for frameworks only. Members says how many members a process or
	// a connector runs, and BadRecords what happens to a record that cannot be read.
	Members, InstanceID, CommitInterval, BadRecords string
}

// Facts describes one client at one version. For an unknown client the durations are
// zero, the names are Kafka's own and the advice is general.
type Facts struct {
	Name string

	// Defaults.
	Session          time.Duration
	Heartbeat        time.Duration
	PollInterval     time.Duration // zero: no poll limit
	RebalanceTimeout time.Duration // see ShowsPollLimit
	CommitInterval   time.Duration // of auto-commit; zero: after each record or batch
	MaxPollRecords   int           // zero: no such limit
	ReadCommitted    bool
	Assignors        []string // protocol names, most preferred first

	// Offers holds the protocol names of all its built-in assignors.
	Offers []string
	// Cooperates says that its cooperative-sticky assignor really keeps partitions through a rebalance.
	Cooperates bool
	Mixed      MixedList
	// ConsumerProtocol says that it can use the KIP-848 protocol in production.
	ConsumerProtocol bool
	// HandoffHeartbeat, if set, is an extra heartbeat that soon after a cooperative rebalance.
	HandoffHeartbeat time.Duration

	WhenBlocked Blocked
	// Recommits says that auto-commit writes offsets again even if they did not move.
	Recommits bool
	// CommitsAhead says that by default it may commit past a record as soon as it has handed that record over.
	CommitsAhead bool
	// WholeFetches says that it commits a partition only after all that one fetch brought.
	WholeFetches bool
	Settings     SettingNames
	// StackDump completes "To see where it is blocked, ...".
	StackDump string
}

// HasPollLimit reports whether the client leaves its group when it is not polled in time.
func (f Facts) HasPollLimit() bool { return f.PollInterval > 0 }

// ShowsPollLimit reports whether the rebalance timeout, which history records, is its poll limit.
func (f Facts) ShowsPollLimit() bool { return f.HasPollLimit() && f.RebalanceTimeout == f.PollInterval }

const goStackDump = "fetch /debug/pprof/goroutine?debug=2 from it, or send it SIGQUIT, which prints every goroutine and ends it"

// Facts looks the client up.
func (c Client) Facts() Facts {
	f := newest(c.Family)
	eagerOnly := func() { f.Offers, f.Cooperates = without(f.Offers, CooperativeSticky), false }
	switch c.Family {
	case Java:
		f.ConsumerProtocol = !c.Before(4, 0, 0)
		if c.Before(3, 0, 0) {
			f.Session, f.Assignors = 10*time.Second, []string{Range}
		}
		if c.Before(2, 4, 0) {
			eagerOnly()
		}
		if names, isFramework := frameworkSettings[c.Framework]; isFramework {
			f.Settings = names
		}
	case Librdkafka:
		f.ConsumerProtocol = !c.Before(2, 12, 0)
		if c.Before(1, 7, 0) {
			f.Session = 10 * time.Second
		}
		if c.Before(1, 6, 0) {
			eagerOnly()
		}
	case Sarama:
		f.Cooperates = !c.Before(1, 61, 0) // 1.60.1 has the assignor's name, and still gives up every partition
		if c.Before(1, 60, 1) {
			eagerOnly()
		}
	case KafkaPython:
		if c.Before(3, 0, 0) {
			f.Session = 10 * time.Second
			eagerOnly()
		}
	default:
	}
	return f
}

var usualAssignors = []string{Range, RoundRobin, Sticky, CooperativeSticky}

// newest describes the latest release of a family.
func newest(family Family) Facts {
	const second = time.Second
	kafkaNames := SettingNames{
		Session: "session.timeout.ms", Heartbeat: "heartbeat.interval.ms", PollLimit: "max.poll.interval.ms",
		BatchSize: "max.poll.records", Assignors: "partition.assignment.strategy",
	}
	all := usualAssignors
	switch family {
	case Java:
		return Facts{
			Name:    "Java client",
			Session: 45 * second, Heartbeat: 3 * second, PollInterval: 300 * second, RebalanceTimeout: 300 * second,
			CommitInterval: 5 * second, MaxPollRecords: 500,
			Assignors: []string{Range, CooperativeSticky}, Offers: all, Cooperates: true, Mixed: MixedIsEager,
			WhenBlocked: Leaves, Recommits: true, Settings: kafkaNames,
			StackDump: "take a thread dump (jcmd PID Thread.print)",
		}
	case Librdkafka:
		kafkaNames.BatchSize = ""
		return Facts{
			Name:    "librdkafka",
			Session: 45 * second, Heartbeat: 3 * second, PollInterval: 300 * second, RebalanceTimeout: 300 * second,
			CommitInterval: 5 * second, ReadCommitted: true,
			Assignors: []string{Range, RoundRobin}, Offers: without(all, Sticky), Cooperates: true, Mixed: MixedIsRefused,
			WhenBlocked: Leaves, CommitsAhead: true, Settings: kafkaNames,
			StackDump: "dump its stacks (py-spy dump, dotnet-stack report or gdb -p, by language)",
		}
	case FranzGo:
		return Facts{
			Name:    "franz-go",
			Session: 45 * second, Heartbeat: 3 * second, RebalanceTimeout: 60 * second, CommitInterval: 5 * second,
			Assignors: []string{CooperativeSticky}, Offers: all, Cooperates: true, Mixed: MixedFollowsGroup,
			ConsumerProtocol: true, HandoffHeartbeat: 500 * time.Millisecond,
			WhenBlocked: Stays, StackDump: goStackDump,
			Settings: SettingNames{
				Session: "kgo.SessionTimeout", Heartbeat: "kgo.HeartbeatInterval",
				BatchSize: "the limit passed to PollRecords", Assignors: "kgo.Balancers",
			},
		}
	case Sarama:
		return Facts{
			Name:    "sarama",
			Session: 10 * second, Heartbeat: 3 * second, RebalanceTimeout: 60 * second, CommitInterval: second,
			Assignors: []string{Range}, Offers: all, Mixed: MixedIsEager,
			WhenBlocked: Stays, StackDump: goStackDump,
			Settings: SettingNames{
				Session: "Consumer.Group.Session.Timeout", Heartbeat: "Consumer.Group.Heartbeat.Interval",
				Assignors: "Consumer.Group.Rebalance.GroupStrategies",
			},
		}
	case KafkaGo:
		return Facts{
			Name:    "kafka-go",
			Session: 30 * second, Heartbeat: 3 * second, RebalanceTimeout: 30 * second,
			Assignors: []string{Range, RoundRobin}, Offers: []string{Range, RoundRobin, RackAffinity},
			WhenBlocked: Stays, StackDump: goStackDump,
			Settings: SettingNames{Session: "SessionTimeout", Heartbeat: "HeartbeatInterval", Assignors: "GroupBalancers"},
		}
	case KafkaJS:
		return Facts{
			Name:    "kafkajs",
			Session: 30 * second, Heartbeat: 3 * second, RebalanceTimeout: 60 * second, ReadCommitted: true,
			Assignors: []string{KafkaJSRoundRobin}, Offers: []string{KafkaJSRoundRobin},
			WhenBlocked: StopsHeartbeating, WholeFetches: true,
			Settings:  SettingNames{Session: "sessionTimeout", Heartbeat: "heartbeatInterval", Assignors: "partitionAssigners"},
			StackDump: "attach the inspector (node inspect -p PID) and find what the handler awaits",
		}
	case KafkaPython:
		return Facts{
			Name:    "kafka-python",
			Session: 45 * second, Heartbeat: 3 * second, PollInterval: 300 * second, RebalanceTimeout: 300 * second,
			CommitInterval: 5 * second, MaxPollRecords: 500,
			Assignors: []string{Range, RoundRobin}, Offers: all, Cooperates: true, Mixed: MixedIsRefused,
			WhenBlocked: Leaves, Recommits: true,
			Settings: SettingNames{
				Session: "session_timeout_ms", Heartbeat: "heartbeat_interval_ms", PollLimit: "max_poll_interval_ms",
				BatchSize: "max_poll_records", Assignors: "partition_assignment_strategy",
			},
			StackDump: "dump its stacks (py-spy dump --pid PID)",
		}
	case Aiokafka:
		// Its rebalance timeout follows the session timeout. A handler that blocks the event
		// loop, and does not merely await, stops its heartbeats as well.
		facts := newest(KafkaPython)
		facts.Name, facts.Session, facts.RebalanceTimeout, facts.MaxPollRecords = "aiokafka", 10*second, 10*second, 0
		facts.Assignors, facts.Offers, facts.Cooperates, facts.Mixed = []string{RoundRobin}, without(all, CooperativeSticky), false, MixedIsEager
		return facts
	}
	return Facts{Name: "unknown client", Settings: kafkaNames, StackDump: "take a thread or stack dump"}
}
