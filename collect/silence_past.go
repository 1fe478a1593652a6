package collect

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/collect/internal/brokers"
	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	day = 24 * time.Hour
	// A topic that has been silent for longer than its weekly cycle is out of use.
	longestSilence = 7 * day

	// The search for the newest record looks up so many times in each of so many
	// rounds, and stops when it is known to one part in newestParts of its age.
	searchWays, searchRounds = 4, 4
	newestParts              = 100

	// Gaps are looked for in the longest few logs. One that they share may not be the topic's, so gaps are never too short.
	gapLogs = 4
	// dayLookups are spread over the last day of traffic: a pause of an hour is found, and so are shorter ones that recur.
	dayLookups = 48
	// intoPause is how far into an earlier pause, that began at the same time of the hour or the day, a lookup falls.
	intoPause = snapshot.SilentAfter / 2
)

// A question is some times to look up in some logs of a topic.
type question struct {
	logs  []*log
	times []snapshot.Time
	// take is given the answers for one time, one for each log.
	take func(answers []brokers.Lookup)
}

// ask puts the questions of all topics in one round, and returns the topics for which each was answered.
func (c *Collector) ask(ctx context.Context, topics []*quietTopic, questionsOf func(*quietTopic) []question) []*quietTopic {
	var lookups []brokers.Lookup
	questions := make([][]question, len(topics))
	place := map[brokers.Log]int{}
	for i, t := range topics {
		questions[i] = questionsOf(t)
		for _, l := range t.logs {
			place[l.Log] = len(lookups)
			for _, q := range questions[i] {
				if slices.Contains(q.logs, l) {
					for _, at := range q.times {
						lookups = append(lookups, brokers.Lookup{Log: l.Log, Time: at})
					}
				}
			}
		}
	}
	c.pool.LookUp(ctx, brokers.Uncommitted, lookups)
	var answered []*quietTopic
	for i, t := range topics {
		var err error
		for _, q := range questions[i] {
			for range q.times {
				answers := make([]brokers.Lookup, len(q.logs))
				for j, l := range q.logs {
					answers[j], err = lookups[place[l.Log]], cmp.Or(err, lookups[place[l.Log]].Err)
					place[l.Log]++
				}
				if err == nil {
					q.take(answers)
				}
			}
		}
		if err != nil {
			t.conclude(topicAccess(err, t.Name))
		} else {
			answered = append(answered, t)
		}
	}
	return answered
}

// findNewest dates each topic's newest record, and returns the topics that are silent.
func (c *Collector) findNewest(ctx context.Context, topics []*quietTopic) []*quietTopic {
	for round := range searchRounds {
		topics = c.ask(ctx, topics, func(t *quietTopic) []question { return t.searchForNewest(round == 0) })
		topics = slices.DeleteFunc(topics, func(t *quietTopic) bool {
			// Records that were seen to arrive with old timestamps do not date the silence.
			replayed := t.grew != 0 && t.grew.Sub(t.ours(t.newest)) > snapshot.SilentAfter && round == searchRounds-1
			if t.newest == 0 || replayed {
				t.conclude(absent(noPast))
				return true
			}
			return t.hasRecentRecord()
		})
	}
	return topics
}

// searchForNewest looks up ages at even ratios between the bounds of the newest record.
func (t *quietTopic) searchForNewest(first bool) []question {
	oldest := max(t.newest, t.now.Add(-longestSilence))
	if t.nothingSince.Sub(oldest) <= t.now.Sub(oldest)/newestParts {
		return nil
	}
	q := question{logs: t.logs, take: func(answers []brokers.Lookup) {
		newest := slices.MaxFunc(answers, func(a, b brokers.Lookup) int { return cmp.Compare(a.Stamp, b.Stamp) }).Stamp
		if t.newest = max(t.newest, newest); newest == 0 {
			t.nothingSince = min(t.nothingSince, answers[0].Time)
		}
	}}
	if first && t.newest == 0 {
		q.times = append(q.times, oldest)
	}
	longest, shortest := t.now.Sub(oldest).Seconds(), max(t.now.Sub(t.nothingSince), snapshot.SilentAfter/2).Seconds()
	for way := range searchWays {
		age := longest * math.Pow(shortest/longest, float64(way+1)/(searchWays+1))
		q.times = append(q.times, t.now.Add(-time.Duration(age*float64(time.Second))))
	}
	return []question{q}
}

// readPasts looks for earlier gaps: first where loads and pauses that follow the clock
// would have left one, and for a topic that shows none, all over its last day.
func (c *Collector) readPasts(ctx context.Context, topics []*quietTopic) {
	topics = c.ask(ctx, topics, func(t *quietTopic) []question {
		t.past.First = t.newest
		times := []snapshot.Time{t.newest.Add(intoPause - time.Hour), t.newest.Add(-day / 2)}
		for back := day; back <= longestSilence; back += day {
			times = append(times, t.newest.Add(intoPause-back))
		}
		return []question{t.gapsAt(times)}
	})
	topics = slices.DeleteFunc(topics, func(t *quietTopic) bool {
		usual := t.past.LongestWait >= t.now.Sub(t.newest)
		if usual {
			t.conclude(readable)
			t.due = t.ours(t.newest).Add(t.past.LongestWait)
		}
		return usual
	})
	topics = c.ask(ctx, postpone(topics, lookupsPerRound/(dayLookups*gapLogs)), func(t *quietTopic) []question {
		span := min(day, t.newest.Sub(t.past.First))
		times := make([]snapshot.Time, dayLookups)
		for i := range times {
			// Multiples of the golden ratio spread evenly, and keep step with no schedule.
			_, share := math.Modf(float64(i+1) * math.Phi)
			times[i] = t.newest.Add(-time.Duration(share * float64(span)))
		}
		return []question{t.gapsAt(times), {t.logs, []snapshot.Time{t.newest.Add(-time.Hour)}, t.countSince}}
	})
	for _, t := range topics {
		t.conclude(readable)
	}
}

var readable = snapshot.Access{Status: snapshot.StatusOK}

// gapsAt asks how long the next record took to come at each of some times.
func (t *quietTopic) gapsAt(times []snapshot.Time) question {
	logs := t.logs[:min(len(t.logs), gapLogs)]
	return question{logs, times, func(answers []brokers.Lookup) {
		next, hadRecords := t.newest, false
		for i, answer := range answers {
			next, hadRecords = min(next, cmp.Or(answer.Stamp, next)), hadRecords || answer.Offset < 0 || answer.Offset > logs[i].start
		}
		// The time before a topic's oldest record is no gap.
		if t.past.First = min(t.past.First, next); hadRecords {
			t.past.Lookups, t.past.LongestWait = t.past.Lookups+1, max(t.past.LongestWait, next.Sub(answers[0].Time))
		}
	}}
}

func (t *quietTopic) countSince(answers []brokers.Lookup) {
	for i, answer := range answers {
		if answer.Offset >= 0 {
			t.past.LastHour += max(0, t.logs[i].end-answer.Offset)
		}
	}
}
