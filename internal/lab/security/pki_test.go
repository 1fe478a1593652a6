package security

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/internal/lab"
)

// Every secret holds this word, so that one search shows whether any leaked.
const (
	secretMark    = "s3cr3t"
	storePassword = "store-" + secretMark
	keyPassword   = "key-" + secretMark
)

// A workspace is the folder of keys, stores and properties files. Commands run
// in it, so files name each other without a path.
type workspace string

func (w workspace) path(name string) string { return filepath.Join(string(w), name) }

func (w workspace) read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(w.path(name))
	lab.Must(t, err)
	return string(data)
}

// run takes a command line whose words hold no blanks.
func (w workspace) run(t *testing.T, line string) {
	t.Helper()
	words := strings.Fields(line)
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = string(w)
	lab.MustRun(t, cmd)
}

// inline gives a PEM file as the value of a property, as Kafka's manual does.
// Kafka misreads a chain unless a \n parts its certificates.
func (w workspace) inline(t *testing.T, name string) string {
	t.Helper()
	return strings.NewReplacer("\n-----BEGIN", `\n-----BEGIN`, "\n", " \\\n  ").Replace(strings.TrimSpace(w.read(t, name)))
}

// writeCertificates makes every key and store with OpenSSL and keytool, as
// users do, so that no file comes from the library that will read it.
func (w workspace) writeCertificates(t *testing.T) {
	const (
		request = "openssl req -x509 -nodes -days 2 "
		ecKey   = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 "
		leaf    = "-addext basicConstraints=CA:FALSE "
		keytool = "keytool -J-XX:TieredStopAtLevel=1 -noprompt "
	)
	for _, line := range []string{
		request + ecKey + "-subj /CN=lab-ca -keyout ca.key -out ca.crt",
		request + ecKey + "-subj /CN=lab-clients -CA ca.crt -CAkey ca.key -keyout clients.key -out clients.crt",
		request + ecKey + leaf + "-subj /CN=broker -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -CA ca.crt -CAkey ca.key -keyout broker.key -out broker.crt",
		request + ecKey + leaf + "-subj /CN=localhost -CA ca.crt -CAkey ca.key -keyout nosan.key -out nosan.crt",
		request + "-newkey rsa:2048 " + leaf + "-subj /CN=doctor -CA clients.crt -CAkey clients.key -keyout doctor.key -out doctor.crt",
		request + ecKey + "-subj /CN=stranger -keyout stranger.key -out stranger.crt",

		"openssl pkcs8 -topk8 -in doctor.key -out doctor-aes.key -passout pass:" + keyPassword,
		"openssl pkcs8 -topk8 -v1 PBE-SHA1-3DES -in doctor.key -out doctor-3des.key -passout pass:" + keyPassword,
		"openssl rsa -traditional -aes256 -in doctor.key -out doctor-pkcs1.key -passout pass:" + keyPassword,
		"openssl pkcs12 -export -name doctor -inkey doctor.key -in doctor.crt -certfile clients.crt -out doctor.p12 -passout pass:" + storePassword,

		keytool + "-importcert -alias ca -file ca.crt -storetype JKS -keystore trust.jks -storepass " + storePassword,
		keytool + "-importcert -alias ca -file ca.crt -storetype PKCS12 -keystore trust.p12 -storepass " + storePassword,
		"cp doctor.p12 both.p12",
		keytool + "-importcert -alias ca -file ca.crt -keystore both.p12 -storepass " + storePassword,
		keytool + "-importkeystore -srcalias doctor -srckeystore doctor.p12 -srcstorepass " + storePassword +
			" -deststoretype JKS -destkeystore doctor.jks -deststorepass " + storePassword + " -destkeypass " + keyPassword,
	} {
		w.run(t, line)
	}
	for joined, parts := range map[string][]string{
		"broker.pem":       {"broker.key", "broker.crt"},
		"nosan.pem":        {"nosan.key", "nosan.crt"},
		"stranger.pem":     {"stranger.key", "stranger.crt"},
		"doctor-chain.crt": {"doctor.crt", "clients.crt"},
		"doctor.pem":       {"doctor.key", "doctor.crt", "clients.crt"},
	} {
		var content strings.Builder
		for _, part := range parts {
			content.WriteString(w.read(t, part))
		}
		lab.WriteFile(t, w.path(joined), content.String())
	}
}
