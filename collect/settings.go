package collect

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/collect/history"
	"github.com/kdoctor/kdoctor/collect/internal/brokers"
	"github.com/kdoctor/kdoctor/snapshot"
)

// Only these settings are asked for, so no secret of a broker's can reach a snapshot.
var (
	brokerKeys = map[string]func(*snapshot.BrokerSettings, string){
		"group.min.session.timeout.ms":          func(s *snapshot.BrokerSettings, v string) { s.MinSessionTimeout = duration(v, time.Millisecond) },
		"group.max.session.timeout.ms":          func(s *snapshot.BrokerSettings, v string) { s.MaxSessionTimeout = duration(v, time.Millisecond) },
		"log.retention.check.interval.ms":       func(s *snapshot.BrokerSettings, v string) { s.RetentionCheck = duration(v, time.Millisecond) },
		"offsets.retention.minutes":             func(s *snapshot.BrokerSettings, v string) { s.OffsetsRetention = duration(v, time.Minute) },
		"group.max.size":                        func(s *snapshot.BrokerSettings, v string) { s.MaxGroupSize = int(number(v, math.MaxInt32)) },
		"group.consumer.session.timeout.ms":     func(s *snapshot.BrokerSettings, v string) { s.ConsumerSessionTimeout = duration(v, time.Millisecond) },
		"group.consumer.heartbeat.interval.ms":  func(s *snapshot.BrokerSettings, v string) { s.ConsumerHeartbeat = duration(v, time.Millisecond) },
		"group.consumer.assignors":              func(s *snapshot.BrokerSettings, v string) { s.ConsumerAssignors = list(v) },
		"group.consumer.migration.policy":       func(s *snapshot.BrokerSettings, v string) { s.MigrationPolicy = strings.ToLower(v) },
		"group.consumer.max.size":               func(s *snapshot.BrokerSettings, v string) { s.MaxConsumerGroupSize = int(number(v, math.MaxInt32)) },
		"group.coordinator.rebalance.protocols": func(s *snapshot.BrokerSettings, v string) { s.RebalanceProtocols = list(strings.ToLower(v)) },

		"group.consumer.min.session.timeout.ms": func(s *snapshot.BrokerSettings, v string) {
			s.ConsumerSessionRange.Least = duration(v, time.Millisecond)
		},
		"group.consumer.max.session.timeout.ms": func(s *snapshot.BrokerSettings, v string) {
			s.ConsumerSessionRange.Most = duration(v, time.Millisecond)
		},
		"group.consumer.min.heartbeat.interval.ms": func(s *snapshot.BrokerSettings, v string) {
			s.ConsumerHeartbeatRange.Least = duration(v, time.Millisecond)
		},
		"group.consumer.max.heartbeat.interval.ms": func(s *snapshot.BrokerSettings, v string) {
			s.ConsumerHeartbeatRange.Most = duration(v, time.Millisecond)
		},
	}
	topicKeys = map[string]func(*snapshot.TopicSettings, string){
		"cleanup.policy": func(s *snapshot.TopicSettings, v string) {
			s.Deletes, s.Compacts = slices.Contains(list(v), "delete"), slices.Contains(list(v), "compact")
		},
		"retention.ms":           func(s *snapshot.TopicSettings, v string) { s.Retention = duration(limit(v), time.Millisecond) },
		"retention.bytes":        func(s *snapshot.TopicSettings, v string) { s.RetentionBytes = number(limit(v), math.MaxInt64) },
		"segment.bytes":          func(s *snapshot.TopicSettings, v string) { s.SegmentBytes = number(v, math.MaxInt64) },
		"segment.ms":             func(s *snapshot.TopicSettings, v string) { s.SegmentAge = duration(v, time.Millisecond) },
		"remote.storage.enable":  func(s *snapshot.TopicSettings, v string) { s.Tiered = strings.EqualFold(v, "true") },
		"message.timestamp.type": func(s *snapshot.TopicSettings, v string) { s.AppendTime = v == "LogAppendTime" },
		"min.insync.replicas":    func(s *snapshot.TopicSettings, v string) { s.MinInSync = int(number(v, math.MaxInt32)) },
	}
	offsetsKeys = map[string]func(*snapshot.OffsetsPartition, string){
		"min.insync.replicas": func(o *snapshot.OffsetsPartition, v string) { o.MinInSync = int(number(v, math.MaxInt32)) },
	}
	groupKeys = map[string]func(*snapshot.Group, string){
		"consumer.session.timeout.ms":    func(g *snapshot.Group, v string) { g.SessionTimeout = duration(v, time.Millisecond) },
		"consumer.heartbeat.interval.ms": func(g *snapshot.Group, v string) { g.Heartbeat = duration(v, time.Millisecond) },
	}
)

// A collector that runs for ever reads settings again this often, so that a
// longer retention clears the finding that asked for it.
const settingsLife = time.Minute

var errNoSettings = errors.New("the broker left the settings out of its answer")

type resource struct {
	kind kmsg.ConfigResourceType
	name string
}

// readSettings reads, in one request, the settings that are not known yet: a
// coordinator's, the topics', those of KIP-848 groups, and the offsets topic's if a replica of it is out of sync.
func (c *Collector) readSettings(ctx context.Context, groups []*snapshot.Group) {
	broker := &c.snapshot.Cluster.Settings
	if c.options.SkipBrokerConfig {
		broker.Access = skipped("broker-config")
		for i := range c.snapshot.Topics {
			c.snapshot.Topics[i].Settings.Access = broker.Access
		}
		for _, g := range groups {
			g.OffsetsPartition.Settings = broker.Access
		}
		return
	}

	all := !c.started || c.options.Retain > 0 && time.Since(c.settingsRead) > settingsLife
	due := func(access snapshot.Access) bool {
		return all || access.Status == "" || access.Status == snapshot.StatusFailed
	}
	var topics []*snapshot.Topic
	var wanted []kmsg.DescribeConfigsRequestResource
	for i := range c.snapshot.Topics {
		if topic := &c.snapshot.Topics[i]; topic.Access.OK() && due(topic.Settings.Access) {
			topics, wanted = append(topics, topic), append(wanted, ask(kmsg.ConfigResourceTypeTopic, topic.Name, topicKeys))
		}
	}
	var degraded []*snapshot.OffsetsPartition
	coordinator := brokers.None
	for _, g := range groups {
		if stored := &g.OffsetsPartition; stored.Placements.Last().UnderReplicated() && due(stored.Settings) {
			degraded = append(degraded, stored)
		}
		coordinator = max(coordinator, coordinatorOf(g))
		if all && g.Type == snapshot.TypeConsumer && c.snapshot.Cluster.ConsumerProtocol {
			wanted = append(wanted, ask(kmsg.ConfigResourceTypeGroupConfig, g.Name, groupKeys))
		}
	}
	if len(degraded) > 0 && !slices.ContainsFunc(topics, func(t *snapshot.Topic) bool { return t.Name == history.Topic }) {
		wanted = append(wanted, ask(kmsg.ConfigResourceTypeTopic, history.Topic, offsetsKeys))
	}
	if len(wanted) == 0 && !due(broker.Access) {
		return
	}
	if all {
		c.settingsRead = time.Now()
	}

	answers, err := c.describeConfigs(ctx, coordinator, wanted)
	err = cmp.Or(err, errNoSettings)
	broker.Access = brokers.Access(fill(broker, brokerKeys, answers[resource{kind: kmsg.ConfigResourceTypeBroker}], err), "DescribeConfigs on", "the cluster")
	for _, topic := range topics {
		answer := answers[resource{kmsg.ConfigResourceTypeTopic, topic.Name}]
		topic.Settings.Access = brokers.Access(fill(&topic.Settings, topicKeys, answer, err), "DescribeConfigs on topic", topic.Name)
	}
	for _, stored := range degraded {
		answer := answers[resource{kmsg.ConfigResourceTypeTopic, history.Topic}]
		stored.Settings = brokers.Access(fill(stored, offsetsKeys, answer, err), "DescribeConfigs on topic", history.Topic)
	}
	for _, g := range groups {
		_ = fill(g, groupKeys, answers[resource{kmsg.ConfigResourceTypeGroupConfig, g.Name}], err) // without them the broker's apply
	}
}

// describeConfigs asks a broker for its own settings and those of the resources.
func (c *Collector) describeConfigs(ctx context.Context, preferred int32, wanted []kmsg.DescribeConfigsRequestResource) (map[resource]*kmsg.DescribeConfigsResponseResource, error) {
	response, err := brokers.AskAny[*kmsg.DescribeConfigsResponse](ctx, c.pool, preferred, func(broker int32) kmsg.Request {
		request := kmsg.NewPtrDescribeConfigsRequest()
		request.Resources = append(slices.Clone(wanted), ask(kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(broker)), brokerKeys))
		return request
	})
	if err != nil {
		return nil, err
	}
	answers := make(map[resource]*kmsg.DescribeConfigsResponseResource, len(response.Resources))
	for i, answer := range response.Resources {
		key := resource{answer.ResourceType, answer.ResourceName}
		if key.kind == kmsg.ConfigResourceTypeBroker {
			key.name = "" // whichever answered
		}
		answers[key] = &response.Resources[i]
	}
	return answers, nil
}

func ask[T any](kind kmsg.ConfigResourceType, name string, keys map[string]func(*T, string)) kmsg.DescribeConfigsRequestResource {
	return kmsg.DescribeConfigsRequestResource{ResourceType: kind, ResourceName: name, ConfigNames: slices.Sorted(maps.Keys(keys))}
}

// fill sets what an answer holds. Without one it returns unanswered.
func fill[T any](settings *T, keys map[string]func(*T, string), answer *kmsg.DescribeConfigsResponseResource, unanswered error) error {
	if answer == nil {
		return unanswered
	}
	for _, config := range answer.Configs {
		if set := keys[config.Name]; set != nil && config.Value != nil {
			set(settings, *config.Value)
		}
	}
	return brokers.Refusal(brokers.None, answer.ErrorCode)
}

// limit gives a limit of 0, which keeps nothing, as the next smallest: in a
// snapshot 0 means that there is none.
func limit(value string) string {
	if value == "0" {
		return "1"
	}
	return value
}

// number gives 0 for a value that is not a number up to most, such as -1 for "no limit".
func number(value string, most int64) int64 {
	n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
	if err != nil || n < 0 || n > most {
		return 0
	}
	return n
}

// duration takes a century or more, as people write "for ever", for no limit.
func duration(value string, unit time.Duration) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	return time.Duration(number(value, int64(century/unit)-1)) * unit
}

func list(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })
}
