package history

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/collect/internal/members"
	"github.com/kdoctor/kdoctor/snapshot"
)

// A recordType is the number that starts a record's key.
type recordType int16

// The record types that history reads. All others are passed over.
const (
	typeOldCommit  recordType = 0
	typeCommit     recordType = 1
	typeGeneration recordType = 2 // a classic group, whole
	typeEpoch      recordType = 3 // from here on, the parts of a KIP-848 group
	typeMember     recordType = 5
	typeTarget     recordType = 7
	typeAssignment recordType = 8
)

// A part says which type of group a membership record belongs to, and which
// record of a classic or KIP-848 group it stands for.
type part struct {
	of   snapshot.GroupType
	kind recordType
}

// parts has the membership records by type. Share and streams groups are stored
// in the same parts as a KIP-848 group, under numbers of their own.
var parts = map[recordType]part{
	typeGeneration: {snapshot.TypeClassic, typeGeneration},

	typeEpoch:      {snapshot.TypeConsumer, typeEpoch},
	typeMember:     {snapshot.TypeConsumer, typeMember},
	typeTarget:     {snapshot.TypeConsumer, typeTarget},
	typeAssignment: {snapshot.TypeConsumer, typeAssignment},

	11: {snapshot.TypeShare, typeEpoch},
	10: {snapshot.TypeShare, typeMember},
	14: {snapshot.TypeShare, typeAssignment},

	17: {snapshot.TypeStreams, typeEpoch},
	19: {snapshot.TypeStreams, typeMember},
	21: {snapshot.TypeStreams, typeTarget},
	22: {snapshot.TypeStreams, typeAssignment},
}

// newestClassicVersion is the last known layout of commits and generations.
// The other records have only version 0, and grow by tags.
const newestClassicVersion = 4

// topicNames gives the names of the topic ids that KIP-848 records use.
type topicNames map[[16]byte]string

// splitKey cuts a key into its type, its group and the rest.
func splitKey(key []byte) (kind recordType, group, rest []byte, ok bool) {
	r := kbin.Reader{Src: key}
	kind = recordType(r.Int16())
	group = r.Span(int(r.Int16()))
	return kind, group, r.Src, r.Ok()
}

// decodeCommitKey reads what follows the group in a commit's key.
func decodeCommitKey(rest []byte) (topic []byte, partition int32, ok bool) {
	r := kbin.Reader{Src: rest}
	topic, partition = r.Span(int(r.Int16())), r.Int32()
	return topic, partition, r.Ok() && len(topic) > 0 && partition >= 0
}

// decodeCommit gives the offset, which leads the value in every version, or
// NoOffset for a tombstone.
func decodeCommit(value []byte) (int64, error) {
	if value == nil {
		return snapshot.NoOffset, nil
	}
	if err := checkVersion(typeCommit, value, newestClassicVersion); err != nil {
		return 0, err
	}
	if len(value) < 2+8 {
		return 0, damaged(typeCommit)
	}
	return max(int64(binary.BigEndian.Uint64(value[2:])), snapshot.NoOffset), nil
}

// A change is one record about a group's membership.
type change struct {
	group *group
	part
	batch int64
	at    snapshot.Time
	gone  bool // a tombstone

	generation snapshot.Generation // of typeGeneration and typeEpoch
	member     snapshot.Member     // of the other types: the fields that the record holds
}

// decode fills in a change of a known kind from the rest of its key and its value.
func (c *change) decode(rest, value []byte, names topicNames) error {
	if c.kind >= typeMember {
		key := kbin.Reader{Src: rest}
		if c.member.ID = key.String(); !key.Ok() {
			return damaged(c.kind)
		}
	}
	if c.gone = value == nil; c.gone {
		return nil
	}
	if c.kind == typeGeneration {
		return c.decodeGeneration(value)
	}
	if err := checkVersion(c.kind, value, 0); err != nil {
		return err
	}
	r := &kbin.Reader{Src: value[2:]}
	switch c.kind {
	case typeEpoch:
		c.generation = snapshot.Generation{At: c.at, Number: max(r.Int32(), 0), Type: c.of}
	case typeMember:
		c.member = c.readMember(r)
	case typeTarget:
		c.member.Target = c.readHeld(r, names)
	case typeAssignment:
		c.member.Epoch = r.Int32()
		r.Span(4 + 1) // previous epoch, state
		c.readAssignment(r, names)
	default: // commits and classic generations never get this far
	}
	if !r.Ok() {
		return damaged(c.kind)
	}
	return nil
}

func (c *change) decodeGeneration(value []byte) error {
	if err := checkVersion(c.kind, value, newestClassicVersion); err != nil {
		return err
	}
	var stored kmsg.GroupMetadataValue
	if stored.ReadFrom(value) != nil {
		return damaged(c.kind)
	}
	c.generation = snapshot.Generation{At: c.at, Number: max(stored.Generation, 0), Type: snapshot.TypeClassic, Assignor: members.Text(stored.Protocol)}
	for _, m := range stored.Members {
		member := members.New(m.MemberID, m.InstanceID, m.ClientID, m.ClientHost)
		member.SessionTimeout, member.RebalanceTimeout = millis(m.SessionTimeoutMillis), millis(m.RebalanceTimeoutMillis)
		if stored.ProtocolType == members.ConsumerProtocol {
			members.Decode(&member, c.generation.Assignor, m.Subscription, m.Assignment)
		}
		c.generation.Members = append(c.generation.Members, member)
	}
	members.Sort(c.generation.Members)
	return nil
}

func (c *change) readMember(r *kbin.Reader) snapshot.Member {
	switch c.of {
	case snapshot.TypeShare:
		return readShareMember(r, c.member.ID)
	case snapshot.TypeStreams:
		return readStreamsMember(r, c.member.ID, c.group.Topology)
	default:
		return readConsumerMember(r, c.member.ID)
	}
}

func (c *change) readAssignment(r *kbin.Reader, names topicNames) {
	switch held := c.readHeld(r, names); c.of {
	case snapshot.TypeShare:
		c.member.Shared = held
	case snapshot.TypeStreams:
		c.member.Assigned = held
		c.readHeld(r, names) // standby tasks
		c.member.Warming = c.readHeld(r, names)
	default:
		c.member.Assigned = held
	}
}

// readHeld reads a list of partitions, or of a streams group's tasks. It leaves out
// topics whose ids, and tasks whose subtopologies, are not known any more.
func (c *change) readHeld(r *kbin.Reader, names topicNames) []snapshot.TopicPartitions {
	var list []snapshot.TopicPartitions
	for n := r.CompactArrayLen(); n > 0 && r.Ok(); n-- {
		if c.of == snapshot.TypeStreams {
			list = append(list, c.group.Topology.ReadBy(r.CompactString(), readNumbers(r))...)
		} else {
			list = append(list, snapshot.TopicPartitions{Topic: names[r.Uuid()], Partitions: readNumbers(r)})
		}
		kmsg.SkipTags(r)
	}
	return members.Partitions(list)
}

func readNumbers(r *kbin.Reader) []int32 {
	numbers := make([]int32, max(r.CompactArrayLen(), 0))
	for i := range numbers {
		numbers[i] = r.Int32()
	}
	return numbers
}

func readTopics(r *kbin.Reader) []string {
	var topics []string
	for n := r.CompactArrayLen(); n > 0 && r.Ok(); n-- {
		topics = append(topics, r.CompactString())
	}
	return members.Topics(topics)
}

func readShareMember(r *kbin.Reader, id string) snapshot.Member {
	r.CompactNullableString() // rack
	member := members.New(id, nil, r.CompactString(), r.CompactString())
	member.Topics = readTopics(r)
	return member
}

func readStreamsMember(r *kbin.Reader, id string, topology members.Topology) snapshot.Member {
	instanceID := r.CompactNullableString()
	r.CompactNullableString() // rack
	member := members.New(id, instanceID, r.CompactString(), r.CompactString())
	member.RebalanceTimeout = millis(r.Int32())
	r.Int32() // topology epoch
	member.Process, member.Topics = r.CompactString(), topology.Topics()
	return member
}

func readConsumerMember(r *kbin.Reader, id string) snapshot.Member {
	instanceID := r.CompactNullableString()
	r.CompactNullableString() // rack
	member := members.New(id, instanceID, r.CompactString(), r.CompactString())
	member.Topics = readTopics(r)
	member.Pattern = members.Text(r.CompactNullableString())
	member.RebalanceTimeout = millis(r.Int32())
	r.CompactNullableString() // server assignor

	const classicTag = 0
	for n := r.Uvarint(); n > 0 && r.Ok(); n-- {
		if tag, field := r.Uvarint(), r.Span(int(r.Uvarint())); tag == classicTag {
			readClassicMember(&kbin.Reader{Src: field}, &member)
		}
	}
	return member
}

// readClassicMember reads what a KIP-848 group keeps about a member that speaks
// the classic protocol. It is a nullable struct: a varint says if it is there.
func readClassicMember(r *kbin.Reader, member *snapshot.Member) {
	if r.Uvarint() != 1 {
		return
	}
	member.Classic = true
	member.SessionTimeout = millis(r.Int32())
	for n := r.CompactArrayLen(); n > 0 && r.Ok(); n-- {
		member.Protocols = append(member.Protocols, r.CompactString())
		r.CompactBytes() // subscription
		kmsg.SkipTags(r)
	}
}

func checkVersion(kind recordType, value []byte, newest uint16) error {
	if len(value) < 2 {
		return damaged(kind)
	}
	if version := binary.BigEndian.Uint16(value); version > newest {
		return fmt.Errorf("holds version %d of record type %d, which this kdoctor cannot read", version, kind)
	}
	return nil
}

func damaged(kind recordType) error {
	return fmt.Errorf("holds a record of type %d that kdoctor cannot read", kind)
}

func millis(n int32) time.Duration { return time.Duration(max(n, 0)) * time.Millisecond }
