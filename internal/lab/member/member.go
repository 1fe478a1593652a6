package member

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/internal/lab"
)

// Kind is a kind of event in a member's life.
type Kind string

// The kinds of event.
const (
	Started  Kind = "started" // the client accepted its settings
	Assigned Kind = "assigned"
	Revoked  Kind = "revoked"
	Lost     Kind = "lost"
	Refused  Kind = "refused" // a join failed, and the client will try again
	Errored  Kind = "error"   // the member carries on
	Ended    Kind = "ended"   // Text is empty after a clean stop
)

// Event is something that a member's client told it.
type Event struct {
	At         time.Time
	Kind       Kind
	Partitions []Partition
	Text       string
}

// Member is one running consumer.
type Member struct {
	Spec   Spec
	Driver *Driver
	id     string

	mu        sync.Mutex
	unblocked *sync.Cond
	blocked   bool
	// way, if set, is the answer that begins the block.
	way         Answer
	waiting     int
	handlerTime time.Duration
	failing     map[Partition]bool
	handled     int
	events      []Event
}

func newMember(d *Driver, spec Spec) *Member {
	m := &Member{Spec: spec, Driver: d, handlerTime: spec.HandlerTime, failing: map[Partition]bool{}}
	m.unblocked = sync.NewCond(&m.mu)
	return m
}

func (m *Member) handle(record Record) Answer {
	m.mu.Lock()
	if way := m.way; m.blocked && way != "" {
		m.way = ""
		m.mu.Unlock()
		return way
	}
	m.waiting++
	for m.blocked {
		m.unblocked.Wait()
	}
	m.waiting--
	handlerTime, failing := m.handlerTime, m.failing[record.Partition]
	m.mu.Unlock()
	if failing {
		return Retry
	}
	time.Sleep(handlerTime)
	answer := Done
	if m.Spec.Handler != nil {
		answer = m.Spec.Handler(record)
	}
	if answer != Retry {
		m.change(func() { m.handled++ })
	}
	return answer
}

func (m *Member) change(edit func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	edit()
	m.unblocked.Broadcast()
}

// Block makes the handler hang on the next record, until Unblock.
func (m *Member) Block() { m.change(func() { m.blocked = true }) }

// BlockIn is Block for a thread dump to show: the member's own thread waits, as with [WaitOnQueue].
func (m *Member) BlockIn(way Answer) { m.change(func() { m.blocked, m.way = true, way }) }

// Unblock lets the handler carry on.
func (m *Member) Unblock() { m.change(func() { m.blocked = false }) }

// Poison makes the next record of a partition fail each time that it is tried, until Cure.
func (m *Member) Poison(partition Partition) { m.change(func() { m.failing[partition] = true }) }

// Cure ends Poison.
func (m *Member) Cure(partition Partition) { m.change(func() { delete(m.failing, partition) }) }

// SetHandlerTime changes how long each record takes.
func (m *Member) SetHandlerTime(d time.Duration) { m.change(func() { m.handlerTime = d }) }

// Hanging reports whether a record has run into Block.
func (m *Member) Hanging() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.waiting > 0
}

// Handled counts the records that the member has finished.
func (m *Member) Handled() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.handled
}

func (m *Member) note(kind Kind, text string) {
	event := Event{At: time.Now(), Kind: kind, Text: text}
	if kind == Assigned || kind == Revoked || kind == Lost {
		for field := range strings.FieldsSeq(text) {
			topic, partition, _ := strings.Cut(field, ":")
			event.Partitions = append(event.Partitions, Partition{topic, int32(number(partition))})
		}
	}
	m.change(func() { m.events = append(m.events, event) })
}

// Events returns the member's events of the given kinds, or all of them, oldest first.
func (m *Member) Events(kinds ...Kind) []Event {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.events), func(event Event) bool {
		return len(kinds) > 0 && !slices.Contains(kinds, event.Kind)
	})
}

// Partitions returns what the member believes that it holds. kafka-go does not tell.
func (m *Member) Partitions() []Partition {
	var held []Partition
	for _, event := range m.Events(Assigned, Revoked, Lost) {
		held = slices.DeleteFunc(held, func(p Partition) bool { return slices.Contains(event.Partitions, p) })
		if event.Kind == Assigned {
			held = append(held, event.Partitions...)
		}
	}
	return held
}

// Outcome is how a member's attempt to join ended.
type Outcome string

// The outcomes.
const (
	Joined      Outcome = "joined"
	JoinRefused Outcome = "refused"
	CannotStart Outcome = "cannot start"
)

// Outcome waits for the end of the member's first attempt to join. With a failure comes the
// client's error.
func (m *Member) Outcome(t testing.TB) (Outcome, string) {
	t.Helper()
	var ends []Event
	lab.WaitFor(t, "a member of "+m.Spec.Group+" to join or fail", func() bool {
		ends = m.Events(Assigned, Refused, Ended)
		return len(ends) > 0
	})
	switch {
	case ends[0].Kind == Assigned:
		return Joined, ""
	case len(m.Events(Started)) > 0:
		return JoinRefused, ends[0].Text
	default:
		return CannotStart, ends[0].Text
	}
}

// WaitJoined fails the test unless the member joins.
func (m *Member) WaitJoined(t testing.TB) {
	t.Helper()
	if outcome, text := m.Outcome(t); outcome != Joined {
		t.Fatalf("%s member of %s: %s: %s", m.Driver.Client, m.Spec.Group, outcome, text)
	}
}

// Stop closes the consumer as a clean shutdown does, and waits until it has.
func (m *Member) Stop(t testing.TB) {
	t.Helper()
	m.askToStop()
	lab.WaitFor(t, "a member of "+m.Spec.Group+" to stop", func() bool { return len(m.Events(Ended)) > 0 })
}

func (m *Member) askToStop() {
	m.Driver.send("stop", m.id)
	m.change(func() {
		m.blocked, m.handlerTime = false, 0
		clear(m.failing)
	})
}
