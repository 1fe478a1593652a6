// Package security holds kdoctor against one real broker that has a listener
// for each way of securing Kafka, and a real authorizer.
package security

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kdoctor/kdoctor/internal/lab"
)

// The password has what each of the two layers of quoting must carry.
const (
	password     = `p "a\ss;=` + secretMark
	passwordJAAS = `"p \\"a\\\\ss;=` + secretMark + `"`
)

// A site is the secured cluster with all that stands around it.
type site struct {
	workspace
	*lab.Cluster
	tokenURL string
	lostAddr string // what the LOST listener advertises; nothing listens there
}

func TestSecurity(t *testing.T) {
	s := startSite(t)
	t.Run("logins", s.testLogins)
	t.Run("failures", s.testFailures)
	t.Run("least ACLs", s.testLeastACLs)
	t.Run("missing ACLs", s.testMissingACLs)
}

func byName(addr string) string { return strings.Replace(addr, "127.0.0.1", "localhost", 1) }

func startSite(t *testing.T) *site {
	s := &site{workspace: workspace(t.TempDir()), lostAddr: lab.FreeAddr(t)}
	s.writeCertificates(t)
	s.startKDC(t)
	s.tokenURL = s.startTokenServer(t)

	const module = "org.apache.kafka.common.security."
	plainUsers := module + "plain.PlainLoginModule required"
	for user := range grants {
		plainUsers += fmt.Sprintf(" user_%s=%s", user, passwordJAAS)
	}
	s.Cluster = lab.Start(t, lab.Options{
		Listeners: []lab.Listener{
			{Name: "TLS", Protocol: "SSL"},
			{Name: "NOSAN", Protocol: "SSL", Advertise: byName},
			{Name: "MUTUAL", Protocol: "SSL"},
			{Name: "LOGIN", Protocol: "SASL_SSL"},
			{Name: "CLEAR", Protocol: "SASL_PLAINTEXT", Advertise: byName},
			{Name: "LOST", Advertise: func(string) string { return s.lostAddr }},
		},
		JVMFlags: s.jvmFlags(),
		Properties: lab.Properties{
			"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			"super.users":           "User:ANONYMOUS",

			"ssl.keystore.type":                         "PEM",
			"ssl.keystore.location":                     s.path("broker.pem"),
			"ssl.truststore.type":                       "PEM",
			"ssl.truststore.location":                   s.path("ca.crt"),
			"ssl.principal.mapping.rules":               "RULE:^CN=(.*)$/$1/",
			"listener.name.nosan.ssl.keystore.location": s.path("nosan.pem"),
			"listener.name.mutual.ssl.client.auth":      "required",

			"listener.name.login.sasl.enabled.mechanisms":                        "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
			"listener.name.login.plain.sasl.jaas.config":                         plainUsers + ";",
			"listener.name.login.scram-sha-256.sasl.jaas.config":                 module + "scram.ScramLoginModule required;",
			"listener.name.login.scram-sha-512.sasl.jaas.config":                 module + "scram.ScramLoginModule required;",
			"listener.name.login.oauthbearer.sasl.jaas.config":                   module + "oauthbearer.OAuthBearerLoginModule required;",
			"listener.name.login.oauthbearer.sasl.server.callback.handler.class": module + "oauthbearer.OAuthBearerValidatorCallbackHandler",
			"sasl.oauthbearer.jwks.endpoint.url":                                 "file://" + s.path("jwks.json"),
			"sasl.oauthbearer.expected.audience":                                 "kafka",
			"sasl.oauthbearer.expected.issuer":                                   issuer,

			"listener.name.clear.sasl.enabled.mechanisms": "PLAIN,GSSAPI",
			"listener.name.clear.plain.sasl.jaas.config":  plainUsers + ";",
			"listener.name.clear.gssapi.sasl.jaas.config": fmt.Sprintf(
				`com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true keyTab=%q principal="kafka/localhost@%s";`, s.path("broker.keytab"), realm),
			"sasl.kerberos.service.name": "kafka",
		},
	})

	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := s.Admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: "doctor", Mechanism: mechanism, Iterations: 4096, Password: password}})
		lab.Must(t, err)
		lab.Must(t, altered.Error())
	}
	s.createGroups(t)
	return s
}

// jvmFlags are what the broker and Kafka's tools need besides their properties.
func (s *site) jvmFlags() []string {
	return []string{
		"-Djava.security.krb5.conf=" + s.path("krb5.conf"),
		"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=" + strings.Join([]string{s.tokenURL, "file://" + s.path("jwks.json"), "file://" + s.path("token.jwt")}, ","),
	}
}

// writeProperties saves a client's file and returns its path.
func writeProperties(t *testing.T, properties string) string {
	return lab.WriteFile(t, workspace(t.TempDir()).path("client.properties"), properties)
}

// check runs kdoctor in the workspace, and fails the test if it prints a secret.
func (s *site) check(t *testing.T, addr, file string, env []string, args ...string) lab.Result {
	t.Helper()
	cmd := exec.Command(lab.Binary(t), append([]string{"check", "-o", "json", "-b", addr, "--command-config", file}, args...)...)
	cmd.Dir, cmd.Env = string(s.workspace), append(os.Environ(), env...)
	result := lab.Run(t, cmd)
	if output := result.Stdout + result.Stderr; strings.Contains(output, secretMark) {
		t.Errorf("the output holds a secret:\n%s", output)
	}
	return result
}
