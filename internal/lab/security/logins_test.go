package security

import (
	"flag"
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/internal/lab"
)

var withKafkaTool = flag.Bool("kafka-tool", false, "also give each file in Java's names to kafka-consumer-groups, a JVM each")

const (
	trustPEM = "ssl.truststore.type=PEM\nssl.truststore.location=ca.crt\n"
	overTLS  = "security.protocol=SSL\n" + trustPEM
	overSASL = "security.protocol=SASL_SSL\n" + trustPEM

	plainModule = "sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required "
	scramModule = "sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required "
	asDoctor    = "\\\n  username=\"doctor\" \\\n  password=" + passwordJAAS + ";\n"

	kerberos       = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=GSSAPI\nsasl.kerberos.service.name=kafka\n"
	kerberosModule = "com.sun.security.auth.module.Krb5LoginModule required "
	fromKeytab     = kerberosModule + `useKeyTab=true storeKey=true keyTab="doctor.keytab" principal="doctor@` + realm + `";`

	oauth       = overSASL + "sasl.mechanism=OAUTHBEARER\nsasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler\n"
	oauthModule = "sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
	oauthTrust  = `ssl.truststore.type="PEM" ssl.truststore.location="ca.crt";` + "\n"

	rdTLS  = "security.protocol=ssl\nssl.ca.location=ca.crt\n"
	rdSASL = "security.protocol=sasl_ssl\nssl.ca.location=ca.crt\n"
)

// A wayIn is a file that must let its holder see the group.
type wayIn struct {
	name, listener, properties string
	kafkaOpts                  string
}

func (s *site) javaFiles(t *testing.T) []wayIn {
	const stores = "security.protocol=SSL\nssl.truststore.password=" + storePassword + "\nssl.keystore.password=" + storePassword + "\n"
	tokens := "sasl.oauthbearer.token.endpoint.url=" + s.tokenURL + "\n"
	lab.WriteFile(t, s.path("jaas.conf"), "// For Kafka's tools.\nClient { "+kerberosModule+"useTicketCache=true; };\nKafkaClient {\n  "+fromKeytab+"\n};\n")
	return []wayIn{
		{name: "TLS with a PEM file", listener: "TLS", properties: overTLS},
		{name: "TLS 1.2 with a JKS file and no password", listener: "TLS", properties: "security.protocol=SSL\nssl.truststore.location=trust.jks\nssl.enabled.protocols=TLSv1.2,TLSv1.1\n"},
		{name: "TLS to a certificate with only a common name", listener: "NOSAN", properties: overTLS},
		{name: "mutual TLS with JKS", listener: "MUTUAL", properties: stores + "ssl.truststore.location=trust.jks\nssl.keystore.location=doctor.jks\nssl.key.password=" + keyPassword},
		{name: "mutual TLS with PKCS12", listener: "MUTUAL", properties: stores + "ssl.truststore.type=PKCS12\nssl.truststore.location=trust.p12\nssl.keystore.type=PKCS12\nssl.keystore.location=doctor.p12"},
		{name: "mutual TLS with one undeclared PKCS12 for both", listener: "MUTUAL", properties: stores + "ssl.truststore.location=both.p12\nssl.keystore.location=both.p12"},
		{name: "mutual TLS with a PEM file", listener: "MUTUAL", properties: overTLS + "ssl.keystore.type=PEM\nssl.keystore.location=doctor.pem"},
		{name: "mutual TLS with inline PEM and an encrypted key", listener: "MUTUAL", properties: "security.protocol=SSL\nssl.truststore.type=PEM\nssl.keystore.type=PEM" +
			"\nssl.truststore.certificates=" + s.inline(t, "ca.crt") + "\nssl.keystore.certificate.chain=" + s.inline(t, "doctor-chain.crt") +
			"\nssl.keystore.key=" + s.inline(t, "doctor-3des.key") + "\nssl.key.password=" + keyPassword},
		{name: "PLAIN", listener: "LOGIN", properties: overSASL + "sasl.mechanism=PLAIN\n" + plainModule + asDoctor},
		{name: "PLAIN without TLS and with CRLF", listener: "CLEAR", properties: strings.ReplaceAll("security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n"+plainModule+asDoctor, "\n", "\r\n")},
		{name: "PLAIN from a config provider", listener: "LOGIN", properties: overSASL + "sasl.mechanism=PLAIN\nconfig.providers=file\n" +
			"config.providers.file.class=org.apache.kafka.common.config.provider.FileConfigProvider\n" +
			"sasl.jaas.config=${file:" + writeProperties(t, plainModule+asDoctor) + ":sasl.jaas.config}"},
		{name: "SCRAM-SHA-256", listener: "LOGIN", properties: overSASL + "sasl.mechanism=SCRAM-SHA-256\n" + scramModule + asDoctor},
		{name: "SCRAM-SHA-512", listener: "LOGIN", properties: overSASL + "sasl.mechanism=SCRAM-SHA-512\n" + scramModule + asDoctor},
		{name: "OAUTHBEARER with login options", listener: "LOGIN", properties: oauth + tokens + oauthModule + `clientId="doctor" clientSecret="` + clientSecret + `" scope="kafka" ` + oauthTrust},
		{name: "OAUTHBEARER with properties", listener: "LOGIN", properties: oauth + tokens + oauthModule + oauthTrust +
			"sasl.oauthbearer.client.credentials.client.id=doctor\nsasl.oauthbearer.scope=kafka\nsasl.oauthbearer.client.credentials.client.secret=" + clientSecret},
		{name: "OAUTHBEARER with a token file", listener: "LOGIN", properties: oauth + oauthModule + ";\nsasl.oauthbearer.token.endpoint.url=file://" + s.path("token.jwt")},
		{name: "GSSAPI with a keytab", listener: "CLEAR", properties: kerberos + "sasl.jaas.config=" + fromKeytab},
		{name: "GSSAPI with a ticket cache", listener: "CLEAR", properties: kerberos + "sasl.jaas.config=" + kerberosModule + `useTicketCache=true ticketCache="doctor.ccache";`},
		{name: "GSSAPI with a JAAS file", listener: "CLEAR", properties: kerberos, kafkaOpts: "-Djava.security.auth.login.config=jaas.conf"},
	}
}

func (s *site) librdkafkaFiles() []wayIn {
	const identity = rdTLS + "ssl.certificate.location=doctor-chain.crt\nssl.key.password=" + keyPassword + "\n"
	return []wayIn{
		{name: "mutual TLS with an AES key", listener: "MUTUAL", properties: identity + "ssl.key.location=doctor-aes.key"},
		{name: "mutual TLS with a traditional key", listener: "MUTUAL", properties: identity + "ssl.key.location=doctor-pkcs1.key"},
		{name: "mutual TLS with PKCS12", listener: "MUTUAL", properties: rdTLS + "ssl.keystore.location=doctor.p12\nssl.keystore.password=" + storePassword},
		{name: "SCRAM", listener: "LOGIN", properties: rdSASL + "sasl.mechanisms=SCRAM-SHA-512\nsasl.username=doctor\nsasl.password=" + password},
		{name: "OAUTHBEARER", listener: "LOGIN", properties: s.librdkafkaOAuth()},
		{name: "GSSAPI", listener: "CLEAR", properties: kerberos + "sasl.kerberos.keytab=doctor.keytab\nsasl.kerberos.principal=doctor"},
	}
}

func (s *site) librdkafkaOAuth() string {
	return rdSASL + "sasl.mechanisms=OAUTHBEARER\nsasl.oauthbearer.method=oidc\nhttps.ca.location=ca.crt\nsasl.oauthbearer.scope=kafka\nsasl.oauthbearer.client.id=doctor" +
		"\nsasl.oauthbearer.client.secret=" + clientSecret + "\nsasl.oauthbearer.token.endpoint.url=" + s.tokenURL + "\n"
}

// testLogins proves who we logged in as, too: where a listener asks who we are,
// only User:doctor may see the group.
func (s *site) testLogins(t *testing.T) {
	for _, way := range s.javaFiles(t) {
		t.Run("Java/"+way.name, func(t *testing.T) {
			file := s.expectGroup(t, way)
			if !*withKafkaTool {
				return
			}
			tool := s.Version.Tool(t, "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
				"--bootstrap-server", byName(s.ListenerAddr(way.listener)), "--command-config", file, "--describe", "--group", "billing")
			tool.Flags = append(s.jvmFlags(), strings.Fields(way.kafkaOpts)...)
			cmd := tool.Command(t)
			cmd.Dir = string(s.workspace)
			if result := lab.Run(t, cmd); !strings.Contains(result.Stdout, "invoices") {
				t.Errorf("kafka-consumer-groups does not see the group:\n%s%s", result.Stdout, result.Stderr)
			}
		})
	}
	for _, way := range s.librdkafkaFiles() {
		t.Run("librdkafka/"+way.name, func(t *testing.T) { s.expectGroup(t, way) })
	}
}

func (s *site) expectGroup(t *testing.T, way wayIn) (file string) {
	file = writeProperties(t, way.properties)
	result := s.check(t, byName(s.ListenerAddr(way.listener)), file, []string{"KAFKA_OPTS=" + way.kafkaOpts}, "--group", "billing", "--window", "0")
	if result.ExitCode != 0 || !strings.Contains(result.Stdout, `"invoices"`) {
		t.Errorf("kdoctor does not see the group (exit %d):\n%s%s", result.ExitCode, result.Stdout, result.Stderr)
	}
	return file
}
