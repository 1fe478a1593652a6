package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/internal/cli"
	"github.com/kdoctor/kdoctor/internal/embedded"
	"github.com/kdoctor/kdoctor/report"
)

// The group that every scene stages, and its topic.
const (
	shop, orders = "shop", "orders"
	partitions   = 4
)

// A scene is a group, and what kdoctor check must say about it on every service.
type scene struct {
	// play stages the group, and returns any further arguments of the check.
	play    func(*platform) []string
	verdict report.Verdict
	// rule and member are those of the first finding above info.
	rule, member string
	// inconclusiveOn names a service that hides what would decide. The rule must still lead there.
	inconclusiveOn string
}

var scenes = map[string]scene{
	"at work": {verdict: report.Pass, play: func(p *platform) []string {
		p.work()
		return nil
	}},
	"one member blocked": {verdict: report.Fail, rule: "poll/stalled", member: "b", play: func(p *platform) []string {
		p.work().Store(true)
		time.Sleep(8 * time.Second) // time itself is what a stall stages
		return []string{"--policy", p.file("policy.yaml", "thresholds: {stall_after: 5s}")}
	}},
	"job finished": {verdict: report.Pass, play: func(p *platform) []string {
		p.fill(100, time.Minute)
		p.commit(100)
		return nil
	}},
	// A description as Dead does not say whether the group ever had members, or only stores offsets.
	"all members gone": {verdict: report.Fail, rule: "group/no-consumers", inconclusiveOn: "Event Hubs", play: func(p *platform) []string {
		p.work()
		p.leave()
		return []string{"--window", "33s"} // longer than a restart takes
	}},
	"unread records deleted": {verdict: report.Fail, rule: "lag/data-loss", play: func(p *platform) []string {
		p.fill(100, time.Minute)
		p.commit(10)
		_, err := p.admin.DeleteRecords(p.t.Context(), offsetsAt(100))
		p.must(err)
		return nil
	}},
}

// TestEveryServiceGetsKafkasVerdict holds each staged service to the verdict that plain Kafka gets.
func TestEveryServiceGetsKafkasVerdict(t *testing.T) {
	t.Parallel()
	var running sync.WaitGroup // these mostly wait, so more run at once than t.Parallel would allow
	defer running.Wait()
	for serviceName, service := range services {
		for sceneName, scene := range scenes {
			running.Go(func() {
				t.Run(serviceName+"/"+sceneName, func(t *testing.T) {
					p := newPlatform(t, service)
					got := p.check(scene.play(p)...)
					want := scene.verdict
					if serviceName == scene.inconclusiveOn {
						want = report.Inconclusive
					}
					var first report.Finding
					if len(got.Findings) > 0 && got.Findings[0].Severity > report.Info {
						first = got.Findings[0]
					}
					if got.Verdict != want || first.Rule != scene.rule || first.Subject.ClientID != scene.member {
						t.Errorf("%s with %q on %q, want %s with %q on %q\n%+v", got.Verdict, first.Rule, first.Subject.ClientID, want, scene.rule, scene.member, got.Findings)
					}
					read := slices.ContainsFunc(got.Sources, func(s report.Source) bool { return s.Source == "history" && s.Status == "ok" })
					if read == service.withholdsHistory {
						t.Errorf("history was read: %t; the sources are %+v", read, got.Sources)
					}
				})
			})
		}
	}
}

// A session of 10 minutes is within Kafka's bounds, and beyond the default of a service that does not show its own.
func TestASessionThatAServiceMayRefuseIsInconclusive(t *testing.T) {
	t.Parallel()
	for name, service := range services {
		t.Run(name, func(t *testing.T) {
			service.options = append(slices.Clone(service.options), kafkaSessionBounds)
			p := newPlatform(t, service)
			p.commit(0)
			config := p.file("consumer.properties", "group.id=shop\nsession.timeout.ms=600000\nmax.poll.interval.ms=600000\n")
			got, want := p.check("--gate", "config", "--consumer-config", config), report.Pass
			if service.hidesSessionBounds {
				want = report.Inconclusive
			}
			if got.Verdict != want || !slices.ContainsFunc(got.Findings, func(f report.Finding) bool { return f.Rule == "timeout/session" }) {
				t.Errorf("%s, want %s with timeout/session among %+v", got.Verdict, want, got.Findings)
			}
		})
	}
}

func TestAShareGroupThatStopsFailsWithinTheDefaultWindow(t *testing.T) {
	t.Parallel()
	p := newPlatform(t, services["Kafka"])
	member := p.connect(kgo.ShareGroup(shop), kgo.ConsumeTopics(orders), kgo.ClientID("a"))
	// The group starts at the log end. Its member takes the first records that it is given, and never polls again.
	for received := 0; received == 0; {
		p.fill(1, 0)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		received = member.PollFetches(ctx).NumRecords()
		cancel()
	}
	p.fill(100, time.Minute)
	got := p.check()
	if got.Verdict != report.Fail || got.Findings[0].Rule != "poll/stalled" || got.Findings[0].Subject.ClientID != "a" {
		t.Errorf("%s with %+v\n%+v", got.Verdict, got.Findings, got.Rules)
	}
}

// A platform is an embedded cluster that behaves as a service does.
type platform struct {
	*embedded.Cluster
	service
	t       *testing.T
	client  *kgo.Client
	admin   *kadm.Client
	members []*kgo.Client
	loops   sync.WaitGroup
}

func newPlatform(t *testing.T, s service) *platform {
	p := &platform{service: s, t: t}
	var err error
	p.Cluster, err = embedded.Start(s.options...)
	p.must(err)
	t.Cleanup(p.Close)
	t.Cleanup(p.loops.Wait)
	if s.place != nil {
		p.PlaceGroups(s.place)
	}
	p.must(p.CreateTopic(orders, partitions, s.topicConfig))
	p.client = p.connect(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	p.admin = kadm.NewClient(p.client)
	return p
}

func (p *platform) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *platform) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, p.Seeds())...)
	p.must(err)
	p.t.Cleanup(client.Close)
	return client
}

func (p *platform) file(name, content string) string {
	path := filepath.Join(p.t.TempDir(), name)
	p.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// records makes that many for each partition.
func records(count int, age time.Duration) (all []*kgo.Record) {
	for i := range count * partitions {
		all = append(all, &kgo.Record{Topic: orders, Partition: int32(i % partitions), Timestamp: time.Now().Add(-age)})
	}
	return all
}

func (p *platform) fill(count int, age time.Duration) {
	p.must(p.client.ProduceSync(p.t.Context(), records(count, age)...).FirstErr())
}

func offsetsAt(offset int64) (all kadm.Offsets) {
	for partition := range int32(partitions) {
		all.AddOffset(orders, partition, offset, -1)
	}
	return all
}

func (p *platform) commit(offset int64) {
	p.must(p.admin.CommitAllOffsets(p.t.Context(), shop, offsetsAt(offset)))
}

// work starts traffic and the members "a" and "b", and returns once they have
// committed several times. Setting the result blocks the poll loop of "b".
func (p *platform) work() (blocked *atomic.Bool) {
	const pace, warmUpCommits = 500 * time.Millisecond, 6
	ctx, blocked := p.t.Context(), new(atomic.Bool)
	repeat := func(step func(context.Context)) {
		p.loops.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(pace) {
				step(ctx)
			}
		})
	}
	for _, id := range []string{"a", "b"} {
		p.members = append(p.members, p.connect(kgo.ConsumerGroup(shop), kgo.ConsumeTopics(orders), kgo.ClientID(id),
			kgo.DisableAutoCommit(), kgo.HeartbeatInterval(pace), kgo.FetchMaxWait(pace), kgo.Balancers(kgo.RangeBalancer())))
	}
	_, err := p.WaitGroupStable(ctx, shop, len(p.members))
	p.must(err)
	repeat(func(ctx context.Context) { p.client.ProduceSync(ctx, records(2, 0)...) })
	var warm sync.WaitGroup
	for i, member := range p.members {
		commits := 0
		warm.Add(1)
		repeat(func(ctx context.Context) {
			if i == 1 && blocked.Load() || member.PollFetches(ctx).NumRecords() == 0 || member.CommitUncommittedOffsets(ctx) != nil {
				return
			}
			if commits++; commits == warmUpCommits {
				warm.Done()
			}
		})
	}
	warm.Wait()
	return blocked
}

func (p *platform) leave() {
	for _, member := range p.members {
		member.Close()
	}
}

func (p *platform) check(args ...string) report.Group {
	for _, quirk := range p.quirks {
		quirk(p.Cluster)
	}
	var stdout, stderr bytes.Buffer
	cli.Run(p.t.Context(), append([]string{"check", "-b", p.Address(), "--group", shop, "-o", "json"}, args...),
		cli.Environment{Stdout: &stdout, Stderr: &stderr, Getenv: func(string) string { return "" }})
	var got report.Report
	if err := json.Unmarshal(stdout.Bytes(), &got); err != nil || len(got.Groups) != 1 {
		p.t.Fatalf("no report of one group: %v\n%s%s", err, &stdout, &stderr)
	}
	return got.Groups[0]
}
