package security

import (
	"fmt"
	"net"
	"os/exec"
	"testing"

	"github.com/kdoctor/kdoctor/internal/lab"
)

const realm = "LAB.TEST"

// krb5Conf names one KDC and switches off every look-up in DNS.
func krb5Conf(kdc string) string {
	return fmt.Sprintf(`[libdefaults]
  default_realm = %[1]s
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  rdns = false
  udp_preference_limit = 1
[realms]
  %[1]s = {
    kdc = %[2]s
  }
`, realm, kdc)
}

// startKDC runs MIT's KDC, and leaves krb5.conf, keytabs and the ticket cache
// doctor.ccache in the workspace.
func (w workspace) startKDC(t *testing.T) {
	installKerberos(t)
	address := lab.FreeAddr(t)
	t.Setenv("KRB5_CONFIG", lab.WriteFile(t, w.path("krb5.conf"), krb5Conf(address)))
	t.Setenv("KRB5_KDC_PROFILE", lab.WriteFile(t, w.path("kdc.conf"), fmt.Sprintf(`[kdcdefaults]
  kdc_listen = %[1]s
  kdc_tcp_listen = %[1]s
[realms]
  %[2]s = {
    database_name = %[3]s/principals
    key_stash_file = %[3]s/stash
    default_principal_flags = +preauth
  }
[logging]
  kdc = STDERR
`, address, realm, w)))
	for _, line := range []string{
		"kdb5_util create -s -P " + storePassword,
		"kadmin.local addprinc -randkey kafka/localhost",
		"kadmin.local addprinc -randkey doctor",
		"kadmin.local ktadd -k broker.keytab kafka/localhost",
		"kadmin.local ktadd -k stale.keytab doctor", // the next export changes the key
		"kadmin.local ktadd -k doctor.keytab doctor",
	} {
		w.run(t, line)
	}
	lab.StartProcess(t, "kdc", exec.Command("krb5kdc", "-n"))
	lab.WaitFor(t, "the KDC", func() bool {
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	})
	w.run(t, "kinit -k -t doctor.keytab -c FILE:doctor.ccache doctor")
}

func installKerberos(t *testing.T) {
	for _, program := range []string{"krb5kdc", "kadmin.local", "kinit"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Setenv("DEBIAN_FRONTEND", "noninteractive")
			lab.MustRun(t, exec.Command("apt-get", "update", "-qq"))
			lab.MustRun(t, exec.Command("apt-get", "install", "-qq", "--no-install-recommends", "krb5-kdc", "krb5-admin-server", "krb5-user"))
			return
		}
	}
}
