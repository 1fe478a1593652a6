package ordered_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/internal/lab"
)

const fleetKeys = 200

// fleet is a group of member processes under steady load, with one ledger. Each record's value is
// its number in its key's sequence.
type fleet struct {
	t       *testing.T
	cluster *lab.Cluster
	spec    memberSpec
	members []*member // Oldest first.
	started int

	stopLoad func()
	produced [fleetKeys]int

	ledger  *bufio.Reader
	partial string
	ends    map[string]int // By member.
	next    [fleetKeys]int // The first number of each key that has never been finished.
	busy    [fleetKeys]bool
	tally   tally
}

type member struct {
	*lab.Process
	name string
}

// tally is what the ledger shows. Inherited counts the records that a new owner left out because
// of the last one's commit metadata.
type tally struct{ Handled, Lost, Repeated, OutOfOrder, Overlaps, Inherited, CleanExits int }

func newFleet(t *testing.T, cluster *lab.Cluster, spec memberSpec) *fleet {
	spec.Brokers, spec.Topic = cluster.Addr(), newGroup()
	spec.Ledger = lab.WriteFile(t, filepath.Join(t.TempDir(), "ledger"), "")
	file, err := os.Open(spec.Ledger)
	lab.Must(t, err)
	t.Cleanup(func() { file.Close() })
	cluster.CreateTopic(t, spec.Topic, 12, nil)
	f := &fleet{t: t, cluster: cluster, spec: spec, ledger: bufio.NewReader(file), ends: map[string]int{}}
	f.startLoad()
	return f
}

// startLoad produces 2,000 records a second, and outlasts a broker restart.
func (f *fleet) startLoad() {
	producer := f.cluster.NewClient(f.t, kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)),
		kgo.MaxBufferedRecords(1<<20), kgo.UnknownTopicRetries(-1))
	ctx, cancel := context.WithCancel(f.t.Context())
	var pending sync.WaitGroup
	pending.Go(func() {
		for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
			for range 20 {
				key := rand.N(rand.N(fleetKeys) + 1) // Low keys are busier.
				record := kgo.KeyStringRecord(strconv.Itoa(key), strconv.Itoa(f.produced[key]))
				record.Topic = f.spec.Topic
				f.produced[key]++
				pending.Add(1)
				producer.Produce(f.t.Context(), record, func(_ *kgo.Record, err error) {
					defer pending.Done()
					if err != nil && f.t.Context().Err() == nil {
						f.t.Error("produce:", err)
					}
				})
			}
		}
	})
	f.stopLoad = func() {
		cancel()
		pending.Wait()
	}
	f.t.Cleanup(f.stopLoad)
}

// add starts a member and waits until it has taken over some work.
func (f *fleet) add() {
	f.started++
	spec := f.spec
	spec.Name = fmt.Sprint("member-", f.started)
	text, err := json.Marshal(spec)
	lab.Must(f.t, err)
	self, err := os.Executable()
	lab.Must(f.t, err)
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), memberVariable+"="+string(text))
	f.members = append(f.members, &member{lab.StartProcess(f.t, spec.Name, cmd), spec.Name})
	f.awaitWork()
}

// awaitWork waits until every member has handled some more records.
func (f *fleet) awaitWork() {
	f.read()
	clear(f.ends)
	lab.WaitUpTo(f.t, time.Minute, "every member to be at work", func() bool {
		f.read()
		for _, m := range f.members {
			if m.Exited() {
				f.t.Fatalf("%s exited:\n%s", m.name, m.Log(f.t))
			}
			if f.ends[m.name] < 100 {
				return false
			}
		}
		return true
	})
}

// remove takes the oldest member off the list, for the caller to stop or kill.
func (f *fleet) remove() *member {
	oldest := f.members[0]
	f.members = f.members[1:]
	return oldest
}

// finish stops the load, waits until the group has committed all of it, and returns the tally.
func (f *fleet) finish() tally {
	f.stopLoad()
	awaitNoLag(f.t, f.cluster, f.spec.Topic, f.spec.Topic)
	for len(f.members) > 0 {
		f.remove().Stop()
	}
	f.read()
	for key, count := range f.produced {
		f.tally.Lost += count - f.next[key]
	}
	f.t.Logf("%+v", f.tally)
	return f.tally
}

// read takes in the ledger's new lines.
func (f *fleet) read() {
	for {
		line, err := f.ledger.ReadString('\n')
		if f.partial += line; err != nil {
			return
		}
		fields := strings.Fields(f.partial)
		if len(fields) != 4 {
			f.t.Fatalf("the ledger has the line %q", f.partial)
		}
		key, err := strconv.Atoi(fields[2])
		lab.Must(f.t, err)
		number, err := strconv.Atoi(fields[3])
		lab.Must(f.t, err)
		f.note(fields[0], fields[1], key, number)
		f.partial = ""
	}
}

func (f *fleet) note(event, member string, key, number int) {
	switch event {
	case "exit":
		f.tally.CleanExits++
		f.tally.Inherited += number
	case "start":
		if f.busy[key] {
			f.tally.Overlaps++
		}
		f.busy[key] = true
	case "end":
		f.busy[key] = false
		f.ends[member]++
		f.tally.Handled++
		switch {
		case number < f.next[key]:
			f.tally.Repeated++
		case number > f.next[key]:
			f.tally.OutOfOrder++ // It also counts as lost, unless it is handled again in its turn.
		default:
			f.next[key]++
		}
	}
}

func awaitNoLag(t testing.TB, cluster *lab.Cluster, group, topic string) {
	lab.WaitUpTo(t, time.Minute, "the commits to reach the log end", func() bool {
		commits := cluster.Commits(t, group)[topic]
		for number, end := range cluster.EndOffsets(t, topic)[topic] {
			if commits[number].At != end.At {
				return false
			}
		}
		return true
	})
}
