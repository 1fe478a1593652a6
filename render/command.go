package render

import "regexp"

// commandIndent sets a command off from its step. It is all spaces, so that the whole line can be pasted.
const commandIndent = 8

// shellWords matches the words of a command, each with its quoted parts whole.
var shellWords = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\\.|\S)+`)

// command prints a command on a line of its own. A screen cuts off what is wider than
// itself, so there a long one goes on after a backslash, which a shell reads as the same line.
func (p page) command(command string) {
	const goesOn = ` \`
	indent := spaces(commandIndent)
	if !p.onScreen || commandIndent+Plain(command).Width() <= p.width {
		p.Line(indent + Accent(command))
		return
	}
	var lines []string
	room := p.width - commandIndent - len(goesOn)
	for _, word := range shellWords.FindAllString(command, -1) {
		switch last := len(lines) - 1; {
		case Plain(word).Width() > room:
			p.Hang(indent, Faint("(The command is too wide for this screen; kdoctor check prints it.)"))
			return
		case last >= 0 && Plain(lines[last]+" "+word).Width() <= room:
			lines[last] += " " + word
		default:
			lines = append(lines, word)
		}
	}
	for i, line := range lines {
		if i < len(lines)-1 {
			line += goesOn
		}
		p.Line(indent + Accent(line))
	}
}
