package logs

import (
	"bytes"
	"math"
	"slices"

	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// maxRemembered bounds each table of the parser. A full table starts afresh,
	// at the price of perhaps counting one event twice.
	maxRemembered = 4096
	// maxSightings is how many of Kafka's lines are put in order at once. They take some 10 MiB.
	maxSightings = 50_000
)

// parser turns each line of one log into a sighting, and hands them to the narrator.
type parser struct {
	file    snapshot.LogFile
	index   *index
	clock   clock
	streams map[string]*stream
	// names has the ids that have been read, since most come again and again.
	names     map[string]string
	sightings []sighting
	// lastDated is the latest line that had a full date.
	lastDated int64
	narrator  *narrator

	// While Java's config dumps are open, up to the last line that can belong
	// to one, lines without a known phrase need a look too.
	openDumps  int
	dumpsUntil int64
	texts      [][]byte
}

// stream is one process's share of a log.
type stream struct {
	name string
	// dump is the parser's, and process the narrator's.
	dump *dump
	process
}

func newParser(file snapshot.LogFile, kept *store) *parser {
	p := &parser{file: file, index: known(), streams: map[string]*stream{}, names: map[string]string{}}
	p.narrator = newNarrator(&p.file, kept)
	return p
}

// read takes the next line, and may overwrite it.
func (p *parser) read(line []byte) {
	p.file.Lines++
	streamName, line := cutStream(plain(line))
	record := jsonRecord(line)
	if p.clock.advance(line, record) {
		p.dateContinuations()
	}

	var found fields
	m, nearly := p.index.match(line, &found)
	inDump := p.openDumps > 0 && p.file.Lines <= p.dumpsUntil
	// Some JSON encoders escape the = and ' in a phrase.
	if m == nil && !inDump && (record == nil || !nearly && !bytes.Contains(record, []byte(`\u00`))) {
		return
	}
	s := p.stream(streamName)
	p.texts = append(p.texts[:0], line)
	if record != nil {
		p.texts = appendTexts(p.texts[:0], record)
	}
	if s.dump != nil && p.continueDump(s, m, p.texts) {
		return
	}

	recognised := false
	if record != nil && (m == nil || !hasLabels(m.origin)) {
		var inText fields
		for _, text := range p.texts {
			if inner, _ := p.index.match(text, &inText); inner != nil {
				m, recognised = nil, p.take(s, inner, text, &inText) || recognised
			}
		}
	}
	// The message is the line's own, although a layout may have put some JSON before it.
	if m != nil && p.take(s, m, line, &found) || recognised {
		p.file.Recognised++
		p.clock.vouch()
	}
	if len(p.sightings) >= maxSightings {
		p.handOver()
	}
}

// dateContinuations gives the current line's date to the lines before it that belong to it. An export that
// runs backwards has a stack trace before its message, and only the exporter's time, without a date, on both.
func (p *parser) dateContinuations() {
	now := p.clock.now
	for i := len(p.sightings) - 1; p.clock.exported && i >= 0 && p.sightings[i].line > p.lastDated; i-- {
		then := &p.sightings[i].stamp
		if now.at[forward].Sub(then.at[forward]).Abs() <= burstTime && now.at[dated].Sub(then.at[dated]).Abs() > 2*burstTime {
			*then = now
		}
	}
	p.lastDated = p.file.Lines
}

func (p *parser) stream(streamName []byte) *stream {
	s := p.streams[string(streamName)]
	if s == nil {
		s = &stream{name: name(streamName)}
		remember(p.streams, string(streamName), s)
	}
	return s
}

func (p *parser) name(text []byte) string {
	if len(text) == 0 {
		return ""
	}
	id, known := p.names[string(text)]
	if !known {
		id = name(text)
		remember(p.names, id, id)
	}
	return id
}

func remember[K comparable, V any](table map[K]V, key K, value V) {
	if len(table) >= maxRemembered {
		clear(table)
	}
	table[key] = value
}

// take notes a message, and reports whether it is known to be about a consumer group.
func (p *parser) take(from *stream, m *form, line []byte, found *fields) bool {
	if m.role == dumpEnd || m.role == dumpStart && m.origin == java {
		p.startDump(from, m, line, found[detail])
		return m.role == dumpStart
	}
	s := p.sighting(from, m)
	switch {
	case m.labelled:
		labelSets[m.origin].read(line, found)
	case m.origin == java:
		groupID, clientID, instanceID := javaPrefix(line)
		if len(groupID) > 0 {
			found[group] = groupID
		}
		if len(instanceID) > 0 {
			found[instance] = instanceID
		}
		s.client = p.name(clientID)
	case m.origin == librdkafka:
		s.handle, s.client = librdkafkaHandle(line)
	}
	s.group, s.member, s.instance = p.name(found[group]), p.name(found[member]), instanceName(found[instance])
	if n, _ := number(found[generation]); n <= math.MaxInt32 {
		s.generation = int32(n)
	}
	if !s.readDetail(found[detail]) {
		return false
	}
	if s.kind == noTopic {
		s.readRefusal(line, found[topic])
	}

	if s.kind != snapshot.LogMissedJoin {
		p.sightings = append(p.sightings, s)
		// Producers and brokers log their version in the same words, so the narrator counts that line.
		return m.role != setting && m.role != versionTag && m.role != sendFailed && !s.byProducer
	}
	for _, s.member = range memberNames(found[member]) {
		p.sightings = append(p.sightings, s)
	}
	return true
}

func (p *parser) sighting(from *stream, m *form) sighting {
	return sighting{form: m, stamp: p.clock.now, line: p.file.Lines, stream: from, kind: m.kind, cause: m.cause, reminder: m.reminder}
}

// readDetail takes from the free part of a message what its role needs, and reports whether the line concerns a consumer.
func (s *sighting) readDetail(text []byte) bool {
	switch s.role {
	case leave:
		s.kind = kindOfLeave(text)
	case trigger:
		if s.cause = causeOf(text); s.origin == broker {
			s.member = memberInReason(text)
		} else if s.cause == snapshot.CauseUnknown && s.origin == java && !answersGroup.Match(text) {
			s.cause = snapshot.CauseRejoin // the application's own words, from enforceRebalance
		} else if s.cause == snapshot.CauseUnknown {
			s.kind = "" // Every member logs every rebalance. Only the one that set it off has a cause to give.
			s.reminder = bytes.HasPrefix(text, []byte("group is already rebalancing"))
		}
	case versionTag:
		s.value = string(release.Find(text))
	case setting:
		s.value = settingValue(text)
	case badValue:
		key, _, _ := bytes.Cut(bytes.ReplaceAll(text, []byte(":"), []byte(",")), []byte(","))
		s.value = string(key)
		return slices.Contains(snapshot.ConsumerKeys(), s.value) // any other is as likely a producer's, or the broker's own
	default:
	}
	if s.kind == snapshot.LogGeneration && s.generation == 0 {
		s.kind = ""
	}
	return true
}

func (p *parser) handOver() {
	r := p.clock.reading()
	for i := 0; r == inner && i < len(p.sightings); i++ {
		p.clock.inner.date(&p.sightings[i].stamp)
	}
	p.narrator.tell(inOrder(p.sightings, r), r)
	p.sightings = p.sightings[:0]
}

// finish gives the facts about the file as a whole.
func (p *parser) finish() snapshot.LogFile {
	p.handOver()
	p.file.First, p.file.Last, p.file.Zoneless = p.clock.extent()
	p.narrator.finish()
	return p.file
}
