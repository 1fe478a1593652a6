package rules

import (
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/report"
)

// purpose is what a step of a fix is for, where a pod gives it a command or a dump answers it.
type purpose int

const (
	toRestart purpose = iota
	toReadLog
	toLearnWhyItEnds
	// ifItPolls applies only if a dump shows the member inside its poll.
	ifItPolls
	purposes
)

// noStep is the index of a step that a fix does not have.
const noStep = -1

// adviseTo is [Finding.advise] for a step about the finding's member that has one of those purposes.
func (f *Finding) adviseTo(p purpose, format string, args ...any) {
	f.advise(format, args...)
	f.steps[p] = f.Fix[len(f.Fix)-1]
}

// stepTo finds the step with a purpose, unless it has been changed since.
func (f *Finding) stepTo(p purpose) int { return slices.Index(f.Fix, f.steps[p]) }

// dropStep takes the step with a purpose out of the fix.
func (f *Finding) dropStep(p purpose) {
	f.Fix = slices.DeleteFunc(f.Fix, func(step string) bool { return step == f.steps[p] })
}

// runAt is [Finding.run] for any step.
func (f *Finding) runAt(step int, command string) {
	earlier := len(filter(f.Commands, func(known string) bool {
		return slices.ContainsFunc(f.Fix[:step], func(words string) bool { return strings.HasSuffix(words, known) })
	}))
	f.Fix[step] = strings.TrimRight(f.Fix[step], ".:") + report.CommandMark + command
	f.Commands = slices.Insert(f.Commands, earlier, command)
}
