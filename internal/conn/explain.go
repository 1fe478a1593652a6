package conn

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A fault is what went wrong and what to do about it. The cause reads on from
// the name of the server.
type fault struct{ cause, cure string }

// errLoginWanted stands for a broker that told its versions and hung up on the
// first real request, which is all that a SASL listener does without a login.
var errLoginWanted = errors.New("the broker wants a login")

// Explain words a failure that a connected client met, with its cure. An error
// that has nothing to do with the connection keeps its own text.
func (t *Target) Explain(err error) string {
	if failure, ok := errors.AsType[*dialError](err); ok {
		if slices.Contains(t.seeds, failure.address) {
			return t.sentence(failure.address, err)
		}
		return t.advertisedSentence(failure.address, err)
	}
	_, isCredential := errors.AsType[credentialError](err)
	switch {
	case isCredential || errors.Is(err, kerr.SaslAuthenticationFailed):
		return t.sentence("a broker", err)
	case timedOut(err):
		return "a broker did not answer in time; check that all brokers are running, or raise --timeout"
	case hungUp(err):
		return "a broker closed the connection; check whether it is restarting, and try again"
	}
	return err.Error()
}

// sentence tells why the first contact with a server failed.
func (t *Target) sentence(server string, err error) string {
	if finished, ok := errors.AsType[credentialError](err); ok {
		return finished.Error()
	}
	found := t.diagnose(err)
	return printable(fmt.Sprintf("%s %s; %s", server, found.cause, found.cure))
}

// advertisedSentence is for an address that came from the cluster, not from the
// user, who may never have seen it.
func (t *Target) advertisedSentence(address string, err error) string {
	server := "the cluster advertises a broker at " + address + ", which"
	if !unreachable(err) {
		return t.sentence(server, err)
	}
	return printable(fmt.Sprintf("%s %s; if that broker is running, use a bootstrap port whose listener is meant for this network, or correct its advertised.listeners",
		server, t.diagnose(err).cause))
}

func (t *Target) diagnose(err error) fault {
	if found, ok := t.loginFault(err); ok {
		return found
	}
	if found, ok := t.tlsFault(err); ok {
		return found
	}
	const checkAddress = "check --bootstrap-server, and that the broker is running"
	if lookUp, ok := errors.AsType[*net.DNSError](err); ok {
		return fault{"has a name that does not resolve (" + lookUp.Err + ")", "check its spelling, and the VPN or DNS of this machine"}
	}
	switch {
	case timedOut(err):
		return fault{"did not answer within " + t.timeout.String(), "check the address and any firewall or VPN on the way, or raise --timeout"}
	case unreachable(err):
		return fault{fmt.Sprintf("cannot be reached (%v)", rootCause(err)), checkAddress}
	case hungUp(err) && t.login != nil: // some servers refuse a login without a word
		return fault{"hung up during the " + t.login.mechanism.Name() + " login", t.login.cure}
	case hungUp(err):
		return fault{"closed the connection", "it may be restarting, or at its limit of connections, so try again and read its log"}
	case strings.Contains(err.Error(), "response size"): // franz-go has no type for it
		return fault{"does not speak Kafka's protocol", "check that the port is a broker's, not a REST proxy's, a schema registry's or ZooKeeper's"}
	}
	return fault{fmt.Sprintf("cannot be used (%v)", err), checkAddress}
}

func (t *Target) loginFault(err error) (fault, bool) {
	withLogin := protocol{tls: t.protocol.tls, sasl: true}
	switch {
	case errors.Is(err, errLoginWanted):
		return fault{"expects a login", fmt.Sprintf("set security.protocol=%s, sasl.mechanism and the credentials with --command-config", withLogin)}, true
	case t.login == nil:
		return fault{}, false
	case errors.Is(err, kerr.IllegalSaslState):
		return fault{"takes no SASL login on this port", fmt.Sprintf("use its %s port, or set security.protocol=%s", withLogin, protocol{tls: t.protocol.tls})}, true
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return fault{"does not offer " + t.login.mechanism.Name() + " on this port", "set sasl.mechanism to one of the listener's sasl.enabled.mechanisms, or use another port"}, true
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		_, reason, _ := strings.Cut(err.Error(), kerr.SaslAuthenticationFailed.Error())
		reason = withoutSecret(strings.TrimPrefix(reason, ": "), t.login.secret.Load())
		return fault{fmt.Sprintf("refused the %s login (%s)", t.login.mechanism.Name(), reason), t.login.cure}, true
	}
	return fault{}, false
}

func (t *Target) tlsFault(err error) (fault, bool) {
	withTLS := protocol{tls: true, sasl: t.protocol.sasl}
	if t.tls == nil {
		cure := fmt.Sprintf("set security.protocol=%s with --command-config or -X, or use its plaintext port", withTLS)
		if strings.Contains(err.Error(), "tls alert") { // franz-go has no type for it
			return fault{"expects TLS", cure}, true
		}
		if _, atOnce := errors.AsType[*kgo.ErrFirstReadEOF](err); atOnce || hungUp(err) && t.login == nil {
			return fault{"hung up on the first request, so it probably expects TLS", cure}, true
		}
		return fault{}, false
	}

	if found, ok := certificateFault(err); ok {
		return found, true
	}
	failure, ok := errors.AsType[*dialError](err)
	inHandshake := ok && failure.inHandshake
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	alert, ok := errors.AsType[*net.OpError](err)
	alerted := ok && alert.Op == "remote error"
	switch turnedAway := t.tls.identityWanted.Load() && (alerted || hungUp(err)); {
	case turnedAway && len(t.tls.identities) == 0:
		return fault{"requires a client certificate", "set ssl.keystore.location, or ssl.certificate.location and ssl.key.location"}, true
	case turnedAway:
		return fault{"refused the client certificate", "check that it has not expired, and that the broker's trust store holds the CA that signed it"}, true
	case alerted:
		return fault{fmt.Sprintf("refused the TLS handshake (%v)", alert.Err), "check ssl.enabled.protocols and ssl.cipher.suites against the broker's"}, true
	case notTLS || inHandshake && hungUp(err):
		return fault{"does not speak TLS on this port", fmt.Sprintf("use its TLS port, or set security.protocol=%s", protocol{sasl: t.protocol.sasl})}, true
	}
	return fault{}, false
}

// certificateFault is for a server's certificate that we refused.
func certificateFault(err error) (fault, bool) {
	if mismatch, ok := errors.AsType[x509.HostnameError](err); ok {
		names := slices.Clone(mismatch.Certificate.DNSNames)
		for _, ip := range mismatch.Certificate.IPAddresses {
			names = append(names, ip.String())
		}
		return fault{
			fmt.Sprintf("has a certificate for %q, not for %s", strings.Join(names, ", "), mismatch.Host),
			"connect by a name that it covers, or have it issued for this one",
		}, true
	}
	refused, ok := errors.AsType[*tls.CertificateVerificationError](err)
	if !ok {
		return fault{}, false
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return fault{
			fmt.Sprintf("has a certificate that is valid only from %s to %s", invalid.Cert.NotBefore.Format(time.DateOnly), invalid.Cert.NotAfter.Format(time.DateOnly)),
			"have it renewed, or set this machine's clock",
		}, true
	}
	_, unknown := errors.AsType[x509.UnknownAuthorityError](err)
	if _, noRoots := errors.AsType[x509.SystemRootsError](err); unknown || noRoots {
		last := refused.UnverifiedCertificates[len(refused.UnverifiedCertificates)-1]
		return fault{
			fmt.Sprintf("has a certificate from an unknown CA (%s)", last.Issuer),
			"put that CA's certificate in ssl.truststore.location or ssl.ca.location",
		}, true
	}
	return fault{fmt.Sprintf("has a certificate that cannot be trusted (%v)", refused.Err), "check ssl.truststore.location or ssl.ca.location"}, true
}

// unreachable reports whether nothing at all came from the server.
func unreachable(err error) bool {
	failure, ok := errors.AsType[*dialError](err)
	return ok && !failure.inHandshake || timedOut(err)
}

func timedOut(err error) bool {
	network, ok := errors.AsType[net.Error](err)
	return ok && network.Timeout() || errors.Is(err, context.DeadlineExceeded)
}

func hungUp(err error) bool {
	network, ok := errors.AsType[*net.OpError](err)
	reset := ok && (network.Op == "read" || network.Op == "write") && !network.Timeout()
	return reset || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// rootCause drops the layers that only say where an error passed through.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
