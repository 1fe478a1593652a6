package measure

import (
	"cmp"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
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

// landmark is when a generation began, on the clock of Group.Now.
type landmark struct {
	at     snapshot.Time
	timing Timing
}

// placeEvents moves the events onto the clock of g.Now. A generation that is
// known by both clocks gives the exact shift. Failing that, a log is taken to
// be as fresh as it can be, so that trouble is never missed for want of a zone.
func (g *Group) placeEvents(events []LogEvent) {
	known := map[int32]landmark{}
	for _, generation := range g.Timeline.Generations {
		startKnown := generation.recorded || generation.Steps > 0
		if generation.Number > 0 && startKnown && known[generation.Number].at == 0 {
			known[generation.Number] = landmark{at: generation.At}
		}
	}
	learn := func(e *LogEvent) {
		if e.Kind == snapshot.LogGeneration && known[e.Generation].at == 0 {
			known[e.Generation] = landmark{e.At, e.Timing}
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

	// The clock that runs latest has the least room to move, so the others are set by it.
	slices.SortStableFunc(clocks, func(a, b logClock) int { return cmp.Compare(g.endOf(byClock[b]), g.endOf(byClock[a])) })
	for _, clock := range clocks {
		shift, timing, found := shiftByGeneration(byClock[clock], known)
		if !found {
			// Without a cluster, a log that stays where it is needs no apology.
			if shift = g.latestShift(byClock[clock], known); g.Snapshot.Taken != 0 || shift != 0 {
				timing = AtTheLatest
			}
		}
		if g.Snapshot.Taken == 0 {
			g.Now = max(g.Now, g.endOf(byClock[clock]).Add(shift))
		}
		for _, e := range byClock[clock] {
			e.At, e.Timing, g.Log.shifts[e.File] = e.At.Add(shift), timing, shift
			learn(e)
		}
	}
}

// endOf is the last time that a clock shows in the files of its events.
func (g *Group) endOf(events []*LogEvent) (end snapshot.Time) {
	for _, e := range events {
		end = max(end, g.lastBy(e))
	}
	return end
}

// lastBy is the last time in an event's file by that event's clock.
func (g *Group) lastBy(e *LogEvent) snapshot.Time {
	if file := g.logFile(e.File); file.Zoneless {
		return max(e.At, file.Last)
	}
	return e.At
}

func shiftByGeneration(events []*LogEvent, known map[int32]landmark) (shift time.Duration, timing Timing, found bool) {
	for _, e := range slices.Backward(events) {
		mark, marked := known[e.Generation]
		if e.Kind != snapshot.LogGeneration || !marked {
			continue
		}
		// A group that was deleted counts its generations again, so the times have to fit too.
		gap := mark.at.Sub(e.At)
		shift = gap.Round(zoneStep)
		fitsAZone, withinADay := (gap-shift).Abs() <= clockSkew, e.At < firstDate || gap.Abs() <= eastmost+westmost
		if fitsAZone && withinADay {
			return shift, mark.timing, true
		}
	}
	return 0, Timed, false
}

// latestShift is the largest by which no line is in the future, after its
// file was last written, or after a generation with a higher number.
func (g *Group) latestShift(events []*LogEvent, known map[int32]landmark) time.Duration {
	room := g.Now.Sub(events[0].At)
	// A file that starts after these end is most likely their sequel, if a quiet one.
	end := g.endOf(events)
	for _, file := range g.Snapshot.Log.Files {
		sameClock := file.Zoneless && end >= firstDate
		if sameClock && file.First >= end && !slices.Contains(file.Groups, g.Name) {
			room = min(room, g.Now.Sub(file.Last))
		}
	}
	var newest *LogEvent
	for _, e := range events {
		file, last := g.logFile(e.File), g.lastBy(e)
		room = min(room, g.Now.Sub(last))
		if file.Modified != 0 && g.Snapshot.Taken != 0 {
			room = min(room, file.Modified.Sub(last))
		}
		if e.Kind == snapshot.LogGeneration && (newest == nil || e.At > newest.At) {
			newest = e
		}
	}
	if newest != nil {
		for number, mark := range known {
			if number > newest.Generation {
				room = min(room, mark.at.Sub(newest.At))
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
