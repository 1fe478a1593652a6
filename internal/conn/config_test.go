package conn

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const plainLogin = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n"

func jaasLine(module, options string) string {
	return "sasl.jaas.config=org.example." + module + " required " + options + ";\n"
}

func TestBootstrapPrecedence(t *testing.T) {
	file := writeFile(t, "client.properties", "metadata.broker.list=file:1")
	override := []string{"bootstrap.servers=override:2"}
	for want, settings := range map[string]Settings{
		"localhost:9092":        {},
		"file:1":                {File: file},
		"override:2":            {File: file, Overrides: override},
		"flag:3":                {File: file, Overrides: override, Bootstrap: "flag:3"},
		"a:9092 b:1 [::1]:9092": {Bootstrap: " a, PLAINTEXT://b:1,[::1],"},
	} {
		if got := strings.Join(must(Resolve(settings)).seeds, " "); got != want {
			t.Errorf("seeds of %+v = %s, want %s", settings, got, want)
		}
	}
}

// sentLogin is what a PLAIN login puts on the wire.
func sentLogin(t *testing.T, target *Target) []string {
	t.Helper()
	_, opening, err := target.login.mechanism.Authenticate(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(string(opening), "\x00")[1:]
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := plainLogin + jaasLine("PlainLoginModule", "\\\n  username=\"ann\" \\\n  password='p\\\\\\\\w #1'")
	folder := filepath.Dir(writeFile(t, "password", "p\\w #1\n"))
	t.Setenv("LOGIN_NAME", "ann")
	for name, properties := range map[string]string{
		"clean":                 clean,
		"CRLF and a BOM":        "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":                asPowerShellSaves(clean),
		"no semicolon":          strings.TrimSuffix(clean, ";\n"),
		"a consumer's own keys": clean + "group.id=g\nschema.registry.ssl.truststore.location=x\nsasl.login.refresh.window.factor=0.8\nssl.truststore.location=unused",
		"colons, case, blanks":  "SECURITY_PROTOCOL : sasl_plaintext  \n\n Sasl.Mechanism plain\t\n" + strings.TrimPrefix(clean, plainLogin),
		"librdkafka":            "security.protocol=sasl_plaintext\nsasl.mechanisms=PLAIN\nsasl.username=ann\nsasl.password=p\\w #1\n",
		"providers": plainLogin + "config.providers=env,dir\nconfig.providers.env.class=a.EnvVarConfigProvider\nconfig.providers.dir.class=a.DirectoryConfigProvider\n" +
			"sasl.username=${env:LOGIN_NAME}\nsasl.password=${dir:" + folder + ":password}",
	} {
		t.Run(name, func(t *testing.T) {
			target, err := resolveFile(t, properties)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff([]string{"ann", `p\w #1`}, sentLogin(t, target)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestNamedFilesAsPowerShellSavesThem(t *testing.T) {
	file := func(text string) string { return writeFile(t, "file", asPowerShellSaves(text+"\r\n")) }
	t.Setenv("KAFKA_OPTS", "-Djava.security.auth.login.config="+file(`KafkaClient { a.PlainLoginModule required username="ann" password="pw"; };`))
	for name, properties := range map[string]string{
		"JAAS": "",
		"directory provider": "config.providers=d\nconfig.providers.d.class=DirectoryConfigProvider\nsasl.username=ann\n" +
			"sasl.password=${d:" + filepath.ToSlash(filepath.Dir(file("pw"))) + ":file}",
	} {
		if diff := cmp.Diff([]string{"ann", "pw"}, sentLogin(t, must(resolveFile(t, plainLogin+properties)))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	if token := must(tokenFromFile(setting{value: file("token")})); token != "token" {
		t.Errorf("token = %q", token)
	}
	certificate := file(issue("ca", nil).certificatePEM())
	for _, path := range []string{certificate, filepath.Dir(certificate)} {
		_, err := resolveFile(t, "security.protocol=SSL\nssl.ca.location="+path)
		expect(t, err, "")
	}
}

func TestOverrideBeatsTheFileUnderEitherName(t *testing.T) {
	target := must(resolveFile(t, plainLogin+jaasLine("PlainLoginModule", `username="ann" password="old"`), "sasl.password=new=,"))
	if diff := cmp.Diff([]string{"ann", "new=,"}, sentLogin(t, target)); diff != "" {
		t.Error(diff)
	}
}

func TestRefusedSettings(t *testing.T) {
	const (
		overTLS = "security.protocol=SSL\n"
		overSSO = "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n"
		login   = `username="ann" password="` + secret + `"`
	)
	t.Setenv("KRB5_CONFIG", writeFile(t, "krb5.conf", "[libdefaults]\n"))
	for _, c := range []struct{ properties, want string }{
		// Each of these would be plaintext in Kafka's own client.
		{"sasl.password=" + secret, "client.properties:1: sasl.password is set but security.protocol is not"},
		{"ssl.truststore.location=x", "security.protocol is not"},
		{"\nsecurty.protocol=SSL", ":2: securty.protocol is a setting that kdoctor does not understand; correct it if you meant security.protocol"},
		{"spring.kafka.security.protocol=SSL", "would mean plaintext"},
		{"export KAFKA_SECURITY_PROTOCOL=SSL", "would mean plaintext"},
		{`{"a":"` + secret + `","security.protocol":"SSL"}`, "would mean plaintext"},
		{"kafka:\n  security:\n    protocol: SSL", ":2: this line is a security setting"},
		{"bootstrap.servers=SASL_SSL://a:1", "set security.protocol=SASL_SSL"},

		{"security.protocol=TLS", `is "TLS"; use PLAINTEXT, SSL`},
		{`security.protocol="SSL"`, "is in quotes"},
		{"security.protocol=", `is ""`},
		{"security.protocol=SSL\\\nsasl.password=" + secret, "holds more than a name"},
		{overTLS + "SECURITY_PROTOCOL=PLAINTEXT", "contradicts security.protocol"},
		{overTLS + "ssl.engine.factory.class=x", "ssl.engine.factory.class is a security setting that kdoctor does not understand"},
		{overTLS + "ssl." + secret, "this line is a security setting"},
		{overTLS + "ssl.keystore.type=PKCS11", "use JKS, PKCS12 or PEM"},
		{overTLS + "ssl.enabled.protocols=TLSv1", "no version that is still safe"},
		{overTLS + "ssl.cipher.suites=RC4-MD5", "no suite"},
		{overTLS + "enable.ssl.certificate.verification=no", "use true or false"},
		{overTLS + "ssl.endpoint.identification.algorithm=off", "use https"},
		{overTLS + "ssl.ca.location=C:\\users\\ca.pem", `"C:\\users\\ca.pem", which cannot be read`},
		{overTLS + "ssl.truststore.location=x\\\nssl.truststore.password=" + secret, "check for a backslash"},
		{overTLS + "ssl.key.location=-----BEGIN PRIVATE KEY----- " + secret, "PEM text where a path belongs"},
		{overTLS + "ssl.keystore.location=" + strings.Repeat("MII"+secret, 100), "not the file's content"},

		{"bootstrap.servers=a:99999", `"a:99999", which is not host:port`},
		{"bootstrap.servers=ann:" + secret + "@a:1", "a login or a setting in it"},
		{"bootstrap.servers=ann:" + secret + ",1@a:1", "a login or a setting in it"},
		{"bootstrap.servers=,", "names no broker"},
		{"\x00\x01" + secret, "is not a properties file"},

		{"security.protocol=SASL_SSL\n" + jaasLine("PlainLoginModule", login), "sasl.mechanism is not set"},
		{"security.protocol=SASL_SSL\nsasl.mechanism=SCRAM", "use PLAIN, SCRAM-SHA-256"},
		{plainLogin, "needs a user and a password"},
		{plainLogin + "sasl.password=caf\xe9", "save the file as UTF-8"},
		{plainLogin + jaasLine("PlainLoginModule", "\\ \n"+login), "end each but the last with a backslash"},
		{plainLogin + jaasLine("PlainLoginModule", "password=“"+secret+"”"), "curly quotes"},
		{plainLogin + jaasLine("PlainLoginModule", login+" realm=x"), "realm is a login option that kdoctor does not understand"},
		{plainLogin + jaasLine("Krb5LoginModule", login), "use PlainLoginModule"},
		{plainLogin + "config.providers=vault\nsasl.password=${vault:a:b}", `config provider "vault"`},
		{plainLogin + "config.providers=e\nconfig.providers.e.class=EnvVarConfigProvider\nsasl.password=${e:KDOCTOR_UNSET}", "that variable is not set"},

		{overSSO, "set sasl.oauthbearer.token.endpoint.url"},
		{overSSO + "sasl.login.callback.handler.class=com.example.Handler", "a Java class that kdoctor cannot run"},
		{overSSO + "sasl.oauthbearer.token.endpoint.url=" + secret, "is not an https, http or file URL"},
		{overSSO + "sasl.oauthbearer.token.endpoint.url=https://a.test", "needs a client id and secret"},
		{"security.protocol=SASL_SSL\nsasl.kerberos.keytab=" + writeFile(t, "keytab", "\x05\x02\x00\x00\x01\x00"+secret), "not a keytab"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := resolveFile(t, c.properties)
			expect(t, err, c.want)
		})
	}

	_, err := resolveFile(t, "", "a=b", secret)
	expect(t, err, "-X number 2 has no equals sign")
	_, err = resolveFile(t, "", "sasl.password:"+secret+"==")
	expect(t, err, "-X: this line is a security setting")
	_, err = resolveFile(t, strings.Repeat("#", largestFile+1))
	expect(t, err, "larger than 16 MiB")
}
