package conn

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"
)

func TestServerCertificates(t *testing.T) {
	ca := issue("ca", nil)
	caFile := writeFile(t, "ca.pem", ca.certificatePEM())
	trust := "ssl.ca.location=" + caFile + "\n"
	otherTrust := "ssl.ca.location=" + writeFile(t, "other.pem", issue("other", nil).certificatePEM()) + "\n"
	const anyName = "ssl.endpoint.identification.algorithm=\n"

	good := issue("broker", ca)
	misnamed := issue("127.0.0.1", ca, func(c *x509.Certificate) { c.IPAddresses, c.DNSNames = nil, []string{"kafka-1"} })
	expired := issue("broker", ca, func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) })
	for name, c := range map[string]struct {
		server           *identity
		properties, want string
	}{
		"trusted":                    {good, trust, ""},
		"trusted through a folder":   {good, "ssl.ca.location=" + filepath.Dir(caFile), ""},
		"unknown to the system":      {good, "", "unknown CA (CN=ca)"},
		"unknown to the trust store": {good, otherTrust, "unknown CA (CN=ca)"},
		"expired":                    {expired, trust, "valid only from"},
		"for another host":           {misnamed, trust, `for "kafka-1", not for 127.0.0.1`},
		"names unchecked":            {misnamed, trust + anyName, ""},
		"names unchecked, CA still":  {good, otherTrust + anyName, "unknown CA"},
		"nothing checked":            {expired, "enable.ssl.certificate.verification=false", ""},
		"a name with an escape code": {issue("broker", issue("\x1b[2J", nil)), trust, "unknown CA"},
	} {
		t.Run(name, func(t *testing.T) {
			_, address := startCluster(t, kfake.TLS(c.server.serverConfig()))
			_, err := connect(t, address, "security.protocol=SSL\n"+c.properties)
			expect(t, err, c.want)
		})
	}
}

func TestCommonNameCountsOnlyWithoutOtherNames(t *testing.T) {
	ca := issue("ca", nil)
	setup := must(resolveFile(t, "security.protocol=SSL", "ssl.ca.pem="+ca.certificatePEM())).tls
	bare := []*x509.Certificate{issue("kafka-1", ca).certificate}
	named := []*x509.Certificate{issue("kafka-1", ca, func(c *x509.Certificate) { c.DNSNames = []string{"kafka-2"} }).certificate}
	expect(t, setup.verify(bare, "kafka-1"), "")
	expect(t, setup.verify(bare, "kafka-2"), "not kafka-2")
	expect(t, setup.verify(named, "kafka-1"), "not kafka-1")

	limited := issue("limited", ca, func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"shop.test"} })
	expect(t, setup.verify([]*x509.Certificate{issue("kafka-1", limited).certificate, limited.certificate}, "kafka-1"), "kafka-1")
}

func encodeJKS(owner, issuer *identity) string {
	jks, file := keystore.New(), new(bytes.Buffer)
	entry := keystore.PrivateKeyEntry{PrivateKey: owner.keyDER(), CertificateChain: []keystore.Certificate{
		{Type: "X.509", Content: owner.certificate.Raw}, {Type: "X.509", Content: issuer.certificate.Raw},
	}}
	must(0, jks.SetPrivateKeyEntry("me", entry, []byte(secret)))
	must(0, jks.Store(file, []byte(secret)))
	return file.String()
}

// The lab does the same with files from OpenSSL and keytool.
func TestClientCertificates(t *testing.T) {
	ca := issue("ca", nil)
	intermediate := issue("intermediate", ca)
	me, stranger := issue("me", intermediate), issue("stranger", nil)
	server := issue("broker", ca).serverConfig()
	server.ClientAuth, server.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	server.ClientCAs.AddCert(ca.certificate)
	_, address := startCluster(t, kfake.TLS(server))

	keyStore := func(content string) string { return "ssl.keystore.location=" + writeFile(t, "store", content) + "\n" }
	oneLine := strings.NewReplacer("\n", "").Replace
	chain := intermediate.certificatePEM() + me.certificatePEM() // in the wrong order
	encrypted := encodePEM("ENCRYPTED PRIVATE KEY", must(pkcs8.MarshalPrivateKey(me.key, []byte(secret), nil)))
	jks := encodeJKS(me, intermediate)
	p12 := string(must(pkcs12.Modern.Encode(me.key, me.certificate, []*x509.Certificate{intermediate.certificate}, secret)))
	const password = "ssl.keystore.password=" + secret

	for name, c := range map[string]struct{ properties, want string }{
		"PEM":                   {keyStore(chain + me.keyPEM()), ""},
		"PEM from Windows":      {keyStore("\ufeff" + strings.ReplaceAll(chain+me.keyPEM(), "\n", " \r\n")), ""},
		"PEM on one line":       {"ssl.keystore.key=" + oneLine(me.keyPEM()) + "\nssl.keystore.certificate.chain=" + oneLine(chain), ""},
		"encrypted PEM":         {keyStore(encrypted+chain) + "ssl.key.password=" + secret, ""},
		"JKS":                   {keyStore(jks) + password, ""},
		"PKCS12":                {keyStore(p12) + password, ""},
		"none":                  {"", "requires a client certificate"},
		"from another CA":       {keyStore(stranger.keyPEM() + stranger.certificatePEM()), "refused the client certificate"},
		"another key":           {keyStore(stranger.keyPEM() + chain), "fits none of the certificates"},
		"no key":                {keyStore(chain), "holds no private key"},
		"only a certificate":    {"ssl.certificate.pem=" + oneLine(chain), "no private key to go with it"},
		"PEM without password":  {keyStore(encrypted + chain), "set ssl.key.password"},
		"PEM, wrong password":   {keyStore(encrypted+chain) + password + "!", "set ssl.key.password"},
		"JKS, wrong password":   {keyStore(jks) + password + "!", "set ssl.keystore.password"},
		"PKCS12 wrong password": {keyStore(p12) + password + "!", "set ssl.keystore.password"},
		"JKS cut short":         {keyStore(jks[:100]) + password, "damaged"},
		"PKCS12 cut short":      {keyStore(p12[:100]) + password, "damaged"},
		"empty file":            {keyStore(""), "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := connect(t, address, "security.protocol=SSL\nssl.ca.pem="+oneLine(ca.certificatePEM())+"\n"+c.properties)
			expect(t, err, c.want)
		})
	}
}

func TestTLSOnOneSideOnly(t *testing.T) {
	_, secured := startCluster(t, kfake.TLS(issue("broker", nil).serverConfig()))
	_, err := connect(t, secured, "")
	expect(t, err, "expects TLS; set security.protocol=SSL")

	// A plaintext broker takes the handshake for an oversized request and hangs up.
	_, err = connect(t, listen(t, func(net.Conn) {}), "security.protocol=SSL")
	expect(t, err, "does not speak TLS")
}

func FuzzPEM(f *testing.F) {
	me := issue("me", nil)
	f.Add(me.keyPEM() + me.certificatePEM())
	f.Add("-----BEGIN EC PRIVATE KEY----- Proc-Type: 4,ENCRYPTED DEK-Info: DES-CBC,0011223344556677 AAAAAAAAAAA= -----END EC PRIVATE KEY-----")
	f.Fuzz(func(t *testing.T, text string) {
		content, _ := decodePEM(text)
		for _, unlock := range content.keys {
			if key, err := unlock(secret); key == nil && err == nil {
				t.Error("neither a key nor an error")
			}
		}
	})
}
