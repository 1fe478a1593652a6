// Package redact gives the names in a snapshot aliases, so that it and every
// report made from it can be shared.
//
// A snapshot is redacted before it is judged, so no sentence of a report has to
// be searched for names. Aliases keep what verdicts rest on: which names are
// equal, how they sort, and the parts that Kafka or a client library wrote.
//
// [Names] remembers each alias. The same names get the same aliases in every run,
// and with a saved mapping a name keeps its alias whichever others come and go.
package redact

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A kind of name has aliases of its own: "topic-1", "topic-2".
type kind string

const (
	groupKind       kind = "group"
	topicKind       kind = "topic"
	memberKind      kind = "member"
	clientKind      kind = "client"
	instanceKind    kind = "instance"
	hostKind        kind = "host"
	processKind     kind = "process"
	userKind        kind = "user"
	transactionKind kind = "transaction"
	clusterKind     kind = "cluster"
	fileKind        kind = "file"
	patternKind     kind = "pattern"
	keyKind         kind = "key"
	podKind         kind = "pod"
	namespaceKind   kind = "namespace"
	nodeKind        kind = "node"
	imageKind       kind = "image"
	threadKind      kind = "thread"
	functionKind    kind = "function"
	// wordKind is part of a config key or a class name, and otherKind any other name.
	wordKind  kind = "word"
	otherKind kind = "name"
)

// sortedKinds have aliases that sort as their names do. The others are numbered as they come.
var sortedKinds = []kind{groupKind, topicKind, memberKind, clientKind, instanceKind, hostKind, processKind}

// Names holds the aliases given so far. The zero value has none. It is not safe
// for concurrent use.
type Names struct {
	// numbers has, for each name, the part of its alias after the kind.
	numbers map[kind]map[string]string
	// waiting, while it is not nil, collects names to be numbered together.
	waiting map[kind][]string
	// index is for Text, which builds it when it is nil.
	index *index
}

func (n *Names) knows(k kind, name string) bool { return n.numbers[k][name] != "" }

// alias gives a name's alias, making one if need be. The empty name means "none", and stays.
func (n *Names) alias(k kind, name string) string {
	switch {
	case name == "":
		return ""
	case n.knows(k, name):
	case n.waiting != nil:
		n.waiting[k] = append(n.waiting[k], name)
	default:
		n.number(k, []string{name})
	}
	return string(k) + "-" + n.numbers[k][name]
}

// together numbers all the new names that meet asks for at once, so that their numbers are plain.
func (n *Names) together(meet func()) {
	n.waiting = map[kind][]string{}
	meet()
	for k, names := range n.waiting {
		slices.Sort(names)
		n.number(k, slices.Compact(names))
	}
	n.waiting = nil
}

func (n *Names) set(k kind, name, number string) {
	if n.numbers == nil {
		n.numbers = map[kind]map[string]string{}
	}
	if n.numbers[k] == nil {
		n.numbers[k] = map[string]string{}
	}
	n.numbers[k][name] = number
	if k != wordKind && k != otherKind {
		n.index = nil
	}
}

// number takes new names in rising order.
func (n *Names) number(k kind, fresh []string) {
	if !slices.Contains(sortedKinds, k) {
		next := 1
		for _, number := range n.numbers[k] {
			taken, _ := strconv.Atoi(number)
			next = max(next, taken+1)
		}
		for i, name := range fresh {
			n.set(k, name, strconv.Itoa(next+i))
		}
		return
	}
	known := slices.Sorted(maps.Keys(n.numbers[k]))
	for len(fresh) > 0 {
		// The next run of new names lies between two known ones.
		at, _ := slices.BinarySearch(known, fresh[0])
		below, above, run := "", "", len(fresh)
		if at > 0 {
			below = n.numbers[k][known[at-1]]
		}
		if at < len(known) {
			above = n.numbers[k][known[at]]
			run, _ = slices.BinarySearch(fresh, known[at])
		}
		prefix, width := prefixBetween(below, above), len(strconv.Itoa(run))
		for i, name := range fresh[:run] {
			n.set(k, name, fmt.Sprintf("%s%0*d", prefix, width, i+1))
		}
		fresh = fresh[run:]
	}
}

// prefixBetween gives the start of numbers that sort, as text, between two others:
// "3." between "3" and "4", and "3.0." between "3" and "3.1". Either may be empty.
func prefixBetween(below, above string) string {
	if below == "" && above == "" {
		return ""
	}
	prefix := cmp.Or(below, "0") + "."
	for strings.HasPrefix(above, prefix) {
		prefix += "0."
	}
	return prefix
}
