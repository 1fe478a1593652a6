package member_test

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
)

var selfTest = flag.Bool("self-test", false, "test the drivers themselves, which other packages otherwise do by using them")

// TestInstall fetches and compiles the clients ahead of the tests that need them.
func TestInstall(t *testing.T) {
	for _, client := range member.Clients {
		if _, err := os.Stat(client.Command(t).Path); err != nil {
			t.Errorf("%s: %v", client, err)
		}
	}
}

func TestEveryClientConsumesBlocksAndCommits(t *testing.T) {
	if !*selfTest {
		t.Skip("needs -self-test")
	}
	cluster := lab.Start(t, lab.Options{})
	clients := map[string]func(*testing.T){}
	for _, client := range member.Clients {
		clients[string(client)] = func(t *testing.T) {
			name := strings.ReplaceAll(string(client), ":", "-")
			cluster.CreateTopic(t, name, 2, nil)
			m := member.NewDriver(t, cluster, client).Start(t, member.Spec{Group: name, Topics: []string{name}})
			m.WaitJoined(t)
			m.Block()
			first := member.Partition{Topic: name}
			m.Poison(first)
			cluster.Fill(t, lab.Traffic{Topic: name}, 100)
			lab.WaitFor(t, "the handler to hang", m.Hanging)
			m.Unblock()
			if client != member.Spring && client != member.Streams && client != member.KafkaGo {
				lab.WaitFor(t, "the sound partition", func() bool { return m.Handled() == 50 })
			}
			m.Cure(first)
			lab.WaitFor(t, "all records", func() bool { return m.Handled() == 100 })
			m.Stop(t)
			if ended := m.Events(member.Ended)[0]; ended.Text != "" {
				t.Errorf("ended with %s", ended.Text)
			}
			commits := cluster.Commits(t, name)[name]
			if commits[0].At != 50 || commits[1].At != 50 {
				t.Errorf("commits are %v, want 50 on each partition", commits)
			}
		}
	}
	lab.Together(t, clients)
}

func TestOutcomes(t *testing.T) {
	if !*selfTest {
		t.Skip("needs -self-test")
	}
	cluster := lab.Start(t, lab.Options{})
	cluster.CreateTopic(t, "orders", 2, nil)
	for _, client := range []member.Client{member.Java, member.OldJava, member.Librdkafka} {
		driver := member.NewDriver(t, cluster, client)
		for _, step := range []struct {
			assignor, session string
			want              member.Outcome
		}{
			{"range", "10000", member.Joined},
			{"cooperative-sticky", "10000", member.JoinRefused},
			{"range", "4000", member.JoinRefused},
			{"range", "soon", member.CannotStart},
		} {
			got, text := driver.Start(t, member.Spec{
				Group: string(client), Topics: []string{"orders"},
				Assignors: []string{step.assignor}, Properties: lab.Properties{"session.timeout.ms": step.session},
			}).Outcome(t)
			if got != step.want {
				t.Errorf("%s with %+v: %s %s", client, step, got, text)
			}
		}
	}
}
