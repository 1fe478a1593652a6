package process

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// ledger follows each record of a topic from the producer to every handler
// that finishes it, in whichever member. A record's value is its index here.
type ledger struct {
	mu      sync.Mutex
	events  []event
	handled int         // events that have been finished at least once
	newest  map[int]int // by account, the last-sent event that has been finished
	calls   []call
}

// event is something that happened to an account. An account's events must be
// handled in the order in which they were sent.
type event struct {
	account int
	sent    time.Time
	handled bool
}

// call is one finished run of a handler.
type call struct {
	account            int
	partition          int32
	sent, began, ended time.Time
	// repeat says that the event had been finished before; late, that a later
	// event of its account had.
	repeat, late bool
}

func newLedger() *ledger { return &ledger{newest: map[int]int{}} }

// issue enters a new event and returns its record.
func (l *ledger) issue(account int) *kgo.Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = append(l.events, event{account: account, sent: time.Now()})
	return &kgo.Record{
		Key:   fmt.Appendf(nil, "account-%d", account),
		Value: binary.BigEndian.AppendUint64(nil, uint64(len(l.events)-1)),
	}
}

// finish enters a handler's call. It ignores a record that someone else wrote
// to the topic, as a user may who tries tools on a held cluster.
func (l *ledger) finish(r *kgo.Record, began time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var index uint64
	if _, err := binary.Decode(r.Value, binary.BigEndian, &index); err != nil || index >= uint64(len(l.events)) {
		return
	}
	e := &l.events[index]
	l.calls = append(l.calls, call{
		account: e.account, partition: r.Partition, sent: e.sent, began: began, ended: time.Now(),
		repeat: e.handled, late: int(index) < l.newest[e.account],
	})
	l.newest[e.account] = max(l.newest[e.account], int(index))
	if !e.handled {
		e.handled = true
		l.handled++
	}
}

// restart forgets every call, so that another group can read the same events.
func (l *ledger) restart() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.events {
		l.events[i].handled = false
	}
	l.handled, l.calls = 0, nil
	clear(l.newest)
}

// backlog counts the events that no handler has finished. Unlike lag by
// commits, it does not depend on when a consumer chooses to commit.
func (l *ledger) backlog() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.events) - l.handled
}

// backlogAt is what backlog was at some time.
func (l *ledger) backlogAt(t time.Time) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Both lists are in the order of time.
	sent := sort.Search(len(l.events), func(i int) bool { return !l.events[i].sent.Before(t) })
	ended := sort.Search(len(l.calls), func(i int) bool { return !l.calls[i].ended.Before(t) })
	for i := range ended {
		if !l.calls[i].repeat {
			sent--
		}
	}
	return sent
}

// span is a stretch of a run. Its end is excluded.
type span struct{ from, to time.Time }

func since(from time.Time) span { return span{from, time.Now()} }

func (s span) length() time.Duration { return s.to.Sub(s.from) }

func (s span) holds(t time.Time) bool { return !t.Before(s.from) && t.Before(s.to) }

func (s span) count(times []time.Time) (n int) {
	for _, t := range times {
		if s.holds(t) {
			n++
		}
	}
	return n
}

// sentIn counts the events sent in a span, and those of them that are still
// not finished.
func (l *ledger) sentIn(s span) (sent, unfinished int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.events {
		if s.holds(e.sent) {
			sent++
			if !e.handled {
				unfinished++
			}
		}
	}
	return sent, unfinished
}

// callsIn returns the calls that ended in a span, in that order.
func (l *ledger) callsIn(s span) []call {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.calls), func(c call) bool { return !s.holds(c.ended) })
}

// Delivery is what went wrong with records.
type Delivery struct {
	// Lost were sent and never handled, although the group had read to the end.
	Lost int `json:"lost"`
	// Repeated counts the calls for a record that had been handled already.
	Repeated int `json:"repeated"`
	// OutOfOrder counts the calls that ended after one for a later record of
	// the same key.
	OutOfOrder int `json:"out_of_order"`
}

// delivery judges a span. It is final once the group has read to the end.
func (l *ledger) delivery(s span) Delivery {
	var d Delivery
	_, d.Lost = l.sentIn(s)
	for _, c := range l.callsIn(s) {
		if c.repeat {
			d.Repeated++
		}
		if c.late {
			d.OutOfOrder++
		}
	}
	return d
}

// latencies gives, shortest first, the time from sending to the end of the
// first call for each record.
func latencies(calls []call) []time.Duration {
	var waits []time.Duration
	for _, c := range calls {
		if !c.repeat {
			waits = append(waits, c.ended.Sub(c.sent))
		}
	}
	slices.Sort(waits)
	return waits
}

// quantile picks from sorted durations; of none it is 0.
func quantile(sorted []time.Duration, q float64) time.Duration {
	if len(sorted) == 0 {
		return 0
	}
	return sorted[int(q*float64(len(sorted)-1))]
}
