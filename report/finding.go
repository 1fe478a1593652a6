package report

import (
	"fmt"
	"slices"
)

// Severity says how urgent a finding is. Higher is worse.
type Severity int

// The severities.
const (
	Info Severity = iota + 1
	Warning
	Critical
)

var severityNames = []string{Info: "info", Warning: "warning", Critical: "critical"}

func (s Severity) String() string { return severityNames[s] }

// MarshalText writes the severity's name.
func (s Severity) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a severity's name.
func (s *Severity) UnmarshalText(text []byte) error {
	i := slices.Index(severityNames, string(text))
	if i < int(Info) {
		return fmt.Errorf("%q is not a severity; use info, warning or critical", text)
	}
	*s = Severity(i)
	return nil
}

// Confidence says how a finding is known.
type Confidence string

// The levels of confidence.
const (
	Observed Confidence = "observed" // the evidence states it
	Inferred Confidence = "inferred" // it is the best explanation of the evidence
)

// Finding is one thing that is wrong, or worth knowing.
type Finding struct {
	Rule       string     `json:"rule"`
	Severity   Severity   `json:"severity"`
	Confidence Confidence `json:"confidence"`
	Subject    Subject    `json:"subject"`
	// Summary is a short clause without a full stop. Details are whole
	// sentences: what was seen, then what follows from it.
	Summary string   `json:"summary"`
	Details []string `json:"details"`
	// Evidence has the figures behind the sentences.
	Evidence Evidence `json:"evidence"`
	// Alternatives are other causes that fit the evidence as well.
	Alternatives []Alternative `json:"alternatives"`
	// Fix is the steps to take, in order, and Edits the lines to change.
	Fix      []string `json:"fix"`
	Edits    []Edit   `json:"edits"`
	WontHelp []string `json:"wont_help"`
	// Commands has the shell commands with which steps of the fix end.
	Commands []string `json:"commands,omitempty"`

	// CausedBy is the fingerprint of the finding that explains this one. A
	// cause has no cause itself: symptoms fold one level deep.
	CausedBy *string `json:"caused_by"`
	// Fingerprint identifies a finding across runs: its rule, group, and
	// partition or config key; never a member or host.
	Fingerprint string `json:"fingerprint"`

	// AboutConfig says that it concerns the given consumer config, and Fatal
	// that a consumer with that config cannot start or join.
	AboutConfig bool `json:"about_config"`
	Fatal       bool `json:"fatal"`
	// Gating says that it fails the run. Excused says why it does not,
	// although it is severe enough: a waiver, the baseline or the gate.
	Gating  bool    `json:"gating"`
	Excused *string `json:"excused"`

	// Origin serves to find the run's shared causes, which is all that a report tells of it.
	Origin Origin `json:"-"`
}

// Subject is what a finding is about. Fields that do not apply are left out.
type Subject struct {
	MemberID string `json:"member_id,omitempty"`
	ClientID string `json:"client_id,omitempty"`
	Host     string `json:"host,omitempty"`
	Placement
	Topic     string `json:"topic,omitempty"`
	Partition *int32 `json:"partition,omitempty"`
	Broker    *int32 `json:"broker,omitempty"`
	Key       string `json:"key,omitempty"`
	File      string `json:"file,omitempty"`
	Line      int    `json:"line,omitzero"`
}

// Alternative is a cause that the evidence cannot tell from the one reported.
type Alternative struct {
	Rule    string `json:"rule"`
	Summary string `json:"summary"`
	// Settle says which further evidence would decide between them.
	Settle string `json:"settle"`
}

// Edit is a change to a config file, in that file's own syntax. Line is 0 for
// text to add, and Text is empty for a line to remove.
type Edit struct {
	File string `json:"file"`
	Line int    `json:"line"`
	Text string `json:"text"`
}
