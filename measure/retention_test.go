package measure

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// retained is a partition that stopped five minutes ago. It is sent a kilobyte a second, and keeps records for 15 minutes.
type retained struct {
	*Group
	p        *Partition
	settings *snapshot.TopicSettings
}

func newRetained() *retained {
	f := newFixture(300)
	f.snap.Topics[0].Settings = snapshot.TopicSettings{Deletes: true, Retention: 15 * time.Minute, SegmentAge: 10 * time.Minute}
	f.log.Size = &snapshot.Size{Access: readable, Bytes: 600_000, End: 600}
	g := f.derive()
	return &retained{g, g.Partitions[0], &f.snap.Topics[0].Settings}
}

// moving has the partition commit on time, under a trend.
func (r *retained) moving(trend Trend) {
	r.p.SinceProgress, r.p.Owner.Trend = exactly(time.Second), trend
}

var halfSpeed = Trend{Direction: Growing, Proven: true, Produce: 1, Consume: 0.5, Span: time.Minute}

func TestMinutesUntilRetentionDeletesUnreadRecords(t *testing.T) {
	type minutes [2]int
	loss := func(r *retained) minutes {
		if loss, found := r.SoonestLoss(r.Partitions); found {
			return minutes{int(loss.In.AtLeast.Round(time.Minute).Minutes()), int(loss.In.AtMost.Round(time.Minute).Minutes())}
		}
		return minutes{-1, -1}
	}
	never := minutes{-1, -1}
	bySize := func(r *retained) {
		r.settings.Retention, r.settings.RetentionBytes, r.settings.SegmentBytes = 0, 600_000, 60_000
	}
	job := func(next int) func(*retained) {
		return func(r *retained) { r.Churn.Job, r.Members = &Job{Period: time.Minute, Next: ago(-next)}, nil }
	}
	beside := func(retention time.Duration) func(*retained) {
		return func(r *retained) {
			other := newRetained()
			other.settings.Retention, r.Partitions = retention, append(r.Partitions, other.p)
		}
	}
	checkVariants(t, newRetained, loss, []variant[*retained, minutes]{
		{"a segment spans ten minutes", nil, minutes{10, 20}},
		{"a segment is full after one", func(r *retained) { r.settings.SegmentBytes = 60_000 }, minutes{10, 11}},
		{"another partition loses its records sooner", beside(10 * time.Minute), minutes{5, 15}},
		{"another loses them later", beside(time.Hour), minutes{10, 20}},
		{"the topic is only compacted", func(r *retained) { r.settings.Deletes = false }, never},
		{"the topic has no limit", func(r *retained) { r.settings.Retention = 0 }, never},
		{"nothing dates the record", func(r *retained) { r.p.stamped.TimeIndex = nil }, never},
		{"the group holds its lag steady", func(r *retained) { r.moving(Trend{Direction: Steady}) }, never},
		{"the backlog fills half of a size limit", bySize, minutes{5, 6}},
		{"it is past that limit, and nothing arrives", func(r *retained) { bySize(r); r.settings.RetentionBytes, r.p.ProduceRate = 200_000, 0 }, never},
		{"the log was empty when its size was read", func(r *retained) { bySize(r); r.p.Log.Size.End = 0 }, never},
		{"the group replays what it has read before", func(r *retained) {
			r.p.Moves = agesAndOffsets(320, 275, 310, 290, 300, 100)
			r.p.Commits, r.p.Committed = r.p.Moves, 100
		}, never},
		{"the group is empty, and no job", func(r *retained) { r.Members = nil }, minutes{10, 20}},
		{"a job runs again in a minute", job(60), never},
		{"a job runs again in an hour", job(3600), minutes{10, 20}},
		{"a job has missed its run", job(-3600), minutes{10, 20}},
		{"a job is running, and stands still", func(r *retained) { members := r.Members; job(60)(r); r.Members = members }, minutes{10, 20}},
	})
}

func TestTheCourseOfABacklog(t *testing.T) {
	type result struct {
		course course
		proven bool
	}
	held := func(age int) func(*retained) {
		return func(r *retained) { r.p.Unread, r.p.Age = InTransaction, inSeconds(age) }
	}
	// waits has the partition stand still while its owner goes on with others.
	waits := func(r *retained, seconds int) {
		r.p.Owner.Trend, r.p.SinceProgress = Trend{}, exactly(inSeconds(seconds))
	}
	unmeasured := func(r *retained) { r.p.Commits = nil }
	growing := func(change func(*Trend)) func(*retained) {
		return func(r *retained) { r.moving(halfSpeed); change(&r.p.Owner.Trend) }
	}
	checkVariants(t, newRetained, func(r *retained) result { c, proven := r.courseOf(r.p); return result{c, proven} }, []variant[*retained, result]{
		{"it has stood still for 60 commit intervals", nil, result{standsStill, true}},
		{"it has, on a topic that the group has left", func(r *retained) { r.p.Leftover = true }, result{}},
		{"it has, and may be only aborted records", func(r *retained) { r.p.Unread = MaybeAborted }, result{}},
		{"it has no commit, so nothing is known to be unread", func(r *retained) { r.p.Committed = snapshot.NoOffset }, result{}},
		{"a transaction has been open for ten minutes", held(600), result{standsStill, true}},
		{"a transaction has been open for one", held(60), result{}},
		{"an old backlog holds steady", func(r *retained) { r.p.Age = time.Hour; r.moving(Trend{Direction: Steady}) }, result{}},
		{"it alone has waited for a minute", func(r *retained) { waits(r, 60) }, result{standsStill, true}},
		{"it has, and its own commit interval is not known", func(r *retained) { waits(r, 60); unmeasured(r) }, result{standsStill, false}},
		{"it has waited for longer than any commit interval", func(r *retained) { waits(r, 400); unmeasured(r) }, result{standsStill, true}},
		{"it has waited for a minute, and moves once a minute", func(r *retained) { waits(r, 60); r.p.Owner.CommitInterval.Longest = time.Minute }, result{standsStill, false}},
		{"its owner manages half of the traffic", growing(func(*Trend) {}), result{fallsBehind, true}},
		{"it manages that much, but lag is level", growing(func(t *Trend) { t.Direction = Steady }), result{}},
		{"lag has grown, and the speeds are even", growing(func(t *Trend) { t.Consume = 1 }), result{}},
		{"lag has grown, and no speed was measured", growing(func(t *Trend) { t.Span = 0 }), result{}},
	})
}

func TestWhenASizeLimitCannotBeJudged(t *testing.T) {
	base := func() *retained {
		r := newRetained()
		r.settings.RetentionBytes, r.p.Log.Size = 600_000, nil
		return r
	}
	checkVariants(t, base, func(r *retained) bool { return r.SizeLimitUnjudged(r.p) }, []variant[*retained, bool]{
		{"the commit stands still, and records arrive", nil, true},
		{"the group falls behind", func(r *retained) { r.moving(halfSpeed) }, true},
		{"the group keeps up", func(r *retained) { r.moving(Trend{Direction: Steady}) }, false},
		{"nothing arrives", func(r *retained) { r.p.ProduceRate = 0 }, false},
		{"the size is known", func(r *retained) { r.p.Log.Size = &snapshot.Size{Access: readable} }, false},
		{"the topic has no such limit", func(r *retained) { r.settings.RetentionBytes = 0 }, false},
		{"the topic is only compacted", func(r *retained) { r.settings.Deletes = false }, false},
		{"the log could not be read", func(r *retained) { r.p.Log = nil }, false},
	})
}

func TestACommitPastTheEndOfATruncatedLog(t *testing.T) {
	base := func() *Partition { return &Partition{Topic: &snapshot.Topic{}, End: 1000, Committed: 1020} }
	checkVariants(t, base, (*Partition).LooksTruncated, []variant[*Partition, bool]{
		{"it is past by a fiftieth of the log", nil, true},
		{"it is at the end", func(p *Partition) { p.Committed = 1000 }, false},
		{"it is past by a whole log", func(p *Partition) { p.Committed = 2000 }, false},
		{"the topic was seen to be made again", func(p *Partition) { p.Topic.Recreated = now }, false},
	})
}
