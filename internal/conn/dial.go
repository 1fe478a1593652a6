package conn

import (
	"context"
	"net"
)

func (t *Target) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	connection, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil && t.tls != nil {
		if connection, err = t.tls.handshake(ctx, connection, hostOf(address)); err != nil {
			return nil, &dialError{address: address, inHandshake: true, err: err}
		}
	}
	if err != nil {
		return nil, &dialError{address: address, err: err}
	}
	return connection, nil
}

// A dialError keeps the address with a failure, which franz-go does not.
type dialError struct {
	address     string
	inHandshake bool
	err         error
}

func (e *dialError) Error() string { return e.address + ": " + rootCause(e.err).Error() }
func (e *dialError) Unwrap() error { return e.err }

func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}
