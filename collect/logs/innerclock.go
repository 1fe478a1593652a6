package logs

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// promptExport is the delay up to which an exporter's time is as good as the line's own.
	promptExport = 2 * time.Second
	// Every time zone is a multiple of zoneStep from UTC, and at most widestZone from it.
	zoneStep, widestZone = 15 * time.Minute, 14 * time.Hour
)

// innerClock follows the times that lines have of their own, after the one that an exporter put in
// front. That one may be the time at which a backlog of lines was shipped, hours after they were written.
type innerClock struct {
	calendar calendar
	spans    spans
	// current is the span of the current line's own time, or nil.
	current *span
	// column is the earliest time that has a cell of a table to itself in the current line, if that is before the first.
	column snapshot.Time
	// delay is the exporter's on the latest line whose own time is trusted, and newestDelay that on the newest such line.
	delay, newestDelay time.Duration
	newest             snapshot.Time
	// first is the delay that each shape was first seen with. differs says that the exporter's times will not do.
	first   map[shape]time.Duration
	differs bool
	// inKafkas says that one of Kafka's lines has a second time, and plainKafkas that one has a level and no such time.
	inKafkas, plainKafkas bool
	// bareLast is the exporter's latest time on a line that has none of its own.
	bareLast snapshot.Time
}

// messageFields are the names under which exporters put the line that they have wrapped in JSON.
var messageFields = [][]byte{
	[]byte(`message":`), []byte(`log":`), []byte(`msg":`), []byte(`line":`), []byte(`textPayload":`), []byte(`_raw":`), []byte(`body":`), []byte(`MESSAGE":`),
}

// messageIn gives the rest of a record from the start of its message, or nil.
func messageIn(record []byte) []byte {
	for _, field := range messageFields {
		if _, value, found := bytes.Cut(record, field); found {
			if message, isText := bytes.CutPrefix(bytes.TrimLeft(value, " "), []byte(`"`)); isText {
				return message
			}
		}
	}
	return nil
}

// advance looks for the line's own time in what follows the exporter's, and sets it in now.
func (c *innerClock) advance(now *stamp, rest, record []byte) {
	c.current, now.at[inner] = nil, 0
	if c.newest != 0 {
		now.at[inner] = now.at[dated].Add(-c.delay)
	}
	switch c.column = 0; {
	case c.inText(now, rest), c.inRecord(now, record):
	case c.column != 0:
		c.set(now, c.column, shape{zoned: now.zoned})
	default:
		c.bareLast = max(c.bareLast, now.at[dated])
	}
}

func (c *innerClock) inRecord(now *stamp, record []byte) bool {
	if record == nil {
		return false
	}
	if message := messageIn(record); message != nil {
		if bytes.HasPrefix(message, []byte(`{\"`)) {
			return c.inField(now, bytes.ReplaceAll(message, []byte(`\"`), []byte(`"`)))
		}
		if message, _, _ = bytes.Cut(message, []byte(`"`)); c.inText(now, message) {
			return true
		}
	}
	if now.beforeRecord {
		return c.inField(now, record)
	}
	return c.inEarlierField(now, record)
}

// inEarlierField is for an exporter that has merged its fields with the application's. A line is written before it is shipped.
func (c *innerClock) inEarlierField(now *stamp, record []byte) bool {
	if bytes.Count(record, []byte("ime")) < 2 { // nearly all of timeFields have these letters
		return false
	}
	for value := range timeValues(record) {
		if at, zoned, _ := c.timeIn(value); zoned && now.zoned && at < now.at[dated] {
			c.set(now, at, shape{zoned: true})
			return true
		}
	}
	return false
}

// inField takes the time of a record that the application wrote.
func (c *innerClock) inField(now *stamp, record []byte) bool {
	for value := range timeValues(record) {
		if at, zoned, ok := c.timeIn(value); ok {
			c.set(now, at, shape{zoned: zoned})
			c.trust(now)
			return true
		}
	}
	return false
}

// timeIn reads the value of a field, if it is a time with a full date.
func (c *innerClock) timeIn(value []byte) (at snapshot.Time, zoned, ok bool) {
	if at, ok := sinceEpoch(value); ok {
		return at, true, true
	}
	start, timeOfDay, after, _ := findTimeOfDay(value)
	date, _, hasDate := c.calendar.dateBefore(value[:start])
	if !hasDate || date.Year() == 0 {
		return 0, false, false
	}
	offset, zoned := zone(after)
	return snapshot.At(date).Add(timeOfDay - offset), zoned, true
}

var level = regexp.MustCompile(`\b(TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b`)

func levelFollows(text []byte) bool { return level.Match(text[:min(len(text), longestLeadIn/4)]) }

// inText takes a time that starts a message. One that a payload mentions comes after a word, or after the level.
func (c *innerClock) inText(now *stamp, text []byte) bool {
	if at, ok := librdkafkaTime(text); ok {
		c.set(now, at, shape{zoned: true, separator: '|'})
		c.trust(now)
		return true
	}
	// A table may have further columns of times.
	const mostColumns = 3
	for rest, tries := text, mostColumns; tries > 0; tries-- {
		start, timeOfDay, after, ok := findTimeOfDay(rest)
		if !ok {
			break
		}
		date, dateStart, hasDate := c.calendar.dateBefore(rest[:start])
		if !hasDate || date.Year() == 0 || !startsMessage(text[:len(text)-len(rest)+dateStart]) {
			break
		}
		offset, zoned := zone(after)
		at, s := snapshot.At(date).Add(timeOfDay-offset), shape{lead: leadOf(rest[:dateStart]), separator: rest[start-1], zoned: zoned}
		if rest = after; endsCell(after) {
			if zoned == now.zoned && at < cmp.Or(c.column, now.at[dated]) {
				c.column = at
			}
			continue
		}
		if c.set(now, at, s); c.current.vouched || levelFollows(after) {
			c.trust(now)
		}
		return true
	}
	return false
}

// endsCell reports whether nothing but its zone follows a time in its cell.
func endsCell(after []byte) bool {
	after = bytes.TrimLeft(after, "Z+-:0123456789")
	return len(after) == 0 || bytes.IndexByte([]byte("\",;"), after[0]) >= 0 || after[0] == '\t' && !levelFollows(after[:min(len(after), len("\tWARNING\t"))])
}

func startsMessage(before []byte) bool {
	lead := bytes.TrimRight(before, `["`)
	if len(lead) == 0 || bytes.IndexByte([]byte(",;\t"), lead[len(lead)-1]) >= 0 {
		return !bytes.Contains(before, []byte("{")) // a cell of a table
	}
	return lead[len(lead)-1] == ' ' && leadOf(lead) != 'a' && !level.Match(before)
}

func (c *innerClock) set(now *stamp, at snapshot.Time, s shape) {
	now.at[inner], now.innerZoned = snapshot.Stamp(int64(at)), s.zoned
	c.current = c.spans.add(s, now)
}

// vouch notes that the current line is one of Kafka's. rest follows its first time.
func (c *innerClock) vouch(now *stamp, rest []byte) {
	c.inKafkas = c.inKafkas || c.current != nil
	c.plainKafkas = c.plainKafkas || c.current == nil && levelFollows(rest)
	c.trust(now)
}

// counts reports whether the log is to be dated by the second times. If Kafka's own lines show that
// the first is the logger's, the second ones are those of payloads.
func (c *innerClock) counts() bool { return c.differs && (c.inKafkas || !c.plainKafkas) }

// trust notes that the current line's second time is its own.
func (c *innerClock) trust(now *stamp) {
	if c.current == nil {
		return
	}
	c.current.vouched, c.delay = true, now.at[dated].Sub(now.at[inner])
	if now.at[inner] >= c.newest {
		c.newest, c.newestDelay = now.at[inner], c.delay
	}
	if c.first == nil {
		c.first = map[shape]time.Duration{}
	}
	zones, known := c.first[c.current.shape]
	if !known {
		if !now.zoned || !now.innerZoned {
			zones = max(-widestZone, min(c.delay.Round(zoneStep), widestZone))
		}
		c.first[c.current.shape] = zones
	}
	c.differs = c.differs || (c.delay-zones).Abs() > promptExport
}

// date gives a time to a line that has only the exporter's, and came before the first with one of its own.
func (c *innerClock) date(s *stamp) {
	if s.at[inner] == 0 && s.at[dated] != 0 {
		_, _, zoneless := c.extent()
		s.at[inner], s.innerZoned = s.at[dated].Add(-c.newestDelay), !zoneless
	}
}

// extent gives the times of the oldest and the newest line.
func (c *innerClock) extent() (first, last snapshot.Time, zoneless bool) {
	first, last, zoneless = slices.DeleteFunc(slices.Clone(c.spans), func(s *span) bool { return !s.vouched }).extent(inner)
	if c.bareLast != 0 {
		last = max(last, c.bareLast.Add(-c.newestDelay))
	}
	return first, last, zoneless
}
