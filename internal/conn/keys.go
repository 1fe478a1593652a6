package conn

import (
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// usedKeys are the properties that shape a connection.
var usedKeys = append([]string{
	"bootstrap.servers",
	"security.protocol",

	// TLS, in Java's names.
	"ssl.cipher.suites",
	"ssl.enabled.protocols",
	"ssl.endpoint.identification.algorithm",
	"ssl.key.password",
	"ssl.keystore.certificate.chain",
	"ssl.keystore.key",
	"ssl.keystore.location",
	"ssl.keystore.password",
	"ssl.keystore.type",
	"ssl.protocol",
	"ssl.truststore.certificates",
	"ssl.truststore.location",
	"ssl.truststore.password",
	"ssl.truststore.type",

	// SASL, in Java's names.
	"sasl.client.callback.handler.class",
	"sasl.jaas.config",
	"sasl.kerberos.service.name",
	"sasl.login.callback.handler.class",
	"sasl.mechanism",
	"sasl.oauthbearer.client.credentials.client.id",
	"sasl.oauthbearer.client.credentials.client.secret",
	"sasl.oauthbearer.header.urlencode",
	"sasl.oauthbearer.jwt.retriever.class",
	"sasl.oauthbearer.scope",
	"sasl.oauthbearer.token.endpoint.url",
}, librdkafkaKeys...)

// librdkafkaKeys are those of them that a Java client does not know.
var librdkafkaKeys = []string{
	// TLS.
	"enable.ssl.certificate.verification",
	"ssl.ca.location",
	"ssl.ca.pem",
	"ssl.certificate.location",
	"ssl.certificate.pem",
	"ssl.key.location",
	"ssl.key.pem",

	// SASL.
	"https.ca.location",
	"https.ca.pem",
	"sasl.kerberos.keytab",
	"sasl.kerberos.principal",
	"sasl.oauthbearer.extensions",
	"sasl.oauthbearer.grant.type",
	"sasl.oauthbearer.method",
	"sasl.password",
	"sasl.username",
}

// synonyms are librdkafka's other names for a used key.
var synonyms = map[string]string{
	"metadata.broker.list":           "bootstrap.servers",
	"sasl.mechanisms":                "sasl.mechanism",
	"sasl.oauthbearer.client.id":     "sasl.oauthbearer.client.credentials.client.id",
	"sasl.oauthbearer.client.secret": "sasl.oauthbearer.client.credentials.client.secret",
}

// idlePrefixes begin the security keys that cannot change whom we trust or who
// we are: tuning of a long-lived Java client, and a broker's own settings.
var idlePrefixes = []string{
	"sasl.enabled.mechanisms",
	"sasl.kerberos.kinit.cmd",
	"sasl.kerberos.min.time.before.relogin",
	"sasl.kerberos.principal.to.local.rules",
	"sasl.kerberos.ticket.renew.",
	"sasl.login.connect.timeout.ms",
	"sasl.login.read.timeout.ms",
	"sasl.login.refresh.",
	"sasl.login.retry.",
	"sasl.mechanism.controller.protocol",
	"sasl.mechanism.inter.broker.protocol",
	"sasl.oauthbearer.clock.skew.seconds",
	"sasl.oauthbearer.expected.",
	"sasl.oauthbearer.jwks.",
	"sasl.oauthbearer.jwt.validator.class",
	"sasl.oauthbearer.scope.claim.name",
	"sasl.oauthbearer.sub.claim.name",
	"security.inter.broker.protocol",
	"ssl.client.auth",
	"ssl.keymanager.algorithm",
	"ssl.principal.mapping.rules",
	"ssl.secure.random.implementation",
	"ssl.trustmanager.algorithm",
}

const (
	// typoDistance is how many letters a key may be off and still count as a
	// slip. No other client property is this near to a used one.
	typoDistance = 2
	// longestKey spares a long line of junk the search for a near key.
	longestKey = 100
)

// canonicalKey gives SECURITY_PROTOCOL and security-protocol Kafka's spelling.
func canonicalKey(key string) string {
	words := strings.FieldsFunc(strings.ToLower(key), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	key = strings.Join(words, ".")
	if name, ok := synonyms[key]; ok {
		return name
	}
	return key
}

// secures reports whether a canonical key asks for TLS or a login.
func secures(key string) bool {
	return slices.Contains(usedKeys, key) && inSecurityNamespace(key)
}

func inSecurityNamespace(key string) bool {
	area, _, _ := strings.Cut(strings.TrimPrefix(key, "enable."), ".")
	return area == "ssl" || area == "sasl" || area == "security"
}

// vetKeys refuses each key that looks meant for the connection but would have
// no effect. All others, such as a consumer's settings, are left alone.
func vetKeys(cfg config) error {
	for _, s := range cfg.sorted() {
		if s.key == "" || slices.Contains(usedKeys, s.key) || len(s.key) > longestKey ||
			slices.ContainsFunc(idlePrefixes, func(prefix string) bool { return strings.HasPrefix(s.key, prefix) }) {
			continue
		}
		if s.value == "" || !keyword.MatchString(s.name) {
			s.name = "this line" // it may be a password that slipped onto a line of its own, or into the key
		}
		if near, ok := nearKey(s.key); ok {
			return s.errorf("is a setting that kdoctor does not understand; correct it if you meant %s, or else remove it", near)
		}
		if inSecurityNamespace(s.key) {
			return s.errorf("is a security setting that kdoctor does not understand, so it will not connect; remove it if the cluster does not need it")
		}
		if _, ok := cfg["security.protocol"]; !ok && strings.Contains(canonicalKey(s.key+" "+s.value), "security.protocol") {
			return s.errorf("does not set security.protocol as a properties file would, which would mean plaintext; write each key=value on a line of its own, with nothing before the key")
		}
	}
	return nil
}

func nearKey(key string) (string, bool) {
	nearest, least := "", typoDistance+1
	for _, used := range usedKeys {
		if distance := levenshtein.ComputeDistance(key, used); distance < least {
			nearest, least = used, distance
		}
	}
	return nearest, nearest != ""
}
