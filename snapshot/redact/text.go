package redact

import (
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
)

// An index finds names in sentences.
type index struct {
	// names are by their lower case, since a message may have changed the case.
	names   map[string]named
	longest int
}

type named struct {
	kind kind
	name string
}

// mentioned are the kinds of name that a sentence may hold. Of two with one text, the later is taken.
var mentioned = []kind{
	otherKind, patternKind, transactionKind, userKind, processKind, memberKind, instanceKind, clientKind,
	hostKind, clusterKind, fileKind, topicKind, groupKind,
}

func (n *Names) indexed() *index {
	if n.index == nil {
		n.index = &index{names: map[string]named{}}
		for _, k := range mentioned {
			for _, name := range slices.Sorted(maps.Keys(n.numbers[k])) {
				n.index.add(k, name)
			}
		}
	}
	return n.index
}

func (x *index) add(k kind, name string) {
	x.names[strings.ToLower(name)] = named{k, name}
	x.longest = max(x.longest, len(name))
}

// Hide makes Text replace names that no snapshot holds, such as those of a command line.
func (n *Names) Hide(names ...string) {
	for _, name := range names {
		if _, known := n.indexed().names[strings.ToLower(name)]; !known && name != "" {
			n.alias(otherKind, name)
			n.index.add(otherKind, name)
		}
	}
}

var (
	hostAndPort = regexp.MustCompile(`([\pL\pN_.-]+):\d+\b`)
	quotation   = regexp.MustCompile("^(?:\"(?:\\\\.|[^\"\\\\])*\"|`[^`]*`)")
	// A token is a word, or words joined as in a path, an address or a key.
	token    = regexp.MustCompile(`^(?:::)?[\pL\pM\pN_]+(?:[-./\\:@%+]+[\pL\pM\pN_]+)*`)
	flagName = regexp.MustCompile(`^--[a-z][a-z-]*`)
	// A figure is a number, a duration or a size.
	figure = regexp.MustCompile(`^(?:\d+(?:\.\d+)?(?:m|h|d)){0,2}\d+(?:\.\d+)?(?:[nµm]?s|m|h|d|[KMGT]i?B)?$`)
)

// clusterIDLength is that of a UUID in base 64, which may happen to be all letters.
const clusterIDLength = 22

// Text redacts a sentence. It replaces the names that have an alias, and also
// whatever looks like a name: an address, a path, text in quotes, and words that
// are joined by punctuation and are not Kafka's own. Plain words stay.
func (n *Names) Text(text string) string {
	// A host that is named with its port may be named without it too.
	for _, found := range hostAndPort.FindAllStringSubmatch(text, -1) {
		if !figure.MatchString(found[1]) {
			n.Hide(found[1])
		}
	}
	var redacted strings.Builder
	for text != "" {
		length, replacement := n.next(text)
		redacted.WriteString(replacement)
		text = text[length:]
	}
	return redacted.String()
}

// next says how much of the start of a text is one piece, and what takes its place.
func (n *Names) next(text string) (length int, replacement string) {
	word := token.FindString(text)
	if length, found := n.indexed().at(text); length > 0 && (length >= len(word) || text[length] == ':') {
		return length, n.of(found)
	}
	if quoted := quotation.FindString(text); quoted != "" {
		inner, err := strconv.Unquote(quoted)
		if err != nil {
			inner = quoted[1 : len(quoted)-1]
		}
		if found, ok := n.indexed().names[strings.ToLower(inner)]; ok {
			return len(quoted), strconv.Quote(n.of(found))
		}
		if figure.MatchString(inner) {
			return len(quoted), quoted
		}
		return len(quoted), strconv.Quote(n.alias(otherKind, inner))
	}
	if flag := flagName.FindString(text); flag != "" {
		return len(flag), flag
	}
	if word == "" {
		_, size := utf8.DecodeRuneInString(text)
		return size, text[:size]
	}
	if looksLikeName(word) {
		return len(word), n.alias(otherKind, word)
	}
	return len(word), word
}

// at finds the longest name with which a text starts, and which does not end within a word.
func (x *index) at(text string) (length int, found named) {
	for end := min(len(text), x.longest); end > 0; end-- {
		if after, _ := utf8.DecodeRuneInString(text[end:]); unicode.IsLetter(after) || unicode.IsDigit(after) {
			continue
		}
		if found, ok := x.names[strings.ToLower(text[:end])]; ok {
			return end, found
		}
	}
	return 0, named{}
}

func (n *Names) of(found named) string {
	switch found.kind {
	case groupKind:
		return n.Group(found.name)
	case topicKind:
		return n.Topic(found.name)
	case fileKind:
		return n.File(found.name)
	default:
		return n.alias(found.kind, found.name)
	}
}

// address finds the numbers of an IP address within a token.
var address = regexp.MustCompile(`\d+([._-]\d+){3}`)

func looksLikeName(word string) bool {
	if _, err := netip.ParseAddr(word); err == nil || address.MatchString(word) {
		return true
	}
	words := letters.FindAllString(word, -1)
	plain := len(words) == 1 && words[0] == word && len(word) != clusterIDLength
	return !plain && !figure.MatchString(word) && !isKafkaError(word) && !strings.HasPrefix(word, "KDOCTOR_") &&
		slices.ContainsFunc(words, func(w string) bool { return !isKnownWord(w) })
}

func isKafkaError(word string) bool {
	// Kafka has fewer codes than this.
	const codes = 256
	for code := range int16(codes) {
		if known := kerr.TypedErrorForCode(code); known != nil && known.Message == word {
			return true
		}
	}
	return false
}
