package kinds

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/internal/grade"
	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/snapshot"
)

// The cases in this file take minutes, because time itself is what they stage.

const (
	// stalledFor is past the minute after which a stall is critical at the default poll limit.
	stalledFor = 70 * time.Second
	// streamsCommitInterval and sinkCommitInterval are the frameworks' defaults.
	streamsCommitInterval = 30 * time.Second
	sinkCommitInterval    = time.Minute
)

// examineStalled examines a group once its member has been blocked for long enough.
func (s *site) examineStalled(t *testing.T, blockedAt time.Time, blocked trial) {
	if *slow {
		time.Sleep(time.Until(blockedAt.Add(stalledFor)))
		s.examine(t, blocked)
	}
}

// examineDuring repeats a mishap: that many times before the examination, and then until it has ended.
func (s *site) examineDuring(t *testing.T, times int, mishap func(*testing.T), sick trial) (repeats int) {
	for ; repeats < times; repeats++ {
		mishap(t)
	}
	examined := make(chan struct{})
	lab.Together(t, map[string]func(*testing.T){
		"examine": func(t *testing.T) {
			defer close(examined)
			s.examine(t, sick)
			s.save(t, sick.group)
		},
		"repeat": func(t *testing.T) {
			for ; ; repeats++ {
				select {
				case <-examined:
					return
				default:
					mishap(t)
				}
			}
		},
	})
	return repeats
}

// testStreamsAtDefaults leaves the commit interval and the poll limit as Streams sets them.
func (s *site) testStreamsAtDefaults(t *testing.T) {
	const healthy, blocked, topic = "streams-default-healthy", "streams-default-blocked", "visits"
	s.CreateTopic(t, topic, 4, nil)
	s.Produce(t, lab.Traffic{Topic: topic, PerSecond: 12})
	for _, group := range []string{healthy, blocked} {
		for _, instance := range []string{"a", "b"} {
			s.startStreams(t, group, instance, lab.Properties{"topics": topic, "shape": "table"})
		}
	}
	working(t, s.follow(t, healthy), 2, 4)
	victim := memberOf(t, working(t, s.follow(t, blocked), 2, 4), blocked+"-b")
	time.Sleep(streamsCommitInterval + time.Second)
	s.block(t, blocked+"-b")
	blockedAt := time.Now()
	s.examine(t, trial{healthy, "steady-at-defaults", streamsMember, grade.Truth{}})
	s.examineStalled(t, blockedAt, trial{blocked, "one-blocked-at-defaults", streamsMember, fails(victim.ClientID, "poll/stalled")})
}

// testEvictedStreams has one of two instances overrun its poll limit again and again.
func (s *site) testEvictedStreams(t *testing.T) {
	const group, topic = "streams-evicted", "searches"
	s.CreateTopic(t, topic, 4, nil)
	s.Produce(t, lab.Traffic{Topic: topic, PerSecond: 12})
	for _, instance := range []string{"a", "b"} {
		s.startStreams(t, group, instance, quickCommits.With(lab.Properties{"topics": topic, "max.poll.interval.ms": "10000"}))
	}
	c := s.follow(t, group)
	victim := memberOf(t, working(t, c, 2, 4), group+"-b")
	overrun := func(t *testing.T) {
		time.Sleep(4 * time.Second) // it commits a few times
		release := s.block(t, group+"-b")
		until(t, c, "the eviction", func(_ *snapshot.Snapshot, g *snapshot.Group) bool { return len(latest(g).Members) == 1 })
		time.Sleep(2 * time.Second)
		release()
		working(t, c, 2, 4)
	}
	// Whoever looks without history may catch it while it is blocked, or after it was evicted.
	s.examineDuring(t, 3, overrun, trial{group, "evictions", streamsMember, fails(victim.ClientID, "poll/evictions", "poll/stalled")})
}

// testRestoring starts an instance whose changelog is long, and lets it read 50 records of that a second.
// One group is new. The other has commits from an earlier instance, and a backlog from the time between the two.
func (s *site) testRestoring(t *testing.T, group, scenario string, ranBefore bool) {
	topic, changelog := group+"-accounts", group+"-store-changelog"
	s.CreateTopic(t, topic, 2, nil)
	s.CreateTopic(t, changelog, 2, lab.Properties{"cleanup.policy": "compact"})
	s.Fill(t, lab.Traffic{Topic: changelog}, 40_000)
	s.Produce(t, lab.Traffic{Topic: topic, PerSecond: 6})
	settings := quickCommits.With(lab.Properties{"topics": topic, "shape": "table"})
	c := s.follow(t, group)
	if ranBefore {
		s.startStreams(t, group, "earlier", settings)
		working(t, c, 1, 2)
		time.Sleep(5 * time.Second) // it commits a few times
		s.send(t, "stop", group+"-earlier")
		until(t, c, "the member to leave", func(_ *snapshot.Snapshot, g *snapshot.Group) bool { return len(latest(g).Members) == 0 })
	}
	finish := s.shut(t, group+"-a-restore")
	s.startStreams(t, group, "a", settings.With(lab.Properties{"restore.consumer.max.poll.records": "20"}))

	_, g := until(t, c, "both tasks to be assigned", func(_ *snapshot.Snapshot, g *snapshot.Group) bool {
		return len(latest(g).Members) == 1 && len(names(latest(g).Members[0].Assigned)) == 2
	})
	equal(t, "tasks that are reported as restoring at once", latest(g).Members[0].Restoring, nil)
	// Until the member reports its progress, a processor that hangs on its first record looks the same.
	s.examine(t, trial{group, scenario + "-unreported", streamsMember, grade.Truth{Unprovable: true}})

	restoring := func(n int) func(*snapshot.Snapshot, *snapshot.Group) bool {
		return func(_ *snapshot.Snapshot, g *snapshot.Group) bool {
			return len(latest(g).Members) == 1 && len(names(latest(g).Members[0].Restoring)) == n
		}
	}
	_, g = until(t, c, "both tasks to be reported as restoring", restoring(2))
	equal(t, "whether it has commits", len(g.Commits) > 0, ranBefore)
	s.examine(t, trial{group, scenario, streamsMember, grade.Truth{}})
	s.save(t, group)

	if !ranBefore {
		finish()
		working(t, c, 1, 2)
		until(t, c, "no task to be reported as restoring", restoring(0))
	}
}

// testStreamsReset runs the command that a report gives for a commit past the log end.
func (s *site) testStreamsReset(t *testing.T) {
	const group, topic, changelog = "streams-ahead", "baskets", "streams-ahead-store-changelog"
	s.CreateTopic(t, topic, 2, nil)
	s.Fill(t, lab.Traffic{Topic: topic}, 100)
	s.startStreams(t, group, "a", quickCommits.With(lab.Properties{"topics": topic, "shape": "table"}))
	c := s.follow(t, group)
	working(t, c, 1, 2)
	s.send(t, "stop", group+"-a")
	until(t, c, "the member to leave", func(_ *snapshot.Snapshot, g *snapshot.Group) bool { return len(latest(g).Members) == 0 })
	s.commitAt(t, group, topic, 5000, 5000)

	finding := lab.Finding(s.Check(t, "--group", group).Group(t), "lag/offset-ahead")
	if finding == nil {
		t.Fatal("no lag/offset-ahead")
	}
	s.Version.Paste(t, finding.Commands[0])
	commits := s.Commits(t, group)[topic]
	equal(t, "commits", []int64{commits[0].At, commits[1].At}, []int64{0, 0})
	topics, err := s.Admin.ListTopics(t.Context())
	lab.Must(t, err)
	equal(t, "whether the changelog is kept", topics.Has(changelog), true)
}

// restartHungTask shows why a blocked sink is advised to restart its worker. A restart of the
// task alone leaves the blocked consumer in the group, where it holds up the new one.
func (s *site) restartHungTask(t *testing.T, url, group string, hung snapshot.Member) {
	tell(t, http.MethodPost, url, "")
	c := s.follow(t, group)
	heldUp := func(_ *snapshot.Snapshot, g *snapshot.Group) bool {
		view := latest(g)
		return view.State != snapshot.StateStable && len(view.Members) == 3 &&
			slices.ContainsFunc(view.Members, func(m snapshot.Member) bool { return m.ID == hung.ID })
	}
	until(t, c, "the new task to wait for the old one", heldUp)
	time.Sleep(10 * time.Second) // twice task.shutdown.graceful.timeout.ms
	snap := sample(t, c)
	equal(t, "whether it still waits", heldUp(snap, &snap.Groups[0]), true)
}

// testSinkAtDefaults leaves offset.flush.interval.ms as Connect sets it.
func (s *site) testSinkAtDefaults(t *testing.T) {
	const group, topic = "connect-default", "refunds"
	s.CreateTopic(t, topic, 4, nil)
	s.Produce(t, lab.Traffic{Topic: topic, PerSecond: 12})
	addSink(t, s.startWorker(t, "workers-default", "default-a", nil), "default", topic)
	working(t, s.follow(t, group), 2, 4)
	time.Sleep(sinkCommitInterval + 10*time.Second)
	s.examine(t, trial{group, "steady-at-defaults", connectSink, grade.Truth{SlowCommits: true}})
}

// testRestlessWorkers has a second worker join and leave again and again.
func (s *site) testRestlessWorkers(t *testing.T) {
	const group = "workers-restless"
	s.startWorker(t, group, "steady", nil)
	c := s.follow(t, group)
	settled := func(t *testing.T, members int) {
		until(t, c, "the workers to settle", func(_ *snapshot.Snapshot, g *snapshot.Group) bool {
			return latest(g).State == snapshot.StateStable && len(latest(g).Members) == members
		})
	}
	restart := func(t *testing.T) {
		s.startWorker(t, group, "restless", nil)
		settled(t, 2)
		s.send(t, "stop", "restless")
		settled(t, 1)
	}
	settled(t, 1)
	truth := fails("restless", "rebalance/frequent")
	truth.Critical = false // as for a consumer that keeps dying
	restarts := s.examineDuring(t, 6, restart, trial{group, "crash-loop", connectWorker, truth})

	var sizes []int
	for _, generation := range sample(t, s.follow(t, group)).Groups[0].History.Generations {
		sizes = append(sizes, len(generation.Members))
	}
	equal(t, "workers in each generation", slices.Compact(sizes), append([]int{1}, slices.Repeat([]int{2, 1}, restarts)...))
}

// testStuckWorkers has a connector hang the thread with which its worker rejoins, and then adds a worker.
func (s *site) testStuckWorkers(t *testing.T) {
	const group = "workers-stuck"
	patient := lab.Properties{"rebalance.timeout.ms": "300000"}
	s.shut(t, "hung-configs")
	addSink(t, s.startWorker(t, group, "hung", patient), "hung", "unused")
	s.awaitCaught(t, "hung-configs")
	s.startWorker(t, group, "newcomer", patient)
	until(t, s.follow(t, group), "the rebalance", func(_ *snapshot.Snapshot, g *snapshot.Group) bool {
		return latest(g).State != snapshot.StateStable && len(latest(g).Members) == 2
	})
	s.examine(t, trial{group, "stuck-rebalance", connectWorker, fails("", "rebalance/stuck")})
}
