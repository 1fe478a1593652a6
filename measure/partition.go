package measure

import (
	"cmp"
	"sort"
	"strconv"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// Partition is a group's position on one partition.
type Partition struct {
	Topic *snapshot.Topic
	ID    int32
	// Log is nil if the partition's offsets could not be read. Then nothing but Owner,
	// Leftover and the commits is known. It has no timestamps if they were set aside.
	Log   *snapshot.Partition
	Owner *Member
	// Leftover marks a topic that the group no longer subscribes to.
	Leftover bool

	// Committed is snapshot.NoOffset if there is no commit.
	Committed          int64
	Start, End, Stable int64
	// Lag counts the readable offsets past the commit; see LagKnown.
	Lag int64
	// Unread says what those offsets are, and Backlog counts them if they wait for the consumer.
	// Without a commit it counts what came since the owner took over.
	Unread  Unread
	Backlog int64
	// Age is that of the oldest unread record, if Dated, and otherwise only
	// the time for which it was seen to wait.
	Age   time.Duration
	Dated bool
	// Fresh says that the topic's timestamps reach up to now. Otherwise it is idle, or they are wrong.
	Fresh bool
	// ProduceRate is in records a second, if RateKnown.
	ProduceRate float64
	RateKnown   bool

	// Commits has every known commit, moved or not. Moves is the committed offset over
	// time: the first one known, then each change.
	Commits, Moves snapshot.Series
	// HeldSince is when the owner took it over; 0 if before anything known.
	HeldSince snapshot.Time
	// SinceProgress is how long records have waited for the present owner without the
	// committed offset advancing. It is zero if none wait.
	SinceProgress Bounds

	// sampled is the committed offset as samples showed it, and stamped is Log with
	// its timestamps as the producers wrote them.
	sampled snapshot.Series
	stamped *snapshot.Partition
	// unfinished is the broker's count of the records that a share group has yet to finish.
	unfinished snapshot.Series
	// firstRecord is the first unread offset that cannot be a transaction marker.
	firstRecord int64
	// readsCommitted says that a commit was seen to stop at the last stable offset.
	readsCommitted bool
}

// Name is the partition as Kafka's logs write it: orders-12.
func (p *Partition) Name() string { return p.Topic.Name + "-" + strconv.Itoa(int(p.ID)) }

// LagKnown reports whether there is a commit, and a log that reaches it.
func (p *Partition) LagKnown() bool {
	return p.Log != nil && p.Committed != snapshot.NoOffset && p.Committed <= p.End
}

// recordsFollowCommit reports whether there is a commit, and a backlog after it that the consumer could read.
func (p *Partition) recordsFollowCommit() bool { return p.LagKnown() && p.Unread == Records }

// Moved is when the commit last changed; 0 if it was not seen to.
func (p *Partition) Moved() snapshot.Time {
	if len(p.Moves) < 2 {
		return 0
	}
	return p.Moves.Last().At
}

// CommittedAt is the commit at a past time, or the first one known.
func (p *Partition) CommittedAt(t snapshot.Time) int64 {
	if until := p.Moves.Until(t); len(until) > 0 {
		return until.Last().Offset
	}
	if len(p.Moves) == 0 {
		return snapshot.NoOffset
	}
	return p.Moves[0].Offset
}

// LagAt estimates the lag at a past time. It needs LagKnown.
func (p *Partition) LagAt(t snapshot.Time) int64 { return max(0, p.EndAt(t)-p.CommittedAt(t)) }

// ByTopic splits a sorted list of partitions into one list for each topic.
func ByTopic(partitions []*Partition) [][]*Partition {
	var topics [][]*Partition
	start := 0
	for end := 1; end <= len(partitions); end++ {
		if end == len(partitions) || partitions[end].Topic != partitions[start].Topic {
			topics, start = append(topics, partitions[start:end:end]), end
		}
	}
	return topics
}

// A finder finds partitions, without a search if they are asked for in order.
type finder struct {
	sorted []*Partition
	next   int
}

func (f *finder) find(topic string, id int32) *Partition {
	i := f.next
	if i < len(f.sorted) {
		i += int(id - f.sorted[i].ID) // a topic's partitions are numbered without a gap
	}
	inRange := i >= 0 && i < len(f.sorted)
	if guessed := inRange && f.sorted[i].ID == id && f.sorted[i].Topic.Name == topic; !guessed {
		var found bool
		i, found = sort.Find(len(f.sorted), func(i int) int {
			if name := f.sorted[i].Topic.Name; name != topic {
				return cmp.Compare(topic, name)
			}
			return cmp.Compare(id, f.sorted[i].ID)
		})
		if !found {
			return nil
		}
	}
	f.next = i + 1
	return f.sorted[i]
}

// PartitionsOf finds the partitions of an assignment.
func (g *Group) PartitionsOf(assignment []snapshot.TopicPartitions) []*Partition {
	found := make([]*Partition, 0, Count(assignment))
	partitions := finder{sorted: g.Partitions}
	for _, t := range assignment {
		for _, id := range t.Partitions {
			if p := partitions.find(t.Topic, id); p != nil {
				found = append(found, p)
			}
		}
	}
	return found
}
