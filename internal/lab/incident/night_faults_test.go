package incident

import (
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
	"github.com/kdoctor/kdoctor/report"
)

const (
	// warmUp lets a group show how it commits when it is well.
	warmUp = 40 * time.Second
	// settling is the time that all groups get after the last fault.
	settling = 25 * time.Second

	groupSize, topicSize = 3, 6
)

// crew is a group that reads a topic of the same name.
type crew struct {
	n *night
	// owner is the test with which the members end, so that they outlive their fault.
	owner   *testing.T
	client  member.Client
	spec    member.Spec
	members []*member.Member
}

func (n *night) crew(owner *testing.T, group string, client member.Client, perSecond float64, properties lab.Properties) *crew {
	n.CreateTopic(owner, group, topicSize, nil)
	n.Produce(owner, lab.Traffic{Topic: group, PerSecond: perSecond})
	n.want(group)
	return &crew{n: n, owner: owner, client: client, members: make([]*member.Member, groupSize), spec: member.Spec{Group: group, Topics: []string{group}, Properties: properties}}
}

// start puts a new member in a place. One that is to be killed gets a process of its own.
func (c *crew) start(place int, name string, alone bool) {
	driver, spec := c.n.pool.Driver(c.client), c.spec
	if alone {
		driver = member.NewDriver(c.owner, c.n.Cluster, c.client)
	}
	spec.ClientID = name
	c.members[place] = driver.Start(c.owner, spec)
}

func (c *crew) nameOf(place int) string { return fmt.Sprint(c.spec.Group, "-pod-", place+1) }

// warm starts the members, the last of them alone if it is to be killed, and lets them work.
func (c *crew) warm(t *testing.T, lastAlone bool) {
	for i := range groupSize {
		c.start(i, c.nameOf(i), lastAlone && i == groupSize-1)
	}
	c.settle(t)
	time.Sleep(warmUp)
}

func (c *crew) settle(t *testing.T) {
	for _, m := range c.members {
		m.WaitJoined(t)
	}
	c.n.WaitStable(t, c.spec.Group, groupSize, topicSize)
}

// newProtocol asks for KIP-848, where the broker has it.
func newProtocol() lab.Properties {
	if lab.Version(*version) == lab.Oldest {
		return nil
	}
	return lab.Properties{"group.protocol": "consumer"}
}

// faults has a stall with a restart, a crash loop and a slow release, each twice, beside groups that wait for one database and one that is well.
func (n *night) faults(owner *testing.T) {
	kip848 := newProtocol()
	small := lab.Properties{"max.poll.records": "20"}
	plays := map[string]func(*testing.T){
		"payments":  n.crew(owner, "payments", member.Java, 12, nil).stallThenRestart,
		"refunds":   n.crew(owner, "refunds", member.Librdkafka, 6, lab.Properties{"session.timeout.ms": "30000"}).stallThenRestart,
		"emails":    n.crew(owner, "emails", member.Java, 6, nil).crashLoop,
		"invoices":  n.crew(owner, "invoices", member.Librdkafka, 6, kip848).crashLoop,
		"search":    n.crew(owner, "search", member.Java, 30, small).slowRelease,
		"ranking":   n.crew(owner, "ranking", member.Librdkafka, 30, kip848).slowRelease,
		"analytics": func(t *testing.T) { n.crew(owner, "analytics", member.FranzGo, 6, nil).warm(t, false) },
	}
	plays["database"] = func(t *testing.T) {
		waitForOneDatabase(t, n.crew(owner, "ledger", member.Java, 6, nil), n.crew(owner, "audit", member.Sarama, 6, nil), n.crew(owner, "tax", member.Java, 6, kip848))
	}
	lab.Together(owner, plays)
	n.shared = map[report.SharedKind][]string{report.SharedMoment: {"audit", "ledger", "tax"}}
	time.Sleep(settling)
}

// stallThenRestart hangs a member, kills it later, and starts another. The rebalance waits for the dead one's session.
func (c *crew) stallThenRestart(t *testing.T) {
	const last = groupSize - 1
	c.warm(t, true)
	hung := hang(t, c.members[last])
	time.Sleep(75 * time.Second)
	c.n.Check(t, "--group", c.spec.Group, "--save", c.n.saved(t, c.spec.Group+"-check"))
	c.members[last].Driver.Kill()
	killed := time.Now()
	c.start(last, c.nameOf(groupSize), false)
	c.settle(t)
	c.n.want(c.spec.Group, row{"poll/stalled", c.nameOf(last), hung, time.Now()}, row{string(report.HaltEntry), c.nameOf(last), killed, time.Now()})
}

// crashLoop has one member end and start again, seven times.
func (c *crew) crashLoop(t *testing.T) {
	c.warm(t, false)
	began, back := time.Now(), time.Now()
	for range 7 {
		c.members[0].Stop(t)
		time.Sleep(4 * time.Second)
		c.start(0, c.nameOf(0), false)
		c.members[0].WaitJoined(t)
		back = time.Now()
		time.Sleep(7 * time.Second)
	}
	c.n.want(c.spec.Group, row{string(report.RestartsEntry), c.nameOf(0), began, back}, row{what: "rebalance/frequent", began: began})
}

// slowRelease deploys members that handle half of the traffic, and rolls that back.
func (c *crew) slowRelease(t *testing.T) {
	deploy := func(release string, handlerTime time.Duration) (began time.Time) {
		began, c.spec.HandlerTime = time.Now(), handlerTime
		for i, old := range c.members {
			old.Stop(t)
			c.start(i, fmt.Sprint(c.spec.Group, "-", release, "-", i+1), false)
			c.members[i].WaitJoined(t)
		}
		c.settle(t)
		return began
	}
	c.warm(t, false)
	released := deploy("v2", 200*time.Millisecond)
	time.Sleep(100 * time.Second)
	rolledBack := deploy("v1", 0)
	c.n.want(c.spec.Group, row{what: "deploy", began: released}, row{what: "slowdown/release"}, row{what: "deploy", began: rolledBack})
}

// waitForOneDatabase stops all members of some groups at once. To each of them that looks like an outage of the broker.
func waitForOneDatabase(t *testing.T, crews ...*crew) {
	var until atomic.Int64
	warmUps := map[string]func(*testing.T){}
	for _, c := range crews {
		c.spec.Handler = func(member.Record) member.Answer {
			time.Sleep(time.Until(time.UnixMilli(until.Load())))
			return member.Done
		}
		warmUps[c.spec.Group] = func(t *testing.T) { c.warm(t, false) }
	}
	lab.Together(t, warmUps)
	time.Sleep(settling) // the other faults begin before this one
	began := time.Now()
	ended := began.Add(70 * time.Second)
	until.Store(ended.UnixMilli())
	time.Sleep(time.Until(ended))
	for _, c := range crews {
		c.n.want(c.spec.Group, row{"poll/stalled", "all 3 members", began, ended})
	}
}

// outage kills the only broker under seven healthy groups, one with a member that hangs from before until after,
// and one whose members end for want of a broker and are not started again.
func (n *night) outage(owner *testing.T) {
	kip848 := newProtocol()
	crews := []*crew{
		n.crew(owner, "sick", member.Java, 6, nil),
		n.crew(owner, "java", member.Java, 12, nil), n.crew(owner, "java-848", member.Java, 6, kip848),
		n.crew(owner, "librdkafka", member.Librdkafka, 6, nil), n.crew(owner, "librdkafka-848", member.Librdkafka, 12, kip848),
		n.crew(owner, "franz-go", member.FranzGo, 6, nil), n.crew(owner, "java-2.5", member.OldJava, 6, nil), n.crew(owner, "kafka-go", member.KafkaGo, 6, nil),
		n.crew(owner, "dead", member.Sarama, 6, nil),
	}
	warmUps := map[string]func(*testing.T){}
	for _, c := range crews {
		warmUps[c.spec.Group] = func(t *testing.T) { c.warm(t, false) }
	}
	lab.Together(owner, warmUps)
	sick := crews[0].members[0]
	hung := hang(owner, sick)
	time.Sleep(25 * time.Second)
	n.Brokers[0].Kill()
	killed := time.Now()
	time.Sleep(35 * time.Second)
	n.Brokers[0].Restart(owner)
	healthy := crews[1 : len(crews)-1]
	for _, c := range healthy {
		for i, m := range c.members {
			if len(m.Events(member.Ended)) > 0 {
				c.start(i, c.nameOf(i), false)
			}
		}
	}
	time.Sleep(30 * time.Second)
	sick.Unblock()
	outage := row{what: string(report.OutageEntry), began: killed}
	for _, c := range healthy {
		n.want(c.spec.Group, outage)
	}
	n.want("sick", outage, row{what: "poll/stalled", names: crews[0].nameOf(0), began: hung})
	n.want("dead", outage, row{what: "group/no-consumers"})
	n.shared = map[report.SharedKind][]string{report.SharedOutage: slices.Sorted(maps.Keys(n.rows))}
	// Some clients are back only when their old sessions have ended.
	time.Sleep(2 * settling)
}

// failover freezes one of three brokers. Which groups notice depends on where their coordinators and leaders are, but none of their members is at fault.
func (n *night) failover(owner *testing.T) {
	warmUps := map[string]func(*testing.T){}
	for i := range 9 {
		client, properties := []member.Client{member.Java, member.Librdkafka, member.FranzGo}[i%3], lab.Properties(nil)
		if i == 3 || i == 4 {
			properties = newProtocol()
		}
		c := n.crew(owner, fmt.Sprint("orders", i), client, 6, properties)
		warmUps[c.spec.Group] = func(t *testing.T) { c.warm(t, false) }
	}
	lab.Together(owner, warmUps)
	n.Brokers[1].Signal(syscall.SIGSTOP)
	time.Sleep(50 * time.Second)
	n.Brokers[1].Signal(syscall.SIGCONT)
	n.onlyBrokers = true
	time.Sleep(2 * settling)
}
