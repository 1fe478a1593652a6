package logs

import (
	"bytes"
	"iter"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

const day = 24 * time.Hour

// reading is a way to tell the time in a log. Which one is right shows only
// in the log as a whole, so the clock keeps all of them.
type reading int

const (
	dated    reading = iota // by the times that have a full date
	inner                   // by those that lines have of their own after an exporter's; see innerClock
	forward                 // by the others, in a log that runs oldest first
	backward                // by the others, in a log that runs newest first
	readings
)

// stamp is the time of a line by each reading.
type stamp struct {
	at [readings]snapshot.Time
	// zoned says that the dated time names its zone, and innerZoned that the inner one does.
	zoned, innerZoned bool
	// beforeRecord says that the dated time stands before the line's JSON, which may have another.
	beforeRecord bool
}

// by gives the time and whether it lacks a zone; see snapshot.LogEvent.Zoneless.
func (s stamp) by(r reading) (at snapshot.Time, zoneless bool) {
	zoned := r == dated && s.zoned || r == inner && s.innerZoned
	return s.at[r], s.at[r] != 0 && !zoned
}

// clock follows the time through one log. A line without a time, such as one
// of a stack trace, has that of the line before it.
type clock struct {
	now stamp
	// own is the span that the current line's own time went into, or nil.
	own   *span
	spans spans
	inner innerClock
	// rest is what follows the current line's dated time in its text.
	rest []byte
	// exported says that the current line has a time without a date before its own.
	exported bool
	// wholeLine says that the current line has no JSON, so that a text is all of it.
	wholeLine bool

	calendar calendar
	// firstDay is the first date without a year. The others are taken to be within half a year of it.
	firstDay time.Time
	// timeOfDay is the latest time without a date. Each direction counts the midnights that the
	// log has passed, and the time that it has travelled, if it runs that way.
	timeOfDay time.Duration
	midnights [readings]int
	travelled [readings]time.Duration
}

// timeFields are the names under which JSON encoders put the time: Logstash and ECS,
// Docker, logback and Quarkus, zap, Serilog, log4j 2, Python, Splunk and journald.
var timeFields = [][]byte{
	[]byte(`"@timestamp"`), []byte(`"time"`), []byte(`"timestamp"`), []byte(`"ts"`), []byte(`"@t"`), []byte(`"Timestamp"`),
	[]byte(`"timeMillis"`), []byte(`"epochSecond"`), []byte(`"asctime"`), []byte(`"_time"`), []byte(`"__REALTIME_TIMESTAMP"`),
}

// timeValues gives the text of each of a record's timeFields.
func timeValues(record []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, field := range timeFields {
			if _, value, found := bytes.Cut(record, field); found {
				if value, _, _ = bytes.Cut(bytes.TrimLeft(value, `: "`), []byte(`"`)); !yield(value) {
					return
				}
			}
		}
	}
}

// advance moves to the time of a line, and reports whether that has a full date. record is the JSON in the line, if any.
func (c *clock) advance(line, record []byte) bool {
	c.own, c.inner.current, c.rest, c.wholeLine = nil, nil, nil, record == nil
	inFront := c.inText(line[:len(line)-len(record)])
	if !inFront && (record == nil || !c.inRecord(record)) {
		return false
	}
	if c.now.beforeRecord = inFront; !inFront {
		c.rest = nil
	}
	c.inner.advance(&c.now, c.rest, record)
	return true
}

func (c *clock) inRecord(record []byte) bool {
	for value := range timeValues(record) {
		if hasDate := c.inText(value); c.own != nil {
			return hasDate
		}
	}
	return c.inText(record)
}

// inText takes the time in a text, and reports whether it has a full date.
func (c *clock) inText(text []byte) bool {
	if len(text) == 0 || text[0] == '\t' {
		return false
	}
	if at, ok := sinceEpoch(bytes.TrimPrefix(text, []byte(`"`))); ok {
		c.rest = bytes.TrimLeft(text, `"0123456789.`)
		return c.setDated(at, shape{zoned: true})
	}
	// An exporter's time may lack the date that the line's own has.
	for rest, tries := text, 2; tries > 0 && text[0] != '%'; tries-- {
		start, timeOfDay, after, ok := findTimeOfDay(rest)
		if !ok {
			break
		}
		start += len(text) - len(rest)
		date, dateStart, hasDate := c.calendar.dateBefore(text[:start])
		switch {
		case hasDate && date.Year() != 0:
			offset, zoned := zone(after)
			c.rest = after
			s := shape{lead: leadOf(text[:dateStart]), separator: text[start-1], zoned: zoned, alone: c.wholeLine && len(after) == 0}
			return c.setDated(snapshot.At(date).Add(timeOfDay-offset), s)
		case c.own != nil:
		case hasDate:
			c.setYearless(date, timeOfDay, shape{undated: true, lead: leadOf(text[:dateStart]), separator: text[start-1]})
		default:
			c.setTimeOfDay(timeOfDay, shape{undated: true, lead: leadOf(text[:start])})
		}
		rest = after
	}
	c.rest = nil
	at, ok := librdkafkaTime(text)
	return ok && c.setDated(at, shape{zoned: true, separator: '|'})
}

func (c *clock) setDated(at snapshot.Time, s shape) bool {
	c.now.at[dated], c.now.zoned, c.exported = snapshot.Stamp(int64(at)), s.zoned, c.own != nil
	c.own = c.spans.add(s, &c.now)
	return true
}

// setYearless puts a date into a leap year before any real date.
func (c *clock) setYearless(date time.Time, timeOfDay time.Duration, s shape) {
	const year, halfYear = 1980, 183 * day
	date = date.AddDate(year, 0, 0)
	if c.firstDay.IsZero() {
		c.firstDay = date
	}
	if apart := date.Sub(c.firstDay); apart > halfYear {
		date = date.AddDate(-1, 0, 0)
	} else if apart < -halfYear {
		date = date.AddDate(1, 0, 0)
	}
	at := snapshot.At(date).Add(timeOfDay)
	c.now.at[forward], c.now.at[backward] = at, at
	c.own = c.spans.add(s, &c.now)
}

func (c *clock) setTimeOfDay(timeOfDay time.Duration, s shape) {
	if c.now.at[forward] == 0 {
		c.timeOfDay = timeOfDay
	}
	c.step(forward, timeOfDay-c.timeOfDay)
	c.step(backward, c.timeOfDay-timeOfDay)
	c.timeOfDay = timeOfDay
	// Going back starts late enough to stay after 1970, and early enough to be no real date.
	const lastDay = 3650
	c.now.at[forward] = snapshot.Stamp((time.Duration(1+min(c.midnights[forward], lastDay))*day + timeOfDay).Milliseconds())
	c.now.at[backward] = snapshot.Stamp((time.Duration(max(1, lastDay-c.midnights[backward]))*day + timeOfDay).Milliseconds())
	c.own = c.spans.add(s, &c.now)
}

func (c *clock) step(direction reading, by time.Duration) {
	// Threads write a little out of order, and summer time ends; any larger step the wrong way is another day.
	if by < -time.Hour {
		c.midnights[direction]++
		by += day
	}
	c.travelled[direction] += by.Abs()
}

// vouch notes that the current line is one of Kafka's, so that its time is none that a payload mentions.
func (c *clock) vouch() {
	if c.own != nil {
		c.own.vouched = true
	}
	c.inner.vouch(&c.now, c.rest)
}

// reading gives the reading that fits the lines so far.
func (c *clock) reading() reading {
	switch {
	case c.inner.counts() && c.spans.goByDates():
		return inner
	case c.spans.goByDates():
		return dated
	case c.travelled[backward] < c.travelled[forward]/2: // oldest first is the rule, so it has the benefit of the doubt
		return backward
	}
	return forward
}

// extent gives the times of the oldest and the newest line.
func (c *clock) extent() (first, last snapshot.Time, zoneless bool) {
	if r := c.reading(); r != inner {
		return c.spans.extent(r)
	}
	return c.inner.extent()
}
