package report

import "strings"

// CommandMark stands between the words of a step in [Finding.Fix] and its command.
const CommandMark = ": "

// Step is a step of a fix, with its command apart from its words.
type Step struct {
	// Text ends in a colon if there is a Command.
	Text, Command string
}

// Steps gives the fix for a format that shows each command on a line of its own.
func (f Finding) Steps() []Step {
	steps := make([]Step, len(f.Fix))
	for i, step := range f.Fix {
		steps[i].Text = step
		for _, command := range f.Commands {
			if text, found := strings.CutSuffix(step, CommandMark+command); found {
				steps[i] = Step{text + ":", command}
			}
		}
	}
	return steps
}
