// Package grade holds a report against what was really done to a group.
//
// The lab's scorecard stages a group, writes down the Truth before kdoctor runs, and saves the
// run's snapshot beside it. This package's tests replay such pairs without a broker.
package grade

import (
	"fmt"
	"slices"

	"github.com/kdoctor/kdoctor/report"
)

// Truth is what was done to a group. None of it comes from kdoctor.
type Truth struct {
	// Causes are the rules that name the injected fault. A healthy group has none; a fault has
	// several where one mishap is truly both, as a blocked loop that gets its member evicted.
	Causes []string `json:"causes,omitempty"`
	// Tie is a rule whose evidence would be the same. Either may lead, if it names the other.
	Tie string `json:"tie,omitempty"`
	// LikeHealth says that without history a healthy scenario leaves the same evidence. Naming the
	// cause as info is then all that can be done, and counts as inconclusive.
	LikeHealth bool `json:"like_health,omitempty"`
	// Critical says that the group must not pass.
	Critical bool `json:"critical,omitempty"`
	// Subject holds what the first finding has to name. Empty fields are not compared.
	Subject report.Subject `json:"subject,omitzero"`
	// Present rules must have a finding, and Absent ones must not.
	Present []string `json:"present,omitempty"`
	Absent  []string `json:"absent,omitempty"`
	// SlowCommits says that commits come less often than every 30 s, which is too seldom to
	// decide on without history.
	SlowCommits bool `json:"slow_commits,omitempty"`
	// NeedsHistory says that what tells this group from a sick or a healthy twin happened before
	// the examination. Without whole history, the evidence is out of reach.
	NeedsHistory bool `json:"needs_history,omitempty"`
	// LooksLike are the rules that describe all that can be seen of the fault without whole history.
	LooksLike []string `json:"looks_like,omitempty"`
	// Unprovable says that only the records themselves would show that the group is healthy.
	Unprovable bool `json:"unprovable,omitempty"`
	// Second is another fault, on another member or partition. It must lead a family of its own.
	Second *Fault `json:"second,omitempty"`
	// State is what the member at fault is doing. A finding that lists what it may be doing must have it.
	State string `json:"state,omitempty"`
	// RestartWontHelp says that the fault would go on after a restart, or that there is none.
	RestartWontHelp bool `json:"restart_wont_help,omitempty"`
	// FormerClient once ran in the group and is gone, so the report must not take it for today's.
	FormerClient string `json:"former_client,omitempty"`
	// HealthyConsumers says that the fault is a broker's, so that no fix may simply restart or add consumers.
	HealthyConsumers bool `json:"healthy_consumers,omitempty"`
	// Shared is set for a run over several groups with one fault, which is all that is graded then.
	Shared *Shared `json:"shared,omitempty"`
}

// Fault is a rule that must fire, with what its finding has to name.
type Fault struct {
	Rule    string         `json:"rule"`
	Subject report.Subject `json:"subject,omitzero"`
}

// Run is one examination of a staged group.
type Run struct {
	Scenario string `json:"scenario"`
	Client   string `json:"client"`
	Broker   string `json:"broker"`
	Seed     uint64 `json:"seed"`
	// Staging gives the sizes, rates and timings that the seed chose.
	Staging string `json:"staging"`
	// History says that kdoctor was allowed to read it, and CutBy what kept it from being whole.
	History bool `json:"history"`
	CutBy   Cut  `json:"cut_by,omitempty"`
	// Void says what the lab measured if a starved machine kept the group from running as staged.
	Void string `json:"void,omitempty"`
	// Flags are those that bear on the verdict, and that a replay needs too.
	Flags []string `json:"flags,omitempty"`
	Truth Truth    `json:"truth"`
	// Fate is set where the lab followed the member after the examination.
	Fate *Fate `json:"fate,omitempty"`
}

// Cut is a way in which history falls short.
type Cut string

// The cuts.
const (
	Compaction Cut = "compaction"
	Budget     Cut = "budget"
)

// RunsFile lists the runs whose snapshots are in the same directory, a line of JSON for each.
const RunsFile = "runs.jsonl"

// SnapshotFile names the run's snapshot.
func (r Run) SnapshotFile() string { return r.Name() + ".snapshot.json.gz" }

// Name identifies the run among those of one seed.
func (r Run) Name() string {
	evidence := "no-history"
	if r.WholeHistory() {
		evidence = "history"
	} else if r.History {
		evidence = "short-history"
	}
	return r.Scenario + "." + r.Client + "." + evidence
}

// Sick reports whether a fault was injected.
func (r Run) Sick() bool { return len(r.Truth.Causes) > 0 }

// WholeHistory reports whether kdoctor could read all of the group's past.
func (r Run) WholeHistory() bool { return r.History && r.CutBy == "" }

// WithinReach reports whether the staging left evidence that this examination could find.
func (r Run) WithinReach() bool { return r.WholeHistory() || !r.Truth.NeedsHistory }

// mayDoubt reports whether nothing that this examination can read proves the group healthy.
func (r Run) mayDoubt() bool { return r.Truth.Unprovable || r.Truth.SlowCommits && !r.WholeHistory() }

// Mark is how well a report fits the truth.
type Mark string

// The marks.
const (
	Right        Mark = "right"
	Inconclusive Mark = "inconclusive"
	Wrong        Mark = "wrong"       // a sick group got another cause, or a detail is false
	Warned       Mark = "warned"      // a healthy group got a warning
	FalseAlarm   Mark = "false alarm" // a healthy group got a critical finding
	FalsePass    Mark = "false pass"  // a sick group passed
	Void         Mark = "void"        // the staging failed, so the report is not graded
)

// Result is a graded run.
type Result struct {
	Run
	Mark Mark
	// Why explains any mark but Right.
	Why string
	// First is the rule of the first finding above info, if there is one.
	First string
}

// Miss reports whether the result is one that no target allows. A sick group may be inconclusive
// without history, in a small share of runs; see Tally.
func (r Result) Miss() bool {
	switch {
	case r.Mark == Right, r.Mark == Void, !r.WithinReach():
		return false
	case r.Mark == Inconclusive && r.Sick():
		return r.WholeHistory()
	case r.Mark == Inconclusive, r.Mark == Warned:
		return !r.mayDoubt()
	default:
		return true
	}
}

// Grade holds the report of a run against its truth.
func (r Run) Grade(group report.Group) Result {
	result := Result{Run: r}
	first := headline(group)
	result.First = first.Rule
	switch {
	case r.Void != "":
		result.Mark, result.Why = Void, r.Void
	case !r.Sick():
		result.Mark, result.Why = gradeHealthy(group, first)
	case !r.WholeHistory() && slices.Contains(r.Truth.LooksLike, first.Rule):
		result.Mark, result.Why = Truth{Causes: r.Truth.LooksLike, Critical: r.Truth.Critical}.gradeSick(group, first)
	case r.Truth.Second != nil:
		result.Mark, result.Why = r.Truth.gradeBoth(group)
	default:
		result.Mark, result.Why = r.Truth.gradeSick(group, first)
	}
	if why := r.Truth.falseDetail(group); why != "" && result.Mark == Right {
		result.Mark, result.Why = Wrong, why
	}
	if why := r.falseAdvice(first); why != "" && (result.Mark == Right || result.Mark == Warned) {
		result.Mark, result.Why = Wrong, why
	}
	return result
}

// headline is the first finding if that is above info, and otherwise the zero value.
func headline(group report.Group) report.Finding {
	if len(group.Findings) > 0 && group.Findings[0].Severity > report.Info {
		return group.Findings[0]
	}
	return report.Finding{}
}

// gradeBoth takes the second fault's family out of the report, and grades what is left.
func (t Truth) gradeBoth(group report.Group) (Mark, string) {
	i := slices.IndexFunc(group.Findings, func(f report.Finding) bool {
		return f.Rule == t.Second.Rule && f.CausedBy == nil && f.Severity > report.Info && names(f.Subject, t.Second.Subject)
	})
	if i < 0 {
		mark, why := t.gradeSick(group, headline(group))
		if mark == Right {
			return Wrong, "no family is led by the second fault, " + t.Second.Rule
		}
		return mark, why
	}
	leader := group.Findings[i]
	group.Findings = slices.DeleteFunc(slices.Delete(slices.Clone(group.Findings), i, i+1), func(f report.Finding) bool {
		return f.CausedBy != nil && *f.CausedBy == leader.Fingerprint
	})
	first := headline(group)
	if first.Rule == "" && group.Verdict != report.Inconclusive {
		return Wrong, "only " + quote(leader)
	}
	return t.gradeSick(group, first)
}

func gradeHealthy(group report.Group, first report.Finding) (Mark, string) {
	switch {
	case first.Severity == report.Critical:
		return FalseAlarm, quote(first)
	case first.Severity == report.Warning:
		return Warned, quote(first)
	case group.Verdict != report.Pass:
		return Inconclusive, undecided(group)
	default:
		return Right, ""
	}
}

func (t Truth) gradeSick(group report.Group, first report.Finding) (Mark, string) {
	switch {
	case first.Rule != "" && t.Critical && group.Verdict == report.Pass:
		return FalsePass, "passed, with " + quote(first)
	case t.explainedBy(first) && !names(first.Subject, t.Subject):
		return Wrong, fmt.Sprintf("another subject in %s", quote(first))
	case t.explainedBy(first):
		return Right, ""
	case group.Verdict == report.Inconclusive && t.offeredBy(first):
		return Inconclusive, "only an alternative to " + quote(first)
	case first.Rule != "":
		return Wrong, quote(first)
	case group.Verdict == report.Inconclusive:
		return Inconclusive, undecided(group)
	case t.LikeHealth && len(group.Findings) > 0 && t.explainedBy(group.Findings[0]):
		return Inconclusive, quote(group.Findings[0])
	default:
		return FalsePass, "passed"
	}
}

func (t Truth) explainedBy(finding report.Finding) bool {
	if t.Tie == "" {
		return slices.Contains(t.Causes, finding.Rule)
	}
	named := []string{finding.Rule}
	for _, alternative := range finding.Alternatives {
		named = append(named, alternative.Rule)
	}
	return slices.Contains(named, t.Tie) && slices.Contains(named, t.Causes[0])
}

// offeredBy reports whether a finding gives the cause as an alternative to its own.
func (t Truth) offeredBy(finding report.Finding) bool {
	return slices.ContainsFunc(finding.Alternatives, func(a report.Alternative) bool { return slices.Contains(t.Causes, a.Rule) })
}

func names(got, want report.Subject) bool {
	return (want.MemberID == "" || want.MemberID == got.MemberID) &&
		(want.ClientID == "" || want.ClientID == got.ClientID) &&
		(want.Broker == nil || got.Broker != nil && *want.Broker == *got.Broker) &&
		(want.Partition == nil || got.Partition != nil && *want.Partition == *got.Partition)
}

func (t Truth) falseDetail(group report.Group) string {
	if group.Client != nil && t.FormerClient != "" && group.Client.Name == t.FormerClient {
		return "the client is given as " + t.FormerClient
	}
	for _, rule := range t.Present {
		if !slices.ContainsFunc(group.Findings, func(f report.Finding) bool { return f.Rule == rule }) {
			return "no " + rule
		}
	}
	for _, finding := range group.Findings {
		if slices.Contains(t.Absent, finding.Rule) {
			return "also " + quote(finding)
		}
		if step := needlessStep(finding); t.HealthyConsumers && step != "" {
			return "healthy consumers are told: " + step
		}
	}
	return ""
}

func quote(finding report.Finding) string {
	return fmt.Sprintf("%s %s: %s", finding.Severity, finding.Rule, finding.Summary)
}

func undecided(group report.Group) string {
	for _, rule := range group.Rules {
		if rule.Status == report.Unknown {
			return rule.Rule + " unknown: " + rule.Reason
		}
	}
	return "the verdict is " + string(group.Verdict)
}
