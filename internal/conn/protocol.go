package conn

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

const defaultPort = "9092"

// A protocol is a value of security.protocol.
type protocol struct{ tls, sasl bool }

var protocols = []protocol{{}, {tls: true}, {sasl: true}, {tls: true, sasl: true}}

func (p protocol) String() string {
	name := "PLAINTEXT"
	if p.tls {
		name = "SSL"
	}
	if p.sasl {
		return "SASL_" + name
	}
	return name
}

func parseProtocol(name string) (protocol, bool) {
	for _, p := range protocols {
		if strings.EqualFold(name, p.String()) {
			return p, true
		}
	}
	return protocol{}, false
}

// readProtocol differs from Kafka's clients in one way. They fall back to
// plaintext when security.protocol is missing, even beside a password.
func readProtocol(cfg config) (protocol, error) {
	if given, ok := cfg["security.protocol"]; ok {
		p, ok := parseProtocol(given.value)
		if !ok {
			return p, given.notOneOf("PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
		}
		return p, nil
	}
	for _, s := range cfg.sorted() {
		if s.value != "" && secures(s.key) {
			return protocol{}, s.errorf("is set but security.protocol is not, which would mean plaintext; add security.protocol=SSL, SASL_SSL or SASL_PLAINTEXT")
		}
	}
	return protocol{}, nil
}

// readSeeds returns the bootstrap servers as host:port.
func readSeeds(flag string, cfg config, p protocol) ([]string, error) {
	list := pick(
		setting{origin: "--bootstrap-server", value: flag, override: true},
		cfg["bootstrap.servers"],
		setting{value: defaultBootstrap},
	)
	var seeds []string
	for _, entry := range splitList(list.value) {
		if scheme, rest, ok := strings.Cut(entry, "://"); ok {
			if named, ok := parseProtocol(scheme); ok && named != p && named != (protocol{}) {
				return nil, list.errorf("asks for %s:// but security.protocol is %s; set security.protocol=%[1]s", named, p)
			}
			entry = rest
		}
		seed, ok := hostPort(entry)
		if !ok {
			return nil, list.errorf("has %s, which is not host:port; write it as kafka-1:9092,kafka-2:9092", describeSeed(entry, list.value))
		}
		seeds = append(seeds, seed)
	}
	if len(seeds) == 0 {
		return nil, list.errorf("names no broker; write it as kafka-1:9092,kafka-2:9092")
	}
	return seeds, nil
}

func hostPort(entry string) (string, bool) {
	host, port, err := net.SplitHostPort(entry)
	if err != nil {
		host, port = strings.Trim(entry, "[]"), defaultPort
	}
	number, err := strconv.ParseUint(port, 10, 16)
	_, notIP := netip.ParseAddr(host)
	ok := err == nil && number > 0 && (notIP == nil || hostName.MatchString(host))
	return net.JoinHostPort(host, port), ok
}

var hostName = regexp.MustCompile(`^[\w.-]+$`)

// describeSeed goes by the whole list, since a password may hold a comma.
func describeSeed(entry, list string) string {
	if strings.ContainsAny(list, "@=") {
		return "an entry with a login or a setting in it"
	}
	return fmt.Sprintf("%q", entry)
}
