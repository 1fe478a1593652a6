package collect_test

import (
	"context"
	"fmt"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/collect"
	"github.com/kdoctor/kdoctor/collect/history"
)

const roundTrip = 100 * time.Millisecond

// A distantConn holds each request back for a round trip. Requests that are sent together wait together.
type distantConn struct {
	net.Conn
	sent chan struct{} // closed once the latest request has been passed on
}

func (c *distantConn) Write(data []byte) (int, error) {
	request, before, sent := slices.Clone(data), c.sent, make(chan struct{})
	c.sent = sent
	time.AfterFunc(roundTrip, func() {
		defer close(sent)
		if before != nil {
			<-before
		}
		_, _ = c.Conn.Write(request) // a failure shows in the read
	})
	return len(data), nil
}

// The counts include two round trips to connect. Time is fake, so only waiting for an answer takes any.
func TestRoundTripsOfAFirstSample(t *testing.T) {
	blind := named("group-0")
	blind.SkipHistory = true
	for name, c := range map[string]struct {
		options collect.Options
		groups  int
		trips   int
	}{
		"one group":  {named("group-0"), 1, 8},
		"no history": {blind, 1, 8},
		"all groups": {everything(), 200, 10},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				network := new(kfake.VirtualNetwork)
				cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.Ports(9092), kfake.ListenFn(network.Listen),
					kfake.SeedTopics(1, "orders"), kfake.SeedTopics(50, history.Topic))
				must(t, err)
				defer cluster.Close()
				connect := func(dial func(context.Context, string, string) (net.Conn, error)) *kgo.Client {
					client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.Dialer(dial), kgo.DisableClientMetrics(),
						kgo.RecordPartitioner(kgo.ManualPartitioner()))
					must(t, err)
					return client
				}
				near := connect(network.DialContext)
				defer near.Close()
				must(t, near.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr())
				for i := range c.groups {
					var offsets kadm.Offsets
					offsets.AddOffset("orders", 0, 1, -1)
					group := fmt.Sprint("group-", i)
					must(t, kadm.NewClient(near).CommitAllOffsets(t.Context(), group, offsets))
					must(t, near.ProduceSync(t.Context(), commitRecord(group, "orders", 1)).FirstErr())
				}

				far := connect(func(ctx context.Context, kind, address string) (net.Conn, error) {
					conn, err := network.DialContext(ctx, kind, address)
					return &distantConn{Conn: conn}, err
				})
				defer far.Close()
				collector := collect.New(far, c.options)
				defer collector.Close()
				began := time.Now()
				must(t, far.Ping(t.Context()))
				s := sample(t, collector)
				equal(t, "round trips", int(time.Since(began)/roundTrip), c.trips)
				equal(t, "groups", len(s.Groups), c.groups)
				for _, g := range s.Groups {
					if !c.options.SkipHistory && (!g.History.Access.OK() || !g.History.Complete || len(g.History.Commits) != 1) {
						t.Errorf("the history of %s is %+v", g.Name, g.History)
					}
				}
			})
		})
	}
}

func commitRecord(group, topic string, offset int64) *kgo.Record {
	key := kmsg.OffsetCommitKey{Version: 1, Group: group, Topic: topic}
	value := kmsg.OffsetCommitValue{Version: 3, Offset: offset}
	return &kgo.Record{Topic: history.Topic, Partition: int32(history.PartitionOf(group, 50)), Key: key.AppendTo(nil), Value: value.AppendTo(nil)}
}
