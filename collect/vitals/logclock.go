package vitals

import (
	"cmp"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/collect/snapshot"
)

const (
	// Every time zone is a multiple of zoneStep from UTC, and within these bounds.
	zoneStep           = 15 * time.Minute
	westmost, eastmost = 12 * time.Hour, 14 * time.Hour
	// clockSkew allows for hosts that disagree, and for a rebalance's last step.
	clockSkew = 2 * time.Minute
	// firstDate parts real dates from the days that a log without dates counts from 1970.
	firstDate = snapshot.Time(631_152_000_000) // 1990
)

// logClock is a clock by which lines without a zone were written. Rotated
// files share one, or the older would look as fresh as the newer. Brokers may
// have another than clients, and a file without dates has its own.
type logClock struct {
	broker bool
	file   string
}

func clockOf(e *LogEvent) logClock {
	if e.At < firstDate {
		return logClock{file: e.File}
	}
	return logClock{broker: e.Origin == snapshot.OriginBroker}
}

// endOfLogs is the present of a run without a cluster.
func endOfLogs(files []snapshot.LogFile) snapshot.Time {
	var zoned, zoneless snapshot.Time
	for _, file := range files {
		if file.Zoneless {
			zoneless = max(zoneless, file.Last)
		} else {
			zoned = max(zoned, file.Last)
		}
	}
	// A later end by more than any zone explains is really later.
	if zoned == 0 || zoneless.Sub(zoned) > eastmost {
		return cmp.Or(zoneless, snapshot.Time(0).Add(24*time.Hour))
	}
	return zoned
}

// placeEvents moves the events onto the clock of g.Now. A generation that is
// known by both clocks gives the exact shift. Failing that, a log is taken to
// be as fresh as it can be, so that trouble is never missed for want of a zone.
func (g *Group) placeEvents(events []LogEvent) {
	known := map[int32]snapshot.Time{}
	for _, round := range g.Churn.Rounds {
		if round.Number > 0 && (g.HasHistory() || round.Steps > 0) && known[round.Number] == 0 {
			known[round.Number] = round.At
		}
	}
	learn := func(e *LogEvent) {
		if e.Kind == snapshot.LogGeneration && e.Timing == Timed && known[e.Generation] == 0 {
			known[e.Generation] = e.At
		}
	}

	var clocks []logClock
	byClock := map[logClock][]*LogEvent{}
	for i := range events {
		e := &events[i]
		file := g.logFile(e.File)
		if e.At == 0 {
			e.At, e.Zoneless = file.First, file.Zoneless
		}
		switch clock := clockOf(e); {
		case e.At == 0:
			e.At, e.Timing = g.Now, Untimed
		case !e.Zoneless:
			learn(e)
		default:
			if byClock[clock] == nil {
				clocks = append(clocks, clock)
			}
			byClock[clock] = append(byClock[clock], e)
		}
	}

	for _, clock := range clocks {
		shift, exact := shiftByGeneration(byClock[clock], known)
		if !exact {
			shift = g.latestShift(byClock[clock], known)
		}
		for _, e := range byClock[clock] {
			e.At = e.At.Add(shift)
			g.Log.shifts[e.File] = shift
			// Without a cluster the first clock is as good as any: it tells the others.
			if !exact && (g.Snapshot.Taken != 0 || len(known) > 0 && shift != 0) {
				e.Timing = AtTheLatest
			}
		}
		for _, e := range byClock[clock] {
			learn(e)
		}
	}
}

func shiftByGeneration(events []*LogEvent, known map[int32]snapshot.Time) (shift time.Duration, found bool) {
	for _, e := range slices.Backward(events) {
		at := known[e.Generation]
		if e.Kind != snapshot.LogGeneration || at == 0 {
			continue
		}
		// A group that was deleted counts its generations again, so the times have to fit too.
		gap := at.Sub(e.At)
		if shift = gap.Round(zoneStep); (gap-shift).Abs() <= clockSkew && (e.At < firstDate || gap.Abs() <= eastmost+clockSkew) {
			return shift, true
		}
	}
	return 0, false
}

// latestShift is the largest by which no line is in the future, after its
// file was last written, or after a generation with a higher number.
func (g *Group) latestShift(events []*LogEvent, known map[int32]snapshot.Time) time.Duration {
	room := g.Now.Sub(events[0].At)
	var newest *LogEvent
	for _, e := range events {
		file, last := g.logFile(e.File), e.At
		if file.Zoneless {
			last = max(last, file.Last)
		}
		room = min(room, g.Now.Sub(last))
		if file.Modified != 0 && g.Snapshot.Taken != 0 {
			room = min(room, file.Modified.Sub(last))
		}
		if e.Kind == snapshot.LogGeneration && (newest == nil || e.At > newest.At) {
			newest = e
		}
	}
	if newest != nil {
		for number, at := range known {
			if number > newest.Generation {
				room = min(room, at.Sub(newest.At))
			}
		}
	}
	shift := (room + clockSkew - zoneStep/2).Round(zoneStep)
	if events[0].At < firstDate {
		return shift
	}
	if g.Snapshot.Taken == 0 && shift > westmost {
		return 0 // an old file beside a newer one
	}
	return max(-eastmost, min(shift, westmost))
}

func (g *Group) logFile(name string) *snapshot.LogFile {
	files := g.Snapshot.Log.Files
	if i := slices.IndexFunc(files, func(f snapshot.LogFile) bool { return f.Name == name }); i >= 0 {
		return &files[i]
	}
	return &snapshot.LogFile{Name: name}
}

// logSpan gives a file's first and last time on the clock of g.Now.
func (g *Group) logSpan(name string) (first, last snapshot.Time) {
	file := g.logFile(name)
	switch {
	case file.Last == 0:
		return g.Now, g.Now
	case file.Zoneless:
		return file.First.Add(g.Log.shifts[name]), file.Last.Add(g.Log.shifts[name])
	}
	return file.First, file.Last
}
