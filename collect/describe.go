package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/collect/internal/brokers"
	"github.com/kdoctor/kdoctor/collect/internal/members"
	"github.com/kdoctor/kdoctor/snapshot"
)

// A describer is the request that describes groups of one type. To each, a
// group of another type looks like one that does not exist.
type describer struct {
	kind snapshot.GroupType
	key  kmsg.Key
	ask  func(c *Collector, ctx context.Context, broker int32, names []string) ([]description, error)
}

// The first describer that knows a group decides its type.
var describers = []describer{
	{snapshot.TypeConsumer, kmsg.ConsumerGroupDescribe, (*Collector).describeConsumer},
	{snapshot.TypeShare, kmsg.ShareGroupDescribe, (*Collector).describeShare},
	{snapshot.TypeStreams, kmsg.StreamsGroupDescribe, (*Collector).describeStreams},
	{snapshot.TypeClassic, kmsg.DescribeGroups, (*Collector).describeClassic},
}

// A description is a coordinator's answer about one group.
type description struct {
	name         string
	code         int16
	protocolType string
	view         snapshot.View
	topology     members.Topology
	// unusable says why the answer does not show what the members hold.
	unusable error
}

var errNameless = errors.New("its members hold a topic that the cluster gives an id but no name for")

// readOffer learns which types of group the brokers have.
func (c *Collector) readOffer(ctx context.Context) error {
	response, err := brokers.AskAny[*kmsg.ApiVersionsResponse](ctx, c.pool, brokers.None, func(int32) kmsg.Request {
		request := kmsg.NewPtrApiVersionsRequest()
		request.ClientSoftwareName, request.ClientSoftwareVersion = "kdoctor", "1"
		return request
	})
	if err != nil {
		return err
	}
	c.offered = map[snapshot.GroupType]bool{snapshot.TypeClassic: true}
	c.versions = map[kmsg.Key]int16{}
	for _, api := range response.ApiKeys {
		c.versions[kmsg.Key(api.ApiKey)] = api.MaxVersion
		for _, d := range describers {
			if d.key.Int16() == api.ApiKey {
				c.offered[d.kind] = true
			}
		}
		// Kafka 3.8 and 3.9 list version 0 of the request even where they refuse it.
		if api.ApiKey == kmsg.ConsumerGroupDescribe.Int16() && api.MaxVersion > 0 {
			c.snapshot.Cluster.ConsumerProtocol = groupVersionAllows(response)
		}
	}
	c.snapshot.Cluster.NoTransactionRequests = !c.offers(kmsg.DescribeProducers, 0).OK()
	return nil
}

// offers is OK if the brokers know a request in some version or a later one.
func (c *Collector) offers(key kmsg.Key, version int16) snapshot.Access {
	switch newest, known := c.versions[key]; {
	case !known:
		return absent("the brokers do not offer " + key.Name())
	case newest < version:
		return absent(fmt.Sprintf("the brokers do not offer version %d of %s", version, key.Name()))
	default:
		return snapshot.Access{Status: snapshot.StatusOK}
	}
}

// groupVersionAllows reports whether KIP-848 is switched on: an upgraded cluster
// has the feature, but at level 0.
func groupVersionAllows(response *kmsg.ApiVersionsResponse) bool {
	const feature = "group.version"
	for _, finalized := range response.FinalizedFeatures {
		if finalized.Name == feature {
			return finalized.MaxVersionLevel > 0
		}
	}
	return !slices.ContainsFunc(response.SupportedFeatures, func(f kmsg.ApiVersionsResponseSupportedFeature) bool { return f.Name == feature })
}

// describe asks a coordinator about its groups: as what each was last, and if
// that is not known or no longer so, as every type.
func (c *Collector) describe(ctx context.Context, coordinator int32, visits []*visit) {
	c.describeAs(ctx, coordinator, visits, func(v *visit, kind snapshot.GroupType) bool { return v.Type == kind || v.Type == "" })
	changed := slices.DeleteFunc(slices.Clone(visits), func(v *visit) bool {
		return v.Type == "" || v.Described.Status != snapshot.StatusAbsent
	})
	c.describeAs(ctx, coordinator, changed, func(v *visit, kind snapshot.GroupType) bool { return v.Type != kind })
}

func (c *Collector) describeAs(ctx context.Context, coordinator int32, visits []*visit, mayBe func(*visit, snapshot.GroupType) bool) {
	type answer struct {
		groups map[string]*description // nil for a group that was asked about and left out
		err    error
	}
	answers := make([]answer, len(describers))
	var requests sync.WaitGroup
	for i, d := range describers {
		asked := map[string]*description{}
		var names []string
		for _, v := range visits {
			if c.offered[d.kind] && mayBe(v, d.kind) {
				asked[v.Name], names = nil, append(names, v.Name)
			}
		}
		if len(names) == 0 {
			continue
		}
		requests.Go(func() {
			descriptions, err := d.ask(c, ctx, coordinator, names)
			for j := range descriptions {
				asked[descriptions[j].name] = &descriptions[j]
			}
			answers[i] = answer{asked, err}
		})
	}
	requests.Wait()

	now := c.pool.Now()
	for _, v := range visits {
		v.Described = snapshot.Access{Status: snapshot.StatusAbsent}
		for i, answer := range answers {
			found, asked := answer.groups[v.Name]
			if !asked {
				continue
			}
			err := cmp.Or(answer.err, errLeftOut)
			if found != nil {
				err = brokers.Refusal(coordinator, found.code)
			}
			dead := err == nil && found.view.State == snapshot.StateDead
			if v.dead = v.dead || dead; dead || errors.Is(err, kerr.GroupIDNotFound) || errors.Is(err, kerr.UnsupportedVersion) {
				continue
			}
			if err == nil && found.unusable != nil {
				v.Type, v.Described = describers[i].kind, failed(found.unusable.Error())
				break
			}
			if v.Described = groupAccess(err, v.Name); err == nil {
				v.Type, v.ProtocolType, v.topology = describers[i].kind, found.protocolType, found.topology
				members.Sort(found.view.Members)
				note(v.Group, found.view, now)
				break
			}
		}
	}
}

func (c *Collector) describeClassic(ctx context.Context, broker int32, names []string) ([]description, error) {
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups = names
	response, err := brokers.Ask[*kmsg.DescribeGroupsResponse](ctx, c.pool, broker, request)
	if err != nil {
		return nil, err
	}
	descriptions := make([]description, len(response.Groups))
	for i, group := range response.Groups {
		view := snapshot.View{State: snapshot.State(group.State), Assignor: group.Protocol}
		view.Members = slices.Grow(view.Members, len(group.Members))
		for _, m := range group.Members {
			member := members.New(m.MemberID, m.InstanceID, m.ClientID, m.ClientHost)
			if group.ProtocolType == members.ConsumerProtocol {
				members.Decode(&member, group.Protocol, m.ProtocolMetadata, m.MemberAssignment)
			}
			view.Members = append(view.Members, member)
		}
		descriptions[i] = description{name: group.Group, code: group.ErrorCode, protocolType: group.ProtocolType, view: view}
	}
	return descriptions, nil
}

func (c *Collector) describeConsumer(ctx context.Context, broker int32, names []string) ([]description, error) {
	request := kmsg.NewPtrConsumerGroupDescribeRequest()
	request.Groups = names
	response, err := brokers.Ask[*kmsg.ConsumerGroupDescribeResponse](ctx, c.pool, broker, request)
	if err != nil {
		return nil, err
	}
	c.nameTopics(ctx, response)
	descriptions := make([]description, len(response.Groups))
	for i, group := range response.Groups {
		var unusable error
		partitions := func(assignment kmsg.Assignment) (list []snapshot.TopicPartitions) {
			for _, topic := range assignment.TopicPartitions {
				if topic.Topic == "" && len(topic.Partitions) > 0 {
					unusable = errNameless
				}
				list = append(list, snapshot.TopicPartitions{Topic: topic.Topic, Partitions: topic.Partitions})
			}
			return members.Partitions(list)
		}
		view := snapshot.View{State: snapshot.State(group.State), Assignor: group.AssignorName, Epoch: group.Epoch, AssignmentEpoch: group.AssignmentEpoch}
		for _, m := range group.Members {
			member := members.New(m.MemberID, m.InstanceID, m.ClientID, m.ClientHost)
			member.Topics, member.Pattern = members.Topics(m.SubscribedTopics), members.Text(m.SubscribedTopicRegex)
			member.Assigned, member.Target = partitions(m.Assignment), partitions(m.TargetAssignment)
			member.Epoch, member.Classic = m.MemberEpoch, response.Version > 0 && m.MemberType == 0
			view.Members = append(view.Members, member)
		}
		descriptions[i] = description{name: group.Group, code: group.ErrorCode, protocolType: members.ConsumerProtocol, view: view, unusable: unusable}
	}
	return descriptions, nil
}

// nameTopics fills in the names that a broker left out of assignments.
func (c *Collector) nameTopics(ctx context.Context, response *kmsg.ConsumerGroupDescribeResponse) {
	nameless := map[[16]byte][]*string{}
	for _, group := range response.Groups {
		for _, m := range group.Members {
			for _, topics := range [][]kmsg.AssignmentTopicPartition{m.Assignment.TopicPartitions, m.TargetAssignment.TopicPartitions} {
				for i := range topics {
					if topic := &topics[i]; topic.Topic == "" {
						nameless[topic.TopicID] = append(nameless[topic.TopicID], &topic.Topic)
					}
				}
			}
		}
	}
	if len(nameless) == 0 {
		return
	}
	names := c.topicNames()
	if unknown := slices.DeleteFunc(slices.Collect(maps.Keys(nameless)), func(id [16]byte) bool { return names[id] != "" }); len(unknown) > 0 {
		found, _ := c.pool.TopicNames(ctx, unknown) // a group with a nameless topic is recorded as unread
		maps.Copy(names, found)
	}
	for id, blanks := range nameless {
		for _, blank := range blanks {
			*blank = names[id]
		}
	}
}
