package logs_test

import (
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
	"github.com/kdoctor/kdoctor/report"
)

var trouble = flag.Bool("trouble", false, "also stage missing rights, held rebalances and rejoin loops, which takes three minutes")

const (
	// heldFor is past the time after which a rebalance counts as stuck.
	heldFor = 75 * time.Second
	// complaintsFor lets a client that does not give up log its refusal again.
	complaintsFor = 6 * time.Second
	// forcedRebalances is twice the count from which rebalances are frequent.
	forcedRebalances = 20
)

// TestOwnLogTellsOfLastingTrouble takes each right from each client, and has it hold up a rebalance.
func TestOwnLogTellsOfLastingTrouble(t *testing.T) {
	if !*trouble {
		t.Skip("needs -trouble")
	}
	cluster := lab.Start(t, lab.Options{Properties: lab.Properties{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "allow.everyone.if.no.acl.found": "true",
		"group.consumer.session.timeout.ms": "30000", "group.consumer.heartbeat.interval.ms": "500",
	}})
	for _, topic := range []string{"orders", "unreadable", "hidden"} {
		cluster.CreateTopic(t, topic, 2, nil)
		cluster.Fill(t, lab.Traffic{Topic: topic}, 4)
	}
	cluster.Produce(t, lab.Traffic{Topic: "orders", PerSecond: 2})
	deny(t, cluster, kadm.NewACLs().Topics("unreadable"), kadm.OpRead)
	deny(t, cluster, kadm.NewACLs().Topics("hidden"), kadm.OpAll)
	lab.Binary(t)

	plays := map[string]func(*testing.T){
		"rejoin loop": func(t *testing.T) { rejoinLoop(t, cluster) },
		"the fix":     func(t *testing.T) { followTheFix(t, cluster) },
	}
	for _, s := range soloists {
		deny(t, cluster, kadm.NewACLs().Groups(s.name+"-no-group"), kadm.OpAll)
		plays[s.name] = func(t *testing.T) {
			p := &sufferer{soloist: s, t: t, cluster: cluster, driver: member.NewDriver(t, cluster, s.client)}
			p.play("no-read", "group/not-authorized", func() { p.refused(p.start("unreadable", nil)) })
			p.play("no-topic", "group/not-authorized", func() { p.refused(p.start("hidden", nil)) })
			p.play("no-group", "group/not-authorized", func() { p.refused(p.start("orders", nil)) })
			p.play("lost-group", "group/not-authorized", p.loseGroup)
			if s.client == member.Java || s.client == member.OldJava {
				p.play("outsider", "", p.commitFromOutside)
			}
			if s.protocol == classic && slices.Contains(joinWhileBlocked, s.client) {
				p.play("held", "", p.holdRebalance)
			} else if s.protocol == classic {
				p.play("held", "rebalance/stuck", p.holdRebalance)
			}
		}
	}
	lab.Together(t, plays)
	save(t, "broker-trouble", cluster.Brokers[0].Log(t))
}

// deny takes one right on a resource from everybody, and leaves the others.
func deny(t *testing.T, cluster *lab.Cluster, resource *kadm.ACLBuilder, right kadm.ACLOperation) {
	allowed, denied := *resource, *resource
	for _, acl := range []*kadm.ACLBuilder{allowed.Allow("User:*").Operations(kadm.OpAll), denied.Deny("User:*").Operations(right)} {
		created, err := cluster.Admin.CreateACLs(t.Context(), acl.ResourcePatternType(kadm.ACLPatternLiteral))
		lab.Must(t, err)
		lab.Must(t, created[0].Err)
	}
}

// sufferer plays the scenes one after another in one process. Each has a group of its own.
type sufferer struct {
	soloist
	t       *testing.T
	cluster *lab.Cluster
	driver  *member.Driver

	group   string
	members []*member.Member
}

// unlogged are the scenes of which a client logs nothing in time, and tells the application nothing.
var unlogged = []string{"rd-lost-group", "streams-lost-group", "kafkajs-held", "sarama-held"}

// joinWhileBlocked are the clients whose hanging handler holds up no rebalance.
var joinWhileBlocked = []member.Client{member.Aiokafka, member.KafkaGo, member.FranzGo}

// play runs a scene, and judges what the client logged together with the errors that it gave the application.
func (p *sufferer) play(name, rule string, scene func()) {
	p.group, p.members = p.name+"-"+name, nil
	before := len(p.driver.Log(p.t))
	scene()
	text := p.driver.Log(p.t)[before:]
	for _, m := range p.members {
		for _, e := range m.Events(member.Refused, member.Errored, member.Ended) {
			if e.Text != "" && !strings.Contains(text, e.Text) {
				text += e.At.UTC().Format(time.DateTime) + " Consumer error: " + e.Text + "\n"
			}
		}
	}
	text += time.Now().UTC().Format(time.DateTime) + " The application is still running\n"
	save(p.t, p.group, text)
	if !slices.Contains(unlogged, p.group) {
		wantAlarm(p.t, p.group, text, rule)
	}
	for _, m := range p.members {
		m.Unblock()
	}
	if name != "held" { // It is the last scene.
		for _, m := range p.members {
			m.Stop(p.t)
		}
	}
}

// wantAlarm demands that the first finding above info is that of a rule, or that there is none.
func wantAlarm(t *testing.T, group, log, rule string) {
	path := lab.WriteFile(t, filepath.Join(t.TempDir(), "app.log"), log)
	var got string
	for _, g := range lab.Kdoctor(t, "check", "--offline", "--log", path, "--group", group, "-o", "json").Report(t).Groups {
		if len(g.Findings) > 0 && g.Findings[0].Severity > report.Info {
			got = g.Findings[0].Rule
		}
	}
	if got != rule {
		t.Errorf("%s: the log alone gives %q, want %q", group, got, rule)
	}
}

func (p *sufferer) start(topic string, change func(*member.Spec)) *member.Member {
	spec := member.Spec{Group: p.group, ClientID: fmt.Sprint("app", len(p.members)+1), Topics: []string{topic}}
	spec.Properties = lab.Properties{"session.timeout.ms": "120000", "heartbeat.interval.ms": "3000", "max.poll.interval.ms": "300000"}
	if p.protocol == kip848 {
		spec.Properties = lab.Properties{"group.protocol": "consumer"}
	}
	if change != nil {
		change(&spec)
	}
	p.members = append(p.members, p.driver.Start(p.t, spec))
	return p.members[len(p.members)-1]
}

func (p *sufferer) refused(m *member.Member) {
	lab.WaitFor(p.t, "a member of "+p.group+" to start", func() bool { return len(m.Events()) > 0 })
	time.Sleep(complaintsFor)
}

func (p *sufferer) loseGroup() {
	m := p.start("orders", nil)
	m.WaitJoined(p.t)
	deny(p.t, p.cluster, kadm.NewACLs().Groups(p.group), kadm.OpRead)
	p.refused(m)
}

// commitFromOutside has a consumer that used assign() commit into a group that has a member.
func (p *sufferer) commitFromOutside() {
	p.start("orders", nil).WaitJoined(p.t)
	tool := p.start("orders", func(spec *member.Spec) {
		spec.Style, spec.Handler = member.AssignAll, func(member.Record) member.Answer { return member.Commit }
	})
	p.refused(tool)
}

func (p *sufferer) holdRebalance() {
	debug := func(spec *member.Spec) {
		if p.client == member.Librdkafka {
			spec.Properties = spec.Properties.With(librdkafkaDebug)
		}
	}
	m := p.start("orders", debug)
	m.WaitJoined(p.t)
	m.Block()
	lab.WaitFor(p.t, "the member of "+p.group+" to hang", m.Hanging)
	p.start("orders", debug)
	time.Sleep(heldFor)
}

// rejoinLoop has the only member of a group join again and again, and judges the coordinator's log.
func rejoinLoop(t *testing.T, cluster *lab.Cluster) {
	const group = "rejoin-loop"
	client := cluster.NewClient(t, kgo.ConsumerGroup(group), kgo.ConsumeTopics("orders"), kgo.HeartbeatInterval(time.Second))
	for want := range int32(forcedRebalances) {
		lab.WaitFor(t, "the next generation of "+group, func() bool {
			_, generation := client.GroupMetadata()
			return generation > want
		})
		time.Sleep(2 * time.Second)
		client.ForceRebalance()
	}
	wantAlarm(t, group, cluster.Brokers[0].Log(t), "rebalance/frequent")
}

// followTheFix runs the command that group/not-authorized prints, until a consumer that had neither right reads its topic.
func followTheFix(t *testing.T, cluster *lab.Cluster) {
	const name = "private"
	cluster.CreateTopic(t, name, 1, nil)
	cluster.Fill(t, lab.Traffic{Topic: name}, 4)
	created, err := cluster.Admin.CreateACLs(t.Context(), kadm.NewACLs().Topics(name).Groups(name).Allow("User:*").Operations(kadm.OpDescribe).ResourcePatternType(kadm.ACLPatternLiteral))
	lab.Must(t, err)
	lab.Must(t, created[0].Err)
	// A broker applies changes in order, so this topic shows that the ACLs hold.
	cluster.CreateTopic(t, name+"-after", 1, nil)

	driver := member.NewDriver(t, cluster, member.Java)
	spec := member.Spec{Group: name, Topics: []string{name}, Properties: lab.Properties{"enable.auto.commit": "false"}}
	for _, missing := range []string{"--group", "--topic"} {
		before, m := len(driver.Log(t)), driver.Start(t, spec)
		lab.WaitFor(t, "the consumer to be refused", func() bool { return len(m.Events(member.Ended)) > 0 })
		path := lab.WriteFile(t, filepath.Join(t.TempDir(), "app.log"), driver.Log(t)[before:])
		group := lab.Kdoctor(t, "check", "--offline", "--log", path, "-o", "json").Group(t)
		f := lab.Finding(group, "group/not-authorized")
		if f == nil || len(f.Commands) != 1 || !strings.HasSuffix(f.Commands[0], missing+" "+name) {
			t.Fatalf("want a command that ends in %s %s, got %+v", missing, name, group.Findings)
		}
		lab.Newest.Paste(t, f.Commands[0], "BROKER="+cluster.Addr(), "PRINCIPAL=User:ANONYMOUS")
	}
	m := driver.Start(t, spec)
	lab.WaitFor(t, "the consumer to read its topic", func() bool { return m.Handled() > 0 })
}
