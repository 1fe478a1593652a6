// Package remedies compiles the code that kdoctor explain --client prints, and cures sick groups
// with it on a real broker.
package remedies

import (
	"flag"
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
)

var (
	full   = flag.Bool("full", false, "also have kdoctor diagnose each sick group, and put each cured one through a rebalance, a crash and a shutdown")
	oldest = flag.Bool("oldest", false, "use the oldest release of each library that the remedies name, on the oldest broker")
	boot3  = flag.Bool("boot3", false, "use Spring Boot 3 in place of 4")
	only   = flag.String("stack", "", "run only the remedies for this stack")
)

const (
	blockedPoll  = "poll/stalled"
	poisonRecord = "partition/stuck"
)

// A cure is one remedy, and the client whose plain poll loop it replaces.
type cure struct {
	rule, stack    string
	sick           member.Client
	newest, oldest builder
}

func (c cure) name() string { return strings.ReplaceAll(c.rule, "/", "-") + "." + c.stack }

// withOwnFactory ends the stack of a cure whose application defines its own container factory.
const withOwnFactory = ".own-factory"

func (c cure) client() string { return strings.TrimSuffix(c.stack, withOwnFactory) }

func (c cure) build(t *testing.T) app {
	if *oldest {
		return c.oldest(t, explain(t, c.rule, c.client()))
	}
	return c.newest(t, explain(t, c.rule, c.client()))
}

var cures = []cure{
	{blockedPoll, "spring", member.Spring, spring(newestBoot, bootsFactory), spring(boot23, bootsFactory)},
	{blockedPoll, "spring" + withOwnFactory, member.Spring, spring(newestBoot, ownFactory), spring(boot23, ownFactory)},
	{blockedPoll, "java", member.Java, plainJava(string(lab.Newest)), plainJava("2.5.0")},
	{blockedPoll, "confluent-kafka", member.Librdkafka, python("2.16.2"), python("2.1.1")},
	{blockedPoll, "go", member.FranzGo, golang, golang},
	// The lab's Spring member retries in place, which blocks all of its partitions and not one.
	{poisonRecord, "spring", member.Java, spring(newestBoot, bootsFactory), spring(boot26, bootsFactory)},
	{poisonRecord, "spring" + withOwnFactory, member.Java, spring(newestBoot, ownTypedFactory), spring(boot26, ownTypedFactory)},
	{poisonRecord, "java", member.Java, plainJava(string(lab.Newest)), plainJava("2.5.0")},
	{poisonRecord, "confluent-kafka", member.Librdkafka, python("2.16.2"), python("2.1.1")},
	{poisonRecord, "go", member.FranzGo, golang, golang},
}

// TestInstall installs the libraries and compiles the printed code, without starting a broker.
func TestInstall(t *testing.T) {
	for _, c := range cures {
		if c.stack != "go" { // Go's programs are not kept, so they would be built twice.
			c.build(t)
		}
	}
}

func TestPrintedCodeCuresTheGroup(t *testing.T) {
	var patients []*patient
	for _, c := range cures {
		if *only == "" || *only == c.client() {
			patients = append(patients, &patient{cure: c, app: c.build(t), setAside: map[position]string{}})
		}
	}
	if patients == nil {
		t.Fatalf("no remedy is for %q", *only)
	}
	options := lab.Options{}
	if *oldest {
		options.Version = lab.Oldest
	}
	cluster := lab.Start(t, options)
	drivers := map[member.Client]*member.Driver{}
	for _, p := range patients {
		if drivers[p.sick] == nil {
			drivers[p.sick] = member.NewDriver(t, cluster, p.sick)
		}
		p.admit(t, cluster, drivers[p.sick])
	}
	for _, p := range patients {
		p.startTraffic(t)
	}
	each := func(step func(*patient, *testing.T)) {
		steps := map[string]func(*testing.T){}
		for _, p := range patients {
			steps[p.name()] = func(t *testing.T) { step(p, t) }
		}
		lab.Together(t, steps)
	}

	each((*patient).fallIll)
	// A member that hangs on a record cannot be stopped cleanly.
	for _, driver := range drivers {
		driver.Kill()
	}
	each((*patient).recover)
}
