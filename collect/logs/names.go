package logs

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"
)

// maxName is longer than any real id: Kafka allows 249 bytes for an instance
// id, and a member id adds a UUID to that.
const maxName = 300

// name gives an id as a string. Text that is no id, as where two writers'
// lines ran into each other, gives "": it could be anything, also a secret.
func name(text []byte) string {
	if len(text) > maxName || !utf8.Valid(text) {
		return ""
	}
	for _, c := range text {
		if c < ' ' || c == '"' || c == '=' || c == ';' {
			return ""
		}
	}
	return string(text)
}

// instanceName reads an instance id, also out of Scala's Option and Java's Optional.
func instanceName(text []byte) string {
	for _, wrapper := range []string{"Some(", "Optional["} {
		if inner, wrapped := bytes.CutPrefix(text, []byte(wrapper)); wrapped && len(inner) > 0 {
			return name(inner[:len(inner)-1])
		}
	}
	if id := name(text); id != "None" && id != "null" && id != "Optional.empty" {
		return id
	}
	return ""
}

// memberNames reads one member id, or a collection of them as Scala or Java prints it.
func memberNames(text []byte) []string {
	if start := bytes.IndexAny(text, "(["); start >= 0 {
		text = bytes.TrimRight(text[start+1:], ")]. ")
	}
	var ids []string
	for id := range bytes.SplitSeq(text, []byte(", ")) {
		ids = append(ids, name(id))
	}
	return ids
}

// memberInReason finds the member that a broker blames for a rebalance.
func memberInReason(reason []byte) string {
	reason, _, _ = bytes.Cut(reason, []byte("; client reason"))
	for _, lead := range []string{"request for (", "ember ", "eader "} {
		if _, rest, found := bytes.Cut(reason, []byte(lead)); found {
			if end := bytes.IndexAny(rest, " ,)"); end >= 0 {
				return name(rest[:end])
			}
		}
	}
	return ""
}

// clientOfMember gives what a coordinator put before the UUID of a classic
// member's id: its client id or, for a static member, its instance id.
func clientOfMember(id string) string {
	const suffix = len("-01234567-0123-0123-0123-0123456789ab")
	if len(id) <= suffix || id[len(id)-suffix] != '-' || strings.Count(id[len(id)-suffix:], "-") != 5 {
		return ""
	}
	return id[:len(id)-suffix]
}

// javaPrefix reads "[Consumer instanceId=i, clientId=c, groupId=g] ".
func javaPrefix(line []byte) (groupID, clientID, instanceID string) {
	before, after, found := bytes.Cut(line, []byte(", groupId="))
	groupText, _, closed := bytes.Cut(after, []byte("] "))
	before, clientText, named := cutLast(before, "clientId=")
	if !found || !closed || !named || string(groupText) == "null" {
		return "", "", ""
	}
	if _, instanceText, static := cutLast(before, " instanceId="); static {
		instanceID = name(bytes.TrimSuffix(instanceText, []byte(", ")))
	}
	return name(groupText), name(clientText), instanceID
}

// librdkafkaHandle reads the "orders#consumer-1" by which librdkafka names a client.
func librdkafkaHandle(line []byte) (handle, clientID string) {
	const infix = "#consumer-"
	at := bytes.Index(line, []byte(infix))
	if at < 0 {
		return "", ""
	}
	start := bytes.LastIndexAny(line[:at], `|[ '"`) + 1
	_, digits := number(line[at+len(infix):])
	return name(line[start : at+len(infix)+digits]), name(line[start:at])
}

var release = regexp.MustCompile(`^\d{1,3}\.\d{1,3}\.\d{1,3}(-ccs|-ce)?`)

func cutLast(text []byte, separator string) (before, after []byte, found bool) {
	at := bytes.LastIndex(text, []byte(separator))
	if at < 0 {
		return text, nil, false
	}
	return text[:at], text[at+len(separator):], true
}
