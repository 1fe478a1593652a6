package collect_test

import (
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/collect"
	"github.com/kdoctor/kdoctor/snapshot"
)

const day = 24 * time.Hour

// pastTopic is a topic of three partitions that a group has read, on a fake clock.
type pastTopic struct {
	cluster   *kfake.Cluster
	client    *kgo.Client
	collector *collect.Collector
	// lookups counts the requests for offsets by time.
	lookups atomic.Int64
}

func newPastTopic(t *testing.T, options collect.Options, ages []time.Duration) *pastTopic {
	network, p := new(kfake.VirtualNetwork), &pastTopic{}
	var err error
	p.cluster, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.Ports(9092), kfake.ListenFn(network.Listen), kfake.SeedTopics(3, "orders"))
	must(t, err)
	t.Cleanup(p.cluster.Close)
	p.client, err = kgo.NewClient(kgo.SeedBrokers(p.cluster.ListenAddrs()...), kgo.Dialer(network.DialContext), kgo.DisableClientMetrics(),
		kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.MaxBufferedRecords(len(ages)+1))
	must(t, err)
	t.Cleanup(p.client.Close)
	p.write(t, ages...)
	admin := kadm.NewClient(p.client)
	ends, err := admin.ListEndOffsets(t.Context(), "orders")
	must(t, err)
	must(t, admin.CommitAllOffsets(t.Context(), "billing", ends.Offsets()))
	p.cluster.ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if request.(*kmsg.ListOffsetsRequest).Topics[0].Partitions[0].Timestamp > 0 {
			p.lookups.Add(1)
		}
		return nil, nil, false
	})
	options.SkipHistory = true
	p.collector = collect.New(p.client, options)
	t.Cleanup(p.collector.Close)
	return p
}

func (p *pastTopic) write(t *testing.T, ages ...time.Duration) {
	records := make([]*kgo.Record, len(ages))
	for i, age := range ages {
		records[i] = &kgo.Record{Topic: "orders", Timestamp: time.Now().Add(-age)}
	}
	must(t, p.client.ProduceSync(t.Context(), records...).FirstErr())
}

// silence takes a sample, and gives the topic's silence and the requests for offsets by time that it took.
func (p *pastTopic) silence(t *testing.T) (*snapshot.Silence, int64) {
	s := sample(t, p.collector)
	return s.Topic("orders").Silence, p.lookups.Swap(0)
}

// agesOf gives a record every half minute between two ages, where a schedule allows.
func agesOf(oldest, newest time.Duration, schedule func(beforeLast time.Duration) bool) (ages []time.Duration) {
	for age := newest; age <= oldest; age += 30 * time.Second {
		if schedule == nil || schedule(age-newest) {
			ages = append(ages, age)
		}
	}
	slices.Reverse(ages)
	return ages
}

func loaded(period, length time.Duration) func(time.Duration) bool {
	return func(beforeLast time.Duration) bool { return beforeLast%period <= length }
}

func TestThePastOfASilentTopic(t *testing.T) {
	// The requests add up: the ladder, the search for the newest record, the likely gaps, and the whole day.
	const minute, ladder, gaps, all = time.Minute, 10, 10 + 17 + 9, 10 + 17 + 9 + 49
	for name, c := range map[string]struct {
		ages []time.Duration
		// status is empty for a topic that is not silent.
		status              snapshot.Status
		leastWait, mostWait time.Duration
		requests            int64
	}{
		"it has records":              {ages: agesOf(day, 0, nil), requests: ladder},
		"it had some minutes ago":     {ages: agesOf(day, 7*minute, nil), requests: ladder},
		"it is young":                 {ages: agesOf(58*minute, 11*minute, nil), status: snapshot.StatusAbsent, requests: ladder},
		"it has few records":          {ages: []time.Duration{day, time.Hour}, status: snapshot.StatusAbsent, requests: ladder},
		"it has been out of use":      {ages: agesOf(9*day, 8*day, nil), status: snapshot.StatusAbsent, requests: ladder + 5},
		"it stopped":                  {ages: agesOf(day, 20*minute, nil), status: snapshot.StatusOK, mostWait: 30 * time.Second, requests: all},
		"it stopped two days ago":     {ages: agesOf(4*day, 2*day, nil), status: snapshot.StatusOK, mostWait: 30 * time.Second, requests: all},
		"it is loaded every hour":     {ages: agesOf(day, 20*minute, loaded(time.Hour, 10*minute)), status: snapshot.StatusOK, leastWait: 40 * minute, mostWait: time.Hour, requests: gaps},
		"it is loaded every night":    {ages: agesOf(4*day, 5*time.Hour, loaded(day, 2*time.Hour)), status: snapshot.StatusOK, leastWait: 21 * time.Hour, mostWait: day, requests: gaps},
		"it pauses once a day":        {ages: agesOf(2*day, 12*minute, loaded(day, day-18*minute)), status: snapshot.StatusOK, leastWait: 12 * minute, mostWait: 18 * minute, requests: gaps},
		"it pauses every three hours": {ages: agesOf(22*time.Hour, 12*minute, loaded(3*time.Hour, 160*minute)), status: snapshot.StatusOK, leastWait: 5 * minute, mostWait: 20 * minute, requests: all},
		"it rests at weekends":        {ages: agesOf(6*day+12*time.Hour+3*day, 3*time.Hour, loaded(7*day, 5*day)), status: snapshot.StatusOK, leastWait: day, mostWait: 2 * day, requests: gaps},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPastTopic(t, named("billing"), c.ages)
				s, requests := p.silence(t)
				if requests > c.requests {
					t.Errorf("it took %d requests, want at most %d", requests, c.requests)
				}
				if _, again := p.silence(t); again > 0 {
					t.Errorf("a second sample took %d more", again)
				}
				if s == nil {
					s = &snapshot.Silence{}
				}
				equal(t, "status", s.Access.Status, c.status)
				age := c.ages[len(c.ages)-1]
				if s.Access.OK() && (s.LongestWait < c.leastWait || s.LongestWait > c.mostWait || (time.Since(s.Last.UTC())-age).Abs() > age/100) {
					t.Errorf("the silence is %+v, and began %s ago", s, time.Since(s.Last.UTC()))
				}
			})
		})
	}
}

func TestATopicFallsSilentWhileItIsWatched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := named("billing")
		options.Retain = 5 * time.Minute
		p := newPastTopic(t, options, agesOf(day, 0, nil))
		after := func(d time.Duration) *snapshot.Silence {
			time.Sleep(d)
			s, _ := p.silence(t)
			return s
		}
		after(0)
		p.write(t, 0)
		stopped := snapshot.At(time.Now())
		if after(time.Second) != nil || after(9*time.Minute) != nil {
			t.Error("it is silent too soon")
		}

		var failing atomic.Bool
		failing.Store(true)
		p.cluster.ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			asked := request.(*kmsg.ListOffsetsRequest).Topics[0].Partitions[0]
			if p.cluster.KeepControl(); !failing.Load() || asked.Timestamp < 0 {
				return nil, nil, false
			}
			response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
			response.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: "orders", Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Partition: asked.Partition, ErrorCode: kerr.KafkaStorageError.Code}}}}
			return response, nil, true
		})
		if s := after(2 * time.Minute); s == nil || s.Access.Status != snapshot.StatusFailed {
			t.Errorf("while lookups fail, the silence is %+v", s)
		}
		failing.Store(false)
		if s := after(time.Minute); s == nil || s.Last != stopped || s.LastHour < 120 || s.LastHour > 123 {
			t.Errorf("the silence is %+v, want one since %d", s, stopped)
		}
		if p.write(t, 0); after(time.Second) != nil {
			t.Error("it is still silent after a record")
		}
	})
}
