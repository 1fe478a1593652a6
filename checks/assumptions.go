package checks

import (
	"fmt"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/words"
)

// noticeableOffset is the difference between two clocks that is worth a note.
const noticeableOffset = 10 * time.Second

// assumptions says what the measures took for granted or had to correct.
func assumptions(g *measure.Group) []string {
	var notes []string
	if offset := g.Clock.Offset; offset.Abs() >= noticeableOffset {
		notes = append(notes, "The broker's clock is about "+aheadOrBehind(offset)+" this machine's. Times in the timeline are the broker's.")
	}
	reference := "this machine's clock"
	if g.History.Access.OK() {
		reference = "the broker's clock"
	}
	for _, producers := range g.Clock.Producers {
		if !producers.Known {
			notes = append(notes, fmt.Sprintf("The timestamps of %s do not follow %s, so they were set aside.", producers.Topic, reference))
		} else if producers.Offset.Abs() >= noticeableOffset {
			notes = append(notes, fmt.Sprintf("The timestamps of %s are about %s %s; ages allow for that.", producers.Topic, aheadOrBehind(producers.Offset), reference))
		}
	}
	var marked, restoring, inLine []string
	for _, p := range g.Whole.Partitions {
		switch {
		case p.Unread == measure.AssumedMarker && p.LagKnown() && !p.Waits():
			marked = append(marked, p.Name())
		case p.Unread == measure.AwaitingState:
			restoring = append(restoring, p.Name())
		case longInLine(g, p):
			inLine = append(inLine, p.Name())
		}
	}
	if len(inLine) > 0 {
		notes = append(notes, fmt.Sprintf("No commit has moved %s of late. That is assumed to be a wait for a turn while other backlogs are worked off; "+
			"a stuck partition looks the same until those have caught up.", words.List(inLine)))
	}
	if len(restoring) > 0 {
		notes = append(notes, "Kafka Streams is restoring the state of "+words.List(restoring)+", and reads no record there until that is done.")
	}
	if len(marked) > 0 {
		notes = append(notes, fmt.Sprintf("The one unread offset on %s%s is assumed to be a transaction marker, or a record that was handled and whose own offset was committed.",
			words.Agree(len(marked), "", "each of "), words.List(marked)))
	}
	if stale := g.Staleness(); stale > time.Second {
		notes = append(notes, "This group is described as it was "+words.Duration(stale)+" before the time of the report, when it was last sampled.")
	}
	return notes
}

// longInLine reports whether a partition has stood still for long, and passes only as waiting for its turn.
func longInLine(g *measure.Group, p *measure.Partition) bool {
	long := p.Age > measure.SlowBatch && p.SinceProgress.AtLeast > g.AssignmentOf(p).CommitInterval.Allowance()
	return long && g.AwaitsTurn(p) && !g.TurnIsLate(p)
}

func aheadOrBehind(offset time.Duration) string {
	if offset < 0 {
		return words.Duration(-offset) + " behind"
	}
	return words.Duration(offset) + " ahead of"
}
