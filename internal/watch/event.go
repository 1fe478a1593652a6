package watch

import (
	"bufio"
	"io"
	"time"

	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// Kind is what an event says.
type Kind string

// The kinds of event. Blind and Sighted are there so that silence can be
// trusted: they concern a group, or without one the whole watch.
const (
	Opened  Kind = "open"
	Changed Kind = "change"
	Closed  Kind = "close"
	Blind   Kind = "blind"
	Sighted Kind = "sighted"
	Ended   Kind = "end" // the gate has decided
)

// Event is one line of a piped watch.
type Event struct {
	Schema int       `json:"schema"`
	Time   time.Time `json:"time"`
	Kind   Kind      `json:"event"`
	Group  *string   `json:"group"`
	// Owner and Runbook are the group's, from the policy.
	Owner   string `json:"owner,omitempty"`
	Runbook string `json:"runbook,omitempty"`
	// SharedCause is the key of the cause that the finding has in common with those of other groups.
	SharedCause string `json:"shared_cause,omitempty"`
	// Since is when the finding opened, or when the group could no longer be judged.
	Since   *time.Time      `json:"since,omitempty"`
	Verdict report.Verdict  `json:"verdict,omitempty"`
	Reason  string          `json:"reason,omitempty"`
	Finding *report.Finding `json:"finding,omitempty"`
}

func newEvent(now time.Time, kind Kind, group *string) Event {
	return Event{Schema: report.Schema, Time: stamp(now), Kind: kind, Group: group}
}

func stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }

// WriteJSON writes each event as a line of JSON.
func WriteJSON(w io.Writer, events []Event) error {
	out := bufio.NewWriter(w)
	for _, e := range events {
		if e.Finding != nil {
			e.Finding = new(render.FindingForJSON(*e.Finding))
		}
		if err := render.JSONLine(out, e); err != nil {
			return err
		}
	}
	return out.Flush()
}

// WriteText writes each event as a line of a log for people.
func WriteText(w io.Writer, events []Event, o render.Options) error {
	p := render.NewPrinter(w, o)
	for _, e := range events {
		line := render.Faint(e.Time.Format(time.RFC3339)) + "  "
		if e.Group != nil {
			line += render.Bold(*e.Group) + "  "
		}
		line += e.text()
		if e.Owner != "" {
			line += "  " + render.Faint("owner "+e.Owner)
		}
		if e.Runbook != "" && e.Kind == Opened {
			line += "  " + render.Faint("runbook "+e.Runbook)
		}
		p.Line(line)
	}
	return p.Flush()
}

// text says what happened, without the time or the group.
func (e Event) text() render.Styled {
	lasted := ""
	if e.Since != nil {
		lasted = " after " + words.Duration(e.Time.Sub(*e.Since))
	}
	switch f := e.Finding; e.Kind {
	case Opened, Changed:
		verb := map[Kind]string{Opened: " opened as ", Changed: " changed, now "}[e.Kind]
		return render.BySeverity(f.Severity, f.Rule+verb+f.Severity.String()) + ": " + render.Plain(f.Summary)
	case Closed:
		return render.Good(f.Rule+" closed") + render.Plain(lasted+": "+e.Reason)
	case Blind:
		return render.Caution("cannot judge") + ": " + render.Plain(e.Reason)
	case Sighted:
		return render.Good("can judge again") + render.Plain(lasted)
	default:
		return render.Badge(e.Verdict) + " " + render.Plain(e.Reason)
	}
}
