package security

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/internal/lab"
)

// testFailures gives each run a timeout far beyond the test's own, so a refusal
// that is waited out instead of reported cannot pass.
func (s *site) testFailures(t *testing.T) {
	const (
		asPlain  = "sasl.mechanism=PLAIN\n" + plainModule + asDoctor
		impostor = `username="doctor" password="wrong-` + secretMark + `";`
		keytab   = kerberos + "sasl.kerberos.keytab=doctor.keytab\n"
		tls12    = "ssl.enabled.protocols=TLSv1.2\n"
		stranger = overTLS + "ssl.keystore.location=stranger.pem\n"
	)
	at := s.ListenerAddr
	noKDC := lab.WriteFile(t, s.path("no-kdc.conf"), krb5Conf(lab.FreeAddr(t)))
	for _, failure := range []struct {
		name, addr, properties string
		cause, cure            string
		env                    []string
	}{
		{"closed port", lab.FreeAddr(t), "", "cannot be reached (connection refused)", "check --bootstrap-server", nil},
		{"advertised listener", at("LOST"), "", "advertises a broker at " + s.lostAddr + ", which cannot be reached", "advertised.listeners", nil},

		{"TLS to a plaintext port", s.Addr(), overTLS, "does not speak TLS", "security.protocol=PLAINTEXT", nil},
		{"TLS to a SASL_PLAINTEXT port", at("CLEAR"), overSASL + asPlain, "does not speak TLS", "security.protocol=SASL_PLAINTEXT", nil},
		{"plaintext to a TLS port", at("TLS"), "", "expects TLS", "security.protocol=SSL", nil},
		{"SASL_PLAINTEXT to a SASL_SSL port", at("LOGIN"), "security.protocol=SASL_PLAINTEXT\n" + asPlain, "expects TLS", "security.protocol=SASL_SSL", nil},
		{"unknown CA", at("TLS"), "security.protocol=SSL", "unknown CA (CN=lab-ca)", "ssl.truststore.location", nil},
		{"unknown CA with names unchecked", at("TLS"), "security.protocol=SSL\nssl.endpoint.identification.algorithm=", "unknown CA (CN=lab-ca)", "ssl.truststore.location", nil},
		{"another host's certificate", at("NOSAN"), overTLS, `certificate for "localhost", not for 127.0.0.1`, "connect by a name", nil},
		{"no client certificate", at("MUTUAL"), overTLS, "requires a client certificate", "ssl.keystore.location", nil},
		{"no client certificate under TLS 1.2", at("MUTUAL"), overTLS + tls12, "requires a client certificate", "ssl.keystore.location", nil},
		{"untrusted client certificate", at("MUTUAL"), stranger, "refused the client certificate", "broker's trust store", nil},
		{"no common cipher suite", at("TLS"), overTLS + "ssl.cipher.suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "refused the TLS handshake", "ssl.cipher.suites", nil},
		{"wrong JKS password", at("MUTUAL"), overTLS + "ssl.keystore.location=doctor.jks\nssl.keystore.password=" + keyPassword, "password is wrong", "set ssl.keystore.password", nil},
		{"wrong JKS key password", at("MUTUAL"), overTLS + "ssl.keystore.location=doctor.jks\nssl.keystore.password=" + storePassword, "password is wrong", "set ssl.key.password", nil},
		{"wrong PKCS12 password", at("TLS"), "security.protocol=SSL\nssl.truststore.location=trust.p12\nssl.truststore.password=" + keyPassword, "password is wrong", "set ssl.truststore.password", nil},
		{"wrong PEM key password", at("MUTUAL"), rdTLS + "ssl.certificate.location=doctor.crt\nssl.key.location=doctor-3des.key\nssl.key.password=" + storePassword, "password is wrong", "set ssl.key.password", nil},

		{"no login", at("CLEAR"), "", "expects a login", "security.protocol=SASL_PLAINTEXT", nil},
		{"no login over TLS", at("LOGIN"), overTLS, "expects a login", "security.protocol=SASL_SSL", nil},
		{"login to an open port", at("TLS"), overSASL + asPlain, "takes no SASL login", "security.protocol=SSL", nil},
		{"mechanism not offered", at("CLEAR"), "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-256\n" + scramModule + asDoctor, "does not offer SCRAM-SHA-256", "sasl.mechanism", nil},
		{"wrong PLAIN password", at("LOGIN"), overSASL + "sasl.mechanism=PLAIN\n" + plainModule + impostor, "refused the PLAIN login", "check the user name and password", nil},
		{"wrong SCRAM password", at("LOGIN"), overSASL + "sasl.mechanism=SCRAM-SHA-512\n" + scramModule + impostor, "refused the SCRAM-SHA-512 login", "check the user name and password", nil},

		{"wrong client secret", at("LOGIN"), s.librdkafkaOAuth() + "sasl.oauthbearer.client.secret=wrong-" + secretMark, "refused with HTTP 401 (invalid_client)", "client id, secret and scope", nil},
		{"token for another audience", at("LOGIN"), s.librdkafkaOAuth() + "sasl.oauthbearer.scope=mail", "refused the OAUTHBEARER login", "issuer, audience and scope", nil},
		{"token endpoint with an unknown CA", at("LOGIN"), s.librdkafkaOAuth() + "https.ca.location=stranger.crt", s.tokenURL + " has a certificate from an unknown CA", "https.ca.location", nil},

		{"stale keytab", byName(at("CLEAR")), kerberos + "sasl.kerberos.keytab=stale.keytab", "key is not the one that the KDC has", "export the keytab again", nil},
		{"unknown Kerberos service", byName(at("CLEAR")), keytab + "sasl.kerberos.service.name=broker", "ticket to broker/localhost: the KDC does not know that service", "sasl.kerberos.service.name", nil},
		{"KDC down", byName(at("CLEAR")), keytab, "the KDC cannot be reached", "krb5.conf", []string{"KRB5_CONFIG=" + noKDC}},
		{"no ticket", byName(at("CLEAR")), kerberos, "no Kerberos ticket", "run kinit", []string{"KRB5CCNAME=FILE:absent"}},
	} {
		t.Run(failure.name, func(t *testing.T) {
			result := s.check(t, failure.addr, writeProperties(t, failure.properties), failure.env, "--group", "billing", "--timeout", "1h")
			var reply struct{ Verdict, Error string }
			lab.Must(t, json.Unmarshal([]byte(result.Stdout), &reply))
			t.Log(reply.Error)
			if result.ExitCode != 2 || reply.Verdict != "error" {
				t.Errorf("exit %d and verdict %q, want 2 and error", result.ExitCode, reply.Verdict)
			}
			if !strings.Contains(reply.Error, failure.cause) || !strings.Contains(reply.Error, failure.cure) || strings.Contains(reply.Error, "\n") {
				t.Errorf("want one line with the cause %q and the cure %q", failure.cause, failure.cure)
			}
		})
	}
}
