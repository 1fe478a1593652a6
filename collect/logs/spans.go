package logs

import (
	"cmp"
	"slices"

	"github.com/kdoctor/kdoctor/snapshot"
)

// shape is how a time is written and what stands before it. A layout gives
// every line's time the same shape, and a time that a payload mentions has another.
type shape struct {
	lead, separator byte
	undated, zoned  bool
	// alone says that the line has nothing after the time, as in rows that were copied from a web page.
	alone bool
}

// leadOf sorts the text before a time into a few classes. It is 0 for the start of a line.
func leadOf(text []byte) byte {
	switch n := len(text); {
	case n == 0, n == 1 && (text[0] == '[' || text[0] == '"'):
		return 0
	case n > 1 && text[n-1] == ' ' && 'a' <= text[n-2] && text[n-2] <= 'z':
		return 'a' // a word
	case text[n-1] > '~' || isLetter(text[n-1]) || isDigit(text[n-1]):
		return '0'
	default:
		return text[n-1]
	}
}

// span is the extent of the times of one shape.
type span struct {
	shape
	first, last [readings]snapshot.Time
	lines       int64
	// vouched says that one of Kafka's own lines has a time of this shape.
	vouched bool
}

// spans finds the oldest and newest line of a log, in whatever order its lines come.
type spans []*span

func (all *spans) add(s shape, now *stamp) *span {
	i := slices.IndexFunc(*all, func(known *span) bool { return known.shape == s })
	if i < 0 {
		i, *all = len(*all), append(*all, &span{shape: s, first: now.at})
	}
	found := (*all)[i]
	for r, at := range now.at {
		found.first[r], found.last[r] = min(found.first[r], at), max(found.last[r], at)
	}
	found.lines++
	return found
}

// goByDates reports whether the log is timed by full dates. Kafka's own lines decide, if they have times.
func (all spans) goByDates() bool {
	var datedLines, undatedLines int64
	vouchedUndated := false
	for _, s := range all {
		switch {
		case s.undated:
			undatedLines, vouchedUndated = undatedLines+s.lines, vouchedUndated || s.vouched && s.lead == 0
		case s.vouched:
			return true
		default:
			datedLines += s.lines
		}
	}
	return !vouchedUndated && datedLines >= undatedLines
}

// extent gives the times of the oldest and the newest line.
func (all spans) extent(r reading) (first, last snapshot.Time, zoneless bool) {
	own := slices.DeleteFunc(slices.Clone(all), func(s *span) bool { return s.undated == (r == dated || r == inner) })
	if slices.ContainsFunc(own, func(s *span) bool { return s.vouched }) {
		own = slices.DeleteFunc(own, func(s *span) bool { return s.alone && !s.vouched }) // the page may be in another zone
	}
	if len(own) == 0 {
		return 0, 0, false
	}
	// A second layout, such as that of a library's own logger, starts its lines with the time and has a fair share of them.
	const fairShare = 10
	most := slices.MaxFunc(own, func(a, b *span) int { return cmp.Compare(a.lines, b.lines) }).lines
	own = slices.DeleteFunc(own, func(s *span) bool { return !s.vouched && s.lines < most && (s.lead != 0 || s.lines*fairShare < most) })

	// librdkafka's own lines have a zone where the application's around them may not.
	var zonedLead int64
	for _, s := range own {
		if s.zoned {
			zonedLead += s.lines
		} else {
			zonedLead -= s.lines
		}
	}
	for _, s := range own {
		if s.zoned == (zonedLead >= 0) {
			first, last = min(cmp.Or(first, s.first[r]), s.first[r]), max(last, s.last[r])
		}
	}
	return first, last, zonedLead < 0
}
