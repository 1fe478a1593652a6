package redact

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/clients"
)

const (
	// connectPrefix starts the group of a Connect sink, before the connector's name.
	connectPrefix = "connect-"
	// repartitionSuffix ends the topics that Streams purges once they are read.
	repartitionSuffix = "-repartition"
)

// Group gives a group's alias.
func (n *Names) Group(name string) string {
	if strings.HasPrefix(name, connectPrefix) {
		return connectPrefix + n.alias(groupKind, name)
	}
	return n.alias(groupKind, name)
}

// Topic gives a topic's alias.
func (n *Names) Topic(name string) string {
	if strings.HasSuffix(name, repartitionSuffix) {
		return n.alias(topicKind, name) + repartitionSuffix
	}
	return n.alias(topicKind, name)
}

// serviceMark finds the part of a cluster's id that tells Redpanda or Event Hubs, whose limits differ from Kafka's.
var serviceMark = regexp.MustCompile(`^(redpanda\.)|(\.servicebus\.)`)

// Cluster gives the alias of a cluster's id or name.
func (n *Names) Cluster(name string) string {
	switch alias, mark := n.alias(clusterKind, name), serviceMark.FindStringSubmatch(name); {
	case mark == nil:
		return alias
	case mark[1] != "":
		return mark[1] + alias
	default:
		return alias + mark[2] + "windows.net"
	}
}

// plainExtensions say what a file is, and nothing about whose.
var plainExtensions = []string{".properties", ".yml", ".yaml", ".json", ".env", ".toml", ".ini", ".conf", ".py", ".log", ".gz"}

// File gives the alias of a path.
func (n *Names) File(name string) string {
	if extension := strings.ToLower(path.Ext(name)); slices.Contains(plainExtensions, extension) {
		return n.alias(fileKind, name) + extension
	}
	return n.alias(fileKind, name)
}

// Groups lists the real names of the groups that have an alias.
func (n *Names) Groups() []string { return slices.Sorted(maps.Keys(n.numbers[groupKind])) }

// Topics lists the real names of the topics that have an alias.
func (n *Names) Topics() []string { return slices.Sorted(maps.Keys(n.numbers[topicKind])) }

// A client's library is told by the id that it gives itself, so what the library wrote stays.
var (
	// libraryForms have the user's own text in the second of three parts.
	libraryForms = []*regexp.Regexp{
		regexp.MustCompile(`(?s)^()(.*)(-StreamThread-\d+(?:-restore)?-consumer)$`),
		regexp.MustCompile(`(?s)^((?:connector-)?consumer-)(.+)(-\d+)$`),
		regexp.MustCompile(`(?s)^()(.*?)( ?\(github\.com/segmentio/kafka-go\))$`),
		regexp.MustCompile(`(?s)^((?:kafka-python|aiokafka)-\d[\d.]*)(.+)()$`),
	}
)

// splitClientID gives the user's own text in a client id, and the library's around it.
func splitClientID(id string) (before, own, after string) {
	if clients.IsCommonID(id) {
		return id, "", ""
	}
	for _, form := range libraryForms {
		if parts := form.FindStringSubmatch(id); parts != nil {
			return parts[1], parts[2], parts[3]
		}
	}
	return "", id, ""
}

// client keeps the tie to a group or a connector whose name is in the id.
func (n *Names) client(id string) string {
	before, own, after := splitClientID(id)
	switch {
	case n.knows(clientKind, own):
	case n.knows(groupKind, own):
		return before + n.Group(own) + after
	case n.knows(groupKind, connectPrefix+own):
		return before + n.alias(groupKind, connectPrefix+own) + after
	}
	return before + n.alias(clientKind, own) + after
}

// instance keeps an instance id equal to a client id of the same text: a log may give one for the other.
func (n *Names) instance(id string) string {
	_, own, _ := splitClientID(id)
	if own == "" || n.knows(clientKind, own) || n.knows(groupKind, own) || n.knows(groupKind, connectPrefix+own) {
		return n.client(id)
	}
	return n.alias(instanceKind, id)
}
