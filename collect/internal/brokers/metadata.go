package brokers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

// Cluster is who the brokers are, by the latest metadata.
type Cluster struct {
	ID        string
	Addresses map[int32]string
}

// IDs lists the brokers in order.
func (c Cluster) IDs() []int32 { return slices.Sorted(maps.Keys(c.Addresses)) }

// Layout is where a topic's partitions are.
type Layout struct {
	// ID is zero before Kafka 2.8.
	ID [16]byte
	// Leaders is indexed by partition, and holds None for one that is offline.
	Leaders []int32
	// Placements is indexed in the same way.
	Placements []snapshot.Placement
	Err        error
}

// Missing reports whether the brokers say that there is no such topic.
func (l Layout) Missing() bool {
	return errors.Is(l.Err, kerr.UnknownTopicOrPartition) || errors.Is(l.Err, kerr.InvalidTopicException)
}

// Cluster returns what the latest metadata said.
func (p *Pool) Cluster() Cluster {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cluster
}

// Discover learns the brokers, and must succeed before any other request.
func (p *Pool) Discover(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, p.patience)
	defer cancel()
	// This costs no round trip if the client has just connected.
	response, err := p.client.RequestCachedMetadata(ctx, metadataRequest([]string{}), 0)
	switch {
	case err == nil:
		p.remember(response)
		p.favourSeed()
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("no broker answered within %s", words.Duration(p.patience))
	default:
		return errors.New(p.explain(err))
	}
}

// favourSeed lets the broker that is a bootstrap server be asked first, since it is connected.
func (p *Pool) favourSeed() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, address := range p.cluster.Addresses {
		if p.favourite == None && len(p.seeds) == 1 && address == p.seeds[0] {
			p.favourite = id
		}
	}
}

// Layouts describes the named topics, or with nil all that may be described.
// It creates none.
func (p *Pool) Layouts(ctx context.Context, topics []string) (map[string]Layout, error) {
	response, err := AskAny[*kmsg.MetadataResponse](ctx, p, None, func(int32) kmsg.Request { return metadataRequest(topics) })
	if err != nil {
		return nil, err
	}
	p.remember(response)

	now, cluster := p.Now(), p.Cluster()
	layouts := make(map[string]Layout, len(response.Topics))
	for _, name := range topics {
		layouts[name] = Layout{Err: errors.New("the cluster's metadata left the topic out")}
	}
	for _, topic := range response.Topics {
		if topic.Topic == nil {
			continue
		}
		leaders := slices.Repeat([]int32{None}, len(topic.Partitions))
		placements := slices.Repeat([]snapshot.Placement{{At: now, Leader: None}}, len(leaders))
		for i := range topic.Partitions {
			if partition := &topic.Partitions[i]; partition.Partition >= 0 && int(partition.Partition) < len(leaders) {
				leaders[partition.Partition], placements[partition.Partition] = max(partition.Leader, None), cluster.placementOf(partition, now)
			}
		}
		layouts[*topic.Topic] = Layout{ID: topic.TopicID, Leaders: leaders, Placements: placements, Err: Refusal(None, topic.ErrorCode)}
	}
	return layouts, nil
}

// placementOf keeps the answer's own lists, as a cluster may have a million of them.
func (c Cluster) placementOf(partition *kmsg.MetadataResponseTopicPartition, at snapshot.Time) snapshot.Placement {
	unnumbered := func(id int32) bool { return id < 0 }
	placement := snapshot.Placement{
		At: at, Leader: max(partition.Leader, None),
		Replicas: slices.DeleteFunc(partition.Replicas, unnumbered), InSync: slices.DeleteFunc(partition.ISR, unnumbered),
	}
	slices.Sort(placement.InSync)
	for _, id := range placement.Replicas {
		if _, listed := c.Addresses[id]; !listed || slices.Contains(partition.OfflineReplicas, id) {
			placement.Offline = append(placement.Offline, id)
		}
	}
	return placement
}

// TopicNames finds topics by id. One that is gone or forbidden is left out.
func (p *Pool) TopicNames(ctx context.Context, ids [][16]byte) (map[[16]byte]string, error) {
	response, err := AskAny[*kmsg.MetadataResponse](ctx, p, None, func(int32) kmsg.Request {
		request := metadataRequest([]string{})
		for _, id := range ids {
			request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{TopicID: id})
		}
		return request
	})
	if err != nil {
		return nil, err
	}
	names := map[[16]byte]string{}
	for _, topic := range response.Topics {
		if topic.Topic != nil && *topic.Topic != "" {
			names[topic.TopicID] = *topic.Topic
		}
	}
	return names, nil
}

func (p *Pool) remember(response *kmsg.MetadataResponse) {
	if len(response.Brokers) == 0 {
		return // a broker that is still starting knows nobody
	}
	cluster := Cluster{Addresses: make(map[int32]string, len(response.Brokers))}
	if response.ClusterID != nil {
		cluster.ID = *response.ClusterID
	}
	for _, broker := range response.Brokers {
		cluster.Addresses[broker.NodeID] = net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cluster = cluster
}

func metadataRequest(topics []string) *kmsg.MetadataRequest {
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation = false
	if topics != nil {
		request.Topics = make([]kmsg.MetadataRequestTopic, len(topics))
	}
	for i := range topics {
		request.Topics[i].Topic = &topics[i]
	}
	return request
}
