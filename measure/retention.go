package measure

import (
	"cmp"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// lossHorizon is how far ahead the present rates say anything.
	lossHorizon = 30 * 24 * time.Hour
	// ageTolerance is the share of itself to which the collector narrows a record's age.
	ageTolerance = 0.05
	// longPause is longer than the pauses of ordinary backpressure.
	longPause = 40 * time.Second
	// hungTransaction is several times the default transaction timeout, so a transaction of that age is not about to end.
	hungTransaction = 5 * time.Minute
)

// Loss is the time until retention deletes unread records of a partition, at the present rates.
// A broker deletes whole segments and shows no segment boundary, so each time is a range one segment wide.
type Loss struct {
	Partition *Partition
	// In is the sooner of ByAge and BySize. A limit that is not in sight is Unbounded at both ends.
	In, ByAge, BySize Bounds
	// Age is that of the oldest unread record by its timestamp, and Bytes the size of the backlog if that is known.
	Age   time.Duration
	Bytes int64
	// Proven says that watching for longer would not show the backlog to stop growing.
	Proven bool
}

var never = Bounds{Unbounded, Unbounded}

// SoonestLoss finds the partition that loses unread records first, if any does within sight.
func (g *Group) SoonestLoss(partitions []*Partition) (soonest Loss, found bool) {
	ownersRates := map[*Assignment]float64{}
	for _, p := range partitions {
		if loss := g.lossOn(p, ownersRates); loss.In.AtLeast < lossHorizon && (!found || loss.In.AtLeast < soonest.In.AtLeast) {
			soonest, found = loss, true
		}
	}
	return soonest, found
}

func (g *Group) lossOn(p *Partition, ownersRates map[*Assignment]float64) Loss {
	loss := Loss{Partition: p, In: never, ByAge: never, BySize: never}
	settings := p.Topic.Settings
	course, proven := g.courseOf(p)
	// What a replay has yet to reach was read before.
	if course == keepsUp || !settings.Deletes || g.RewindsOf(p).Replaying() {
		return loss
	}
	rate, slip := p.ProduceRate, 1.0
	if course == fallsBehind {
		rate, slip = g.slipOf(p, ownersRates)
	}
	recordBytes, _ := p.RecordBytes()
	byteRate := recordBytes * rate
	if age, dated := g.timestampAge(p); dated && settings.Retention > 0 {
		// A segment goes once its newest record is old enough.
		segment := cmp.Or(settings.SegmentAge, lossHorizon).Seconds()
		if byteRate > 0 && settings.SegmentBytes > 0 {
			segment = min(segment, float64(settings.SegmentBytes)/byteRate)
		}
		loss.Age = (age.AtLeast + age.AtMost) / 2
		loss.ByAge = timeToFill((settings.Retention - age.AtMost).Seconds(), (settings.Retention-age.AtLeast).Seconds()+segment, slip)
	}
	if loss.Bytes = int64(recordBytes * float64(p.Lag)); settings.RetentionBytes > 0 && byteRate > 0 {
		// A segment goes once those after it fill the limit.
		room := float64(settings.RetentionBytes - loss.Bytes)
		loss.BySize = timeToFill(room, room+float64(cmp.Or(settings.SegmentBytes, settings.RetentionBytes)), slip*byteRate)
	}
	loss.In, loss.Proven = shorter(loss.ByAge, loss.BySize), proven
	job := g.Churn.Job
	betweenRuns := job != nil && len(g.Members) == 0 && !job.Late(g.Now)
	if betweenRuns && job.Next.Sub(g.Now) < loss.In.AtLeast {
		loss.In = never // its next run comes first
	}
	return loss
}

func timeToFill(least, most, perSecond float64) Bounds {
	return Bounds{Seconds(max(0, least) / perSecond), Seconds(max(0, most) / perSecond)}
}

// A course is the way that a partition's backlog is going.
type course int

const (
	keepsUp course = iota
	fallsBehind
	standsStill
)

// courseOf also reports whether watching for longer would not change the answer.
func (g *Group) courseOf(p *Partition) (c course, proven bool) {
	if p.Unread == InTransaction && p.Age > hungTransaction {
		return standsStill, true
	}
	if !p.recordsFollowCommit() || p.Leftover {
		return keepsUp, false
	}
	switch a, waited := g.AssignmentOf(p), p.SinceProgress.AtLeast; {
	case g.abandoned():
		return standsStill, true
	case a.Trend.Frozen, waited >= max(longPause, g.CommitInterval.WellPast()) && (p.Owner == nil || !g.AwaitsTurn(p)):
		// Until its own commit interval is known, it may only commit seldom.
		own := g.MoveInterval(p)
		return standsStill, waited > LongestUnseenInterval || (own.Basis == Own && waited > own.WellPast())
	case a.Trend.Direction == Growing && a.Trend.Growth() > 0 && a.Trend.Span > 0:
		return fallsBehind, a.Trend.Proven
	}
	return keepsUp, false
}

// slipOf gives the records a second that a partition is sent, and the share of them that its owner,
// who falls behind, does not keep up with. The present traffic counts, or between two bursts that of the whole trend.
func (g *Group) slipOf(p *Partition, ownersRates map[*Assignment]float64) (rate, slip float64) {
	a := g.AssignmentOf(p)
	if _, known := ownersRates[a]; !known {
		ownersRates[a] = a.ProduceRate()
	}
	if present := ownersRates[a]; present > a.Trend.Consume {
		return p.ProduceRate, 1 - a.Trend.Consume/present
	}
	return float64(p.ProducedSince(g.Now.Add(-a.Trend.Span))) / a.Trend.Span.Seconds(), a.Trend.Growth() / a.Trend.Produce
}

// timestampAge bounds the age of the oldest unread record by its timestamp, right or wrong,
// which is what retention goes by.
func (g *Group) timestampAge(p *Partition) (age Bounds, known bool) {
	stamped, next := &Partition{Log: p.stamped}, max(p.Committed, p.Start)
	written, known := stamped.ArrivedAt(next)
	estimate := g.Ago(written)
	doubt := max(time.Second, Seconds(estimate.Seconds()*ageTolerance))
	age = Bounds{max(0, estimate-doubt), estimate + doubt}
	earliest, latest := stamped.stampBounds(next)
	if earliest.At != 0 {
		age.AtMost = min(age.AtMost, max(estimate, g.Ago(earliest.At)))
	}
	if latest.At != 0 {
		age.AtLeast = max(age.AtLeast, min(estimate, g.Ago(latest.At)))
	}
	return age, known
}

// RecordBytes is what an offset of the partition takes on disk, on average.
func (p *Partition) RecordBytes() (bytes float64, known bool) {
	if !p.SizeAccess().OK() || p.Log.Size.End <= p.Log.Size.Start {
		return 0, false
	}
	return float64(p.Log.Size.Bytes) / float64(p.Log.Size.End-p.Log.Size.Start), true
}

// SizeAccess says why the size of a readable partition is not known, if it is not.
func (p *Partition) SizeAccess() snapshot.Access {
	switch {
	case p.Topic.Settings.Tiered:
		return snapshot.Access{Status: snapshot.StatusAbsent, Reason: "brokers do not tell the size of a tiered log"}
	case p.Log.Size == nil:
		return snapshot.Access{Status: snapshot.StatusSkipped, Reason: "the size of the log was not read"}
	}
	return p.Log.Size.Access
}

// SizeLimitUnjudged reports whether the group falls behind on a partition whose retention.bytes
// cannot be held against a size.
func (g *Group) SizeLimitUnjudged(p *Partition) bool {
	limited := p.Topic.Settings.Deletes && p.Topic.Settings.RetentionBytes > 0
	if p.Log == nil || !limited || p.SizeAccess().OK() {
		return false
	}
	course, _ := g.courseOf(p)
	return course == fallsBehind || (course == standsStill && p.ProduceRate > 0)
}
