package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kdoctor/kdoctor/collect/internal/brokers"
	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// The first step back is small, so that every partition gets one. Each
	// further one is larger by this factor, up to a size that keeps a
	// coordinator's thread and our memory free.
	firstStepBytes = 256 << 10
	stepGrowth     = 4
	maxStepBytes   = 4 << 20
	minFetchBytes  = 16 << 10
	// A commit takes about this much, until the log has shown otherwise.
	guessedRecordBytes = 100
	// This many partitions are read at a time.
	parallelReads = 4
	// This many first steps share a fetch at first. A quota refuses a fetch whole, so with more,
	// partitions that it would have let through would go unread. A round that meets no quota doubles it.
	stepsPerFetch = 4

	// The wanted span is what rules count in, so it may delay a verdict.
	spanTime = 3 * time.Second
	// Looking beyond it only adds timeouts, and must leave a verdict under 2 s.
	beyondTime = time.Second
	// So little is no load, and is read however slow the machine or the link,
	// unless a quota is what slows it.
	untimedBytes = 2 << 20
	// This part of the budget is kept for following the log afterwards.
	followShare = 8
)

// A descent reads one partition backwards for the groups that are new to it.
type descent struct {
	*partition
	newcomers map[string]*group
	suspect   bool

	excerpts    []*excerpt // newest first
	reached     int64      // the oldest offset read
	stepBytes   int64
	recordBytes float64
	ended       bool
	// ahead is the first fetch of the first step, if that was made together with others.
	ahead *brokers.Read

	// No record is missing since horizon, and intact says that reading on can
	// still move that back.
	horizon snapshot.Time
	intact  bool
	// lacking has the groups whose membership at the horizon is not known yet.
	lacking map[*group]*lack
}

// A lack is the records that are still looked for.
type lack struct {
	generation bool
	members    map[string]bool
}

// backfill reads the past of the groups that have none yet, and returns them.
func (r *Reader) backfill(ctx context.Context, partitions []*partition) []*group {
	var descents []*descent
	for _, p := range partitions {
		if groups := p.members(false); p.err == nil && len(groups) > 0 {
			descents = append(descents, newDescent(p, groups, r.pool.Now()))
		}
	}

	began := time.Now()
	within := func(d *descent, limit time.Duration) bool {
		return r.spent.Load() < untimedBytes && d.paused == 0 || time.Since(began) < limit
	}
	short := func(d *descent) bool { return d.intact && d.horizon >= r.cutoff && within(d, r.spanTime) }
	vague := func(d *descent) bool { return len(d.lacking) > 0 && within(d, r.beyondTime) }
	r.takeFirstSteps(ctx, descents)
	for _, wanted := range []func(*descent) bool{
		func(d *descent) bool { return d.suspect && short(d) },
		short,
		func(d *descent) bool { return d.suspect && vague(d) },
		vague,
	} {
		r.descend(ctx, descents, wanted)
	}

	var fresh []*group
	for _, d := range descents {
		fresh = append(fresh, d.finish()...)
	}
	return fresh
}

func newDescent(p *partition, groups map[string]*group, now snapshot.Time) *descent {
	d := &descent{
		partition: p, newcomers: groups, reached: p.next,
		stepBytes: firstStepBytes, recordBytes: guessedRecordBytes,
		horizon: now, intact: true, lacking: map[*group]*lack{},
	}
	for _, g := range groups {
		d.suspect = d.suspect || g.Suspect
		if g.Managed {
			d.lacking[g] = &lack{generation: true, members: map[string]bool{}}
			for _, id := range g.Members {
				d.lacking[g].members[id] = true
			}
		}
	}
	return d
}

// takeFirstSteps reads the newest excerpt of each partition. The first few show whether a quota
// is in the way. If none is and the budget is ample, the rest share their fetches.
func (r *Reader) takeFirstSteps(ctx context.Context, descents []*descent) {
	unread := func(d *descent) bool { return len(d.excerpts) == 0 }
	scouts := descents[:min(len(descents), parallelReads)]
	r.descend(ctx, scouts, unread)
	free := !slices.ContainsFunc(scouts, func(d *descent) bool { return d.paused > 0 || unread(d) })
	for rest, shared := descents[len(scouts):], stepsPerFetch; len(rest) > 0; {
		some := rest[:min(len(rest), parallelReads*shared)]
		if free && r.backfillLeft() >= 2*int64(len(some))*firstStepBytes {
			r.fetchAhead(ctx, some, shared)
		}
		r.descend(ctx, some, unread)
		if rest = rest[len(some):]; !slices.ContainsFunc(some, func(d *descent) bool { return d.paused > 0 }) {
			shared = min(2*shared, maxStepBytes/firstStepBytes)
		}
	}
}

// fetchAhead makes the first fetch of each descent, with one request for many partitions of a leader.
func (r *Reader) fetchAhead(ctx context.Context, descents []*descent, shared int) {
	byLeader := map[int32][]*brokers.Read{}
	for _, d := range descents {
		if from := d.stepBack(d.stepBytes); from < d.reached {
			d.ahead = &brokers.Read{Log: d.log, Offset: from, MaxBytes: int32(d.bytesFrom(from))}
			byLeader[d.log.Leader] = append(byLeader[d.log.Leader], d.ahead)
		}
	}
	var requests sync.WaitGroup
	for _, reads := range byLeader {
		for some := range slices.Chunk(reads, shared) {
			var size int64
			for _, read := range some {
				size += int64(read.MaxBytes)
			}
			requests.Go(func() { r.fetch(ctx, size, some...) })
		}
	}
	requests.Wait()
}

// descend takes the wanted descents back a step at a time, in turns, so that
// they share the budget.
func (r *Reader) descend(ctx context.Context, descents []*descent, wanted func(*descent) bool) {
	done := func(d *descent) bool { return d.ended || !wanted(d) }
	for turn := slices.Clone(descents); len(turn) > 0; turn = slices.DeleteFunc(turn, done) {
		var steps errgroup.Group
		steps.SetLimit(parallelReads)
		for _, d := range turn {
			steps.Go(func() error {
				if !done(d) {
					r.step(ctx, d)
				}
				return nil
			})
		}
		_ = steps.Wait() // a step keeps its own error
	}
}

// step reads the excerpt before the oldest one so far.
func (r *Reader) step(ctx context.Context, d *descent) {
	// Half of what is left, so that an excerpt that is denser than expected still fits.
	size := min(d.stepBytes, r.backfillLeft()/2)
	from := d.stepBack(size)
	s, err := r.readExcerpt(ctx, d, from)
	if err != nil {
		d.ended = true
		if len(d.excerpts) == 0 {
			d.fail(err, len(d.newcomers) == len(d.groups))
		}
		return
	}

	if offsets := d.reached - from; offsets > 0 {
		// Compaction leaves ever fewer bytes to an offset, but not at once.
		d.recordBytes = max(float64(s.bytes)/float64(offsets), d.recordBytes/stepGrowth)
	}
	d.excerpts, d.reached = append(d.excerpts, s), from
	d.stepBytes = min(d.stepBytes*stepGrowth, maxStepBytes)
	d.ended = from <= d.start || size < minFetchBytes
	d.newest = max(d.newest, s.newest)
	if d.intact && s.solidFrom != 0 {
		d.horizon = s.solidFrom
	}
	if d.intact = d.intact && !s.gapped; d.intact && from == 0 {
		d.horizon = 0
	}
	d.tick(s, max(d.horizon, r.cutoff))
}

// stepBack gives the offset that lies about so many bytes before the oldest one read.
func (d *descent) stepBack(size int64) int64 {
	return max(d.reached-max(int64(float64(size)/d.recordBytes), 1), min(d.start, d.reached))
}

// bytesFrom is about what lies between an offset and the oldest one read. A fetch
// cannot name its last offset, so it asks for that much.
func (d *descent) bytesFrom(offset int64) int64 {
	return max(int64(float64(d.reached-offset)*d.recordBytes*1.05), minFetchBytes)
}

// fail records why no past could be read. Groups that are followed already go
// on, and otherwise the next Read starts from the end that the log has then.
func (p *partition) fail(err error, all bool) {
	if all {
		p.reset()
	}
	if all || !errors.Is(err, errBudget) && !isThrottled(err) {
		p.err = err
	}
}

func (r *Reader) backfillLeft() int64 {
	return r.options.Budget - r.options.Budget/followShare - r.spent.Load()
}

func (r *Reader) readExcerpt(ctx context.Context, d *descent, from int64) (*excerpt, error) {
	s := newExcerpt(d.newcomers, r.names, r.cutoff, from)
	live := 0
	for _, g := range d.newcomers {
		live += len(g.Live.Commits)
	}
	s.commits = make([]commit, 0, min(int64(live), d.reached-from))
	// Whatever a shared fetch did not bring is asked for again alone, which also names any failure.
	if ahead := d.ahead; ahead != nil {
		if d.ahead, d.paused = nil, max(d.paused, ahead.Paused); ahead.Err == nil && ahead.Offset == from {
			if err := s.digest(ahead.Answer.RecordBatches, d.reached); err != nil {
				return nil, err
			}
		}
	}
	for s.next < d.reached {
		size := min(max(d.bytesFrom(s.next), int64(s.bytes)/stepGrowth), 2*maxStepBytes, r.backfillLeft())
		if size <= 0 {
			return nil, errBudget
		}
		read := &brokers.Read{Log: d.log, Offset: s.next, MaxBytes: int32(size)}
		r.fetch(ctx, size, read)
		if d.paused = max(d.paused, read.Paused); read.Err != nil {
			return nil, read.Err
		}
		if err := s.digest(read.Answer.RecordBatches, d.reached); err != nil {
			return nil, err
		}
		if s.next == read.Offset && read.Paused > 0 {
			return nil, brokers.Throttled{Broker: d.log.Leader, Pause: read.Paused}
		}
		if s.next == read.Offset {
			return nil, fmt.Errorf("broker %d returned no records of %s", d.log.Leader, Topic)
		}
	}
	return s, nil
}

// fetch charges the budget in advance, so that parallel reads cannot overdraw it.
func (r *Reader) fetch(ctx context.Context, size int64, reads ...*brokers.Read) {
	r.spent.Add(size)
	r.pool.Fetch(ctx, int32(size), reads...)
	for _, read := range reads {
		if read.Err == nil {
			size -= int64(len(read.Answer.RecordBatches))
		}
	}
	r.spent.Add(-size)
}

// tick crosses off what an excerpt has supplied, given where the span starts.
func (d *descent) tick(s *excerpt, from snapshot.Time) {
	for i := range s.changes {
		c := &s.changes[i]
		lack := d.lacking[c.group]
		if lack == nil {
			continue
		}
		whole := c.kind == typeGeneration || c.kind == typeEpoch
		if c.kind == typeMember {
			delete(lack.members, c.member.ID)
		}
		if whole && (c.at < from || c.gone || isFirst(c.generation)) {
			lack.generation = false
		}
		if !lack.generation && len(lack.members) == 0 {
			delete(d.lacking, c.group)
		}
	}
}

// finish applies what was read, and returns the groups that now have a past.
func (d *descent) finish() []*group {
	if len(d.excerpts) == 0 {
		return nil
	}
	open := transactions{}
	for i, s := range slices.Backward(d.excerpts) {
		s.apply(open)
		d.excerpts[i] = nil
	}
	for producer, commits := range open {
		d.open[producer] = append(d.open[producer], commits...)
	}
	var groups []*group
	for _, g := range d.newcomers {
		g.membership.settle()
		g.backfilled, g.horizon = true, d.horizon
		groups = append(groups, g)
	}
	return groups
}
