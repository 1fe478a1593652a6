package render

import (
	"bytes"
	"io"
	"runtime"
	"slices"
	"strconv"
	"sync"

	quick "github.com/goccy/go-json"

	"github.com/kdoctor/kdoctor/report"
)

// groupsPerPiece makes a piece of output large enough to be worth a write.
const groupsPerPiece = 16

// noPartitions is the field into which a group's partitions are put. Inside a
// string its quotes would be escaped, and no list before it has that name.
var noPartitions = []byte(`"partitions":[]`)

// A piece is the lines of some groups. It is encoded while earlier ones are
// written, so the document is never in memory.
type piece struct {
	text, line bytes.Buffer
	// group is the one being encoded, and topics and owners are the names in its partitions.
	group          report.Group
	topics, owners quoted
	err            error
	encoding       sync.WaitGroup
}

// writeGroupLines writes the groups as the elements of a list, one to a line.
func writeGroupLines(w io.Writer, groups []report.Group) error {
	pieces := make([]piece, 2*runtime.GOMAXPROCS(0))
	var err error
	flush := func(p *piece) {
		if p.encoding.Wait(); err == nil {
			err = p.err
		}
		if err == nil {
			_, err = p.text.WriteTo(w)
		}
	}
	started := 0
	for some := range slices.Chunk(groups, groupsPerPiece) {
		p, first := &pieces[started%len(pieces)], started == 0
		if flush(p); err != nil {
			break
		}
		p.encoding.Go(func() { p.err = p.encode(some, first) })
		started++
	}
	for i := range pieces {
		flush(&pieces[(started+i)%len(pieces)])
	}
	return err
}

func (p *piece) encode(groups []report.Group, first bool) error {
	for i, g := range groups {
		if i > 0 || !first {
			p.text.WriteByte(',')
		}
		partitions := g.Partitions
		g.Partitions = nil
		p.line.Reset()
		p.group = withEmptyLists(g)
		if err := quick.NewEncoder(inertJSON{&p.line}).Encode(&p.group); err != nil {
			return err
		}
		inside := bytes.Index(p.line.Bytes(), noPartitions) + len(noPartitions) - 1
		p.text.Write(p.line.Next(inside))
		p.text.Write(p.appendPartitions(p.text.AvailableBuffer(), partitions))
		p.text.Write(p.line.Bytes())
	}
	return nil
}

// appendPartitions writes what encoding/json would, in a fifth of the time:
// partitions are nine tenths of a large report.
func (p *piece) appendPartitions(out []byte, partitions []report.Partition) []byte {
	topics, owners := p.topics.emptied(), p.owners.emptied()
	for i := range partitions {
		p := &partitions[i]
		if i > 0 {
			out = append(out, ',')
		}
		out = topics.append(append(out, `{"topic":`...), &p.Topic)
		out = strconv.AppendInt(append(out, `,"partition":`...), int64(p.Partition), 10)
		out = appendInt(append(out, `,"committed":`...), p.Committed)
		out = appendInt(append(out, `,"start":`...), p.Start)
		out = appendInt(append(out, `,"end":`...), p.End)
		out = appendInt(append(out, `,"lag":`...), p.Lag)
		if out = append(out, `,"lag_seconds":`...); p.LagSeconds == nil {
			out = append(out, "null"...)
		} else {
			out = strconv.AppendFloat(out, *p.LagSeconds, 'f', -1, 64)
		}
		out = owners.append(append(out, `,"member_id":`...), p.MemberID)
		out = append(strconv.AppendBool(append(out, `,"leftover":`...), p.Leftover), '}')
	}
	return out
}

func appendInt(out []byte, n *int64) []byte {
	if n == nil {
		return append(out, "null"...)
	}
	return strconv.AppendInt(out, *n, 10)
}

// quoted remembers the JSON of names that come again and again, and most often several times in a row.
type quoted struct {
	known    map[string][]byte
	last     string
	lastText []byte
	texts    bytes.Buffer
}

// emptied forgets the names and keeps the memory.
func (q *quoted) emptied() *quoted {
	if clear(q.known); q.known == nil {
		q.known = map[string][]byte{}
	}
	q.texts.Reset()
	q.lastText = nil
	return q
}

func (q *quoted) append(out []byte, name *string) []byte {
	if name == nil {
		return append(out, "null"...)
	}
	if q.lastText != nil && *name == q.last {
		return append(out, q.lastText...)
	}
	if q.last, q.lastText = *name, q.known[*name]; q.lastText == nil {
		before := q.texts.Len()
		raw, _ := quick.Marshal(name) // a string always can be
		_, _ = inertJSON{&q.texts}.Write(raw)
		q.lastText = q.texts.Bytes()[before:]
		q.known[*name] = q.lastText
	}
	return append(out, q.lastText...)
}
