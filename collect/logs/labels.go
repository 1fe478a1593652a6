package logs

import (
	"bytes"
	"slices"

	"github.com/kdoctor/kdoctor/snapshot"
)

// labelSet has the names that a client gives to the values that it passes to its logger.
type labelSet struct {
	group, member, instance, generation string
	// afterGroup are the labels that the client puts next after the group.
	afterGroup []string
}

var labelSets = map[snapshot.LogOrigin]labelSet{
	franzGo: {group: "group", member: "member_id", instance: "instance_id", generation: "generation", afterGroup: []string{"err", "member_id"}},
	kafkaJS: {group: "groupId", member: "memberId", afterGroup: []string{"memberId", "retryCount", "stack"}},
}

// hasLabels reports whether one message of a client may lie in several fields of a JSON record.
func hasLabels(origin snapshot.LogOrigin) bool { return labelSets[origin].group != "" }

// quoting is what JSON, and JSON within JSON, put around a label or a value.
const quoting = `\"`

// read fills in the fields from a line that has them as "label: value, ", as label=value, or in JSON.
func (l labelSet) read(line []byte, found *fields) {
	found[member], _ = labelled(line, l.member)
	found[instance], _ = labelled(line, l.instance)
	found[generation], _ = labelled(line, l.generation)

	// The application's logger may add a value of its own under the same label. The client's
	// is the only one, or else the one that the client's next label follows.
	var values [][]byte
	for value, rest := labelled(line, l.group); rest != nil; value, rest = labelled(rest, l.group) {
		next := bytes.TrimLeft(rest, quoting+", ")
		if slices.ContainsFunc(l.afterGroup, func(label string) bool { return bytes.HasPrefix(next, []byte(label)) }) {
			found[group] = value
			return
		}
		values = append(values, value)
	}
	if len(values) == 1 {
		found[group] = values[0]
	}
}

// labelled finds the first value with a label. rest is what follows it, and nil if there is none.
func labelled(line []byte, label string) (value, rest []byte) {
	for label != "" {
		before, after, found := bytes.Cut(line, []byte(label))
		if !found {
			break
		}
		line = after
		after = bytes.TrimLeft(after, quoting)
		standsAlone := len(before) > 0 && bytes.IndexByte([]byte(" \t\"{"), before[len(before)-1]) >= 0
		inErrorText := bytes.HasSuffix(before, []byte("to access ")) // "Not authorized to access group: Group authorization failed"
		if !standsAlone || inErrorText || len(after) == 0 || after[0] != ':' && after[0] != '=' {
			continue
		}
		after = bytes.TrimLeft(after[1:], " ")
		value = bytes.TrimLeft(after, quoting+"'")
		head := value[:min(len(value), maxName+1)]
		end := len(firstWord(head))
		if closing := bytes.IndexAny(head, quoting+"'"); len(value) < len(after) && closing >= 0 {
			end = closing
		}
		return value[:end], value[end:]
	}
	return nil, nil
}
