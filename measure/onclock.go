package measure

import (
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// freshWithin is how new a record must be to show that its topic is being written to now.
// It allows for a large cluster, whose logs are not looked up at less than 30 s ago.
const freshWithin = 35 * time.Second

// moveSamples puts what kdoctor saw of the group onto a clock that is ahead by the given offset.
func (g *Group) moveSamples(offset time.Duration) {
	if offset == 0 {
		return
	}
	live := *g.Live
	live.Samples, live.Views = slices.Clone(live.Samples), slices.Clone(live.Views)
	for i, t := range live.Samples {
		live.Samples[i] = t.Add(offset)
	}
	for i, view := range live.Views {
		live.Views[i].First, live.Views[i].Last = view.First.Add(offset), view.Last.Add(offset)
	}
	for _, p := range g.Partitions {
		p.sampled = moved(p.sampled, offset)
	}
	g.Live, g.History.Through = &live, g.History.Through.Add(offset)
}

// moveLogs puts a topic's logs onto the broker's clock: their sampled ends from kdoctor's
// clock, and their timestamps from that of the producers.
func (g *Group) moveLogs(e *timestampEvidence, producers ProducerClock) {
	offset := g.Clock.Offset
	if producers.Offset != 0 && e.newest != 0 {
		g.Clock.Producers = append(g.Clock.Producers, producers)
	}
	for _, p := range e.partitions {
		if p.Log == nil {
			continue
		}
		// The lookups of earlier releases reach only up to kdoctor's own clock.
		asked := min(p.Log.End[0].At, p.Log.End[0].At.Add(offset+producers.Offset))
		p.Fresh = producers.Known && e.newest >= asked.Add(-freshWithin)
		if p.stamped = p.Log; offset == 0 && producers.Offset == 0 {
			continue
		}
		log := &g.room.logs.take(1)[0]
		if *log = *p.Log; offset != 0 {
			log.Seen, log.Start, log.End, log.Stable = log.Seen.Add(offset), moved(log.Start, offset), moved(log.End, offset), moved(log.Stable, offset)
			p.stamped = &g.room.logs.take(1)[0]
			*p.stamped = *log
		}
		log.TimeIndex = g.room.entries.take(len(log.TimeIndex))[:0]
		for _, entry := range p.Log.TimeIndex {
			if entry.Asked = entry.Asked.Add(-producers.Offset); entry.Stamp != 0 {
				entry.Stamp = entry.Stamp.Add(-producers.Offset)
			}
			if producers.Known {
				log.TimeIndex = append(log.TimeIndex, entry)
			}
		}
		p.Log = log
	}
}

func moved(series snapshot.Series, offset time.Duration) snapshot.Series {
	series = slices.Clone(series)
	for i := range series {
		series[i].At = series[i].At.Add(offset)
	}
	return series
}
