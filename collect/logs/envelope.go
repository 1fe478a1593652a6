package logs

import (
	"bytes"
	"encoding/json"
)

// plain undoes what a terminal or a web page adds to a line. It may overwrite it.
func plain(line []byte) []byte {
	if noBreakSpace := []byte("\u00a0"); bytes.Contains(line, noBreakSpace) {
		line = bytes.ReplaceAll(line, noBreakSpace, []byte(" "))
	}
	return stripColours(line)
}

// stripColours removes ANSI control sequences, in place.
func stripColours(line []byte) []byte {
	const escape = 0x1b
	first := bytes.IndexByte(line, escape)
	if first < 0 {
		return line
	}
	kept := line[:first]
	for i := first; i < len(line); i++ {
		if line[i] != escape {
			kept = append(kept, line[i])
			continue
		}
		// A sequence is the escape, a bracket, parameters and one letter.
		i += 2
		for i < len(line) && line[i] < '@' {
			i++
		}
	}
	return kept
}

// cutStream splits off the name that kubectl logs --prefix and docker compose
// logs put before each line. Lines of several streams may alternate.
func cutStream(line []byte) (name, rest []byte) {
	name, rest, _ = bytes.Cut(line, []byte(" "))
	name = name[:min(len(name), maxName)]
	if bytes.HasPrefix(name, []byte("[pod/")) {
		return name, rest
	}
	if rest, composed := bytes.CutPrefix(bytes.TrimLeft(rest, " "), []byte("| ")); composed && isServiceName(name) {
		return name, rest
	}
	return nil, line
}

// isServiceName tells "orders-1 | " from a layout that starts "info | " or "12:00:01 | ".
func isServiceName(name []byte) bool {
	switch string(name) {
	case "", "trace", "debug", "info", "warn", "warning", "error":
		return false
	}
	return 'a' <= name[0] && name[0] <= 'z'
}

// jsonRecord gives the JSON object that a line holds, perhaps after the time
// that kubectl or a container runtime put before it, or nil.
func jsonRecord(line []byte) []byte {
	const longestLeadIn = len("2006-01-02T15:04:05.999999999-07:00 stdout F {")
	start := bytes.IndexByte(line[:min(len(line), longestLeadIn)], '{')
	if start < 0 || !bytes.HasPrefix(bytes.TrimLeft(line[start+1:], " "), []byte(`"`)) {
		return nil
	}
	return line[start:]
}

// appendTexts appends the strings of a JSON record that could be a message.
// Encoders agree on no field names, so every string with a blank in it counts.
// A record within a string, as Docker wraps one, is opened too. A record that
// was cut short still gives what it has.
func appendTexts(texts [][]byte, record []byte) [][]byte {
	for {
		start := bytes.IndexByte(record, '"')
		if start < 0 {
			return texts
		}
		end, escaped := start+1, false
		for ; end < len(record) && record[end] != '"'; end++ {
			if record[end] == '\\' {
				end, escaped = end+1, true
			}
		}
		if end >= len(record) {
			return append(texts, record[start+1:])
		}
		text := record[start+1 : end]
		var unquoted string
		if escaped && json.Unmarshal(record[start:end+1], &unquoted) == nil {
			text = plain([]byte(unquoted))
		}
		if bytes.HasPrefix(text, []byte(`{"`)) {
			texts = appendTexts(texts, text)
		} else if bytes.IndexByte(text, ' ') >= 0 {
			texts = append(texts, text)
		}
		record = record[end+1:]
	}
}
