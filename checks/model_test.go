package checks_test

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// This file is a model of a group and its topics, run in steps of a tenth of a
// second. It lets a test give a group an hour's past and a 45 s window in no
// time. It is not Kafka: the lab holds the same rules against real clients.

const (
	step = 100 * time.Millisecond
	// epoch is the time at which the check starts; all of a model's times are relative to it.
	epoch   snapshot.Time = 946_684_800_000
	horizon               = 46 * time.Second
	forever               = 1000 * time.Hour

	second = time.Second
	minute = time.Minute
)

// when says whether something holds at a time.
type when func(t time.Duration) bool

func between(from, to time.Duration) when {
	return func(t time.Duration) bool { return t >= from && t < to }
}

func since(from time.Duration) when { return between(from, forever) }

// every holds for length out of each period, within a span.
func every(period, length time.Duration, within when) when {
	return func(t time.Duration) bool { return within(t) && ((t%period)+period)%period < length }
}

func (w when) at(t time.Duration) bool { return w != nil && w(t) }

type topic struct {
	name       string
	partitions int
	// rate is in records a second. backlog is there before the group is born.
	rate    func(partition int, t time.Duration) float64
	backlog int
	// stampError is added to every record's timestamp.
	stampError time.Duration
	settings   snapshot.TopicSettings
	// markers is how many offsets at the end no consumer commits past.
	markers int64
	// openSince, if set, opens a transaction on partition 0.
	openSince *time.Duration
	// checkpoint, if set, is how often the producer commits; the last time was two thirds of it ago.
	checkpoint time.Duration

	logs [][]time.Duration // when each record arrived
	owed []float64
}

func steady(rate float64) func(int, time.Duration) float64 {
	return func(int, time.Duration) float64 { return rate }
}

func (t *topic) endAt(partition int, at time.Duration) int64 {
	log := t.logs[partition]
	if n := len(log); n == 0 || log[n-1] <= at {
		return int64(n)
	}
	return int64(sort.Search(len(log), func(i int) bool { return log[i] > at }))
}

func (t *topic) stableAt(partition int, at time.Duration) int64 {
	if t.openSince != nil && partition == 0 {
		at = min(at, *t.openSince)
	}
	if t.checkpoint > 0 {
		at -= (at + t.checkpoint*2/3 + forever) % t.checkpoint
	}
	return t.endAt(partition, at)
}

type place struct {
	topic     *topic
	partition int
}

type consumer struct {
	name, host, instance string
	topics               []string
	// speed is in records a second, and fetch how many it takes from one
	// partition before it turns to the next; 0 reads all side by side.
	speed float64
	fetch int
	// With rounds, it gets no new record until it has handled all that it had fetched from each partition.
	rounds bool
	// It commits every interval; unchanged offsets too if it recommits.
	interval  time.Duration
	recommits bool
	// With a batch, it takes up to so many of the records that wait, and commits only between batches.
	batch int
	// It leaves when it has been blocked for limit, unless it stays.
	limit, session time.Duration
	stays          bool
	// runs is when its process is up. It leaves cleanly unless it crashes.
	runs, blocked when
	crashes       bool
	paused        func(partition int, t time.Duration) bool
	// pace, if set, is the share of its speed that it has at a time. It handles no record that is younger than delay.
	pace  func(t time.Duration) float64
	delay time.Duration

	id                 string
	held               []place
	position           map[place]int64
	credit             float64
	turn, left, inHand int
	polled, nextCommit time.Duration
	fetched            time.Duration
}

type model struct {
	born      time.Duration
	topics    []*topic
	consumers []*consumer
	kind      snapshot.GroupType
	// selfManaged consumers never join.
	selfManaged bool
	// assignor deals out the partitions; nil is Range.
	assignor func(w *model, members []*consumer)
	// jitter, if set, varies the time between commits.
	jitter func(time.Duration) time.Duration
	// brokerAhead is added to every time in history.
	brokerAhead time.Duration
	// amend changes each sample, for what the model does not act out.
	amend func(*snapshot.Snapshot)
	// It runs in steps of tick until a time. observe, if set, is called after each step.
	tick, until time.Duration
	observe     func(now time.Duration)

	rebalanceAt *time.Duration
	joins       int
	generation  int32
	generations []snapshot.Generation
	views       []snapshot.View
	commits     map[place]snapshot.Series
}

// newModel is four healthy Java consumers, half an hour old, on eight partitions.
func newModel() *model {
	w := &model{born: -30 * minute, kind: snapshot.TypeClassic, tick: step, until: horizon}
	w.topics = []*topic{newTopic("orders", 8, 5)}
	w.scale(4)
	return w
}

func newTopic(name string, partitions int, rate float64) *topic {
	settings := snapshot.TopicSettings{Access: readable, Deletes: true, Retention: 168 * time.Hour}
	return &topic{name: name, partitions: partitions, rate: steady(rate), settings: settings}
}

func (w *model) scale(n int) {
	w.consumers = nil
	for i := range n {
		w.add(fmt.Sprintf("orders-%d", i+1), since(-forever))
	}
}

func (w *model) add(name string, runs when) *consumer {
	c := &consumer{
		name: name, host: "10.0.0." + name[len(name)-1:], topics: []string{"orders"}, runs: runs,
		speed: 200, interval: 5 * second, recommits: true, limit: 5 * minute, session: 45 * second,
	}
	w.consumers = append(w.consumers, c)
	return c
}

func (w *model) all(change func(*consumer)) {
	for _, c := range w.consumers {
		change(c)
	}
}

func (w *model) run() {
	w.commits = map[place]snapshot.Series{}
	for _, t := range w.topics {
		t.logs, t.owed = make([][]time.Duration, t.partitions), make([]float64, t.partitions)
		for p := range t.logs {
			t.logs[p] = slices.Repeat([]time.Duration{w.born - 2*time.Hour}, t.backlog)
		}
	}
	w.describe(w.born, snapshot.StateEmpty)
	for now := w.born; now <= w.until; now += w.tick {
		for _, t := range w.topics {
			for p := range t.logs {
				for t.owed[p] += t.rate(p, now) * w.tick.Seconds(); t.owed[p] >= 1; t.owed[p]-- {
					t.logs[p] = append(t.logs[p], now)
				}
			}
		}
		for _, c := range w.consumers {
			w.act(c, now)
		}
		if w.finishRebalance(now); w.observe != nil {
			w.observe(now)
		}
	}
}

func (w *model) act(c *consumer, now time.Duration) {
	up, polling := c.runs.at(now), c.runs.at(now) && !c.blocked.at(now)
	switch member := c.id != ""; {
	case !member && polling:
		w.joins++
		c.id, c.polled = fmt.Sprintf("%s-%04d", c.name, w.joins), now
		w.startRebalance(now)
	case !member:
	case !up && !c.crashes:
		w.commit(c, now)
		w.leave(c, now)
	case !up && now-c.polled >= c.session, up && !polling && !c.stays && now-c.polled >= c.limit:
		w.leave(c, now)
	case polling:
		c.polled = now
		if w.rebalanceAt == nil {
			w.consume(c, now)
			if c.inHand > 0 {
				break
			}
			if now >= c.nextCommit {
				w.commit(c, now)
			}
			c.inHand = min(c.batch, c.waiting(now))
		}
	}
}

func (w *model) consume(c *consumer, now time.Duration) {
	work := c.speed * w.tick.Seconds()
	if c.pace != nil {
		work *= c.pace(now)
	}
	c.credit += work
	for idle := 0; c.credit >= 1 && idle < len(c.held) && (c.batch == 0 || c.inHand > 0); {
		at := c.held[c.turn%len(c.held)]
		if !c.rounds || c.waiting(c.fetched) <= 0 {
			c.fetched = now
		}
		end := at.topic.stableAt(at.partition, c.fetched-c.delay) - at.topic.markers
		if c.position[at] >= end || (c.paused != nil && c.paused(at.partition, now)) {
			c.turn, c.left, idle = c.turn+1, c.fetch, idle+1
			continue
		}
		c.position[at]++
		c.credit, c.inHand, idle = c.credit-1, c.inHand-1, 0
		if c.left--; c.left <= 0 {
			c.turn, c.left = c.turn+1, c.fetch
		}
	}
	if c.credit = min(c.credit, 1); c.batch > 0 && c.inHand == 0 && work < 1 {
		c.credit = 0 // work on a batch starts when it has been taken
	}
}

func (c *consumer) waiting(now time.Duration) (records int) {
	for _, at := range c.held {
		records += int(max(0, at.topic.endAt(at.partition, now)-c.position[at]))
	}
	return records
}

func (w *model) commit(c *consumer, now time.Duration) {
	if c.nextCommit = now + c.interval; w.jitter != nil {
		c.nextCommit = now + w.jitter(c.interval)
	}
	for _, at := range c.held {
		if offset := c.position[at]; c.interval < forever && (c.recommits || offset != max(0, w.commits[at].Last().Offset)) {
			w.commits[at] = append(w.commits[at], snapshot.Point{At: epoch.Add(now), Offset: offset})
		}
	}
}

func (w *model) leave(c *consumer, now time.Duration) {
	c.id, c.held = "", nil
	w.startRebalance(now)
}

func (w *model) members() []*consumer {
	return slices.DeleteFunc(slices.Clone(w.consumers), func(c *consumer) bool { return c.id == "" })
}

func (w *model) startRebalance(now time.Duration) {
	if w.rebalanceAt == nil {
		w.rebalanceAt = &now
		for _, c := range w.members() {
			if c.runs.at(now) && !c.blocked.at(now) {
				w.commit(c, now)
			}
		}
	}
	w.describe(now, snapshot.StatePreparing)
}

// finishRebalance waits a second, and for every member to poll.
func (w *model) finishRebalance(now time.Duration) {
	members := w.members()
	if w.rebalanceAt == nil || (len(members) > 0 && now-*w.rebalanceAt < second) ||
		slices.ContainsFunc(members, func(c *consumer) bool { return c.polled < now }) {
		return
	}
	for _, c := range members {
		c.held, c.position, c.nextCommit, c.fetched = nil, map[place]int64{}, now+c.interval, now
	}
	if w.assignor == nil {
		w.assignor = byRange
	}
	w.assignor(w, members)
	for _, c := range members {
		for _, at := range c.held {
			c.position[at] = max(0, w.commits[at].Last().Offset)
		}
	}
	w.rebalanceAt, w.generation = nil, w.generation+1
	state := snapshot.StateStable
	if len(members) == 0 {
		state = snapshot.StateEmpty
	}
	w.describe(now, state)
	generation := snapshot.Generation{At: epoch.Add(now), Number: w.generation, Type: w.kind, Assignor: "range"}
	for _, c := range members {
		m := c.describe(true)
		m.SessionTimeout, m.RebalanceTimeout = c.session, c.limit
		generation.Members = append(generation.Members, m)
	}
	if !w.selfManaged {
		w.generations = append(w.generations, generation)
	}
}

func byRange(w *model, members []*consumer) {
	for _, t := range w.topics {
		readers := slices.DeleteFunc(slices.Clone(members), func(c *consumer) bool { return !slices.Contains(c.topics, t.name) })
		next := 0
		for i, c := range readers {
			for range (t.partitions + len(readers) - 1 - i) / len(readers) {
				c.held, next = append(c.held, place{t, next}), next+1
			}
		}
	}
}

func (w *model) describe(now time.Duration, state snapshot.State) {
	view := snapshot.View{First: epoch.Add(now), State: snapshot.StateEmpty}
	if !w.selfManaged {
		view.State = state
		for _, c := range w.members() {
			view.Members = append(view.Members, c.describe(state == snapshot.StateStable))
		}
	}
	if view.State == snapshot.StateStable {
		view.Assignor = "range"
	}
	w.views = append(w.views, view)
}

func (c *consumer) describe(stable bool) snapshot.Member {
	m := snapshot.Member{ID: c.id, InstanceID: c.instance, ClientID: c.name, Host: c.host}
	if !stable {
		return m
	}
	m.Topics = c.topics
	for _, at := range c.held {
		if n := len(m.Assigned); n == 0 || m.Assigned[n-1].Topic != at.topic.name {
			m.Assigned = append(m.Assigned, snapshot.TopicPartitions{Topic: at.topic.name})
		}
		last := &m.Assigned[len(m.Assigned)-1]
		last.Partitions = append(last.Partitions, int32(at.partition))
	}
	return m
}
